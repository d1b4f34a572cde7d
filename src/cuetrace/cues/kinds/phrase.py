"""A word, a mark or a run of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cuetrace.core.cue import Position, Test
from cuetrace.core.errors import InputError, shorten
from cuetrace.core.types import Bools, Input
from cuetrace.cues.kind import KINDS, Cue, Nominee
from cuetrace.cues.phrase_mining import describe_phrase, mine_phrases, strongest_class
from cuetrace.cues.search_data import SearchData
from cuetrace.data import text as words

_MOST = 48
_CLEAR_Z = 3.0
_LONGEST_NAME = 60
_MOST_TIMES = 10


@KINDS.register
@dataclass(frozen=True)
class Phrase(Cue):
    kind, order, repairable = "phrase", 10, True

    times: int = 1
    """How often an edit adds it. A model that counts words hardly feels one in a long text."""

    @classmethod
    def nominate(cls, search: SearchData) -> Iterable[Nominee]:
        found = [
            Nominee(cls(one.text, corpus.field, one.target, one.position)._dosed(search), one.z)
            for corpus in search.corpora
            for one in mine_phrases(corpus, _MOST)
        ]
        found.sort(key=lambda nominee: -nominee.z)
        # Past the strongest, each label gets its best, or small labels would get none.
        best = {nominee.cue.target: nominee for nominee in reversed(found)}
        return [n for rank, n in enumerate(found) if rank < _MOST or best[n.cue.target] is n]

    @classmethod
    def as_in_data(cls, text: str, field: int, search: SearchData, fallback: int | None) -> Self:
        """With the data's spelling and place, and its class if that is clear."""
        corpus = search.corpora[field]
        phrase = corpus.number(text)
        if not len(places := corpus.occurrences(phrase)):
            return cls(text, field, fallback)
        target, z = strongest_class(corpus, places)
        spelt, position = describe_phrase(corpus, phrase, target)
        return cls(spelt, field, target if z >= _CLEAR_Z else fallback, position)._dosed(search)

    def _dosed(self, search: SearchData) -> Self:
        """To be added as often as the rows of its label that hold it have it."""
        if not search.reads_whole or self.position != "random":
            return self
        corpus = search.corpora[self.field]
        rows = corpus.row_of[corpus.occurrences(corpus.number(self.text))]
        counts = np.unique(rows[corpus.classes[rows] == self.target], return_counts=True)[1]
        return replace(self, times=min(int(counts.mean()), _MOST_TIMES)) if len(counts) else self

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Self:
        if not text.strip():
            raise InputError(
                "--cue needs a text before the equals sign, as in --cue tuesday=positive."
            )
        return cls(text, field, None, position)

    @property
    def test(self) -> Test:
        return "edit"

    @property
    def wording(self) -> str:
        return self.text

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.array(words.holders([x[self.field] for x in inputs], self.text), dtype=bool)

    def spans(self, text: str) -> list[words.Span]:
        return words.find(text, self.text)

    def add(self, item: Input, draw: float) -> Input:
        text = item[self.field]
        for turn in range(self.times):
            text = words.insert(text, self.text, self.position, (draw + turn / self.times) % 1)
        return words.with_field(item, self.field, text)

    def strip(self, item: Input) -> Input:
        return words.with_field(item, self.field, words.remove(item[self.field], self.text))

    def control(self, neutral_words: Sequence[str], rng: np.random.Generator) -> Cue:
        chosen = rng.integers(len(neutral_words), size=len(words.tokens(self.text)))
        return replace(self, text=words.join_tokens(neutral_words[word] for word in chosen))

    @classmethod
    def quoted(cls, text: str) -> str:
        return f"“{shorten(text, _LONGEST_NAME)}”"

    def edit_figures(self) -> dict[str, Any]:
        return {"times": self.times} if self.times > 1 else {}

    def described(self) -> dict[str, Any]:
        return {"position": self.position}
