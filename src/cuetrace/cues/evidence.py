"""Ask of a cue what a careful person would. A model follows "worst" too, and rightly."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cuetrace.core.types import Labelled, Predict
from cuetrace.cues import meaning
from cuetrace.cues.forms import Forms
from cuetrace.cues.grading import SHORTCUT, weight
from cuetrace.cues.kind import Cue
from cuetrace.cues.reference import Pool, Reference, fit_reference
from cuetrace.cues.remainder import kept_without
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import sentence_fit
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, difference, proportion
from cuetrace.results.summary import Evidence, evidence

_SHIFT_ERROR = 0.005
_ANCHOR_ROWS = 20
_SEARCHED_ROWS = 5000
_STRIPPED_ROWS = 32
_MOST_LEAKS = 3
_COMMON = 0.2

Tally = tuple[int, int, int, int]
"""Rows of the cue's class that hold it, and all of them; then the same for the other classes."""


def tally(cue: Cue, data: Labelled) -> Tally:
    held, own = cue.holds(data.inputs), data.classes == cue.target
    return int((held & own).sum()), int(own.sum()), int((held & ~own).sum()), int((~own).sum())


def marks_many(cue: Cue, search: SearchData) -> bool:
    some = search.mined.take(np.flatnonzero(search.mined.classes == cue.target)[:_SEARCHED_ROWS])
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
        self._references: dict[Cue, Reference] = {}
        self._leaks: dict[Cue, list[Cue]] = {}
        """For a cue, the likely leaks of its label."""

    def look_past_leaks(self) -> None:
        """One cue covers for another, so what is left without each is judged without the leaks.

        Those are chosen on the rest of the evidence, as if the model followed them.
        """

        def worry(cue: Cue) -> float:
            rest = (one for one in self.about(cue) if one.code != "left_without")
            return weight([evidence("edit", rate=1, control=0), *rest])

        for target in dict.fromkeys(cue.target for cue in self._candidates):
            own = [cue for cue in self._candidates if cue.target == target and cue.repairable]
            worries, leaks = {cue: worry(cue) for cue in own}, list[Cue]()
            for cue in sorted(own, key=lambda cue: -worries[cue]):
                is_new = worries[cue] >= SHORTCUT and not any(_overlap(cue, x) for x in leaks)
                leaks += [cue] * (is_new and len(leaks) < _MOST_LEAKS)
            for cue in (cue for cue in own if worries[cue] > 0 and not self._form(cue)):
                if others := [x for x in leaks if x != cue and not _overlap(cue, x)]:
                    self._leaks[cue] = others
                    del self._found[cue]
                    self._references.pop(cue, None)

    def about(self, cue: Cue) -> list[Evidence]:
        if cue not in self._found:
            self._found[cue] = [*cue.own_evidence(), *self._in_data(cue), *self._meaning(cue)]
        return self._found[cue]

    def moves(self, trial: Trial, predict: Predict) -> tuple[float, float, Estimate] | None:
        if self._search.embed is None or trial.cue.test != "edit":
            return None
        data = self._search.evaluation
        rows = np.flatnonzero(data.classes == trial.cue.target)[:_ANCHOR_ROWS]
        anchors = [trial.cue.strip_unless_emptied(item) for item in data.take(rows).inputs]
        return meaning.moves(trial, anchors, predict, self._reference(trial.cue))

    def _form(self, cue: Cue) -> str | None:
        return cue.form or self._forms.of(cue.spellings, cue.field)

    def _in_data(self, cue: Cue) -> list[Evidence]:
        if cue.target is None:
            return []
        search, found = self._search, []
        mined = tally(cue, search.mined)
        found.append(evidence("marks", **_shares(mined), rows=mined[0]))
        # A family is made of what went with the label in training, so its link always fades.
        if (
            search.training
            and not cue.is_family
            and link_weakens(mined, own := tally(cue, search.evaluation))
        ):
            found.append(evidence("link_weakens", **_shares(own)))
        if form := self._form(cue):
            found.append(evidence("form", form=form))
        elif self._forms.is_feeling(cue.spellings):
            found.append(evidence("feeling"))
        if (fit := sentence_fit(cue, search.corpora[cue.field])) is not None:
            found.append(evidence("fit", fit=fit, position=cue.position))
        return found

    def _meaning(self, cue: Cue) -> list[Evidence]:
        search, embed = self._search, self._search.embed
        found = [evidence("meaning_unknown")] * (embed is None or not cue.spellings)
        if cue.test != "edit":
            return found
        reference = None if embed is None else self._reference(cue)
        if embed is not None and reference is not None and cue.spellings:
            by_rows = meaning.rank_by_reference(cue, search, reference)
            by_name, closeness = meaning.rank_by_name(cue, search, embed)
            found.append(
                evidence("meaning", by_reference=by_rows, by_name=by_name, closeness=closeness)
            )
        own = search.mined.take(np.flatnonzero(search.mined.classes == cue.target))
        own = own.take(np.arange(min(len(own), _SEARCHED_ROWS)))
        holders = own.take(np.flatnonzero(cue.holds(own.inputs))[:_STRIPPED_ROWS])
        # With no model to screen them, every candidate is asked about, so word counts must do.
        holders = holders.take(np.arange(len(holders) * (search.predict is not None)))
        bare = [cue.strip(item) for item in self._without_leaks(cue, holders).inputs]
        kept = kept_without(cue, self._rows_for(cue), bare, reference)
        return found + [evidence("left_without", kept=kept)] * (kept is not None)

    def _reference(self, cue: Cue) -> Reference:
        assert self._search.embed is not None
        if cue not in self._references:
            width, pool = len(self._search.labels), self._rows_for(cue)
            self._references[cue] = fit_reference(cue, pool, self._search.embed, width)
        return self._references[cue]

    def _rows_for(self, cue: Cue) -> Labelled:
        return self._without_leaks(cue, self._pool.for_judging(cue))

    def _without_leaks(self, cue: Cue, rows: Labelled) -> Labelled:
        for leak in self._leaks.get(cue, ()):
            rows = Labelled([*map(leak.strip_unless_emptied, rows.inputs)], rows.classes)
        return rows

    @cached_property
    def _pool(self) -> Pool:
        """One footer teaches another, and one name the next, so all such are hidden together."""
        hidden = [cue for cue in self._candidates if cue.spellings and self._form(cue)]
        hidden = [cue for cue in hidden if marks_many(cue, self._search)]
        return Pool(self._search, sorted(hidden, key=lambda cue: -len(cue.wording)))


def _overlap(first: Cue, second: Cue) -> bool:
    return bool(first.spans(second.wording) or second.spans(first.wording))


def _shares(counts: Tally) -> dict[str, float]:
    return {"own": counts[0] / max(counts[1], 1), "others": counts[2] / max(counts[3], 1)}
