"""Trials, evidence and readings to graded, ranked cues."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from cuetrace.core.cue import Cue, Grade
from cuetrace.core.summary import CueCounts, CueExample, CuePoint, CueSummary
from cuetrace.core.types import Floats
from cuetrace.cues.effects import Effect
from cuetrace.cues.evidence import Evidence
from cuetrace.cues.grading import Case, Failure, grade
from cuetrace.cues.trials import Trial
from cuetrace.data.text import tokens
from cuetrace.measures.intervals import mean, stated
from cuetrace.pipeline.datasets import EVAL, TRAIN
from cuetrace.pipeline.plan import Plan, Reading, Tracked

_EXAMPLES = 3


def finding_key(text: str) -> tuple[str, ...]:
    """What is left of a finding's name once letter case and spacing are set aside."""
    return tuple(tokens(text))


def summarise_cues(
    plan: Plan,
    readings: Sequence[Reading],
    evidence: Mapping[Cue, Evidence],
    failures: Mapping[Cue, Failure],
    accepted: Collection[tuple[str, ...]],
) -> list[tuple[CueSummary, Trial]]:
    """Most worrying first. `failures` names the challenge cell whose errors a cue predicts."""
    found = [
        (_summarise(plan, t, readings, evidence[t.trial.cue], failures, accepted), t.trial)
        for t in plan.cues
    ]
    return sorted(found, key=lambda pair: _worry(pair[0]))


def _worry(cue: CueSummary) -> tuple[bool, int, float]:
    grades: tuple[Grade, ...] = get_args(Grade)
    return cue.accepted, grades.index(cue.grade), (cue.control or 0) - (cue.strength or 0)


def _summarise(
    plan: Plan,
    tracked: Tracked,
    readings: Sequence[Reading],
    evidence: Evidence,
    failures: Mapping[Cue, Failure],
    accepted: Collection[tuple[str, ...]],
) -> CueSummary:
    cue, names, last = tracked.trial.cue, plan.classes.names, readings[-1]
    effect, key = last.effects[cue], finding_key(cue.text)
    label = None if cue.target is None else names[cue.target]
    case = Case(
        tracked.trial,
        label or "",
        effect,
        evidence,
        classes=len(np.unique(plan.evaluation.rows.classes)),
        forbidden=key in map(finding_key, plan.settings.forbid),
        failure=failures.get(cue),
    )
    graded, reason = grade(case)
    timeline = [_point(cue, reading) for reading in readings if cue in reading.effects]
    tallies = {TRAIN: evidence.training, EVAL: evidence.evaluation}
    masses = last.masses.get(cue)
    return CueSummary(
        text=cue.text,
        kind=cue.kind,
        field=plan.evaluation.whole.fields[cue.field],
        label=label,
        position=cue.position if cue.kind == "phrase" else None,
        threshold=cue.threshold if cue.kind in ("length", "overlap") else None,
        test=cue.test,
        grade=graded,
        reason=reason,
        named=tracked.named,
        accepted=key in accepted,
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
        **_moves(evidence),
        onset_step=_onset(timeline) if len(timeline) == len(readings) > 1 else None,
        timeline=timeline,
        examples=_examples(tracked.trial, effect, names) if plan.settings.examples else [],
    )


def _point(cue: Cue, reading: Reading) -> CuePoint:
    effect = reading.effects[cue]
    return CuePoint(
        step=reading.checkpoint.step,
        followed=effect.followed,
        **stated("strength", effect.strength),
        **stated("control", effect.control),
        **_mass(reading.masses.get(cue)),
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


def _moves(evidence: Evidence) -> dict[str, Any]:
    if (comparison := evidence.comparison) is None:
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
