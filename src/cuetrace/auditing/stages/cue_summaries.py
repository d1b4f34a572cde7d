"""A tracked cue's readings, as its entry in the summary."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from cuetrace.auditing.stages.facts import all_evidence
from cuetrace.auditing.stages.searching import Tracked
from cuetrace.core.pairs import RIVAL
from cuetrace.core.types import PAIRED, Floats, Grade
from cuetrace.cues.policy import Policy
from cuetrace.grading.behaviour import Failure
from cuetrace.grading.weights import grade
from cuetrace.measures.intervals import mean, stated
from cuetrace.report.wording.cues import reason
from cuetrace.results.summary import CueExample, CuePoint, CueSummary
from cuetrace.tasks.question import Question
from cuetrace.trials.trial import Effect, Trial

_EXAMPLES = 3
_EDITS = ("edit", "order", "graft")


def sort_key(cue: CueSummary) -> tuple[bool, int, float, float]:
    """Sorts by grade, and then by harm."""
    grades: tuple[Grade, ...] = get_args(Grade)
    harm = cue.harm.cost if cue.harm and cue.flagged else 0.0
    return cue.accepted, grades.index(cue.grade), -harm, (cue.control or 0) - (cue.strength or 0)


def summarise_cue(
    policy: Policy,
    question: Question,
    tracked: Tracked,
    course: Sequence[tuple[int | None, Effect, Floats | None]],
    failure: Failure | None,
) -> CueSummary:
    """`course` has the step, effect and masses at each checkpoint where the cue was measured."""
    cue, names, (_, effect, masses) = tracked.cue, question.classes.names, course[-1]
    label = None if cue.target is None else names[cue.target]
    found = all_evidence(policy, question, tracked.trial, effect, tracked.facts.evidence, failure)
    found = tracked.facts.with_overuse(found, forbidden=policy.forbids(cue.text))
    timeline = [_point(*measured) for measured in course]
    return CueSummary(
        text=cue.text,
        kind=cue.kind,
        field=question.evaluation.whole.fields[cue.field],
        label=label,
        **cue.described(),
        counts=tracked.facts.counts,
        members=tracked.facts.members,
        sides=tracked.facts.sides,
        origin=tracked.facts.origin,
        harm=tracked.facts.harm,
        always_tested=cue.adds_nothing or None,
        test=cue.test,
        grade=grade(found),
        reason=reason(found, cue.kind, label),
        evidence=found,
        named=tracked.named,
        accepted=policy.accepts(cue.text),
        rows=int(effect.counted.sum()),
        **stated("strength", effect.strength),
        **stated("control", effect.control),
        **stated("override_rate", effect.strength if cue.test in _EDITS else None),
        **effect.figures,
        **stated("removal_rate", effect.removal),
        **_worst_source(effect, names),
        **_mass(masses),
        chance_mass=float(masses[:, 1].mean()) if masses is not None and len(masses) > 1 else None,
        onset_step=_onset(timeline) if len(timeline) > 1 else None,
        timeline=timeline,
        examples=_examples(tracked.trial, effect, question) if policy.settings.examples else [],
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


def _examples(trial: Trial, effect: Effect, question: Question) -> list[CueExample]:
    """Rows on which the cue had its way, short enough to take in at a glance."""
    names, is_pair = question.classes.names, question.shape in PAIRED and trial.cue.test != "order"
    rows = np.flatnonzero(effect.tried & effect.hits).tolist()
    rows.sort(key=lambda row: abs(sum(map(len, trial.treated[row])) - 80))
    if is_pair and effect.outputs is not None and rows:  # to tip a near tie would show little
        gaps = np.abs(effect.outputs[:, 0] - effect.outputs[:, -1])
        is_close = (gaps < np.median(gaps[rows])).tolist()
        rows.sort(key=is_close.__getitem__)
    return [
        CueExample(
            label=names[trial.classes[row]],
            before=list(trial.shown(trial.before[row])),
            after=list(trial.shown(trial.treated[row])),
            predicted=names[effect.predicted[row]],
            rival=trial.before[row][RIVAL] if is_pair else None,
            scores=[] if effect.outputs is None else effect.outputs[row].tolist(),
        )
        for row in rows[:_EXAMPLES]
    ]
