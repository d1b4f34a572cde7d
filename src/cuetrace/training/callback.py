"""Audit a Hugging Face Trainer's run as it trains."""

import inspect
import math
import os
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import CallbackHandler

from cuetrace.core.errors import InputError, listed
from cuetrace.models.transformers.in_memory import SHARDED
from cuetrace.training.monitor import Monitor, live_options

_OBSERVATIONS = 10


class AuditCallback(TrainerCallback):
    """Audits a Trainer's run every few steps, with no weights saved and no effect on training.

    Its numbers reach the Trainer's loggers as `eval_cuetrace_*`, and any of them can be
    `metric_for_best_model`.

    Args:
        eval_data: Labelled rows that the model is not trained on.
        out: The audit folder; by default `audit` inside the Trainer's `output_dir`.
        every: The steps between observations; by default a tenth of the run.
        stop_when_settled: End training once drift has settled.
        tokenizer: Needed only if the Trainer has no `processing_class`.
        **options: Any other argument of `Monitor`, such as `train_data`, `base` and
            `challenge_data`.
    """

    def __init__(
        self,
        *,
        eval_data: Any,
        out: str | os.PathLike[str] | None = None,
        every: int | None = None,
        stop_when_settled: bool = False,
        tokenizer: Any = None,
        **options: Any,
    ) -> None:
        if every is not None and (not isinstance(every, int) or every < 1):
            raise InputError(f"every cannot be {every!r}. Give a whole number of steps, 1 or more.")
        data = ("train_data", "challenge_data")
        settings = live_options({k: v for k, v in options.items() if k not in data})
        if stop_when_settled and "drift" not in settings.only:
            raise InputError("stop_when_settled needs drift. Add drift to only.")
        self._options = {"eval_data": eval_data, **options}
        self._out, self._every, self._tokenizer = out, every, tokenizer
        self._stop_when_settled = stop_when_settled
        self._monitor: Monitor | None = None
        self._observed: tuple[int, dict[str, float]] = (0, {})
        self._handler: CallbackHandler | None = None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if args.fsdp or getattr(getattr(args, "hf_deepspeed_config", None), "is_zero3", bool)():
            raise InputError(SHARDED)
        tokenizer = self._tokenizer or kwargs.get("processing_class")
        if tokenizer is None:
            raise InputError(
                "AuditCallback has no tokenizer. Give the Trainer processing_class=, or give the "
                "callback tokenizer=."
            )
        self._release()
        out = self._out or os.path.join(args.output_dir or ".", "audit")  # noqa: PTH118
        self._monitor = Monitor(
            kwargs["model"], tokenizer, out=out, start_step=state.global_step, **self._options
        )
        self._observed, self._handler = (0, {}), _calling_handler()
        if (metric := _driving_metric(args)) and metric not in self._monitor._metric_names:
            names = self._monitor._metric_names
            self._release()
            raise InputError(
                f"metric_for_best_model is {metric!r}, which this audit does not measure. Use one "
                f"of {listed(names)}."
            )

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        every = self._every or max(state.max_steps // _OBSERVATIONS, 1)
        if state.global_step % every == 0 or state.global_step >= state.max_steps:
            self._observe(args, state, control, **kwargs)

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if self._monitor is None and not self._observed[0]:
            return
        if metric := _driving_metric(args):
            self._observe(args, state, control, **kwargs)
            # The first observation has no drift and a gap has nothing, and neither should win.
            kwargs["metrics"][f"eval_{metric}"] = -math.inf if args.greater_is_better else math.inf
        if self._observed[0] == state.global_step:
            kwargs["metrics"].update(self._observed[1])

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if args.save_strategy == "best":  # the last step may never be saved
            self.on_save(args, state, control, **kwargs)

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        # The best model is loaded before on_train_end, so this is the last sight of the last one.
        if args.load_best_model_at_end and control.should_training_stop:
            self._finish(args, state, control, **kwargs)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        best = state.best_global_step if args.load_best_model_at_end else None
        if self._monitor is not None and best is not None and best != state.global_step:
            if self._monitor._ranks.leads:
                self._monitor._watch.note(
                    f"Training stopped at step {state.global_step} with nothing saved, and the "
                    f"Trainer went back to step {best}. The audit ends there."
                )
            self._monitor.observe(best)
            self._monitor.finish()
            self._release()
        self._finish(args, state, control, **kwargs)
        self._observed = (0, {})

    def _observe(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if self._monitor is None or self._observed[0] == state.global_step:
            return
        groups = kwargs["optimizer"].param_groups if kwargs.get("optimizer") else []
        rate = max((float(group["lr"]) for group in groups), default=None)
        metrics = self._monitor.observe(state.global_step, epoch=state.epoch, learning_rate=rate)
        logs = {f"eval_{name}": value for name, value in metrics.items()}
        self._observed = state.global_step, logs
        if logs:
            when = {"epoch": state.epoch or 0.0, "step": state.global_step}
            state.log_history.append(logs | when)
        if logs and self._handler is not None:
            # Not Trainer.log, which would clear the flag that logs this step's loss.
            self._handler.call_event("on_log", args, state, control, logs=dict(logs))
        if self._stop_when_settled and self._monitor.settled:
            control.should_training_stop = True
            control.should_save = args.save_strategy != "no"

    def _finish(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if self._monitor is not None:
            self._observe(args, state, control, **kwargs)
            self._monitor.finish()
            self._release()

    def _release(self) -> None:
        if self._monitor is not None:
            self._monitor._close()
        self._monitor = self._handler = None


def _driving_metric(args: TrainingArguments) -> str | None:
    name = (args.metric_for_best_model or "").removeprefix("eval_")
    return name if name.startswith("cuetrace") else None


def _calling_handler() -> CallbackHandler | None:
    """Callbacks are handed no way to reach the loggers, but whoever calls them holds those."""
    frame = inspect.currentframe()
    while frame is not None and not isinstance(frame.f_locals.get("self"), CallbackHandler):
        frame = frame.f_back
    return None if frame is None else frame.f_locals["self"]
