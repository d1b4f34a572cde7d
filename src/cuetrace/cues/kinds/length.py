"""A long text, or a short one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from cuetrace.core.cue import Test
from cuetrace.core.types import Bools, Floats, Input, Ints
from cuetrace.cues.kind import KINDS, Cue, Nominee
from cuetrace.cues.nominating import beyond, in_steps, tails
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import join_tokens, token_spans, tokens, with_field


@KINDS.register
@dataclass(frozen=True)
class Length(Cue):
    kind, order = "length", 30
    edit_name = "Adding length, by repeats,"

    style: str = "high"
    threshold: float = 0.0

    @classmethod
    def nominate(cls, search: SearchData) -> Iterator[Nominee]:
        for field in range(len(search.fields)):
            values = _lengths(search.mined.inputs, field)
            yield from tails(values, search.mined, partial(cls._past, field))

    @classmethod
    def _past(cls, field: int, style: str, threshold: float) -> Self:
        name = "long text" if style == "high" else "short text"
        return cls(name, field, style=style, threshold=threshold)

    @property
    def test(self) -> Test:
        return "edit" if self.style == "high" else "wrong_way"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return beyond(_lengths(inputs, self.field), self.style, self.threshold)

    def strata(self, inputs: Sequence[Input]) -> Ints:
        return in_steps(_lengths(inputs, self.field), self.holds(inputs))

    def add(self, item: Input, draw: float) -> Input:
        """Saying the same thing again adds length and no meaning."""
        text = item[self.field]
        copies = int(np.ceil(self.threshold / max(len(tokens(text)), 1)))
        return with_field(item, self.field, join_tokens([text.strip()] * max(copies, 1)))

    def strip(self, item: Input) -> Input:
        if len(spans := token_spans(item[self.field])) < self.threshold:
            return item
        end = spans[max(int(self.threshold) - 2, 0)][1]
        return with_field(item, self.field, item[self.field][:end])

    @classmethod
    def threshold_name(cls, threshold: float) -> str:
        return f"{threshold:.0f} words and marks"

    def described(self) -> dict[str, Any]:
        return {"threshold": self.threshold}


def _lengths(inputs: Sequence[Input], field: int) -> Floats:
    return np.array([len(tokens(item[field])) for item in inputs], dtype=np.float64)
