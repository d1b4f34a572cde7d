"""Probe the layers of a few checkpoints, and of the model that the run started from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cuetrace.core.run import Checkpoint
from cuetrace.core.settings import AuditSettings, Pooling
from cuetrace.core.types import Input
from cuetrace.cues.cue import Cue
from cuetrace.data.datasets import EVAL
from cuetrace.explain.layers.choosing import contrast_tasks, label_tasks
from cuetrace.explain.layers.fitting import own_answers
from cuetrace.explain.layers.probe_tasks import ProbeTask
from cuetrace.explain.layers.prober import Prober
from cuetrace.explain.layers.scoring import score, with_gaps
from cuetrace.models.context import Context
from cuetrace.models.internals.state_cache import clear_state_caches
from cuetrace.models.measurer import Measurer
from cuetrace.models.preparing import Preparer
from cuetrace.models.target import AuditTarget
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import LayerSummary
from cuetrace.tasks.question import Answers, Question

if TYPE_CHECKING:
    from cuetrace.models.internals.states import StateReader

_MOST_CUES = 2


@dataclass(frozen=True)
class LayerProbes:
    question: Question
    settings: AuditSettings
    encoder: Preparer
    pooling: Pooling
    contrast: list[ProbeTask]
    announced: list[Checkpoint]
    """The checkpoints whose states are kept as their rows are first scored."""
    _inputs: dict[Cue | None, set[Input]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, question: Question, settings: AuditSettings, target: AuditTarget, *, live: bool
    ) -> LayerProbes:
        contrast = contrast_tasks(question, settings, target.encoder)
        announced = [] if live else _spread(target.run.checkpoints, settings)
        pooling = settings.pooling or target.last.pooling
        return cls(question, settings, target.encoder, pooling, contrast, announced)

    def announce(self, measurer: Measurer, cues: Iterable[Cue]) -> None:
        """Ask for the states that would be probed if any of these cues were flagged."""
        if measurer.checkpoint not in self.announced:
            return
        from cuetrace.models.internals.backbone import StateCollector  # imports transformers

        measurer.collector = measurer.collector or StateCollector(self.pooling)
        may_find = "cues" in self.settings.only or self.settings.names_cues
        for cue in (None, *cues):
            if cue not in self._inputs:
                tasks = self._plain_tasks([cue] if cue else None if may_find else [])
                self._inputs[cue] = {item for task in tasks for item in task.inputs}
            measurer.collector.wanted |= self._inputs[cue]

    def eval_rows(self, checkpoint: Checkpoint) -> list[int]:
        """Those on which the checkpoint's own answers will stand beside its probes'."""
        tasks = [*self.contrast, *self._plain_tasks(None)] if checkpoint in self.announced else []
        return [row for task in tasks if task.dataset == EVAL for row in task.rows.tolist()]

    def _plain_tasks(self, cues: list[Cue] | None) -> list[ProbeTask]:
        editable = cues and [cue for cue in cues if cue.intervention][:_MOST_CUES]
        return label_tasks(
            self.question, self.settings, self.encoder, editable, everywhere=not self.contrast
        )

    def run(
        self, context: Context, answers: Mapping[Checkpoint, Answers], flagged: list[Cue]
    ) -> tuple[list[LayerSummary], list[Note]]:
        """`answers` is empty for a model with no head."""
        tasks = [*self.contrast, *self._plain_tasks(flagged)]
        layers = self._probe(context, answers, tasks) if tasks else []
        for checkpoint in self.announced:
            clear_state_caches(context.measurer(checkpoint).saved)
        return layers, self._notes(layers, context.target, has_head=bool(answers))

    def _probe(
        self, context: Context, answers: Mapping[Checkpoint, Answers], tasks: Sequence[ProbeTask]
    ) -> list[LayerSummary]:
        target, prober = context.target, Prober(tasks, self.settings, self.pooling)
        last, scores = target.run.checkpoints[-1], []
        probed = _spread([*filter(target.has_weights, target.run.checkpoints)], self.settings)
        work = prober.work * (len(probed) + (target.base is not None))
        with context.reporter.bar(f"Probing layers ({self.pooling} pooling)", work) as advance:
            for checkpoint in probed:
                measurer, step = context.measurer(checkpoint), checkpoint.step
                reader, is_last = partial(_reader, measurer), step == last.step
                scores += prober.probe(measurer.saved, reader, step, advance, controls=is_last)
                # The model was scored on rows with their cues, and a misled task's have none.
                for task in (task for task in tasks if answers and not task.misled):
                    predicted = self.question.predicted(answers[checkpoint], task.dataset)
                    scores.append(score(task, own_answers(task, predicted), step))
            if target.base is not None:
                from cuetrace.models.adapters.pretrained import base_fingerprint, base_reader

                saved, key = context.measurer(last).saved, base_fingerprint(target.base)
                reader = partial(base_reader, target.base, target.last, target.options)
                scores += prober.probe(saved, reader, last.step, advance, base=key)
        return with_gaps(scores + prober.bags_of_words(self.question, last.step))

    def _notes(
        self, layers: Sequence[LayerSummary], target: AuditTarget, *, has_head: bool
    ) -> list[Note]:
        scored, settings, notes = self.question.scored, self.settings, []
        if missed := [name for name in scored if not any(one.dataset == name for one in layers)]:
            notes.append(note("unprobed", datasets=missed))
        if not layers:
            return notes
        # Only a size that was asked for counts; the default gives way to --eval-rows.
        wanted = settings.probed_rows
        is_asked = settings.layer_rows or settings.protocol == "published"
        if is_asked and any(len(x.rows) < min(len(x.whole), wanted) for x in scored.values()):
            notes.append(note("small_pool", wanted=wanted, scored=settings.eval_rows))
        steps = len({one.step for one in layers})
        limits = note(
            "probed",
            rows=max(one.rows for one in layers),
            steps=steps,
            more_rows=any(len(data.rows) > wanted for data in scored.values()),
            more_steps=steps < sum(map(target.has_weights, target.run.checkpoints)),
            no_contrast=not self.contrast
            and len(self.question.classes.names) == 2
            and self.question.shape == "classes",
            no_base=target.base is None and has_head,
        )
        return [*notes, limits]


def _spread(checkpoints: Sequence[Checkpoint], settings: AuditSettings) -> list[Checkpoint]:
    places = np.linspace(len(checkpoints) - 1, 0, settings.layer_checkpoints)
    return [checkpoints[place] for place in sorted(set(places.round().astype(int)))]


def _reader(measurer: Measurer) -> StateReader:
    return measurer.model.state_reader()
