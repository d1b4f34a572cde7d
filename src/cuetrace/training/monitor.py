"""Audit a model from inside any training loop."""

import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from cuetrace.api.accepting import read_accepted
from cuetrace.api.folders import folder_for
from cuetrace.api.result import Audit, load
from cuetrace.auditing.live import LiveAudit
from cuetrace.auditing.loading import PendingData
from cuetrace.auditing.sequence import sound_settings
from cuetrace.auditing.stages.reading import Reading
from cuetrace.core.errors import InputError, first_line
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions, AuditSettings
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import cue_name
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import name_sources
from cuetrace.explain.drift import settling
from cuetrace.models.adapters.hugging_face import HuggingFace
from cuetrace.models.context import Context
from cuetrace.models.model import Model, open_target
from cuetrace.models.transformers.in_memory import left_as_it_was
from cuetrace.report.writing import write_audit
from cuetrace.results.observations import Observation, Observations
from cuetrace.training.metrics import latest_metrics, metric_names
from cuetrace.training.ranks import Ranks

Result = TypeVar("Result")

_RESUMED = (
    "The audit folder held earlier observations, and those before the first new one are taken to "
    "be this run's. Pass start_step to say where it resumes, or 0 for a new run."
)
_ADDING_IT = {
    "classes": "changes {:.0%} of correct predictions on other labels to {}",
    "score": "shifts the score of {:.0%} of rows towards {}",
    "preference": "flips {:.0%} of the pairs that it ranks correctly",
}
_QUICK_SECONDS = 1.0
_MOST_SUMMARY_SHARE = 0.02


def live_options(options: dict[str, Any]) -> AuditOptions:
    if spare := [name for name in options if name.startswith(("checkpoint", "device", "ray"))]:
        raise InputError(f"A live audit measures the model where it is. Leave {spare[0]} out.")
    if later := [name for name in ("max_calls", "unlabelled") if options.get(name)]:
        raise InputError(f"{later[0]} is for cuetrace.audit, once training is over. Leave it out.")
    return AuditOptions.checked(**options)


