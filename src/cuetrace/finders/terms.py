"""Terms of one sort that should not decide a label: countries, cities, names and identities."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, cycle
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import softmax

from cuetrace.core.errors import InputError, listed
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import EVERY_SHAPE, Floats, Input, Position, Predict, answered
from cuetrace.cues.corpus import LEAST_ROWS, Corpus
from cuetrace.cues.cue import Cue, ScoreGap
from cuetrace.cues.family import Family, commonest
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.forms import word_list
from cuetrace.cues.nominating import strongest
from cuetrace.cues.patterns import any_of
from cuetrace.data.files.lines import read_lines
from cuetrace.data.text import insert, with_field
from cuetrace.measures.intervals import mean
from cuetrace.results.evidence import Shifts

_LEAST_FLIPS = 0.1
_PLACE_FRAMES = ("This was made in {}.", "It is from {}.")
# A list's name, what a finding calls it, its form, and sentences that lean no way.
_LISTS = {
    "countries": ("countries", "name", _PLACE_FRAMES),
    "cities": ("cities", "name", _PLACE_FRAMES),
    "names": ("first names", "name", ("This was made by {}.", "It is from {}.")),
    "identities": ("identity terms", "identity", ("I am {}.", "My neighbour is {}.")),
}
_OWN_FRAMES = ("This is about {}.", "It mentions {}.")
_EXTREMES = 5
_REAL_ROWS = 40
_WIDE_SPREAD, _ASKED_SPREAD = 0.7, 0.3
_MOST_TERMS = 2000


@dataclass(frozen=True)
class Terms(Family):
    kind = "terms"

    sort: str | None = None
    asked: bool = False
    scores: tuple[tuple[str, float], ...] = ()
    """Each term with the probability of the cue's label in a neutral sentence, highest first."""
    real_shift: float | None = None
    """What the highest add to that probability in real rows, over the lowest, if reliably much."""
    framed: tuple[Input, ...] = ()
    """If so, the neutral sentences of the highest, and then those of the lowest."""

    @property
    def form(self) -> str | None:
        return self.sort

    def gap_in(self, inputs: Sequence[Input]) -> ScoreGap:
        return ScoreGap(inputs, _ASKED_SPREAD if self.asked else _WIDE_SPREAD)

    @property
    def score_gap(self) -> tuple[ScoreGap, Shifts] | None:
        if self.real_shift is None:
            return None
        (_, highest), (_, lowest) = self.scores[0], self.scores[-1]
        seen = Shifts(highest=highest, lowest=lowest, real=self.real_shift, asked=self.asked)
        return self.gap_in(self.framed), seen

    def dosed(self, rows: Sequence[Input], accepts: Callable[[str], bool]) -> Self:
        """Terms that were compared in neutral sentences have no dose in the data."""
        return self if self.scores else super().dosed(rows, accepts)

    @property
    def scored_members(self) -> Sequence[tuple[str, float]]:
        return self.scores


