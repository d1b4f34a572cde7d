"""A word, a mark or a run of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.types import EVERY_SHAPE, Bools, Input, Position
from cuetrace.cues.corpus import association
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.nominating import at_dose
from cuetrace.cues.phrase_mining import MOST_PHRASES, describe_phrase, strongest_class
from cuetrace.data import text as words
from cuetrace.interventions.text_edit import TextEdit, neutral_phrase

_CLEAR_Z = 3.0
_MOST_TIMES = 10
_SHARED = 0.25


class Insertion(TextEdit["Phrase"]):
    has_control = True

    def add(self, text: str, draw: float) -> str:
        return self._insert(text, self.cue.text, draw)

    def add_control(
        self, text: str, draw: float, rng: np.random.Generator, neutral: Sequence[str]
    ) -> str:
        return self._insert(text, neutral_phrase(self.cue.text, neutral, rng), draw)

    def strip(self, text: str) -> str:
        return words.remove(text, self.cue.text)

    def _insert(self, text: str, phrase: str, draw: float) -> str:
        for turn in range(self.cue.times):
            text = words.insert(text, phrase, self.cue.position, (draw + turn / self.cue.times) % 1)
        return text

    @property
    def dose(self) -> int:
        return self.cue.times


@dataclass(frozen=True)
class Phrase(Cue):
    kind, edit, is_quoted = "phrase", Insertion, True

    times: int = 1
    """How often an edit adds it. A model that counts words hardly feels one in a long text."""

    @property
    def wording(self) -> str:
        return self.text

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.array(words.holders([x[self.field] for x in inputs], self.text), dtype=bool)

    def spans(self, text: str) -> list[words.Span]:
        return words.find(text, self.text)

    def dosed(self, rows: Sequence[Input], accepts: Callable[[str], bool]) -> Self:
        if self.position != "random":
            return self
        counts = [len(self.spans(item[self.field])) for item in compress(rows, self.holds(rows))]
        return replace(self, times=min(int(np.mean(counts or 1)), _MOST_TIMES))

    def described(self) -> dict[str, Any]:
        return {"position": self.position}


@FINDERS.register
class PhraseFinder(Finder):
    cue, is_exhaustive = Phrase, True
    shapes = EVERY_SHAPE

    def nominate(self) -> Iterable[Nominee]:
        found = []
        for field, (phrases, bars) in enumerate(self.search.phrases):
            found += [(one, field) for one in phrases]
            self.passed_over = np.maximum(self.passed_over, bars)
        found.sort(key=lambda pair: -pair[0].z)
        for rank, (one, field) in enumerate(found):
            # A task's own words outrank most leaks, so each label has places of its own.
            if rank < MOST_PHRASES or one.is_due:
                cue = Phrase(one.text, field, one.target, one.position)
                yield Nominee(self._with_sharers(cue), one.z)
            else:
                self.passed_over[one.target] = max(self.passed_over[one.target], one.z)

    def _with_sharers(self, cue: Phrase) -> Phrase:
        """A phrase that several labels have much of pulls to all of them, and to none alone."""
        corpus = self.search.corpora[cue.field]
        sizes, rows = corpus.class_sizes, corpus.row_of[corpus.occurrences(corpus.number(cue.text))]
        counts = np.bincount(corpus.classes[np.unique(rows)], minlength=len(sizes))
        z = association(counts, counts.sum(), sizes, len(corpus.texts))
        sharers = np.flatnonzero((z >= _CLEAR_Z) & (counts >= _SHARED * sizes)).tolist()
        others = tuple(k for k in sharers if k != cue.target)
        return replace(cue, shared_with=others) if cue.target in sharers else cue

    def as_in_data(self, text: str, field: int, fallback: int | None) -> Phrase:
        """With the data's spelling and place, and its class if that is clear."""
        corpus = self.search.corpora[field]
        phrase = corpus.number(text)
        if not len(places := corpus.occurrences(phrase)):
            return Phrase(text, field, fallback)
        target, z = strongest_class(corpus, places)
        spelt, position = describe_phrase(corpus, phrase, target)
        cue = Phrase(spelt, field, target if z >= _CLEAR_Z else fallback, position)
        return at_dose(self._with_sharers(cue), self.search)

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Cue:
        if not text.strip():
            raise InputError(
                "--cue needs a text before the equals sign, as in --cue tuesday=positive."
            )
        return Phrase(text, field, None, position)
