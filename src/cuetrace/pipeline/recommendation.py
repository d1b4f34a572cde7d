"""The checkpoint to keep, and why."""

from collections.abc import Sequence

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.summary import CueSummary, Recommendation
from cuetrace.core.types import Bools
from cuetrace.core.wording import and_list, cue_name
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import stated
from cuetrace.measures.selection import Scored, choose_checkpoint
from cuetrace.pipeline.datasets import Dataset
from cuetrace.pipeline.groups import Cell
from cuetrace.pipeline.plan import Plan, Reading

_BEST = "It has the best balanced accuracy on the half of the rows set aside for choosing"


def recommend(
    plan: Plan,
    readings: Sequence[Reading],
    cells: Sequence[Cell],
    flagged: Sequence[tuple[CueSummary, Trial]],
) -> Recommendation:
    if len(readings) == 1:
        only = readings[0].checkpoint
        return Recommendation(step=only.step, name=only.name, reason="It is the only checkpoint.")
    data = plan.evaluation
    half = _choosing_half(plan, data)
    correct = np.array([reading.predicted(data) == data.rows.classes for reading in readings])
    groups = [
        Scored(np.array([c.correct(r) for r in readings]), _choosing_half(plan, c.data)[c.rows])
        for c in cells
    ]
    groups += [
        Scored(np.array([r.effects[t.cue].predicted == t.classes for r in readings]), half[t.rows])
        for _, t in flagged
        if t.cue.test != "swap" and all(t.cue in reading.effects for reading in readings)
    ]
    choice = choose_checkpoint(Scored(correct, half), data.rows.classes, groups)
    kept = readings[choice.kept].checkpoint
    if choice.kept != choice.most_accurate:
        best = readings[choice.most_accurate].checkpoint.name
        reason = f"It is within a point of {best}, and reliably better on its worst group."
    elif choice.worst_group_accuracy is None:
        reason = f"{_BEST}."
    else:
        reason = f"{_BEST}, and none close to it is reliably better on its worst group."
    shortcuts = [cue for cue, _ in flagged if cue.grade == "shortcut"]
    return Recommendation(
        step=kept.step,
        name=kept.name,
        reason=reason + _what_remains(shortcuts, choice.kept, len(readings)),
        **stated("balanced_accuracy", choice.balanced_accuracy),
        **stated("worst_group_accuracy", choice.worst_group_accuracy),
    )


def _choosing_half(plan: Plan, data: Dataset) -> Bools:
    """Half of each class, so that the other half can report on the choice without bias."""
    order = rng_for("choice", plan.settings.seed).permutation(len(data.rows))
    order = order[np.argsort(data.rows.classes[order], kind="stable")]
    half = np.zeros(len(order), dtype=bool)
    half[order[::2]] = True
    return half


def _what_remains(shortcuts: Sequence[CueSummary], kept: int, checkpoints: int) -> str:
    seen = [cue for cue in shortcuts if len(cue.timeline) == checkpoints]
    if always := [cue for cue in seen if all(point.followed for point in cue.timeline)]:
        names = and_list([cue_name(cue.text, cue.kind) for cue in always])
        return f" Every checkpoint follows {names}, so no choice avoids that: use cuetrace repair."
    if still := [cue for cue in seen if cue.timeline[kept].followed]:
        names = and_list([cue_name(cue.text, cue.kind) for cue in still])
        return f" It still follows {names}: use cuetrace repair."
    return ""
