"""An observation as flat numbers, for loggers."""

import re

from cuetrace.analyses.cues import Cues
from cuetrace.analyses.groups import groups_of
from cuetrace.core.masking import mask
from cuetrace.cues.kind import Cue
from cuetrace.data.datasets import EVAL
from cuetrace.engine.live import LiveAudit

DRIFT, CUE_STRENGTH, WORST_GROUP = (
    "cuetrace_drift",
    "cuetrace_cue_strength",
    "cuetrace_worst_group_accuracy",
)


def metric_names(watch: LiveAudit) -> list[str]:
    """Every name that an observation may have."""
    plan = watch.plan
    return [
        *[DRIFT] * ("drift" in plan.settings.only),
        *[CUE_STRENGTH] * bool(plan.cues),
        *[WORST_GROUP] * any(cell.can_fail for cell in groups_of(plan)),
        *_cue_names(watch).values(),
        *map(_accuracy_name, plan.scored),
    ]


def latest_metrics(watch: LiveAudit) -> dict[str, float]:
    reading, told = watch.readings[-1], watch.readings[-1].summary
    strengths = {
        name: strength.value
        for cue, name in _cue_names(watch).items()
        if (strength := reading[Cues][cue].strength)
    }
    groups = [cell.correct(reading).mean() for cell in groups_of(watch.plan) if cell.can_fail]
    metrics = {
        DRIFT: told.drift,
        CUE_STRENGTH: max(strengths.values(), default=None),
        WORST_GROUP: min(groups, default=None),
        **strengths,
        **{_accuracy_name(name): value for name, value in told.accuracy.items()},
    }
    # Plain floats: a NumPy one in the Trainer's log breaks its next save.
    return {name: float(value) for name, value in metrics.items() if value is not None}


def _accuracy_name(dataset: str) -> str:
    return "cuetrace_accuracy" if dataset == EVAL else f"cuetrace_accuracy_{_slug(dataset)}"


def _cue_names(watch: LiveAudit) -> dict[Cue, str]:
    names: dict[Cue, str] = {}
    for number, tracked in enumerate(watch.plan.cues, 1):
        name = f"{CUE_STRENGTH}_{_slug(mask(tracked.trial.cue.text)) or number}"
        names[tracked.trial.cue] = f"{name}_{number}" if name in names.values() else name
    return names


def _slug(text: str) -> str:
    """What every logger accepts in a name."""
    return "_".join(re.findall(r"[^\W_]+", text.lower()))[:40]
