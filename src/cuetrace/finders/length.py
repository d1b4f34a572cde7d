"""A long text, or a short one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cuetrace.core.types import Bools, Floats, Input, Ints, Test
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.nominating import beyond, in_steps, tails
from cuetrace.data.text import join_tokens, token_spans, tokens
from cuetrace.interventions.text_edit import TextEdit


class Repeating(TextEdit["Length"]):
    name, keeps_meaning = "Adding length, by repeats,", False

    def add(self, text: str, draw: float) -> str:
        """Saying the same thing again adds length and no meaning."""
        copies = int(np.ceil(self.cue.threshold / max(len(tokens(text)), 1)))
        return join_tokens([text.strip()] * max(copies, 1))

    def strip(self, text: str) -> str:
        if len(spans := token_spans(text)) < self.cue.threshold:
            return text
        return text[: spans[max(int(self.cue.threshold) - 2, 0)][1]]


@dataclass(frozen=True)
class Length(Cue):
    kind, edit, threshold_format = "length", Repeating, "{:.0f} words and marks"

    style: str = "high"
    threshold: float = 0.0

    @property
    def test(self) -> Test:
        return "edit" if self.style == "high" else "wrong_way"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return beyond(_lengths(inputs, self.field), self.style, self.threshold)

    def strata(self, inputs: Sequence[Input]) -> Ints:
        return in_steps(_lengths(inputs, self.field), self.holds(inputs))

    def described(self) -> dict[str, Any]:
        return {"threshold": self.threshold}


@FINDERS.register
class LengthFinder(Finder):
    cue = Length

    def nominate(self) -> Iterator[Nominee]:
        rows = self.search.mined
        for field in range(len(self.search.fields)):
            yield from tails(_lengths(rows.inputs, field), rows, partial(_beyond, field))


def _beyond(field: int, style: str, threshold: float) -> Length:
    name = "long text" if style == "high" else "short text"
    return Length(name, field, style=style, threshold=threshold)


def _lengths(inputs: Sequence[Input], field: int) -> Floats:
    return np.array([len(tokens(item[field])) for item in inputs], dtype=np.float64)
