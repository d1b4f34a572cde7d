"""Trials, evidence and readings to graded, ranked cues."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from cuetrace.analyses.plan import Plan, Tracked
from cuetrace.core.cue import FLAGGED_GRADES, Grade
from cuetrace.core.types import Floats
from cuetrace.cues.effects import Effect, Failure, behaviour
from cuetrace.cues.evidence import EvidenceCollector, tally
from cuetrace.cues.grading import grade, weighed
from cuetrace.cues.harm import measure_harm
from cuetrace.cues.kind import Cue
from cuetrace.cues.members import list_members
from cuetrace.cues.origin import find_origin
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.trials import Trial
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.measures.intervals import mean, stated
from cuetrace.report.wording.cues import reason
from cuetrace.results.summary import (
    CueCounts,
    CueExample,
    CuePoint,
    CueSummary,
    Evidence,
    HarmSummary,
    Origin,
    evidence,
)

_EXAMPLES = 3


@dataclass(frozen=True)
class Facts:
    """What is known of a cue apart from its course through the checkpoints."""

    evidence: list[Evidence]
    keys: dict[str, Any]
    """Of the summary."""
    grade: Grade | None = None
    """As it stands before any challenge set is scored."""


def gather_facts(
    plan: Plan,
    trial: Trial,
    search: SearchData,
    collector: EvidenceCollector,
    effect: Effect | None = None,
) -> Facts:
    cue, predict, keys = trial.cue, search.predict, dict[str, Any]()
    datasets = {TRAIN: search.training, EVAL: search.evaluation}
    tallies = {name: tally(cue, rows) for name, rows in datasets.items() if rows is not None}
    keys["counts"] = {
        name: CueCounts(rows=inside + outside, rows_with_label=inside)
        for name, (inside, _, outside, _) in tallies.items()
        if cue.target is not None
    }
    if plan.settings.examples:
        keys["members"] = list_members(cue, search, trial.treated, effect)
    if effect is None or predict is None:
        return Facts(collector.about(cue), keys)
    found = collector.about(cue) if effect.followed else []
    is_capped = plan.settings.max_calls is not None
    if effect.followed and not is_capped and (moves := collector.moves(trial, predict)):
        keys |= {"model_move": moves[0], "reference_move": moves[1]}
        keys |= stated("excess_move", moves[2])
        found = [*found, evidence("moves", model=moves[0], reference=moves[1])]
    graded = grade_of(plan, trial, collector, effect)
    may_be_flagged = graded in FLAGGED_GRADES or plan.is_challenged
    if may_be_flagged and TRAIN in plan.datasets:
        keys["origin"] = _origin(plan, cue)
    if (
        may_be_flagged
        and not plan.settings.unlabelled
        and (harm := measure_harm(cue, search, predict))
    ):
        figures = {
            k: v
            for n in ("usual", "removed", "turned")
            for k, v in stated(n, getattr(harm, n)).items()
        }
        keys["harm"] = HarmSummary(rows=harm.rows, **figures)
    return Facts(found, keys, graded)


def grade_of(plan: Plan, trial: Trial, collector: EvidenceCollector, effect: Effect) -> Grade:
    """Before any challenge set is scored."""
    about = collector.about(trial.cue) if effect.followed else []
    return grade(_all_evidence(plan, trial, effect, about, None))


def _origin(plan: Plan, cue: Cue) -> Origin | None:
    data = plan.datasets[TRAIN]
    if not data.whole.metadata or cue.target is None:
        return None
    held, own = cue.holds(data.rows.inputs), data.rows.classes == cue.target
    found = find_origin(held, own, data.whole.metadata, plan.classes.names[cue.target])
    return found if plan.settings.examples else found and found.model_copy(update={"value": None})


def _all_evidence(
    plan: Plan, trial: Trial, effect: Effect, about: list[Evidence], failure: Failure | None
) -> list[Evidence]:
    found = behaviour(trial, effect, len(np.unique(plan.evaluation.rows.classes)), failure)
    if failure is not None or not effect.followed:
        return found
    if plan.forbids(trial.cue.text):
        return [*found, evidence("forbidden")]
    return weighed(found + about) if trial.cue.test == "edit" else found


def worry(cue: CueSummary) -> tuple[bool, int, float, float]:
    """Sorts by grade, and then by harm."""
    grades: tuple[Grade, ...] = get_args(Grade)
    harm = cue.harm.cost if cue.harm and cue.flagged else 0.0
    return cue.accepted, grades.index(cue.grade), -harm, (cue.control or 0) - (cue.strength or 0)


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
    found = _all_evidence(plan, tracked.trial, effect, facts.evidence, failure)
    timeline = [_point(*measured) for measured in course]
    return CueSummary(
        text=cue.text,
        kind=cue.kind,
        field=plan.evaluation.whole.fields[cue.field],
        label=label,
        **cue.described(),
        **facts.keys,
        test=cue.test,
        grade=grade(found),
        reason=reason(found, cue.kind, label),
        evidence=found,
        named=tracked.named,
        accepted=plan.accepts(cue.text),
        rows=int(effect.counted.sum()),
        **stated("strength", effect.strength),
        **stated("control", effect.control),
        **stated("override_rate", effect.strength if cue.test == "edit" else None),
        **stated("removal_rate", effect.removal),
        **_worst_source(effect, names),
        **_mass(masses),
        chance_mass=float(masses[:, 1].mean()) if masses is not None and len(masses) > 1 else None,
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
