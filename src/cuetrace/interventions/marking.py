"""An edit that puts marks or stock words at some places of a text, and changes no word of it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuetrace.core.types import Bools, Input
from cuetrace.interventions.intervention import OfCue
from cuetrace.interventions.text_edit import TextEdit


class Mark(NamedTuple):
    start: int
    end: int
    """It takes the place of the spaces from `start` to here."""
    text: str


class Marking(TextEdit[OfCue]):
    """Its control has harmless words in the marks' places, so mere length does not count for it."""

    has_control = True

    @abstractmethod
    def marks(self, text: str, draw: float) -> list[Mark]:
        """In the order of the text."""

    def add(self, text: str, draw: float) -> str:
        for start, end, mark in reversed(self.marks(text, draw)):
            text = text[:start] + mark + text[end:]
        return text

    def add_control(
        self, text: str, draw: float, rng: np.random.Generator, neutral: Sequence[str]
    ) -> str:
        for start, _, mark in reversed(self.marks(text, draw)):
            words = " ".join(neutral[n] for n in rng.integers(len(neutral), size=len(mark.split())))
            before, after = text[:start], text[start:]
            text = before + " " * bool(before[-1:].strip()) + words + " " * bool(after[:1].strip())
            text += after
        return text

    def applies_to(self, inputs: Sequence[Input]) -> Bools:
        return self.cue.holds(self._treat(inputs, [0.0] * len(inputs)))


def opening(text: str) -> int:
    """Past any space that parts an answer from its prompt."""
    return len(text) - len(text.lstrip())
