"""With no labels, the model's own answers stand in. What that makes trivial is withdrawn."""

from collections.abc import Sequence

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.data.datasets import EVAL

_SCORES = ("accuracy", "accuracy_ci", "balanced_accuracy", "balanced_accuracy_ci")
_PEAKS = ("accuracy_at_rsp", "accuracy_at_rsp_ci", "peak_step", "peak_accuracy", "peak_accuracy_ci")


@ANALYSES.register
class Unlabelled(Analysis[None]):
    order = 1000

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        if not self.plan.settings.unlabelled:
            return
        summary = found.summary
        checkpoints = [
            one.model_copy(
                update={"labels": []}
                | {k: {n: x for n, x in getattr(one, k).items() if n != EVAL} for k in _SCORES}
            )
            for one in summary.checkpoints
        ]
        found.state(
            checkpoints=checkpoints,
            stabilization=summary.stabilization.model_copy(update=dict.fromkeys(_PEAKS)),
            groups=[group for group in summary.groups if group.dataset != EVAL],
        )
        found.leave_out("unlabelled")
