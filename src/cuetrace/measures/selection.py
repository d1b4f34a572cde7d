"""Which checkpoint to keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cuetrace.core.types import Bools, Ints
from cuetrace.measures.intervals import (
    Estimate,
    balanced_share,
    from_resamples,
    resampled_means,
    share,
)

_NEAR_BEST = 0.01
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


def choose_checkpoint(evaluated: Scored, classes: Ints, groups: Sequence[Scored]) -> Choice:
    """Among checkpoints within a point of the best, the one that is best on its worst group."""
    half = evaluated.choosing
    scores = np.array([balanced_share(row[half], classes[half]).value for row in evaluated.correct])
    best = len(scores) - 1 - int(scores[::-1].argmax())  # a tie goes to the later one
    groups = [g for g in groups if min(g.choosing.sum(), (~g.choosing).sum()) >= _LEAST_GROUP_ROWS]
    kept, worst = best, None
    if groups:
        rows = [group.correct[:, group.choosing].T.astype(np.float64) for group in groups]
        floors = np.min([part.mean(axis=0) for part in rows], axis=0)
        rival = int(np.where(scores >= scores[best] - _NEAR_BEST, floors, -1).argmax())
        resampled = np.min([resampled_means(part[:, [rival, best]]) for part in rows], axis=0)
        gain = from_resamples(floors[rival] - floors[best], resampled[:, 0] - resampled[:, 1])
        kept = rival if gain.low > 0 else best
        worst = min((share(g.correct[kept, ~g.choosing]) for g in groups), key=lambda e: e.value)
    tied = np.flatnonzero(np.isclose(scores[:best], scores[best])).tolist()
    accuracy = balanced_share(evaluated.correct[kept, ~half], classes[~half])
    return Choice(kept, best, tied, accuracy, worst)
