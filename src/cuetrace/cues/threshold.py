"""Cues that a row has when some measure of it, such as its length, is past a threshold."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuetrace.core.types import Bools, Floats, Input, Ints, Labelled
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import Nominee
from cuetrace.cues.nominating import strongest

_TAILS = (0.05, 0.1, 0.25, 0.5)
_STEPS = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class ThresholdCue(Cue):
    style: str = "high"
    threshold: float = 0.0

    @abstractmethod
    def measure(self, inputs: Sequence[Input]) -> Floats: ...

    def holds(self, inputs: Sequence[Input]) -> Bools:
        values = self.measure(inputs)
        return values >= self.threshold if self.style == "high" else values <= self.threshold

    def strata(self, inputs: Sequence[Input]) -> Ints:
        """Finer at the ends, where the measure best predicts the label; split at the threshold."""
        values = self.measure(inputs)
        return 2 * np.digitize(values, np.quantile(values, _STEPS)) + self.holds(inputs)

    def described(self) -> dict[str, Any]:
        return {"threshold": self.threshold}


def best_thresholds(cue: ThresholdCue, low_name: str, rows: Labelled) -> Iterator[Nominee]:
    """The cue at its best threshold for high values, and under `low_name` for low ones."""
    values = cue.measure(rows.inputs)
    for side, sign in ((cue, 1), (replace(cue, text=low_name, style="low"), -1)):
        cuts = np.quantile(sign * values, [1 - tail for tail in _TAILS], method="higher")
        forms = [(replace(side, threshold=float(sign * c)), sign * values >= c) for c in cuts]
        yield strongest(forms, rows)
