"""The checkpoint to keep, and why."""

from collections.abc import Sequence

import numpy as np

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.findings import Findings, ranked_cues
from cuetrace.auditing.stages.reading import Reading
from cuetrace.core.digest import rng_for
from cuetrace.core.run import Checkpoint
from cuetrace.core.types import Bools, Ints
from cuetrace.cues.finder import cue_name
from cuetrace.data.datasets import EVAL, Dataset
from cuetrace.measures.intervals import stated
from cuetrace.measures.selection import Scored, choose_checkpoint, near_best
from cuetrace.report.wording.verdict import why_kept
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import CueSummary, Recommendation


def keep_last(checkpoints: Sequence[Checkpoint]) -> Recommendation:
    last, why = checkpoints[-1], note("last" if len(checkpoints) > 1 else "only")
    return Recommendation(step=last.step, name=last.name, reason=why_kept(why))


def contenders(setup: Setup, readings: Sequence[Reading]) -> list[int]:
    """The places of the checkpoints that are accurate enough to be recommended."""
    whole = [place for place, reading in enumerate(readings) if reading.eval_rows is None]
    is_near = near_best(_scored(setup, [readings[place] for place in whole]), _classes(setup))
    return [place for place, near in zip(whole, is_near, strict=True) if near]


def _classes(setup: Setup) -> Ints:
    return setup.task.questions[0].evaluation.rows.classes


def _scored(setup: Setup, readings: Sequence[Reading]) -> Scored:
    question = setup.task.questions[0]
    hits = np.array([question.correct(reading.answers[0], EVAL) for reading in readings])
    return Scored(hits, _choosing_half(question.evaluation, setup.settings.seed))


def recommend(setup: Setup, findings: Findings, readings: Sequence[Reading]) -> Recommendation:
    every, readings = readings, [readings[place] for place in contenders(setup, readings)]
    checkpoints, seed = [reading.checkpoint for reading in readings], setup.settings.seed
    scored, cues, groups = _scored(setup, readings), ranked_cues([findings]), []
    for group, summary in findings.groups:
        if group.can_fail and not summary.accepted:
            right = np.array([group.correct(reading.answers[0]) for reading in readings])
            groups.append(Scored(right, _choosing_half(group.data, seed)[group.rows]))
    for cue in (cue for cue in cues if cue.summary.flagged and cue.summary.label is not None):
        if len(cue.summary.timeline) > 1:
            trial = cue.tracked.trial
            effects = (reading.cues[0].effects[cue.tracked.cue] for reading in readings)
            right = np.array([effect.predicted == trial.classes for effect in effects])
            groups.append(Scored(right, scored.choosing[trial.rows]))
    choice = choose_checkpoint(scored, _classes(setup), groups)
    tied = [checkpoints[place].name for place in choice.tied]
    why = [note("tied", others=tied) if tied else note("best")]
    if choice.kept != choice.most_accurate:
        why = [note("more_robust", best=checkpoints[choice.most_accurate].name)]
    elif choice.worst_group_accuracy is not None:
        why.append(note("no_more_robust"))
    kept = readings[choice.kept].summary
    if any(
        x.summary.accuracy_ci[EVAL][1] >= kept.accuracy[EVAL] for x in every if x.summary.eval_rows
    ):
        why.append(note("may_be_tied"))
    shortcuts = [x.summary for x in cues if x.summary.flagged and x.summary.grade == "shortcut"]
    return Recommendation(
        step=checkpoints[choice.kept].step,
        name=checkpoints[choice.kept].name,
        reason=why_kept(*why, *_what_remains(shortcuts, kept.step, len(every))),
        **stated("balanced_accuracy", choice.balanced_accuracy),
        **stated("worst_group_accuracy", choice.worst_group_accuracy),
    )


def _choosing_half(data: Dataset, seed: int) -> Bools:
    """Half of each class, so that the other half can report on the choice without bias."""
    order = rng_for("choice", seed).permutation(len(data.rows))
    order = order[np.argsort(data.rows.classes[order], kind="stable")]
    half = np.zeros(len(order), dtype=bool)
    half[order[::2]] = True
    return half


def _what_remains(shortcuts: Sequence[CueSummary], kept: int | None, count: int) -> list[Note]:
    seen = [cue for cue in shortcuts if len(cue.timeline) > 1]
    always = [cue for cue in seen if all(point.followed for point in cue.timeline)]
    cues = always or [
        cue for cue in seen if any(x.followed and x.step == kept for x in cue.timeline)
    ]
    names = [cue_name(cue.text, cue.kind) for cue in cues]
    if always:
        return [note("always_follows", cues=names, some=any(len(x.timeline) < count for x in cues))]
    return [note("still_follows", cues=names)] if cues else []
