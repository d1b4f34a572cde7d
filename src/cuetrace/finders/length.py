"""A long text, or a short one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cuetrace.core.types import Floats, Input, Test
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.threshold import ThresholdCue, best_thresholds
from cuetrace.data.text import join_tokens, token_spans, tokens, with_field
from cuetrace.interventions.text_edit import TextEdit


def _repeated(text: str, length: float) -> str:
    """Saying the same thing again adds length and no meaning."""
    copies = int(np.ceil(length / max(len(tokens(text)), 1)))
    return join_tokens([text.strip()] * max(copies, 1))


class Repeating(TextEdit["Length"]):
    name, keeps_meaning = "Adding length, by repeats,", False

    def add(self, text: str, draw: float) -> str:
        return _repeated(text, self.cue.threshold)

    def strip(self, text: str) -> str:
        if len(spans := token_spans(text)) < self.cue.threshold:
            return text
        return text[: spans[max(int(self.cue.threshold) - 2, 0)][1]]


@dataclass(frozen=True)
class Length(ThresholdCue):
    kind, edit, threshold_format = "length", Repeating, "{:.0f} words and marks"

    @property
    def test(self) -> Test:
        return "edit" if self.style == "high" else "wrong_way"

    def measure(self, inputs: Sequence[Input]) -> Floats:
        return np.array([len(tokens(item[self.field])) for item in inputs], dtype=np.float64)

    def ablate(self, rows: Sequence[Input], donors: Sequence[Input]) -> list[Input]:
        if self.style == "high":
            return super().ablate(rows, donors)
        return [self._as_long_as(row, self.threshold + 1) for row in rows]

    def ablation_control(self, row: Input, bare: Input) -> Input:
        """A text that was cut lost meaning too, so what is left of it is made long again."""
        return self._as_long_as(bare, self.threshold) if self.style == "high" else row

    def _as_long_as(self, row: Input, length: float) -> Input:
        return with_field(row, self.field, _repeated(row[self.field], length))


@FINDERS.register
class LengthFinder(Finder):
    cue = Length

    def nominate(self) -> Iterator[Nominee]:
        for field in range(len(self.search.fields)):
            yield from best_thresholds(Length("long text", field), "short text", self.search.mined)