class Monitor:
    """Audits a model as it trains, with no weights saved and no effect on the training.

    Make it once the model is on its device, call `observe` every so often, and `finish` at the
    end. Under data-parallel training every rank makes the same calls. Bad settings raise
    `InputError` here; a later fault prints a warning, leaves a marked gap, and raises nothing.

    Args:
        model: The model that is being trained.
        tokenizer: Its tokenizer.
        eval_data: Labelled rows that it is not trained on.
        out: The audit folder.
        train_data: The training rows. Cues are nominated from them now, and tracked throughout.
        challenge_data: A dataset built to mislead, a list of them, or a dict of them by name.
        start_step: The step that training resumes from. Earlier observations in `out` are kept
            and later ones dropped. By default, those before the first `observe` are kept.
        **options: As in `audit`, bar `checkpoint`, `device` and Ray's.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        eval_data: Any,
        out: str | os.PathLike[str],
        train_data: Any = None,
        challenge_data: Any = None,
        start_step: int | None = None,
        **options: Any,
    ) -> None:
        chosen = live_options(options | {"tokenizer": tokenizer})
        settings = AuditSettings.among(chosen)
        sources = name_sources(eval_data, train_data, challenge_data)
        self._model, self._folder = model, folder_for(out, model, sources, options)
        self._ranks, self._reporter = Ranks(), Reporter(quiet=chosen.quiet)
        self._latest: tuple[int, dict[str, float]] | None = None
        self._settled = self._finished = False
        self._announced: set[tuple[Cue, str]] = set()
        self._next_summary = 0.0
        # A run that crashes in a notebook must not keep the next one out of the folder.
        self._claim = ExitStack()
        weakref.finalize(self, self._claim.close)

        def start() -> list[str]:
            self._folder.withdraw()
            loaded = PendingData(sources, chosen).suited_to(target.last, self._reporter)
            context = Context(target, self._folder, self._reporter, self._ranks.share)
            self._watch = LiveAudit(context, loaded, Policy(settings, read_accepted(chosen.accept)))
            self._claim.enter_context(self._folder.claimed())
            self._log = Observations.read(self._folder.path)
            if start_step is not None:
                self._log.forget_from(start_step + 1)
            elif self._log.entries:
                self._watch.note(_RESUMED)
                _warn(_RESUMED)
            self._watch.replay(self._log)
            self._log.save()
            for reading in self._watch.readings:
                self._newly_followed(reading)
            return metric_names(self._watch)

        with open_target(model, chosen) as target:
            if not isinstance(target.last, HuggingFace):
                raise InputError(
                    "Monitor watches a PyTorch model. Pass one, or use cuetrace.audit."
                )
            self._encoder = target.last.encoder
            self._settings = sound_settings(settings, target.last)
            self._metric_names = self._ranks.together(start, lambda _: [])

    @property
    def settled(self) -> bool:
        """Whether drift has settled so far. It looks only at the past, so a loop can stop on it."""
        return self._settled

    def observe(
        self, step: int, *, epoch: float | None = None, learning_rate: float | None = None
    ) -> dict[str, float]:
        """Measure the model as it is after `step` optimizer steps, and return numbers to log."""
        if self._finished:
            raise InputError("This Monitor has finished. Make a new one to train on.")
        epoch, learning_rate = (None if x is None else float(x) for x in (epoch, learning_rate))
        seen = Observation(int(step), epoch, learning_rate)
        if seen.step < 1:  # an untrained head is not on the curve
            return {}
        if self._latest is None or self._latest[0] != seen.step:
            metrics, self._settled = self._together(lambda lend: self._observe(seen, lend))
            self._latest = seen.step, metrics
        return dict(self._latest[1])

    def finish(self) -> Audit | None:
        """Search for cues in full and draw the report. Call it right after the last `observe`.

        Returns the audit, or None after a fault and on every rank but the first.
        """
        done = not self._finished and self._together(self._conclude)
        self._close()
        return load(self._folder.path) if done and self._ranks.leads else None

    def _close(self) -> None:
        self._finished = True
        self._claim.close()

    def _together(self, lead: Callable[[Callable[[], Model]], Result]) -> Result:
        with ExitStack() as stack:

            @cache
            def lend() -> Model:
                live = stack.enter_context(left_as_it_was(self._model))
                classifier = HuggingFace(live, self._encoder, type(live).__name__)
                classifier.batcher.may_grow = False  # the GPU's memory is the training run's
                return classifier

            return self._ranks.together(
                lambda: lead(lend), lambda request: request.run(lend(), self._settings)
            )

    def _observe(
        self, seen: Observation, lend: Callable[[], Model]
    ) -> tuple[dict[str, float], bool]:
        watch, metrics = self._watch, {}
        self._log.forget_from(seen.step)
        try:
            watch.forget_from(seen.step)
            seen = watch.observe(seen, lend())
            metrics = latest_metrics(watch)
        except Exception as error:
            seen = watch.mark_gap(seen, f"{first_line(error)}.")
            _warn(f"nothing was measured at step {seen.step}, and training goes on: {seen.fault}")
        self._log.entries.append(seen)
        with _surviving(f"the audit folder was not updated at step {seen.step}"):
            self._log.save()
            if watch.readings:
                self._announce()
                self._update_summary()
        found = (
            settling(self._settings, [r.summary for r in watch.readings], None) if metrics else {}
        )
        return metrics, found.get("settled_step") is not None

    def _newly_followed(self, reading: Reading) -> list[tuple[Cue, str, float]]:
        """Each cue that the model had not followed before, with its label and its strength."""
        found = []
        for question, measured in zip(self._watch.setup.task.questions, reading.cues, strict=True):
            for cue, effect in measured.effects.items():
                label = question.classes.names[cue.target or 0]
                if effect.followed and effect.strength and (cue, label) not in self._announced:
                    self._announced.add((cue, label))
                    found.append((cue, label, effect.strength.value))
        return found

    def _announce(self) -> None:
        reading, does = self._watch.readings[-1], _ADDING_IT[self._watch.setup.task.shape]
        for cue, label, strength in self._newly_followed(reading):
            _warn(
                f"by step {reading.checkpoint.step} the model relies on "
                f"{cue_name(cue.text, cue.kind)}: adding it {does.format(strength, label)}. That "
                "may be right for the task; the verdict comes at the end."
            )

    def _update_summary(self) -> None:
        """Its cost grows with the run, so once it is slow it is done less often."""
        if (start := time.monotonic()) >= self._next_summary:
            self._folder.update(self._watch.so_far())
            took = time.monotonic() - start
            self._next_summary = (
                0.0 if took < _QUICK_SECONDS else start + took / _MOST_SUMMARY_SHARE
            )

    def _conclude(self, lend: Callable[[], Model]) -> bool:
        with _surviving(f"the audit in {self._folder.path} has no verdict"):
            if not self._watch.readings:
                raise InputError("no step was observed. Call observe before finish")
            self._folder.update(self._watch.so_far())
            results = self._watch.finish(lend())
            write_audit(results, self._folder, self._reporter)
            self._reporter.say(
                f"cuetrace: the verdict is {results.summary.verdict}. Report: "
                f"{self._folder.path / 'report.html'}"
            )
            return True
        return False


@contextmanager
def _surviving(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _warn(f"{consequence}: {first_line(error)}.")


def _warn(message: str) -> None:
    # Not warnings.warn, which a filter could turn into an error that ends the run.
    Reporter().say(f"cuetrace warning: {message}")
