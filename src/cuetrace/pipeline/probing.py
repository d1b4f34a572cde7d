"""Choose what to probe, and probe one model at a time, so that memory stays flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from cuetrace.core.cue import Cue
from cuetrace.core.digest import digest, rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.settings import AuditSettings, Pooling
from cuetrace.core.summary import LayerSummary
from cuetrace.core.types import Input, Labelled, MakeRoom
from cuetrace.core.wording import cue_name
from cuetrace.cues.scene import split_rows
from cuetrace.data.contrast import question_for, resolve_template
from cuetrace.data.edits import add, holds, strip_unless_emptied
from cuetrace.layers.fitting import Fitted, fit_bag_of_words, fit_base_layer, fit_layer
from cuetrace.layers.scoring import score
from cuetrace.layers.tasks import LEAST_LABEL_ROWS, Misled, Task, contrast_task, label_task
from cuetrace.models.encoding import Encoder
from cuetrace.models.states import StateReader
from cuetrace.pipeline.datasets import EVAL
from cuetrace.pipeline.plan import Plan
from cuetrace.pipeline.shelf import Shelf
from cuetrace.store.measurements import Measurements

_LEAST_MISLED_ROWS = 20

Fit = Callable[..., list[Fitted]]


def contrast_tasks(plan: Plan, encoder: Encoder) -> list[Task]:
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
    plan: Plan, encoder: Encoder, cues: Sequence[Cue], *, everywhere: bool = True
) -> list[Task]:
    """Probes on plain states: on every dataset, or only to see where `cues` take over."""
    tasks = []
    for name, data in plan.scored.items():
        wanted = everywhere or (name == EVAL and cues)
        task = label_task(name, data.rows, data.examples.groups, plan.settings) if wanted else None
        if task is not None:
            task = _with_cues(task, cues, plan, encoder.make_room) if name == EVAL else task
            misled = [replace(one, inputs=encoder.prepare(one.inputs)) for one in task.misled]
            tasks.append(replace(task, sides=(encoder.prepare(task.sides[0]),), misled=misled))
    return tasks


def probed_inputs(plan: Plan, encoder: Encoder, cues: Sequence[Cue]) -> set[Input]:
    """The plain inputs that may be probed, before it is known which of `cues` are worrying."""
    settings, fields = plan.settings, len(plan.evaluation.whole.fields)
    everywhere = resolve_template(settings.template, fields, plan.classes.names) is None
    tasks = label_tasks(plan, encoder, [], everywhere=everywhere)
    if not everywhere and ("cues" in settings.only or settings.cue or settings.forbid):
        tasks = label_tasks(replace(plan, datasets={EVAL: plan.evaluation}), encoder, [])
    for cue in (cue for cue in cues if cue.test == "edit"):
        tasks += label_tasks(plan, encoder, [cue], everywhere=False)
    return {item for task in tasks for item in task.inputs}


def _with_cues(task: Task, cues: Sequence[Cue], plan: Plan, make_room: MakeRoom) -> Task:
    """The probe is fitted on rows stripped of the cues, or it would learn them itself."""
    plain, fields = task.sides[0], plan.evaluation.whole.fields
    for cue in cues:
        plain = [strip_unless_emptied(cue, item) for item in plain]
    misled = []
    fresh = np.isin(task.rows, split_rows(len(plan.evaluation.rows), plan.settings.seed)[1])
    for cue in cues:
        rows = np.flatnonzero(fresh & (task.labels != cue.target) & ~holds(cue, plain))
        if len(rows) >= _LEAST_MISLED_ROWS:
            rng = rng_for("misled", plan.settings.seed)
            roomy = make_room([plain[row] for row in rows], cue.text)
            name = cue_name(cue.text, cue.kind, fields[cue.field] if len(fields) == 2 else None)
            misled.append(Misled(name, rows, [add(cue, item, rng.random()) for item in roomy]))
    return replace(task, sides=(plain,), misled=misled)


@dataclass(frozen=True)
class Prober:
    tasks: Sequence[Task]
    settings: AuditSettings
    pooling: Pooling

    @property
    def work(self) -> int:
        """What probing one model advances a progress bar by: reading, and then fitting."""
        return 2 * sum(len(task.inputs) for task in self.tasks)

    def model(
        self,
        saved: Measurements,
        open_reader: Callable[[], StateReader],
        step: int | None,
        advance: Advance,
        *,
        controls: bool,
    ) -> list[LayerSummary]:
        fit = partial(fit_layer, controls=controls)
        shelf = Shelf(saved, self.pooling)
        return self._probe(shelf, f"controls={controls}", fit, open_reader, step, advance)

    def base(
        self,
        saved: Measurements,
        fingerprint: str,
        open_reader: Callable[[], StateReader],
        step: int | None,
        advance: Advance,
    ) -> list[LayerSummary]:
        shelf = Shelf(saved, self.pooling, fingerprint)
        return self._probe(shelf, fingerprint, fit_base_layer, open_reader, step, advance)

    def bags_of_words(self, plan: Plan, step: int | None) -> list[LayerSummary]:
        scores = []
        for task in self.tasks:
            rows = plan.datasets[task.dataset].rows.take(task.rows).inputs
            texts = rows if task.is_contrast else task.sides[0]
            scores += [score(task, fitted, step) for fitted in fit_bag_of_words(task, texts)]
        return scores

    def _probe(
        self,
        shelf: Shelf,
        variant: str,
        fit: Fit,
        open_reader: Callable[[], StateReader],
        step: int | None,
        advance: Advance,
    ) -> list[LayerSummary]:
        reader, published = cache(open_reader), self.settings.protocol == "published"
        scores = []
        for task in self.tasks:
            key, rows = digest(task.fingerprint, self.pooling, published, variant), len(task.inputs)
            fitted = shelf.saved.result("layers", key)
            if fitted is None:
                states, fitted = shelf.read(task.inputs, reader, advance), []
                for layer in range(states.shape[1]):
                    fitted += fit(task, layer, states[:, layer], published=published)
                    advance(rows / states.shape[1])
                shelf.saved.add_result("layers", key, fitted)
                del states
            else:
                advance(2 * rows)
            scores += [score(task, one, step) for one in fitted]
        return scores
