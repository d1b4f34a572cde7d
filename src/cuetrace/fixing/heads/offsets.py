"""Hand a head, while it is fitted, what the cues say of each row's label.

It then gains nothing by learning that, and is used without it. Weights aim at the same, but a
model that can fit every row hardly feels them, and none can stand for rows that a label lacks.
"""

from collections.abc import Sequence

import numpy as np

from cuetrace.core.types import Floats, Input
from cuetrace.cues.cue import Cue
from cuetrace.editing.plan import Plan, Revision

_PRIOR_ROWS = 2


def offset_cues(plan: Plan, revision: Revision) -> list[Cue]:
    """Those that no edit takes out of a row. An overused one is the task, and stays learned."""
    if plan.results.summary.is_ranking or None not in plan.columns:
        return []
    return [
        cue
        for cue, way in revision.ways.items()
        if way in ("join", "weigh") and plan.grades[cue] != "overused"
    ]


def offsets(cues: Sequence[Cue], inputs: Sequence[Input], targets: Floats) -> Floats:
    """[rows, labels]: the log share of each label's rows that have as much of each cue."""
    found = np.zeros(targets.shape)
    for cue in cues:
        strata = np.unique(cue.strata(inputs), return_inverse=True)[1]
        counts = np.zeros((strata.max() + 1, targets.shape[1]))
        np.add.at(counts, strata, targets)
        counts += _PRIOR_ROWS * counts.sum(axis=1, keepdims=True) / counts.sum()
        found += np.log(counts / counts.sum(axis=0))[strata]
    found -= found.mean(axis=1, keepdims=True)
    return found