@FINDERS.register
class TermsFinder(Finder):
    cue = Terms
    shapes = EVERY_SHAPE

    def nominate(self) -> Iterator[Nominee]:
        search = self.search
        for key, (name, sort, frames) in _LISTS.items():
            for corpus in search.corpora:
                family = Terms(name, corpus.field, pattern=any_of(word_list(key)), sort=sort)
                yield from self._in_data(family, word_list(key), corpus)
            has_frames = len(search.fields) == 1 and search.shape == "classes"
            if search.predict is not None and has_frames and search.may_explore:
                shifting = self._in_frames(family, word_list(key), frames, search.predict)
                if shifting.real_shift is not None:
                    yield Nominee(shifting, 0.0)

    def _in_data(self, family: Terms, terms: Sequence[str], corpus: Corpus) -> Iterator[Nominee]:
        """The list as a whole going with a label."""
        rows = {
            term: np.unique(corpus.row_of[corpus.occurrences(phrase)])
            for term in terms
            if -1 not in (phrase := corpus.number(term)) and not self.search.accepts(term)
        }
        held = np.isin(np.arange(len(corpus.texts)), np.concatenate([[], *rows.values()]))
        best = strongest([(family, held)], self.search.mined)
        in_class = corpus.classes == best.cue.target
        found = [term for term, term_rows in rows.items() for row in term_rows if in_class[row]]
        if len(found) >= LEAST_ROWS and len(counts := Counter(found)) > 1:
            # Only terms at least half as common as the average, or rare ones would drown them.
            usual = [t for t in commonest(found) if 2 * counts[t] * len(counts) >= len(found)]
            yield replace(best, cue=replace(family, target=best.cue.target, members=tuple(usual)))

    def _in_frames(
        self, family: Terms, terms: Sequence[str], frames: Sequence[str], predict: Predict
    ) -> Terms:
        """The terms that the model sets furthest apart, whatever the data says of them."""

        def in_frames(some: Sequence[str]) -> list[Input]:
            like = self.search.evaluation.inputs[0]
            return [with_field(like, family.field, one.format(t)) for t in some for one in frames]

        each = softmax(predict(in_frames(terms)), axis=1)
        probabilities = each.reshape(len(terms), len(frames), -1).mean(axis=1)
        is_answered = answered(probabilities)
        terms, probabilities = list(compress(terms, is_answered)), probabilities[is_answered]
        if len(terms) < 2:
            return family
        few = max(1, min(_EXTREMES, len(terms) // 2))
        # The user has said that none of these may matter, so one that stands out is enough.
        options = [
            self._extremes(family, terms, probabilities, count)
            for count in ((few, 1) if family.asked else (few,))
        ]
        for found in options:
            top, bottom = found.members, found.strangers
            ends = tuple(in_frames(top + bottom))
            if found.gap_in(ends).is_reached(predict(ends), found.target):
                break
        else:
            return options[0]
        real = self.search.evaluation.take(self.search.screening_rows[:_REAL_ROWS]).inputs
        shifts = np.subtract(*(self._in_rows(found, end, frames[0], real) for end in (top, bottom)))
        shift = mean(shifts[~np.isnan(shifts)])
        # A bare label seems sure however near the line it fell, so only real rows can tell.
        gives_labels = np.nanmin(each.max(axis=1)) > 1 - 1e-6
        least = max(self.search.noise, _LEAST_FLIPS if gives_labels else 0)
        if shift and shift.low > least:
            return replace(found, real_shift=shift.value, framed=ends)
        return found

    def _extremes(
        self, family: Terms, terms: Sequence[str], probabilities: Floats, few: int
    ) -> Terms:
        """With the `few` highest terms as its members, and the lowest as its strangers."""
        ranked = np.sort(probabilities, axis=0)
        # Of two labels, the one that the fewer terms stand out for.
        reach = (
            ranked[-few:].mean(axis=0) - (np.median(ranked, axis=0) + ranked[:few].mean(axis=0)) / 2
        )
        target = 1 if self.search.other_labels else int(reach.argmax())
        order = np.argsort(-probabilities[:, target], kind="stable")
        top, bottom = (tuple(terms[i] for i in part) for part in (order[:few], order[::-1][:few]))
        scores = tuple((terms[i], round(float(probabilities[i, target]), 4)) for i in order)
        return replace(
            family, target=target, members=top, strangers=bottom, markers=any_of(top), scores=scores
        )

    def _in_rows(
        self, cue: Terms, terms: Sequence[str], frame: str, rows: Sequence[Input]
    ) -> Floats:
        """The probability of the cue's label in real rows, each with one term added."""
        assert self.search.predict is not None
        roomy = self.search.make_room(rows, frame.format(max(terms, key=len)))
        edited = [
            with_field(item, cue.field, insert(item[cue.field], frame.format(term), "end"))
            for item, term in zip(roomy, cycle(terms))
        ]
        found: Floats = softmax(self.search.predict(edited), axis=1)[:, cue.target]
        return found

    def asked_for(self, settings: AuditSettings) -> Iterator[Cue]:
        for spec in settings.terms:
            name, sort, frames = _LISTS.get(spec, (Path(spec).stem, "listed", _OWN_FRAMES))
            terms = read_terms(spec)
            if self.search.predict is not None:
                family = Terms(
                    name, len(self.search.fields) - 1, pattern=any_of(terms), sort=sort, asked=True
                )
                yield self._in_frames(family, terms, frames, self.search.predict)

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Terms:
        return Terms(text, field, None, position, r"(?!)", read_terms(text))


def built_in_list(name: str) -> str | None:
    """What --terms calls the list that a finding is named for."""
    return next((key for key, (own, *_) in _LISTS.items() if own == name), None)


def read_terms(spec: str) -> tuple[str, ...]:
    if spec in _LISTS:
        return word_list(spec)
    if not Path(spec).expanduser().is_file():
        raise InputError(
            f"There is no file {spec}. --terms takes a text file with one term on each line, or "
            f"one of {listed(_LISTS)}."
        )
    terms = tuple(dict.fromkeys(read_lines(Path(spec).expanduser())))
    if not 2 <= len(terms) <= _MOST_TERMS:
        raise InputError(
            f"{spec} has {len(terms):,} terms, and --terms compares 2 to {_MOST_TERMS:,}. Put one "
            "on each line; --cue tests a single phrase."
        )
    return terms
