"""Readings to the timeline: accuracy, drift and stabilization."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cuetrace.core.summary import CheckpointSummary, LabelSummary, StabilizationSummary
from cuetrace.measures.intervals import balanced_share, mean, share, stated
from cuetrace.measures.stabilization import stabilization
from cuetrace.pipeline.datasets import EVAL
from cuetrace.pipeline.plan import Plan, Reading


def summarise_checkpoint(plan: Plan, reading: Reading) -> CheckpointSummary:
    drifts = reading.drifts
    correct = {name: reading.predicted(d) == d.rows.classes for name, d in plan.scored.items()}
    plain = {name: share(hits) for name, hits in correct.items()}
    balanced = {n: balanced_share(hits, plan.scored[n].rows.classes) for n, hits in correct.items()}
    classes, probe_classes = plan.evaluation.rows.classes, plan.probe.classes

    def drift(label: int | None = None) -> dict[str, Any]:
        if drifts is None:
            return {}
        values = drifts if label is None else drifts[probe_classes == label]
        return stated("drift", mean(values[~np.isnan(values)]))

    return CheckpointSummary(
        name=reading.checkpoint.name,
        step=reading.checkpoint.step,
        epoch=reading.checkpoint.epoch,
        learning_rate=reading.checkpoint.learning_rate,
        accuracy={name: e.value for name, e in plain.items()},
        accuracy_ci={name: e.interval for name, e in plain.items()},
        balanced_accuracy={name: e.value for name, e in balanced.items()},
        balanced_accuracy_ci={name: e.interval for name, e in balanced.items()},
        **drift(),
        drift_rows=None if drifts is None else int((~np.isnan(drifts)).sum()),
        drift_undefined_rows=None if drifts is None else int(np.isnan(drifts).sum()),
        completeness_error=reading.completeness_error,
        labels=[
            LabelSummary(
                label=plan.classes.names[label],
                rows=int((classes == label).sum()),
                **stated("accuracy", share(correct[EVAL][classes == label])),
                **drift(label),
            )
            for label in np.unique(classes)
        ],
    )


def summarise_stabilization(
    plan: Plan, checkpoints: Sequence[CheckpointSummary], opening_rate: float | None
) -> StabilizationSummary:
    peak = max(checkpoints, key=lambda c: c.accuracy[EVAL])
    values: dict[str, Any] = {
        "peak_step": peak.step,
        "peak_accuracy": peak.accuracy[EVAL],
        "peak_accuracy_ci": peak.accuracy_ci[EVAL],
    }
    curve = [c.drift for c in checkpoints[1:] if c.drift is not None]
    if curve and len(curve) == len(checkpoints) - 1:
        found = stabilization(
            curve,
            plan.settings.window,
            [c.step or 0 for c in checkpoints],
            [c.learning_rate for c in checkpoints],
            threshold=plan.settings.threshold,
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
    return StabilizationSummary(**values)
