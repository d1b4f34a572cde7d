"""How much explanations change between checkpoints, and when they stop."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.plan import Plan
from cuetrace.core.run import Checkpoint
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Floats
from cuetrace.data.datasets import EVAL
from cuetrace.measures.drift import counted_tokens, row_drifts
from cuetrace.measures.intervals import mean, stated
from cuetrace.measures.stabilization import stabilization
from cuetrace.models.measurer import Measurer, attribution_cost
from cuetrace.results.summary import CheckpointSummary

# In logits, and as a share of the logit's rise. The adaptive steps aim at 3%.
_LARGE_ERROR = 0.02
_LARGE_ERROR_SHARE = 0.15


@ANALYSES.register
class Drift(Analysis[Floats]):
    """Measures each probe row's drift from the checkpoint before; NaN where it is undefined."""

    order, title, part = 20, "drift", "drift"
    needs = frozenset({"answers", "gradients"})

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._rises: dict[Checkpoint, float] = {}
        """The mean size of what integrated gradients should add up to."""

    def expect(self, measurer: Measurer) -> None:
        if self.asked:
            self.plan.will_explain(measurer, self.plan.probe)

    def cost(self, *, last: bool) -> int:
        return self.asked * len(self.plan.probe_rows) * attribution_cost(self.plan.settings)

    def measure(self, reading: Reading, own: Measurer, before: Measurer | None) -> Floats | None:
        plan, probe, settings = self.plan, self.plan.probe, self.plan.settings
        now = plan.explain(own, probe) if self.asked else []
        if errors := [abs(r.completeness_error) for r in now if r.completeness_error is not None]:
            reading.state(completeness_error=float(np.mean(errors)))
            rises = [abs(r.scores.sum() - (r.completeness_error or 0)) for r in now]
            self._rises[reading.checkpoint] = float(np.mean(rises))
        if before is None or not now:
            return None
        first, second = (
            [row.scores[counted_tokens(row, settings.special_tokens)] for row in rows]
            for rows in (plan.explain(before, probe), now)
        )
        drifts = row_drifts(first, second, settings.similarity)
        known, names = ~np.isnan(drifts), np.array(plan.classes.names)[probe.classes]
        reading.state(
            **stated("drift", mean(drifts[known])),
            drift_rows=int(known.sum()),
            drift_undefined_rows=int((~known).sum()),
            labels=[
                one.model_copy(update=stated("drift", mean(drifts[known & (names == one.label)])))
                for one in reading.summary.labels
            ],
        )
        return drifts

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        opening = context.target.run.opening_learning_rate
        update = settling(self.plan.settings, found.summary.checkpoints, opening)
        found.state(stabilization=found.summary.stabilization.model_copy(update=update))
        if not self.asked and len(readings) > 1:
            found.leave_out("no_drift")
        errors = [
            (
                r.summary.completeness_error or 0.0,
                self._rises.get(r.checkpoint, 0.0),
                r.summary.name,
            )
            for r in readings
        ]
        if large := [x for x in errors if x[0] > max(_LARGE_ERROR, _LARGE_ERROR_SHARE * x[1])]:
            error, rise, name = max(large)
            found.warn("incomplete", error=error, rise=rise, checkpoint=name)


def settling(
    settings: AuditSettings, checkpoints: Sequence[CheckpointSummary], opening_rate: float | None
) -> dict[str, Any]:
    """The keys of the summary's `stabilization` that come from drift."""
    values: dict[str, Any] = {}
    curve = [c.drift for c in checkpoints[1:] if c.drift is not None]
    if curve and len(curve) == len(checkpoints) - 1:
        found = stabilization(
            curve,
            settings.window,
            [c.step or 0 for c in checkpoints],
            [c.learning_rate for c in checkpoints],
            threshold=settings.threshold,
            opening_learning_rate=opening_rate,
        )
        values |= {
            "threshold": found.threshold,
            "cause": found.cause,
            "enough_checkpoints": found.enough_checkpoints,
            "settled_step": found.settled and checkpoints[found.settled - 1].step,
        }
        if found.rsp is not None:
            at_rsp = checkpoints[found.rsp - 1]
            values |= {
                "rsp_step": at_rsp.step,
                "accuracy_at_rsp": at_rsp.accuracy[EVAL],
                "accuracy_at_rsp_ci": at_rsp.accuracy_ci[EVAL],
            }
    return values
