"""Probe the layers of a few checkpoints, and of the model that the run started from."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from cuetrace.analyses.accuracy import Accuracy, predicted
from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.layers.choosing import contrast_tasks, label_tasks
from cuetrace.analyses.layers.fitting import own_answers
from cuetrace.analyses.layers.prober import Prober
from cuetrace.analyses.layers.scoring import score, with_gaps
from cuetrace.analyses.layers.tasks import Task
from cuetrace.core.run import Checkpoint
from cuetrace.core.types import Input
from cuetrace.cues.kind import Cue
from cuetrace.models.adapters.pretrained import base_fingerprint, base_reader
from cuetrace.models.internals.backbone import StateCollector
from cuetrace.models.internals.state_cache import clear_state_caches
from cuetrace.models.internals.states import StateReader
from cuetrace.models.measurer import Measurer
from cuetrace.report.wording.layers import layer_findings
from cuetrace.results.summary import LayerSummary

_MOST_CUES = 2


@ANALYSES.register
class Layers(Analysis[None]):
    order, title, part, costly = 80, "layer probes", "layers", True
    needs, needs_labels = frozenset({"hidden states"}), True

    def prepare(self, context: Context, *, live: bool) -> None:
        target, settings = context.target, self.plan.settings
        self._encoder, self._contrast = target.encoder, contrast_tasks(self.plan, target.encoder)
        self._probed = self._among(target.run.checkpoints) if self.asked and not live else []
        self._pooling = (settings.pooling or target.last.pooling) if self._probed else None

    def expect(self, measurer: Measurer) -> None:
        if self._pooling and measurer.checkpoint in self._probed:
            measurer.collector = measurer.collector or StateCollector(self._pooling)
            for cue in (None, *(t.trial.cue for t in self.plan.cues_at(last=False))):
                if cue not in self._inputs:
                    self._inputs[cue] = self._may_probe(cue)
                measurer.collector.wanted |= self._inputs[cue]

    @cached_property
    def _inputs(self) -> dict[Cue | None, set[Input]]:
        return {}

    def _may_probe(self, cue: Cue | None) -> set[Input]:
        """The plain inputs that are probed if this cue proves worrying, or whichever do."""
        settings = self.plan.settings
        may_find = "cues" in settings.only or settings.names_cues
        tasks = self._plain_tasks([cue] if cue else None if may_find else [])
        return {item for task in tasks for item in task.inputs}

    def _plain_tasks(self, cues: list[Cue] | None) -> list[Task]:
        editable = cues and [cue for cue in cues if cue.test == "edit"][:_MOST_CUES]
        return label_tasks(self.plan, self._encoder, editable, everywhere=not self._contrast)

    def _among(self, checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
        places = np.linspace(len(checkpoints) - 1, 0, self.plan.settings.layer_checkpoints)
        return [checkpoints[place] for place in sorted(set(places.round().astype(int)))]

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        if not self.asked:
            found.leave_out("no_layers")
            return
        tasks = [*self._contrast, *self._plain_tasks(found.worrying)]
        layers = self._probe(context, readings, tasks) if tasks else []
        for checkpoint in self._probed:
            clear_state_caches(context.measurer(checkpoint).saved)
        final = [one for one in layers if one.step == readings[-1].checkpoint.step]
        found.state(layers=layers, layer_findings=layer_findings(final))
        if missed := [n for n in self.plan.scored if not any(one.dataset == n for one in layers)]:
            found.leave_out("unprobed", datasets=missed)
        if layers and self._eval_rows_shrink_the_pool():
            settings = self.plan.settings
            found.warn("small_pool", wanted=settings.probed_rows, scored=settings.eval_rows)
        if steps := len({one.step for one in layers}):
            found.leave_out(
                "probed",
                rows=max(one.rows for one in layers),
                steps=steps,
                more_rows=any(
                    len(data.rows) > self.plan.settings.probed_rows
                    for data in self.plan.scored.values()
                ),
                more_steps=steps < sum(context.target.has_weights(r.checkpoint) for r in readings),
                no_contrast=not self._contrast and len(self.plan.classes.names) == 2,
                no_base=context.target.base is None and Accuracy in readings[-1].measured,
            )

    def _eval_rows_shrink_the_pool(self) -> bool:
        """Only a size that was asked for counts; the default gives way to --eval-rows."""
        settings = self.plan.settings
        asked = settings.layer_rows is not None or settings.protocol == "published"
        return asked and any(
            len(data.rows) < min(len(data.whole), settings.probed_rows)
            for data in self.plan.scored.values()
        )

    def _probe(
        self, context: Context, readings: Sequence[Reading], tasks: Sequence[Task]
    ) -> list[LayerSummary]:
        plan, target, last = self.plan, context.target, readings[-1].checkpoint
        prober = Prober(tasks, plan.settings, plan.settings.pooling or target.last.pooling)
        probed = self._among([r.checkpoint for r in readings if target.has_weights(r.checkpoint)])
        work, scores = prober.work * (len(probed) + (target.base is not None)), []
        with context.reporter.bar(f"Probing layers ({prober.pooling} pooling)", work) as advance:
            for reading in (reading for reading in readings if reading.checkpoint in probed):
                own, step = context.measurer(reading.checkpoint), reading.checkpoint.step
                reader = partial(_reader, own)
                scores += prober.model(own.saved, reader, step, advance, controls=step == last.step)
                # The model was scored on rows with their cues, and a misled task's have none.
                for task in (t for t in tasks if not t.misled and Accuracy in reading.measured):
                    answers = own_answers(task, predicted(reading, plan.datasets[task.dataset]))
                    scores.append(score(task, answers, step))
            if target.base is not None:
                saved, key = context.measurer(last).saved, base_fingerprint(target.base)
                reader = partial(base_reader, target.base, target.last, target.options)
                scores += prober.base(saved, key, reader, last.step, advance)
        return with_gaps(scores + prober.bags_of_words(plan, last.step))


def _reader(measurer: Measurer) -> StateReader:
    return measurer.model.state_reader()
