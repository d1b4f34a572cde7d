"""How often a model changes its answer when nothing that matters has changed."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.core.digest import rng_for
from cuetrace.core.types import Floats, Input
from cuetrace.measures.intervals import Estimate, share, stated
from cuetrace.models.measurer import Measurer

USUAL_GAP = "usual_gap"

_ROWS = 30
_SHARE_OF_CALLS = 0.02
_WORTH_A_WARNING = 0.05


@ANALYSES.register
class Noise(Analysis[None]):
    """No text is sent twice, so a row is sent again with a space before or after it."""

    order = 11
    _noise: Estimate | None = None

    def search(self, context: Context, last: Measurer, expect: Callable[[], None]) -> None:
        if not context.target.last.may_vary:
            return
        data, cap = self.plan.evaluation.rows, self.plan.settings.max_calls
        most = _ROWS if cap is None else min(_ROWS, int(_SHARE_OF_CALLS * cap))
        inputs = data.take(rng_for("noise").permutation(data.distinct)[:most]).inputs
        plain = last.logits(inputs)
        again = [last.logits([spaced(item, *side) for item in inputs]) for side in ((0, 1), (1, 0))]
        respaced = last.own_logits([spaced(item, 0, 1) for item in inputs])
        last.plain.add_result(USUAL_GAP, "", mean_gap(last.own_logits(inputs), respaced))
        changed = [plain.argmax(axis=1) != scores.argmax(axis=1) for scores in again]
        # A space on one side may be a cue, and then the other side shows the noise.
        is_cue = abs(changed[0].mean() - changed[1].mean()) > 0.3
        self._noise = share(min(changed, key=np.sum) if is_cue else np.concatenate(changed))
        self.plan.noise = self._noise.value

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        found.state(**stated("noise", self._noise))
        if self.plan.noise >= _WORTH_A_WARNING:
            found.warn("noisy", share=self.plan.noise)


def spaced(item: Input, before: int, after: int) -> Input:
    return (*item[:-1], " " * before + item[-1] + " " * after)


def mean_gap(first: Floats, second: Floats) -> float:
    return float(np.abs(softmax(first, axis=1) - softmax(second, axis=1)).max(axis=1).mean())
