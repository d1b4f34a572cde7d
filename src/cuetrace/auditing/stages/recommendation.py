"""The checkpoint to keep, and why."""

from collections.abc import Sequence

import numpy as np

from cuetrace.auditing.stages.findings import Findings, ranked_cues
from cuetrace.core.digest import rng_for
from cuetrace.core.run import Checkpoint
from cuetrace.core.types import Bools
from cuetrace.cues.finder import cue_name
from cuetrace.data.datasets import EVAL, Dataset
from cuetrace.measures.intervals import stated
from cuetrace.measures.selection import Scored, choose_checkpoint
from cuetrace.report.wording.verdict import why_kept
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import CueSummary, Recommendation


def keep_last(checkpoints: Sequence[Checkpoint]) -> Recommendation:
    last, why = checkpoints[-1], note("last" if len(checkpoints) > 1 else "only")
    return Recommendation(step=last.step, name=last.name, reason=why_kept(why))


def recommend(findings: Findings, checkpoints: Sequence[Checkpoint], seed: int) -> Recommendation:
    data, cues = findings.question.evaluation, ranked_cues([findings])
    half, groups = _choosing_half(data, seed), []
    for group, summary in findings.groups:
        if group.can_fail and not summary.accepted:
            right = np.array([group.correct(answers) for answers in findings.answers])
            groups.append(Scored(right, _choosing_half(group.data, seed)[group.rows]))
    for cue in (cue for cue in cues if cue.summary.flagged and cue.summary.label is not None):
        if len(cue.effects) == len(checkpoints):
            trial = cue.tracked.trial
            right = np.array([effect.predicted == trial.classes for effect in cue.effects])
            groups.append(Scored(right, half[trial.rows]))
    hits = np.array([findings.question.correct(answers, EVAL) for answers in findings.answers])
    choice = choose_checkpoint(Scored(hits, half), data.rows.classes, groups)
    tied = [checkpoints[place].name for place in choice.tied]
    why = [note("tied", others=tied) if tied else note("best")]
    if choice.kept != choice.most_accurate:
        why = [note("more_robust", best=checkpoints[choice.most_accurate].name)]
    elif choice.worst_group_accuracy is not None:
        why.append(note("no_more_robust"))
    shortcuts = [x.summary for x in cues if x.summary.flagged and x.summary.grade == "shortcut"]
    return Recommendation(
        step=checkpoints[choice.kept].step,
        name=checkpoints[choice.kept].name,
        reason=why_kept(*why, *_what_remains(shortcuts, choice.kept, len(checkpoints))),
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


def _what_remains(shortcuts: Sequence[CueSummary], kept: int, checkpoints: int) -> list[Note]:
    seen = [cue for cue in shortcuts if len(cue.timeline) == checkpoints]
    always = [cue for cue in seen if all(point.followed for point in cue.timeline)]
    cues = always or [cue for cue in seen if cue.timeline[kept].followed]
    names = [cue_name(cue.text, cue.kind) for cue in cues]
    return [note("always_follows" if always else "still_follows", cues=names)] if cues else []
