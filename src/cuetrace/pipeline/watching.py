"""An audit that is made one observation at a time, while the weights change under it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.run import Checkpoint
from cuetrace.core.settings import AuditSettings
from cuetrace.core.summary import CheckpointSummary
from cuetrace.core.types import Attributed
from cuetrace.core.wording import and_list
from cuetrace.models.borrowing import live_fingerprint
from cuetrace.models.classifier import Classifier
from cuetrace.pipeline.auditing import finish, with_sound_method
from cuetrace.pipeline.conclusion import conclude
from cuetrace.pipeline.curves import summarise_checkpoint
from cuetrace.pipeline.datasets import Given, match_datasets
from cuetrace.pipeline.describing import describe_data
from cuetrace.pipeline.discovery import discover, make_scene, watch_list
from cuetrace.pipeline.measurer import Share
from cuetrace.pipeline.plan import Plan, Reading, read_checkpoint
from cuetrace.pipeline.probing import contrast_tasks
from cuetrace.pipeline.subject import Subject, WeightsGoneError
from cuetrace.store.folder import AuditFolder, Results
from cuetrace.store.observations import Observation, Observations


class Watch:
    """Only the last observation's attributions stay in memory."""

    def __init__(
        self,
        subject: Subject,
        given: Mapping[str, Given],
        settings: AuditSettings,
        accept: Sequence[str],
    ) -> None:
        self._subject, self._given, self._accept = subject, given, accept
        # The model has learned nothing yet, so its answers cannot vouch for the labels' order.
        plan = Plan(settings, match_datasets(given, subject.last.labels, None, settings))
        plan = with_sound_method(plan, subject)
        self._contrast = contrast_tasks(plan, subject.encoder)
        self._scene = make_scene(plan, subject)
        self.watched = watch_list(plan, self._scene)
        self.plan = replace(plan, cues=self.watched.cues)
        self._described = describe_data(plan, subject.encoder)
        self.readings: list[Reading] = []
        self.checkpoints: list[CheckpointSummary] = []
        self._probe: list[Attributed] = []
        self._gaps: list[Observation] = []

    @property
    def subject(self) -> Subject:
        """The run so far."""
        steps = {
            gap.fault: [str(g.step) for g in self._gaps if g.fault == gap.fault]
            for gap in self._gaps
        }
        notes = [f"There is a gap at step {and_list(at)}: {fault}" for fault, at in steps.items()]
        checkpoints = tuple(reading.checkpoint for reading in self.readings)
        run = replace(
            self._subject.run, checkpoints=checkpoints, notes=(*self._subject.run.notes, *notes)
        )
        return replace(self._subject, run=run)

    def note(self, warning: str) -> None:
        self._subject.run = replace(self._subject.run, notes=(*self._subject.run.notes, warning))

    def replay(self, log: Observations, folder: AuditFolder) -> None:
        """Take up a resumed run's earlier observations, from their saved measurements."""
        for seen in log.entries:
            if seen.fingerprint is None:
                self._gaps.append(seen)
                continue
            checkpoint = _checkpoint(seen)
            self._subject.fingerprints[checkpoint] = self._subject.with_encoder([seen.fingerprint])
            try:
                self._read(self._subject, checkpoint, folder)
            except WeightsGoneError:
                self.mark_gap(
                    seen, "the data or settings have changed since, and its weights are gone."
                )

    def observe(
        self, seen: Observation, classifier: Classifier, folder: AuditFolder, share: Share
    ) -> Observation:
        checkpoint = _checkpoint(seen)
        run = replace(self._subject.run, checkpoints=(checkpoint,))
        # The log names the weights alone, so a resumed run that cuts texts otherwise finds nothing.
        weights = live_fingerprint(classifier)
        self._subject.fingerprints[checkpoint] = self._subject.with_encoder([weights])
        subject = replace(self._subject, run=run, last=classifier, share=share)
        self._read(subject, checkpoint, folder)
        return replace(seen, fingerprint=weights)

    def mark_gap(self, seen: Observation, fault: str) -> Observation:
        self._gaps.append(replace(seen, fingerprint=None, fault=fault))
        return self._gaps[-1]

    def forget_from(self, step: int, folder: AuditFolder) -> None:
        """Drop a branch that training has gone back on."""
        kept = sum((reading.checkpoint.step or 0) < step for reading in self.readings)
        self._gaps = [gap for gap in self._gaps if gap.step < step]
        if kept < len(self.readings):
            del self.readings[kept:], self.checkpoints[kept:]
            self._probe = []
            if kept:
                last = self.readings[-1].checkpoint
                measurer = self._subject.measurer(last, folder)
                self._probe = read_checkpoint(self.plan, last, measurer, [], last=False)[1]

    def also_known_as(self, saved_weights: str, folder: AuditFolder) -> None:
        """File the last observation's measurements under its checkpoint's fingerprint too."""
        live = self._subject.fingerprint(self.readings[-1].checkpoint)
        folder.measurements(live).copy_to(
            folder.measurements(self._subject.with_encoder([saved_weights]))
        )

    def so_far(self) -> Results:
        results = conclude(
            self.plan,
            self.subject,
            self.readings,
            self.checkpoints,
            self.watched,
            self._described,
            self._accept,
        )
        update = {
            "in_progress": True,
            "verdict": None,
            "reasons": [
                "Training had not finished when this was written. The verdict comes at the end, "
                "with a full search for cues; until then, grades are provisional."
            ],
            "next_steps": [],
            "not_checked": [],
        }
        return replace(results, summary=results.summary.model_copy(update=update))

    def conclude(
        self, classifier: Classifier, folder: AuditFolder, share: Share, reporter: Reporter
    ) -> Results:
        """The full search, on the weights of the last observation."""
        subject = replace(self.subject, last=classifier, share=share)
        *earlier, last = self.readings
        if subject.with_encoder([live_fingerprint(classifier)]) != subject.fingerprint(
            last.checkpoint
        ):
            raise InputError(
                f"the weights have changed since {last.checkpoint.name}, the last one measured. "
                "Call observe after the last step and before finish"
            )
        measurer = subject.measurer(last.checkpoint, folder)
        # Now that the model has learned, a wrong order of labels would show.
        match_datasets(self._given, classifier.labels, measurer.logits, self.plan.settings)
        watched = [tracked.trial.cue for tracked in self.watched.cues]
        found = discover(self.plan, self._scene, subject, measurer, reporter, watched)
        plan = replace(self.plan, cues=found.cues)
        final, _ = read_checkpoint(plan, last.checkpoint, measurer, [], last=True)
        readings = [*earlier, replace(final, drifts=last.drifts)]
        results = conclude(
            plan, subject, readings, self.checkpoints, found, self._described, self._accept
        )
        return finish(results, plan, subject, readings, self._contrast, folder, reporter)

    def _read(self, subject: Subject, checkpoint: Checkpoint, folder: AuditFolder) -> None:
        measurer = subject.measurer(checkpoint, folder)
        reading, self._probe = read_checkpoint(
            self.plan, checkpoint, measurer, self._probe, last=False
        )
        self.readings.append(reading)
        self.checkpoints.append(summarise_checkpoint(self.plan, reading))


def _checkpoint(seen: Observation) -> Checkpoint:
    return Checkpoint(f"step {seen.step}", None, seen.step, seen.epoch, seen.learning_rate)
