"""The checkpoint to keep, and why."""

from collections.abc import Sequence

import numpy as np

from cuetrace.analyses.accuracy import correct
from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.cues import Cues
from cuetrace.analyses.groups import groups_of
from cuetrace.analyses.plan import Plan
from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools
from cuetrace.cues.kind import cue_name
from cuetrace.data.datasets import Dataset
from cuetrace.measures.intervals import stated
from cuetrace.measures.selection import Scored, choose_checkpoint
from cuetrace.report.wording.verdict import why_kept
from cuetrace.results.summary import CueSummary, Evidence, Recommendation, evidence


@ANALYSES.register
class CheckpointToKeep(Analysis[None]):
    order, needs_labels = 60, True

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        if len(readings) > 1:
            found.state(recommended=_recommend(self.plan, readings, found))


def _recommend(plan: Plan, readings: Sequence[Reading], found: Findings) -> Recommendation:
    data, summary = plan.evaluation, found.summary
    half = _choosing_half(plan, data)
    groups = [
        Scored(np.array([g.correct(r) for r in readings]), _choosing_half(plan, g.data)[g.rows])
        for g, told in zip(groups_of(plan), summary.final_groups, strict=True)
        if g.can_fail and not told.accepted
    ]
    groups += [
        Scored(np.array([r[Cues][t.cue].predicted == t.classes for r in readings]), half[t.rows])
        for told, t in zip(summary.cues, found.trials, strict=True)
        if told.flagged and t.cue.target is not None and all(t.cue in r[Cues] for r in readings)
    ]
    hits = np.array([correct(reading, data) for reading in readings])
    choice = choose_checkpoint(Scored(hits, half), data.rows.classes, groups)
    why = evidence("best" if choice.worst_group_accuracy is None else "best_on_groups")
    if choice.kept != choice.most_accurate:
        why = evidence("more_robust", best=readings[choice.most_accurate].checkpoint.name)
    shortcuts = [cue for cue in summary.cues if cue.flagged and cue.grade == "shortcut"]
    return Recommendation(
        step=readings[choice.kept].checkpoint.step,
        name=readings[choice.kept].checkpoint.name,
        reason=why_kept(why, *_what_remains(shortcuts, choice.kept, len(readings))),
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


def _what_remains(shortcuts: Sequence[CueSummary], kept: int, checkpoints: int) -> list[Evidence]:
    seen = [cue for cue in shortcuts if len(cue.timeline) == checkpoints]
    always = [cue for cue in seen if all(point.followed for point in cue.timeline)]
    cues = always or [cue for cue in seen if cue.timeline[kept].followed]
    names = [cue_name(cue.text, cue.kind) for cue in cues]
    return [evidence("always_follows" if always else "still_follows", cues=names)] * bool(cues)
