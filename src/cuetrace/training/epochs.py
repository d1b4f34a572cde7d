"""The callback as `cuetrace train` uses it."""

from pathlib import Path
from typing import Any

from transformers import TrainerControl, TrainerState, TrainingArguments

from cuetrace.models.transformers.files import weights_fingerprint
from cuetrace.training.callback import AuditCallback


class AuditAtSaves(AuditCallback):
    """Observes each checkpoint as it is saved, and leaves the full search to an audit of them.

    That audit has every checkpoint's weights, so it can give each cue an onset. It finds these
    measurements under the saved weights' name, and repeats none of them.
    """

    def on_step_end(self, *_args: Any, **_kwargs: Any) -> None:
        pass

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._observe(args, state, control, **kwargs)
        if self._monitor is not None and self._monitor._ranks.leads and self._observed[1]:
            saved = Path(str(args.output_dir)) / f"checkpoint-{state.global_step}"
            self._monitor._watch.also_known_as(weights_fingerprint(saved))

    def on_train_end(self, *_args: Any, **_kwargs: Any) -> None:
        self._release()
