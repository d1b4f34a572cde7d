"""Probe a few checkpoints of a run, and the model that it started from."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cuetrace.core.cue import Cue
from cuetrace.core.progress import Reporter
from cuetrace.core.run import Checkpoint
from cuetrace.core.settings import AuditSettings, Pooling
from cuetrace.core.summary import LayerSummary
from cuetrace.layers.fitting import own_answers
from cuetrace.layers.scoring import score, with_gaps
from cuetrace.layers.tasks import Task
from cuetrace.models.states import StateReader, head_pooling
from cuetrace.pipeline.measurer import Measurer
from cuetrace.pipeline.plan import Plan, Reading
from cuetrace.pipeline.probing import Prober, label_tasks
from cuetrace.pipeline.subject import Subject
from cuetrace.store.folder import AuditFolder

_MOST_CUES = 2


def choose_pooling(settings: AuditSettings, subject: Subject) -> Pooling:
    return settings.pooling or head_pooling(subject.last)


def probed_among(checkpoints: Sequence[Checkpoint], settings: AuditSettings) -> list[Checkpoint]:
    places = np.linspace(len(checkpoints) - 1, 0, settings.layer_checkpoints).round().astype(int)
    return [checkpoints[place] for place in sorted(set(places))]


def probe_layers(
    plan: Plan,
    subject: Subject,
    readings: Sequence[Reading],
    contrast: Sequence[Task],
    cues: Sequence[Cue],
    folder: AuditFolder,
    reporter: Reporter,
) -> list[LayerSummary]:
    """`cues` are the worrying ones, worst first."""
    editable = [cue for cue in cues if cue.test == "edit"][:_MOST_CUES]
    tasks = [*contrast, *label_tasks(plan, subject.encoder, editable, everywhere=not contrast)]
    if not tasks:
        return []
    prober = Prober(tasks, plan.settings, choose_pooling(plan.settings, subject))
    probed = probed_among([reading.checkpoint for reading in readings], plan.settings)
    chosen, last = [r for r in readings if r.checkpoint in probed], readings[-1].checkpoint
    scores = []
    work = prober.work * (len(chosen) + (subject.base is not None))
    with reporter.bar(f"Probing layers ({prober.pooling} pooling)", work) as advance:
        for reading in chosen:
            measurer, step = subject.measurer(reading.checkpoint, folder), reading.checkpoint.step
            reader = partial(_reader, measurer)
            scores += prober.model(
                measurer.saved, reader, step, advance, controls=step == last.step
            )
            for task in tasks:
                answers = own_answers(task, reading.predicted(plan.datasets[task.dataset]))
                # The model was scored on rows with their cues, and these rows have none.
                scores += [] if task.misled else [score(task, answers, step)]
        if subject.base is not None:
            saved, key = subject.measurer(last, folder).saved, subject.base_fingerprint()
            scores += prober.base(saved, key, subject.base_reader, last.step, advance)
    return with_gaps(scores + prober.bags_of_words(plan, last.step))


def _reader(measurer: Measurer) -> StateReader:
    return StateReader.of_classifier(measurer.classifier)
