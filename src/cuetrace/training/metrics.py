"""An observation as flat numbers, for loggers."""

import re

from cuetrace.auditing.live import LiveAudit
from cuetrace.auditing.stages.groups import groups_of
from cuetrace.core.masking import mask
from cuetrace.cues.cue import Cue
from cuetrace.data.datasets import EVAL

DRIFT, CUE_STRENGTH, WORST_GROUP = (
    "cuetrace_drift",
    "cuetrace_cue_strength",
    "cuetrace_worst_group_accuracy",
)


def metric_names(watch: LiveAudit) -> list[str]:
    """Every name that an observation may have."""
    setup, cues = watch.setup, _cue_names(watch)
    has_groups = any(x.can_fail for question in setup.task.questions for x in groups_of(question))
    overall = {DRIFT: "drift" in setup.settings.only, CUE_STRENGTH: cues, WORST_GROUP: has_groups}
    names = [name for name, is_measured in overall.items() if is_measured]
    return [*names, *cues.values(), *map(_accuracy_name, setup.task.scored)]


def latest_metrics(watch: LiveAudit) -> dict[str, float]:
    reading = watch.readings[-1]
    strengths = {
        name: strength.value
        for (question, cue), name in _cue_names(watch).items()
        if (strength := reading.cues[question].effects[cue].strength)
    }
    groups = [
        group.correct(answers).mean()
        for question, answers in zip(watch.setup.task.questions, reading.answers, strict=True)
        for group in groups_of(question)
        if group.can_fail
    ]
    metrics = {
        DRIFT: reading.summary.drift,
        CUE_STRENGTH: max(strengths.values(), default=None),
        WORST_GROUP: min(groups, default=None),
        **strengths,
        **{_accuracy_name(name): value for name, value in reading.summary.accuracy.items()},
    }
    # Plain floats: a NumPy one in the Trainer's log breaks its next save.
    return {name: float(value) for name, value in metrics.items() if value is not None}


def _accuracy_name(dataset: str) -> str:
    return "cuetrace_accuracy" if dataset == EVAL else f"cuetrace_accuracy_{_slug(dataset)}"


def _cue_names(watch: LiveAudit) -> dict[tuple[int, Cue], str]:
    """By the number of the cue's question, and the cue."""
    names: dict[tuple[int, Cue], str] = {}
    cues = [(n, one.cue) for n, search in enumerate(watch.searches) for one in search.cues]
    for number, (question, cue) in enumerate(cues, 1):
        name = f"{CUE_STRENGTH}_{_slug(mask(cue.text)) or number}"
        names[question, cue] = f"{name}_{number}" if name in names.values() else name
    return names


def _slug(text: str) -> str:
    """What every logger accepts in a name."""
    return "_".join(re.findall(r"[^\W_]+", text.lower()))[:40]
