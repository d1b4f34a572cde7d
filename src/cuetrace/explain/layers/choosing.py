"""Choose what to probe."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.pairs import mirrored
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import PAIRED, Labelled, MakeRoom
from cuetrace.cues.cue import Cue, edit_of, without
from cuetrace.cues.finder import cue_name
from cuetrace.cues.search_data import split_rows
from cuetrace.data.contrast import question_for, resolve_template
from cuetrace.data.datasets import EVAL
from cuetrace.explain.layers.probe_tasks import (
    LEAST_LABEL_ROWS,
    Misled,
    ProbeTask,
    contrast_task,
    label_task,
    pair_task,
)
from cuetrace.models.preparing import Preparer
from cuetrace.tasks.question import Question

_LEAST_MISLED_ROWS = 20


def contrast_tasks(
    question: Question, settings: AuditSettings, encoder: Preparer
) -> list[ProbeTask]:
    """Made early, so that a bad template stops the audit before any long work."""
    fields, names = len(question.evaluation.whole.fields), question.classes.names
    template = resolve_template(settings.template, fields, names)
    if template is None or "layers" not in settings.only:
        plain = label_task(EVAL, question.evaluation.rows, {}, settings)
        _require_eval_task(question, settings, [plain])
        return []
    tasks = []
    for name, data in question.scored.items():
        present = np.unique(data.rows.classes).tolist()
        if len(present) > 1:
            contrast = question_for(data.classes.names, present, data.whole.origin)
            rows = Labelled(encoder.prepare(data.rows.inputs), data.rows.classes)
            groups = data.examples.groups
            tasks.append(
                contrast_task(name, rows, groups, settings, template, contrast, encoder.fits)
            )
    _require_eval_task(question, settings, tasks)
    return [task for task in tasks if task is not None]


def _require_eval_task(
    question: Question, settings: AuditSettings, tasks: Sequence[ProbeTask | None]
) -> None:
    """Probes that were asked for by name must not be passed over in silence."""
    asked = settings.template is not None or set(settings.only) == {"layers"}
    if asked and "layers" in settings.only and not any(t and t.dataset == EVAL for t in tasks):
        raise InputError(
            f"{question.evaluation.whole.origin} cannot be probed: that takes two labels with "
            f"{LEAST_LABEL_ROWS} rows or more each. Pass more rows, or leave layers out of --only."
        )


def label_tasks(
    question: Question,
    settings: AuditSettings,
    encoder: Preparer,
    cues: Sequence[Cue] | None,
    *,
    everywhere: bool,
) -> list[ProbeTask]:
    """Probes on plain states: on every dataset, or only to see where `cues` take over.

    None stands for cues that are not known yet.
    """
    tasks = []
    for name, data in question.scored.items():
        wanted = everywhere or (name == EVAL and cues != [])
        if question.shape in PAIRED:
            tasks += _pair_tasks(name, question, settings, encoder, cues or [])
            continue
        task = label_task(name, data.rows, data.examples.groups, settings) if wanted else None
        if task is not None:
            if name == EVAL:
                task = _with_cues(task, cues or [], question, settings, encoder.make_room)
            misled = [replace(one, inputs=encoder.prepare(one.inputs)) for one in task.misled]
            tasks.append(replace(task, sides=(encoder.prepare(task.sides[0]),), misled=misled))
    return tasks


def _pair_tasks(
    name: str, question: Question, settings: AuditSettings, encoder: Preparer, cues: Sequence[Cue]
) -> list[ProbeTask]:
    """A pair's answers are the two sides of a contrast pair as they stand, with no template."""
    data = question.datasets[name]
    if (task := pair_task(name, data.rows, data.examples.groups, settings)) is None:
        return []
    if name == EVAL:
        bare = mirrored(without(cues, task.sides[0]))
        task = _with_cues(replace(task, sides=(bare,)), cues, question, settings, encoder.make_room)
        task = replace(task, sides=(mirrored(task.sides[0]), task.sides[0]))
    misled = [replace(one, inputs=encoder.prepare(one.inputs)) for one in task.misled]
    return [replace(task, sides=tuple(map(encoder.prepare, task.sides)), misled=misled)]


def _with_cues(
    task: ProbeTask,
    cues: Sequence[Cue],
    question: Question,
    settings: AuditSettings,
    make_room: MakeRoom,
) -> ProbeTask:
    """The probe is fitted on rows stripped of the cues, or it would learn them itself."""
    plain, fields = without(cues, task.sides[0]), question.evaluation.whole.fields
    misled = []
    fresh = np.isin(task.rows, split_rows(question.evaluation.rows, settings.seed)[1])
    for cue in cues:
        rows = np.flatnonzero(fresh & (task.labels != cue.target) & ~cue.holds(plain))
        if len(rows) >= _LEAST_MISLED_ROWS:
            rng = rng_for("misled", settings.seed)
            roomy = make_room([plain[row] for row in rows], cue.wording)
            name = cue_name(cue.text, cue.kind, fields[cue.field] if len(plain[0]) == 2 else None)
            treated = edit_of(cue).treat(roomy, rng.random(len(roomy)).tolist())
            misled.append(Misled(name, rows, treated))
    return replace(task, sides=(plain,), misled=misled)
