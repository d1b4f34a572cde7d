"""An intervention that rewrites one text at a time, by rule."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from cuetrace.core.types import Input
from cuetrace.data.text import join_tokens, tokens, with_field
from cuetrace.interventions.intervention import Intervention, OfCue, Rngs


class TextEdit(Intervention[OfCue]):
    @abstractmethod
    def add(self, text: str, draw: float) -> str: ...

    @abstractmethod
    def strip(self, text: str) -> str: ...

    def add_control(
        self, text: str, draw: float, rng: np.random.Generator, neutral: Sequence[str]
    ) -> str:
        return text

    def _treat(self, inputs: Sequence[Input], draws: Sequence[float]) -> list[Input]:
        return self._with_texts(inputs, map(self.add, self._texts(inputs), draws))

    def _remove(self, inputs: Sequence[Input]) -> list[Input]:
        return self._with_texts(inputs, map(self.strip, self._texts(inputs)))

    def _control(
        self, inputs: Sequence[Input], draws: Sequence[float], rngs: Rngs, neutral: Sequence[str]
    ) -> list[Input]:
        rows = zip(self._texts(inputs), draws, rngs, strict=True)
        return self._with_texts(inputs, (self.add_control(*row, neutral) for row in rows))

    def _texts(self, inputs: Sequence[Input]) -> list[str]:
        return [item[self.cue.field] for item in inputs]

    def _with_texts(self, inputs: Sequence[Input], texts: Iterable[str]) -> list[Input]:
        return [with_field(x, self.cue.field, text) for x, text in zip(inputs, texts, strict=True)]


def neutral_phrase(like: str, neutral: Sequence[str], rng: np.random.Generator) -> str:
    """As many neutral words as `like` has tokens."""
    return join_tokens(neutral[n] for n in rng.integers(len(neutral), size=len(tokens(like))))
