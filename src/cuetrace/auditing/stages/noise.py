"""How often a model changes its answer when nothing that matters has changed."""

import numpy as np
from scipy.special import softmax

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Floats, Input
from cuetrace.measures.intervals import Estimate, share
from cuetrace.models.measurer import Measurer
from cuetrace.tasks.question import Question

USUAL_GAP = "usual_gap"

_ROWS = 30
_SHARE_OF_CALLS = 0.02


def measure_noise(question: Question, measurer: Measurer, cap: int | None) -> Estimate:
    """No text is sent twice, so a row is sent again with a space before or after it."""
    data = question.evaluation.rows
    most = _ROWS if cap is None else min(_ROWS, int(_SHARE_OF_CALLS * cap))
    inputs = data.take(rng_for("noise").permutation(data.distinct)[:most]).inputs
    plain = measurer.logits(inputs)
    again = [measurer.logits([spaced(item, *side) for item in inputs]) for side in ((0, 1), (1, 0))]
    measurer.saved.add_result(USUAL_GAP, "", mean_gap(plain, again[0]))
    changed = [question.answers(plain) != question.answers(logits) for logits in again]
    # A space on one side may be a cue, and then the other side shows the noise.
    is_cue = abs(changed[0].mean() - changed[1].mean()) > 0.3
    return share(min(changed, key=np.sum) if is_cue else np.concatenate(changed))


def spaced(item: Input, before: int, after: int) -> Input:
    return (*item[:-1], " " * before + item[-1] + " " * after)


def mean_gap(first: Floats, second: Floats) -> float:
    return float(np.abs(softmax(first, axis=1) - softmax(second, axis=1)).max(axis=1).mean())
