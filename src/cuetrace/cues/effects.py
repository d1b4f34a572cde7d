"""What a trial does to a model's predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Input, Ints, Predict
from cuetrace.cues.kind import Cue
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, balanced_share, difference, share
from cuetrace.results.summary import Evidence, evidence

FOLLOW_MARGIN = 0.15
WORST_SOURCE_MARGIN = 0.35
LEAST_ROWS = 10

_CURE_ROWS = 60

Rates = tuple[Estimate, Estimate]
"""How often rows switch with the cue, and with its control."""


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
    pulls: bool = False
    """Whether the trial's rows show that the model follows the cue."""
    sways: bool = False
    """Whether the cue's own inputs do."""
    shifts: Floats | None = None
    """The change in each treated row's probability of the cue's label."""

    @property
    def followed(self) -> bool:
        return self.pulls or self.sways


@dataclass(frozen=True)
class Failure:
    """A challenge group, worse than chance, whose errors a cue predicts."""

    group: str
    cure: Estimate | None


def behaviour(
    trial: Trial, effect: Effect, classes: int, failure: Failure | None
) -> list[Evidence]:
    """What the trial, and any challenge set, showed the model to do."""
    strength, control, found = effect.strength, effect.control, []
    if strength and control and (effect.followed or not (failure and failure.cure)):
        rates = {"rate": strength.value, "control": control.value}
        found.append(evidence(trial.cue.test, **rates, **trial.cue.edit_figures()))
    if failure is not None:
        cure = [evidence("cured", rate=failure.cure.value)] if failure.cure else []
        return [*found, evidence("predicts_errors", group=failure.group), *cure]
    if not effect.followed:
        if not (strength and control):
            return [evidence("too_few_rows")]
        lead, most = difference(strength, control).low, trial.max_override
        return [*found, evidence("not_followed", margin=FOLLOW_MARGIN, lead=lead, most=most)]
    if effect.removal is not None:
        found.append(evidence("removal", rate=effect.removal.value))
    if trial.cue.test == "wrong_way":
        right = share(effect.predicted == trial.classes)
        found.append(
            evidence("misleads", accuracy=right.value, high=right.high, chance=1 / classes)
        )
    return found


def measure_effect(trial: Trial, predict: Predict) -> Effect:
    sizes = np.cumsum([len(part) for part in trial.parts[:-1]])
    *scores, own = np.split(predict(trial.inputs), sizes)
    before, treated, control, holding, stripped = (part.argmax(axis=1) for part in scores)
    target, test = trial.cue.target, trial.cue.test
    counted = before == trial.classes if test == "edit" else np.ones(len(treated), dtype=bool)
    if counted.sum() < LEAST_ROWS or (test == "wrong_way" and len(control) < LEAST_ROWS):
        return Effect(treated, counted)
    if test == "swap":
        chance = 1 / len(np.unique(trial.classes))
        accuracy = balanced_share(treated == trial.classes, trial.classes)
        return _compared(treated, counted, accuracy, Estimate(chance, chance, chance))
    if test == "wrong_way":
        return _compared(treated, counted, share(treated == target), share(control == target))
    lost = stripped[holding == target] != target
    effect = Effect(
        treated,
        counted,
        removal=share(lost) if len(lost) else None,
        sways=len(own) > 0 and trial.cue.sways(own),
        shifts=(softmax(scores[1], axis=1) - softmax(scores[0], axis=1))[:, target],
    )
    return judge_edits(
        trial, effect, lambda rows: (share(treated[rows] == target), share(control[rows] == target))
    )


def judge_edits(trial: Trial, effect: Effect, rates: Callable[[Bools], Rates]) -> Effect:
    """`rates` gives those of any of the trial's rows."""
    counted, sources = effect.counted, trial.classes
    strength, control = rates(counted)
    by_source = {
        int(source): rates(counted & (sources == source))
        for source in np.flatnonzero(np.bincount(sources[counted]) >= LEAST_ROWS)
    }
    worst = max(by_source, key=lambda k: by_source[k][0].value) if len(by_source) > 1 else None
    # Pooled with labels that it cannot move, a cue that takes over one label would pass.
    takes_one = worst is not None and difference(*by_source[worst]).low >= WORST_SOURCE_MARGIN
    pulls = leads(strength, control) or takes_one
    if trial.max_override is not None:
        pulls = difference(strength, control).low > 0 and strength.value > trial.max_override
    worst_source = None if worst is None else (worst, by_source[worst][0])
    return replace(
        effect, strength=strength, control=control, worst_source=worst_source, pulls=pulls
    )


def leads(strength: Estimate, control: Estimate) -> bool:
    return difference(strength, control).low >= FOLLOW_MARGIN


def _compared(treated: Ints, counted: Bools, strength: Estimate, control: Estimate) -> Effect:
    return Effect(treated, counted, strength, control, pulls=leads(strength, control))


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
