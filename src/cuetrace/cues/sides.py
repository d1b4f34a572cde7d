"""Cues that are no string: rows fall on two sides, which many words together tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cuetrace.core.types import Bools, Floats, Input, Test
from cuetrace.cues.cue import Cue
from cuetrace.data.text import (
    Span,
    insert,
    is_word,
    remove_spans,
    sentence_spans,
    tokens,
    with_field,
)
from cuetrace.measures.mixture import log_odds

_CLEARLY_MORE = 0.15
_TELLING_WORDS = 15


@dataclass(frozen=True)
class SideCue(Cue):
    """A row has it if the weights of its words, or of one sentence's, add up to enough."""

    is_family = True

    words: tuple[str, ...] = ()
    """The most telling first."""
    weights: tuple[float, ...] = ()
    per_word: float = 0.0
    bias: float = 0.0
    shares: tuple[float, ...] = ()
    """Of each class's rows that have it."""
    separation: float = 0.0
    """How far apart the two sides of one label lie, in standard deviations."""
    is_grafted: bool = True

    @property
    def test(self) -> Test:
        return "graft" if self.is_grafted else "sides"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return self.log_odds(inputs) > 0

    def log_odds(self, inputs: Sequence[Input]) -> Floats:
        known, texts = self._known, [item[self.field] for item in inputs]
        for text in texts:
            if text not in known:
                known[text] = max((odds for _, odds in self._parts(text)), default=-np.inf)
        return np.array([known[text] for text in texts], dtype=float)

    def passages(self, text: str) -> list[Span]:
        """The sentences that have it, or the whole text."""
        return [span for span, odds in self._parts(text) if odds > 0]

    def ablate(self, rows: Sequence[Input], donors: Sequence[Input]) -> list[Input]:
        """Only sentences can be taken out, and a text that has no others is left as it is."""
        texts = [item[self.field] for item in rows]
        bare = [remove_spans(text, self.passages(text)) for text in texts]
        return [
            with_field(item, self.field, text) if text.strip() else item
            for item, text in zip(rows, bare, strict=True)
        ]

    def movable(self, text: str) -> list[str]:
        """Its sentences, unless they are the whole text, which may carry the label too."""
        spans = self.passages(text)
        return [text[a:b] for a, b in spans] if len(spans) < len(sentence_spans(text)) else []

    def put(self, text: str, addition: str, draw: float) -> str:
        """Between two sentences. A whole text goes first, where no model cuts it off."""
        if self.position == "end":
            return insert(text, addition, "end")
        starts = [start for start, _ in sentence_spans(text)] or [0]
        is_anywhere = self.by_sentence and self.position == "random"
        at = starts[int(draw * len(starts))] if is_anywhere else 0
        return text[:at] + insert(text[at:], addition, "start")

    def word_weights(self, text: str) -> dict[str, float]:
        return {word: self._weight_of.get(word, 0.0) for word in tokens(text)}

    def telling_words(self, *, inside: bool) -> list[str]:
        pairs = zip(self.words, self.weights, strict=True)
        return [w for w, x in pairs if (x > 0) == inside and is_word(w)][:_TELLING_WORDS]

    @cached_property
    def has_more(self) -> Bools:
        """[a, b]: whether class b has clearly more of it than class a."""
        shares = np.array(self.shares)
        found: Bools = shares[None, :] - shares[:, None] >= _CLEARLY_MORE
        return found

    @cached_property
    def is_usual(self) -> Bools:
        """For each class, whether it is nearer to the class with most of it than with least."""
        found: Bools = np.array(self.shares) > (max(self.shares) + min(self.shares)) / 2
        return found

    def _parts(self, text: str) -> list[tuple[Span, float]]:
        found = []
        for start, end in sentence_spans(text) if self.by_sentence else [(0, len(text))]:
            weights = self.word_weights(text[start:end])
            total, length = np.array([sum(weights.values()), len(weights)])
            odds = log_odds(total, length, self.per_word, self.bias)
            found.append(((start, end), float(odds)))
        return found

    @cached_property
    def _weight_of(self) -> dict[str, float]:
        return dict(zip(self.words, self.weights, strict=True))

    @cached_property
    def _known(self) -> dict[str, float]:
        return {}
