"""How much explanations change between checkpoints, and when they stop."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.core.settings import AuditSettings
from cuetrace.core.summary import CheckpointSummary
from cuetrace.core.types import Floats
from cuetrace.data.datasets import EVAL
from cuetrace.measures.drift import counted_tokens, row_drifts
from cuetrace.measures.intervals import mean, stated
from cuetrace.measures.stabilization import stabilization
from cuetrace.models.measurer import Measurer, attribution_cost


@ANALYSES.register
class Drift(Analysis[Floats]):
    """Measures each probe row's drift from the checkpoint before; NaN where it is undefined."""

    order, title, part = 20, "drift", "drift"
    needs = frozenset({"answers", "gradients"})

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
        opening = context.subject.run.opening_learning_rate
        update = settling(self.plan.settings, found.summary.checkpoints, opening)
        found.state(stabilization=found.summary.stabilization.model_copy(update=update))
        if not self.asked and len(readings) > 1:
            found.leave_out("no_drift")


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
