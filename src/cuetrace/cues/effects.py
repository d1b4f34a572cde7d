"""What a trial does to a model's predictions."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from cuetrace.core.digest import rng_for
from cuetrace.core.summary import Evidence, evidence
from cuetrace.core.types import Bools, Floats, Input, Ints, Predict
from cuetrace.cues.kind import Cue
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, balanced_share, difference, share

FOLLOW_MARGIN = 0.15
WORST_SOURCE_MARGIN = 0.35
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
    followed: bool = False
    pulls: bool = False
    """Whether the edits alone show that, without the cue's own inputs."""
    shifts: Floats | None = None
    """The change in each treated row's probability of the cue's label."""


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
    switched, neutral, sources = treated == target, control == target, trial.classes
    effect = _compared(treated, counted, share(switched[counted]), share(neutral[counted]))
    by_source = {
        int(source): [share(part[counted & (sources == source)]) for part in (switched, neutral)]
        for source in np.flatnonzero(np.bincount(sources[counted]) >= LEAST_ROWS)
    }
    worst = max(by_source, key=lambda k: by_source[k][0].value) if len(by_source) > 1 else None
    # Pooled with labels that it cannot move, a cue that takes over one label would pass.
    takes_one = worst is not None and difference(*by_source[worst]).low >= WORST_SOURCE_MARGIN
    followed = effect.followed or takes_one
    if trial.max_override is not None and effect.strength and effect.control:
        is_real = difference(effect.strength, effect.control).low > 0
        followed = is_real and effect.strength.value > trial.max_override
    lost = stripped[holding == target] != target
    return replace(
        effect,
        removal=share(lost) if len(lost) else None,
        worst_source=None if worst is None else (worst, by_source[worst][0]),
        followed=followed or (len(own) > 0 and trial.cue.sways(own)),
        pulls=followed,
        shifts=(softmax(scores[1], axis=1) - softmax(scores[0], axis=1))[:, target],
    )


def _compared(treated: Ints, counted: Bools, strength: Estimate, control: Estimate) -> Effect:
    followed = difference(strength, control).low >= FOLLOW_MARGIN
    return Effect(treated, counted, strength, control, followed=followed, pulls=followed)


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
