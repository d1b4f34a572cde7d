"""An audit that is made one observation at a time, while the weights change under it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from cuetrace.auditing.sequence import AuditSequence
from cuetrace.auditing.stages.searching import watch
from cuetrace.core.errors import InputError
from cuetrace.core.run import Checkpoint
from cuetrace.cues.policy import Policy
from cuetrace.models.context import Context
from cuetrace.models.model import Model
from cuetrace.models.target import WeightsGoneError
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.encoding import Encoder
from cuetrace.models.transformers.in_memory import live_fingerprint
from cuetrace.report.wording.caveats import warning
from cuetrace.results.folder import Results
from cuetrace.results.observations import Observation, Observations
from cuetrace.tasks.task import Loaded


class LiveAudit(AuditSequence):
    def __init__(self, context: Context, loaded: Loaded, policy: Policy) -> None:
        super().__init__(context, loaded, policy, None)
        questions, encoder = self.setup.task.questions, context.target.encoder
        self.searches = [watch(self.setup, question, encoder) for question in questions]
        self._gaps: list[Observation] = []

    def note(self, text: str) -> None:
        target = self.context.target
        target.run = replace(target.run, notes=(*target.run.notes, text))

    def replay(self, log: Observations) -> None:
        """Take up a resumed run's earlier observations, from their saved measurements."""
        for seen in log.entries:
            if seen.fingerprint is None:
                self._gaps.append(seen)
                continue
            try:
                self.read(self.context.measurer(self._known(seen, seen.fingerprint)))
            except WeightsGoneError:
                self.mark_gap(
                    seen, "the data or settings have changed since, and its weights are gone."
                )

    def observe(self, seen: Observation, model: Model) -> Observation:
        assert isinstance(model, Classifier)
        # The log names the weights alone, so a resumed run that cuts texts otherwise finds nothing.
        weights = live_fingerprint(model)
        checkpoint = self._known(seen, weights)
        with self._showing([checkpoint], model):
            self.read(self.context.measurer(checkpoint))
        return replace(seen, fingerprint=weights)

    def mark_gap(self, seen: Observation, fault: str) -> Observation:
        self._gaps.append(replace(seen, fingerprint=None, fault=fault))
        return self._gaps[-1]

    def forget_from(self, step: int) -> None:
        """Drop a branch that training has gone back on."""
        self._gaps = [gap for gap in self._gaps if gap.step < step]
        self.keep_first(sum((reading.checkpoint.step or 0) < step for reading in self.readings))

    def also_known_as(self, saved_weights: str) -> None:
        """File the last observation's measurements under its checkpoint's fingerprint too."""
        saved = self.context.folder.measurements(self._identify(saved_weights))
        self.context.measurer(self.readings[-1].checkpoint).saved.copy_to(saved)

    def so_far(self) -> Results:
        with self._showing([r.checkpoint for r in self.readings], self.context.target.last):
            return self.conclude(finished=False)

    def finish(self, model: Model) -> Results:
        """The full search, on the weights of the last observation."""
        last = self.readings[-1].checkpoint
        if model.fingerprint() != self.context.target.fingerprint(last):
            raise InputError(
                f"the weights have changed since {last.name}, the last one measured. "
                "Call observe after the last step and before finish"
            )
        with self._showing([reading.checkpoint for reading in self.readings], model):
            measurer, loaded = self.context.measurer(last), self.prepared.loaded
            # Now that the model has learned, a wrong order of labels would show.
            self.setup.task.pose(model, loaded, self.setup.settings, measurer.logits)
            self.search(measurer)
            self.keep_first(len(self.readings) - 1)
            self.read(measurer, last=True)
            return self.conclude()

    @contextmanager
    def _showing(self, checkpoints: Sequence[Checkpoint], model: Model) -> Iterator[None]:
        """Only for this long is the model the last of these checkpoints."""
        target, steps = self.context.target, dict[str | None, list[str]]()
        for gap in self._gaps:
            steps.setdefault(gap.fault, []).append(str(gap.step))
        gaps = [warning("gap", steps=at, fault=fault) for fault, at in steps.items()]
        run = replace(target.run, checkpoints=tuple(checkpoints), notes=(*target.run.notes, *gaps))
        self.context.target = replace(target, run=run, last=model)
        try:
            yield
        finally:
            self.context.target = target

    def _known(self, seen: Observation, weights: str) -> Checkpoint:
        checkpoint = Checkpoint(
            f"step {seen.step}", None, seen.step, seen.epoch, seen.learning_rate
        )
        self.context.target.fingerprints[checkpoint] = self._identify(weights)
        return checkpoint

    def _identify(self, weights: str) -> str:
        encoder = self.context.target.encoder
        assert isinstance(encoder, Encoder)
        return encoder.identify([weights])
