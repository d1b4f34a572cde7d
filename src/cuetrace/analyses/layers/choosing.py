"""Choose what to probe."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cuetrace.analyses.layers.tasks import LEAST_LABEL_ROWS, Misled, Task, contrast_task, label_task
from cuetrace.analyses.plan import Plan
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.types import Labelled, MakeRoom
from cuetrace.cues.kind import Cue, cue_name
from cuetrace.cues.search_data import split_rows
from cuetrace.data.contrast import question_for, resolve_template
from cuetrace.data.datasets import EVAL
from cuetrace.models.preparing import Preparer

_LEAST_MISLED_ROWS = 20


def contrast_tasks(plan: Plan, encoder: Preparer) -> list[Task]:
    """Made early, so that a bad template stops the audit before any long work."""
    fields, names = len(plan.evaluation.whole.fields), plan.classes.names
    template = resolve_template(plan.settings.template, fields, names)
    if template is None or "layers" not in plan.settings.only:
        _require_eval_task(plan, [label_task(EVAL, plan.evaluation.rows, {}, plan.settings)])
        return []
    tasks = []
    for name, data in plan.scored.items():
        present = np.unique(data.rows.classes).tolist()
        if len(present) > 1:
            question = question_for(data.classes.names, present, data.whole.origin)
            rows = Labelled(encoder.prepare(data.rows.inputs), data.rows.classes)
            groups = data.examples.groups
            tasks.append(
                contrast_task(name, rows, groups, plan.settings, template, question, encoder.fits)
            )
    _require_eval_task(plan, tasks)
    return [task for task in tasks if task is not None]


def _require_eval_task(plan: Plan, tasks: Sequence[Task | None]) -> None:
    """Probes that were asked for by name must not be passed over in silence."""
    asked = plan.settings.template is not None or set(plan.settings.only) == {"layers"}
    if asked and "layers" in plan.settings.only and not any(t and t.dataset == EVAL for t in tasks):
        raise InputError(
            f"{plan.evaluation.whole.origin} cannot be probed: that takes two labels with "
            f"{LEAST_LABEL_ROWS} rows or more each. Pass more rows, or leave layers out of --only."
        )


def label_tasks(
    plan: Plan, encoder: Preparer, cues: Sequence[Cue] | None, *, everywhere: bool
) -> list[Task]:
    """Probes on plain states: on every dataset, or only to see where `cues` take over.

    None stands for cues that are not known yet.
    """
    tasks = []
    for name, data in plan.scored.items():
        wanted = everywhere or (name == EVAL and cues != [])
        task = label_task(name, data.rows, data.examples.groups, plan.settings) if wanted else None
        if task is not None:
            task = _with_cues(task, cues or [], plan, encoder.make_room) if name == EVAL else task
            misled = [replace(one, inputs=encoder.prepare(one.inputs)) for one in task.misled]
            tasks.append(replace(task, sides=(encoder.prepare(task.sides[0]),), misled=misled))
    return tasks


def _with_cues(task: Task, cues: Sequence[Cue], plan: Plan, make_room: MakeRoom) -> Task:
    """The probe is fitted on rows stripped of the cues, or it would learn them itself."""
    plain, fields = task.sides[0], plan.evaluation.whole.fields
    for cue in cues:
        plain = [cue.strip_unless_emptied(item) for item in plain]
    misled = []
    fresh = np.isin(task.rows, split_rows(plan.evaluation.rows, plan.settings.seed)[1])
    for cue in cues:
        rows = np.flatnonzero(fresh & (task.labels != cue.target) & ~cue.holds(plain))
        if len(rows) >= _LEAST_MISLED_ROWS:
            rng = rng_for("misled", plan.settings.seed)
            roomy = make_room([plain[row] for row in rows], cue.wording)
            name = cue_name(cue.text, cue.kind, fields[cue.field] if len(fields) == 2 else None)
            misled.append(Misled(name, rows, [cue.add(item, rng.random()) for item in roomy]))
    return replace(task, sides=(plain,), misled=misled)
