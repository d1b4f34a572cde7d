"""How much explanations change between checkpoints, and when they stop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Bools, Floats
from cuetrace.data.datasets import EVAL
from cuetrace.explain.attribution import ExplainedRows
from cuetrace.measures.drift import counted_tokens, row_drifts
from cuetrace.measures.intervals import mean, stated
from cuetrace.measures.stabilization import stabilization
from cuetrace.models.measurer import Measurer
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import CheckpointSummary

# In logits, and as a share of the logit's rise. The adaptive steps aim at 3%.
_LARGE_ERROR = 0.02
_LARGE_ERROR_SHARE = 0.15


@dataclass(frozen=True)
class Drift:
    """One checkpoint's attributions on the probe set, against those of the checkpoint before."""

    by_row: Floats | None = None
    """NaN where it is undefined. None at the first checkpoint."""
    completeness_error: float | None = None
    rise: float = 0.0
    """The mean size of what integrated gradients should add up to."""


def measure_drift(probe: ExplainedRows, measurer: Measurer, before: Measurer | None) -> Drift:
    now, settings, by_row = probe.attributions(measurer), probe.settings, None
    if before is not None:
        first, second = (
            [row.scores[counted_tokens(row, settings.special_tokens)] for row in rows]
            for rows in (probe.attributions(before), now)
        )
        by_row = row_drifts(first, second, settings.similarity)
    errors = [abs(row.completeness_error) for row in now if row.completeness_error is not None]
    if not errors:
        return Drift(by_row)
    rises = [abs(row.scores.sum() - (row.completeness_error or 0)) for row in now]
    return Drift(by_row, float(np.mean(errors)), float(np.mean(rises)))


def with_drift(
    summary: CheckpointSummary, drift: Drift, label_rows: Mapping[str, Bools]
) -> CheckpointSummary:
    """`label_rows` marks each label's rows of the probe set."""
    keys: dict[str, Any] = {"completeness_error": drift.completeness_error}
    if (drifts := drift.by_row) is not None:
        known = ~np.isnan(drifts)
        keys |= stated("drift", mean(drifts[known]))
        keys |= {"drift_rows": int(known.sum()), "drift_undefined_rows": int((~known).sum())}
        keys["labels"] = [
            one.model_copy(update=stated("drift", mean(drifts[known & label_rows[one.label]])))
            for one in summary.labels
        ]
    return summary.model_copy(update=keys)


def incompleteness(drifts: Mapping[str, Drift]) -> list[Note]:
    """A warning about the checkpoint, of those named, whose integrated gradients are worst."""
    errors = [(one.completeness_error or 0.0, one.rise, name) for name, one in drifts.items()]
    if not (large := [x for x in errors if x[0] > max(_LARGE_ERROR, _LARGE_ERROR_SHARE * x[1])]):
        return []
    error, rise, name = max(large)
    return [note("incomplete", error=error, rise=rise, checkpoint=name)]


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
