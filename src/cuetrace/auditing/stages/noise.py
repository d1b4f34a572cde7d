"""How often a model changes its answer when nothing that matters has changed."""

import numpy as np
from scipy.special import softmax

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Floats, Input, answered
from cuetrace.data.text import with_field
from cuetrace.measures.intervals import Estimate, share
from cuetrace.models.measurer import Measurer
from cuetrace.tasks.question import Question

USUAL_GAP = "usual_gap"

_ROWS = 30
_SHARE_OF_CALLS = 0.02


def measure_noise(question: Question, measurer: Measurer, cap: int | None) -> Estimate | None:
    """No text is sent twice, so a row is sent again with a space before or after it."""
    data = question.evaluation.rows
    most = _ROWS if cap is None else min(_ROWS, int(_SHARE_OF_CALLS * cap))
    inputs = data.take(rng_for("noise").permutation(data.distinct)[:most]).inputs
    versions = [[spaced(item, *side) for item in inputs] for side in ((0, 0), (0, 1), (1, 0))]
    plain, *again = map(question.answers, map(question.read(measurer.logits), versions))
    measurer.saved.add_result(USUAL_GAP, "", mean_gap(*map(measurer.logits, versions[:2])))
    changed = [(plain != answers)[answers >= 0] for answers in again]
    if not all(map(len, changed)):
        return None
    # A space on one side may be a cue, and then the other side shows the noise.
    is_cue = abs(changed[0].mean() - changed[1].mean()) > 0.3
    return share(min(changed, key=np.sum) if is_cue else np.concatenate(changed))


def spaced(item: Input, before: int, after: int) -> Input:
    field = len(item[:2]) - 1
    return with_field(item, field, " " * before + item[field] + " " * after)


def mean_gap(first: Floats, second: Floats) -> float:
    if not (both := answered(first, second)).any():
        return 0.0
    first, second = first[both], second[both]
    if first.shape[1] == 2 and np.array_equal(first[:, 0], -first[:, 1]):  # numbers, on any scale
        return float(np.abs(first - second).mean() / (first[:, 1].std() or 1))
    return float(np.abs(softmax(first, axis=1) - softmax(second, axis=1)).max(axis=1).mean())
