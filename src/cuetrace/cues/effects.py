"""What a trial does to a model's predictions."""

from dataclasses import dataclass

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Input, Ints, Predict
from cuetrace.cues.kind import Cue
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, balanced_share, difference, share

FOLLOW_MARGIN = 0.2
LEAST_ROWS = 10

_CURE_ROWS = 60


@dataclass(frozen=True)
class Effect:
    predicted: Ints
    """For each treated row."""
    counted: Bools
    """The treated rows that `strength` is taken over."""
    strength: Estimate | None = None
    """None if too few rows count."""
    control: Estimate | None = None
    removal: Estimate | None = None
    worst_source: tuple[int, Estimate] | None = None

    @property
    def followed(self) -> bool:
        if self.strength is None or self.control is None:
            return False
        return difference(self.strength, self.control).low >= FOLLOW_MARGIN


def measure_effect(trial: Trial, predict: Predict) -> Effect:
    sizes = np.cumsum(
        [len(part) for part in (trial.before, trial.treated, trial.control, trial.holders)]
    )
    before, treated, control, holding, stripped = np.split(
        predict(trial.inputs).argmax(axis=1), sizes
    )
    target, test = trial.cue.target, trial.cue.test
    counted = before == trial.classes if test == "edit" else np.ones(len(treated), dtype=bool)
    if counted.sum() < LEAST_ROWS or (test == "wrong_way" and len(control) < LEAST_ROWS):
        return Effect(treated, counted)
    if test == "swap":
        chance = 1 / len(np.unique(trial.classes))
        accuracy = balanced_share(treated == trial.classes, trial.classes)
        return Effect(treated, counted, accuracy, Estimate(chance, chance, chance))
    if test == "wrong_way":
        return Effect(treated, counted, share(treated == target), share(control == target))
    switched, sources = treated[counted] == target, trial.classes[counted]
    by_source = [
        (int(source), share(switched[sources == source]))
        for source in np.flatnonzero(np.bincount(sources) >= LEAST_ROWS)
    ]
    lost = stripped[holding == target] != target
    return Effect(
        treated,
        counted,
        share(switched),
        share(control[counted] == target),
        share(lost) if len(lost) else None,
        max(by_source, key=lambda pair: pair[1].value) if len(by_source) > 1 else None,
    )


def measure_cure(
    cue: Cue, misled: list[Input], donors: list[Input], predict: Predict
) -> Estimate | None:
    """How often rows that were wrongly given the cue's label lose it once the cue is gone.

    This tells a cue from a change of domain, which would keep the model on that label.
    """
    rng = rng_for("cure")
    chosen = [misled[row] for row in rng.permutation(len(misled))[:_CURE_ROWS]]
    cured = (cue.cure(item, donors[rng.integers(len(donors))]) for item in chosen)
    edited = [item for item in cured if item is not None and not cue.holds([item])[0]]
    return (
        share(predict(edited).argmax(axis=1) != cue.target) if len(edited) >= LEAST_ROWS else None
    )
