"""Evidence on whether a cue is the task. A model follows "worst" too, and rightly."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cuetrace.core.progress import Advance
from cuetrace.core.types import Input, Labelled
from cuetrace.cues.contentless import UP, favour
from cuetrace.cues.cue import Cue, is_safe_to_edit, without
from cuetrace.cues.forms import Forms
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import sentence_fit
from cuetrace.cues.sides import SideCue
from cuetrace.grading import meaning
from cuetrace.grading.reference import Pool, Reference, fit_reference
from cuetrace.grading.remainder import kept_without
from cuetrace.grading.weights import SHORTCUT, weight
from cuetrace.grading.woven import is_woven_in
from cuetrace.measures.intervals import difference, proportion
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence
from cuetrace.results.summary import CueCounts
from cuetrace.trials.near import stands_beside

_SHIFT_ERROR = 0.005
_SEARCHED_ROWS = 5000
_STRIPPED_ROWS = 32
_MOST_LEAKS = 3
_COMMON = 0.2

Tally = tuple[int, int, int, int]
"""Rows of the cue's class that hold it, and all of them; then the same for the other classes."""


def tally(cue: Cue, data: Labelled) -> Tally:
    held, own = cue.holds(data.inputs), data.classes == cue.target
    return int((held & own).sum()), int(own.sum()), int((held & ~own).sum()), int((~own).sum())


def count_rows(cue: Cue, datasets: Mapping[str, Labelled | None]) -> dict[str, CueCounts]:
    known = {name: x for name, x in datasets.items() if x is not None and cue.target is not None}
    tallies = {name: tally(cue, rows) for name, rows in known.items()}
    return {name: CueCounts(rows=x[0] + x[2], rows_with_label=x[0]) for name, x in tallies.items()}


def _rows_of_label(cue: Cue, search: SearchData) -> Labelled:
    return search.mined.take(np.flatnonzero(search.mined.classes == cue.target)[:_SEARCHED_ROWS])


def marks_many(cue: Cue, search: SearchData) -> bool:
    some = _rows_of_label(cue, search)
    return bool(len(some)) and bool(cue.holds(some.inputs).mean() >= _COMMON)


def link_weakens(training: Tally, evaluation: Tally) -> bool:
    """Whether the cue goes with its class reliably less than half as strongly in held-out data."""
    if not all(one[1] and one[3] for one in (training, evaluation)):
        return False
    level = 1 - 2 * _SHIFT_ERROR
    trained, held_out = (
        difference(proportion(*one[:2], level), proportion(*one[2:], level))
        for one in (training, evaluation)
    )
    return held_out.high < min(trained.low, trained.value / 2)


