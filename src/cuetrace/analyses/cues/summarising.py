"""Trials, evidence and readings to graded, ranked cues."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from cuetrace.analyses.plan import Plan, Tracked
from cuetrace.core.cue import Grade
from cuetrace.core.summary import CueCounts, CueExample, CuePoint, CueSummary
from cuetrace.core.types import Floats
from cuetrace.cues.effects import Effect
from cuetrace.cues.evidence import Facts
from cuetrace.cues.grading import Failure, grade
from cuetrace.cues.trials import Trial
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.measures.intervals import mean, stated
from cuetrace.report.wording.cues import reason

_EXAMPLES = 3


def worry(cue: CueSummary) -> tuple[bool, int, float]:
    """Sorts the most worrying first."""
    grades: tuple[Grade, ...] = get_args(Grade)
    return cue.accepted, grades.index(cue.grade), (cue.control or 0) - (cue.strength or 0)


def summarise_cue(
    plan: Plan,
    tracked: Tracked,
    course: Sequence[tuple[int | None, Effect, Floats | None]],
    checkpoints: int,
    facts: Facts,
    failure: Failure | None,
) -> CueSummary:
    """`course` has the step, effect and masses at each checkpoint where the cue was measured."""
    cue, names, (_, effect, masses) = tracked.trial.cue, plan.classes.names, course[-1]
    label = None if cue.target is None else names[cue.target]
    classes, forbidden = len(np.unique(plan.evaluation.rows.classes)), plan.forbids(cue.text)
    graded, found = grade(
        tracked.trial, effect, facts, classes, forbidden=forbidden, failure=failure
    )
    timeline = [_point(*measured) for measured in course]
    tallies = {TRAIN: facts.training, EVAL: facts.evaluation}
    return CueSummary(
        text=cue.text,
        kind=cue.kind,
        field=plan.evaluation.whole.fields[cue.field],
        label=label,
        **cue.described(),
        test=cue.test,
        grade=graded,
        reason=reason(found, cue.kind, label),
        evidence=found,
        named=tracked.named,
        accepted=plan.accepts(cue.text),
        counts={
            name: CueCounts(rows=t.inside + t.outside, rows_with_label=t.inside)
            for name, t in tallies.items()
            if t is not None and cue.target is not None
        },
        rows=int(effect.counted.sum()),
        **stated("strength", effect.strength),
        **stated("control", effect.control),
        **stated("override_rate", effect.strength if cue.test == "edit" else None),
        **stated("removal_rate", effect.removal),
        **_worst_source(effect, names),
        **_mass(masses),
        chance_mass=float(masses[:, 1].mean()) if masses is not None and len(masses) > 1 else None,
        **_moves(facts),
        onset_step=_onset(timeline) if len(timeline) == checkpoints > 1 else None,
        timeline=timeline,
        examples=_examples(tracked.trial, effect, names) if plan.settings.examples else [],
    )


def _point(step: int | None, effect: Effect, masses: Floats | None) -> CuePoint:
    return CuePoint(
        step=step,
        followed=effect.followed,
        **stated("strength", effect.strength),
        **stated("control", effect.control),
        **_mass(masses),
    )


def _onset(timeline: Sequence[CuePoint]) -> int | None:
    """The first checkpoint from which the model follows the cue to the end."""
    onset = None
    for point in reversed(timeline):
        if not point.followed:
            break
        onset = point.step
    return onset


def _mass(masses: Floats | None) -> dict[str, Any]:
    return {} if masses is None else stated("mass", mean(masses[:, 0]))


def _worst_source(effect: Effect, names: Sequence[str]) -> dict[str, Any]:
    if effect.worst_source is None:
        return {}
    source, rate = effect.worst_source
    return {"worst_source": names[source], **stated("worst_source_rate", rate)}


def _moves(facts: Facts) -> dict[str, Any]:
    if (comparison := facts.comparison) is None:
        return {}
    return {
        "model_move": comparison.model_move,
        "reference_move": comparison.reference_move,
        **stated("excess_move", comparison.excess),
    }


def _examples(trial: Trial, effect: Effect, names: Sequence[str]) -> list[CueExample]:
    """Rows on which the cue had its way, short enough to take in at a glance."""
    wanted = trial.classes if trial.cue.target is None else trial.cue.target
    rows = np.flatnonzero(effect.counted & (effect.predicted == wanted)).tolist()
    rows.sort(key=lambda row: abs(sum(map(len, trial.treated[row])) - 80))
    return [
        CueExample(
            label=names[trial.classes[row]],
            before=list(trial.before[row]),
            after=list(trial.treated[row]),
            predicted=names[effect.predicted[row]],
        )
        for row in rows[:_EXAMPLES]
    ]
