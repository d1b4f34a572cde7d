"""Which checkpoint to keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cuetrace.core.types import Bools, Floats, Ints
from cuetrace.measures.intervals import (
    Estimate,
    balanced_share,
    from_resamples,
    resampled_means,
    share,
)

NEAR_BEST = 0.01
_LEAST_GROUP_ROWS = 10


@dataclass(frozen=True)
class Scored:
    """Some rows, scored at every checkpoint."""

    correct: Bools
    """[checkpoints, rows]"""
    choosing: Bools
    """[rows]: the half that decides. The other half is reported."""


@dataclass(frozen=True)
class Choice:
    kept: int
    most_accurate: int
    tied: list[int]
    """The earlier checkpoints that are just as accurate."""
    balanced_accuracy: Estimate
    worst_group_accuracy: Estimate | None


def balanced_gain(first: Bools, second: Bools, classes: Ints, sizes: Ints) -> Estimate:
    """In balanced accuracy over `sizes` rows of each class, from a sample that both have scored."""
    gains, variances = [], []
    for label in np.flatnonzero(sizes):
        steps = first[classes == label].astype(float) - second[classes == label]
        # One more disagreement, so that a sample with none does not claim to be certain.
        spread = (np.abs(steps).sum() + 1) / (len(steps) + 1) - steps.mean() ** 2
        gains.append(steps.mean())
        variances.append(spread * (1 / len(steps) - 1 / sizes[label]))
    value, arm = float(np.mean(gains)), 1.96 * float(np.sqrt(np.sum(variances))) / len(gains)
    return Estimate(value, value - arm, value + arm)


def near_best(evaluated: Scored, classes: Ints) -> Bools:
    """The checkpoints that could be chosen."""
    scores = _scores(evaluated, classes)
    found: Bools = scores >= scores.max() - NEAR_BEST
    return found


def _scores(evaluated: Scored, classes: Ints) -> Floats:
    half = evaluated.choosing
    return np.array([balanced_share(row[half], classes[half]).value for row in evaluated.correct])


def choose_checkpoint(evaluated: Scored, classes: Ints, groups: Sequence[Scored]) -> Choice:
    """Among checkpoints within a point of the best, the one that is best on its worst group."""
    half, scores = evaluated.choosing, _scores(evaluated, classes)
    best = len(scores) - 1 - int(scores[::-1].argmax())  # a tie goes to the later one
    groups = [g for g in groups if min(g.choosing.sum(), (~g.choosing).sum()) >= _LEAST_GROUP_ROWS]
    kept, worst = best, None
    if groups:
        rows = [group.correct[:, group.choosing].T.astype(np.float64) for group in groups]
        floors = np.min([part.mean(axis=0) for part in rows], axis=0)
        rival = int(np.where(near_best(evaluated, classes), floors, -1).argmax())
        resampled = np.min([resampled_means(part[:, [rival, best]]) for part in rows], axis=0)
        gain = from_resamples(floors[rival] - floors[best], resampled[:, 0] - resampled[:, 1])
        kept = rival if gain.low > 0 else best
        worst = min((share(g.correct[kept, ~g.choosing]) for g in groups), key=lambda e: e.value)
    tied = np.flatnonzero(np.isclose(scores[:best], scores[best])).tolist()
    accuracy = balanced_share(evaluated.correct[kept, ~half], classes[~half])
    return Choice(kept, best, tied, accuracy, worst)