class EvidenceCollector:
    """Gathers the evidence that needs no answers from the model, once for each cue."""

    def __init__(self, search: SearchData, candidates: Sequence[Cue]) -> None:
        self._search, self._candidates, self._forms = search, candidates, Forms(search)
        self._found: dict[Cue, list[Evidence]] = {}
        self._left: dict[Cue, list[Evidence]] = {}
        self._leaks: dict[Cue, list[Cue]] = {}
        """For a cue, the likely leaks of its label."""
        self._fitted = lru_cache(maxsize=1)(self._fit)

    def look_past_leaks(self, followed: Sequence[Cue], advance: Advance = lambda _: None) -> None:
        """One cue covers for another, so what is left without each is judged without the leaks.

        Those are chosen on the rest of the evidence, as if the model followed them and their rows
        could spare them, and only for the labels of `followed` cues that are in doubt. Progress is
        counted in candidates.
        """

        def score_alone(cue: Cue) -> float:
            advance(cue not in self._found)
            supposed = e.Edit(rate=1, control=0), e.LeftWithout(kept=1)
            return weight([*supposed, *self._at_first_sight(cue)])

        def is_in_doubt(cue: Cue) -> bool:
            return is_safe_to_edit(cue) and not self._form(cue) and score_alone(cue) > 0

        for target in dict.fromkeys(cue.target for cue in followed if is_in_doubt(cue)):
            cues = [
                cue for cue in self._candidates if cue.target == target and is_safe_to_edit(cue)
            ]
            scores, leaks = {cue: score_alone(cue) for cue in cues}, list[Cue]()
            for cue in sorted(cues, key=lambda cue: -scores[cue]):
                is_new = scores[cue] >= SHORTCUT and not any(_overlap(cue, x) for x in leaks)
                if is_new and len(leaks) < _MOST_LEAKS:
                    leaks.append(cue)
            for cue in filter(is_in_doubt, cues):
                if others := [x for x in leaks if x != cue and not _overlap(cue, x)]:
                    self._leaks[cue] = others
                    del self._found[cue]
        self._fitted.cache_clear()

    def about(self, cue: Cue) -> list[Evidence]:
        found = self._at_first_sight(cue)
        if cue.adds_nothing or isinstance(cue, SideCue):
            return found
        if cue not in self._left:
            self._left[cue] = self._left_without(cue)
        return [*found, *self._left[cue]]

    def shortcut_score(self, cue: Cue, rate: float) -> float:
        """The weight of its evidence, if adding it changes that share of answers.

        Most candidates are plainly the task, and get an upper bound that spares the encoder.
        """
        edit = e.Edit(rate=rate, control=0)
        found = [edit, *self._at_first_sight(cue)]
        if (most := max(weight(found), weight([*found, e.LeftWithout(kept=1)]))) <= 0:
            return most
        return weight([edit, *self.about(cue)])

    def _at_first_sight(self, cue: Cue) -> list[Evidence]:
        """All but what is left of its rows without it, for which they must be encoded anew."""
        if cue.adds_nothing and cue not in self._found:
            link = favour(cue, self._search.mined, self._search.shape)[0]
            link = link.model_copy(update={"in_training": self._search.training is not None})
            self._found[cue] = [link, e.Contentless(rewarded=cue.target == UP)]
        if isinstance(cue, SideCue) and cue not in self._found:
            most, least = max(cue.shares), min(cue.shares)
            sides = e.TwoSides(most=most, least=least, separation=cue.separation)
            self._found[cue] = [sides, *meaning.of_sides(cue, self._search, self._forms)]
        if cue not in self._found:
            shifts = [cue.score_gap[1]] if cue.score_gap else []
            self._found[cue] = [*shifts, *self._in_data(cue), *self._meaning(cue)]
        return self._found[cue]

    def _form(self, cue: Cue) -> str | None:
        return cue.form or self._forms.of(cue.spellings, cue.field)

    def _in_data(self, cue: Cue) -> list[Evidence]:
        if cue.target is None:
            return []
        search, found = self._search, list[Evidence]()
        mined = tally(cue, search.mined)
        found.append(e.Marks(**_shares(mined), rows=mined[0]))
        # A family is made of what went with the label in training, so its link always fades.
        if (
            search.training
            and not cue.is_family
            and link_weakens(mined, own := tally(cue, search.evaluation))
        ):
            found.append(e.LinkWeakens(**_shares(own)))
        if form := self._form(cue):
            found.append(e.Form(form=form))
        elif self._forms.is_feeling(cue.spellings):
            found.append(e.Feeling())
        if (fit := sentence_fit(cue, search.corpora[cue.field])) is not None:
            found.append(e.Fit(fit=fit, position=cue.position))
        is_inside = search.has_many_labels and cue.spellings and not stands_beside(cue, search)
        if is_inside and is_woven_in(cue, _rows_of_label(cue, search)):
            found.append(e.Woven())
        return found

    def _meaning(self, cue: Cue) -> list[Evidence]:
        search, embed = self._search, self._search.embed
        if embed is None or not cue.spellings:
            return [e.MeaningUnknown()]
        if cue.intervention is None or (reference := self._fitted(cue)[1]) is None:
            return []
        by_rows = meaning.rank_by_reference(cue, search, reference, embed)
        by_name, closeness = meaning.rank_by_name(cue, cue.spellings, search, embed)
        return [e.Meaning(by_reference=by_rows, by_name=by_name, closeness=closeness)]

    def _left_without(self, cue: Cue) -> list[Evidence]:
        if cue.intervention is None:
            return []
        # A scan weighs every nominee, since no model screens them, so word counts must do there.
        holders = self._holders(cue) if self._search.predict else []
        pool, reference = self._fitted(cue) if holders else (self._rows_for(cue), None)
        bare = cue.intervention.remove(without(self._leaks.get(cue, ()), holders))
        kept = kept_without(cue, pool, bare, reference)
        return [] if kept is None else [e.LeftWithout(kept=kept)]

    def _fit(self, cue: Cue) -> tuple[Labelled, Reference | None]:
        pool, embed, width = self._rows_for(cue), self._search.embed, len(self._search.labels)
        return pool, fit_reference(cue, pool, embed.averaged, width) if embed else None

    def _rows_for(self, cue: Cue) -> Labelled:
        pool = self._pool.for_judging(cue)
        return Labelled(without(self._leaks.get(cue, ()), pool.inputs), pool.classes)

    def _holders(self, cue: Cue) -> list[Input]:
        rows = _rows_of_label(cue, self._search)
        return rows.take(np.flatnonzero(cue.holds(rows.inputs))[:_STRIPPED_ROWS]).inputs

    @cached_property
    def _pool(self) -> Pool:
        """One footer teaches another, and one name the next, so all such are hidden together."""
        hidden = [cue for cue in self._candidates if cue.spellings and self._form(cue)]
        hidden = [cue for cue in hidden if marks_many(cue, self._search)]
        return Pool(self._search, sorted(hidden, key=lambda cue: -len(cue.wording)))


def _overlap(first: Cue, second: Cue) -> bool:
    pairs = (first, second), (second, first)
    return any(one.spans(x) for one, other in pairs for x in (other.wording, *other.spellings))


def _shares(counts: Tally) -> dict[str, Any]:
    return {"own": counts[0] / max(counts[1], 1), "others": counts[2] / max(counts[3], 1)}
