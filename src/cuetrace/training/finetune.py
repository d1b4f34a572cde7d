"""Fine-tune a classifier with the Hugging Face Trainer, one checkpoint an epoch."""

import json
import math
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import (
    AutoModelForSequenceClassification,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

from cuetrace.core.digest import digest, digest_files
from cuetrace.core.errors import InputError, first_line, listed
from cuetrace.core.files import claim_folder, write_atomic, writing_to
from cuetrace.core.progress import Advance, Reporter
from cuetrace.core.run import RUN_FILE
from cuetrace.core.settings import TrainSettings
from cuetrace.core.types import Examples
from cuetrace.data.labels.matching import labels_without_model
from cuetrace.models.transformers.encoding import Encoder
from cuetrace.models.transformers.files import model_folder, read_json, weight_files
from cuetrace.models.transformers.lengths import choose_max_length, hard_limit
from cuetrace.models.transformers.loading import (
    load_pretrained,
    load_tokenizer,
    pick_device,
    quiet_transformers,
)
from cuetrace.models.transformers.runs import TRAINER_STATE, saved_checkpoints

_LOGS_PER_EPOCH = 10
_WEIGHT = "weight"


def class_names(examples: Examples) -> list[str]:
    """The order of the new model's labels: as numbered, else alphabetical."""
    present = set(examples.labels)
    if len(present) < 2:
        raise InputError(
            f"{examples.origin} has only the label {listed(present)} in column "
            f"{examples.label_column!r}. Training needs two or more; check --label and --where."
        )
    return labels_without_model(examples, None)


def full_name(base: str) -> str:
    return str(Path(base).resolve()) if Path(base).is_dir() else base


def digest_base(base: str) -> str:
    """Covers the weights, the config, the tokenizer and any code that comes with the model."""
    folder = model_folder(base)
    patterns = ("*config.json", "*token*", "vocab.*", "merges.txt", "*.model", "modeling*.py")
    others = {path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}
    return digest_files([*weight_files(folder), *others])


def finetune(
    base: str,
    examples: Examples,
    out: Path,
    settings: TrainSettings,
    *,
    device: str | None = None,
    trust_remote_code: bool = False,
    reporter: Reporter,
    prepare: Callable[[], Sequence[TrainerCallback]] = list,
    weights: Sequence[float] | None = None,
    labels: Sequence[str] = (),
) -> None:
    """Train into `out`, or carry on from its last whole checkpoint.

    `prepare` runs once the folder is known to be this run's, and gives more callbacks. `labels`
    are the head's, if it is to have some that no row has. Rows with `label_sets` get a multi-label
    head, and need `labels`.
    """
    sets, target = examples.label_sets, pick_device(device)
    present = class_names(examples) if sets is None else []
    labels = list(labels) or present
    if target.index:
        raise InputError(
            f"The Trainer always starts on the first GPU. For {target}, set "
            f"CUDA_VISIBLE_DEVICES={target.index} and leave --device out."
        )
    set_seed(settings.seed)
    model, tokenizer = _fresh_model(
        base, labels, settings, trust_remote_code, is_multi=sets is not None
    )
    length = settings.max_length
    if "max_length" not in settings.model_fields_set:
        length = min(length, hard_limit(model))
    encoder = Encoder(tokenizer, choose_max_length(model, tokenizer, length))
    record = {
        "base": full_name(base),
        "base_files": digest_base(base),
        "data": examples.fingerprint,
        **settings.model_dump(mode="json"),
        "weights": None if weights is None else digest(list(weights)),
    }
    steps_per_epoch = math.ceil(len(examples) / settings.batch_size)
    with claim_folder(out, RUN_FILE, "training run"):
        _record_run(out, record)
        callbacks, resume = prepare(), _last_whole_checkpoint(out)
        state = read_json(resume / TRAINER_STATE) if resume else {}
        if resume and state["global_step"] >= state["max_steps"]:
            reporter.say(f"Training in {out} is already finished.")
            return
        if resume:
            reporter.say(f"Resuming from {resume}.")
        answers = (
            map(labels.index, examples.labels)
            if sets is None
            else ([float(label in row) for label in labels] for row in sets)
        )
        rows: list[dict[str, Any]] = [
            {**encoded.features, "labels": answer}
            for encoded, answer in zip(encoder.encode(examples.inputs), answers, strict=True)
        ]
        for row, weight in zip(rows, weights or (), strict=False):
            row[_WEIGHT] = weight
        remaining = settings.epochs * steps_per_epoch - state.get("global_step", 0)
        with reporter.bar("Training", remaining) as advance, quiet_transformers(), writing_to(out):
            housekeeping = _Housekeeping(advance)
            trainer = (Trainer if weights is None else _WeighingTrainer)(
                model,
                _arguments(out, settings, target, steps_per_epoch),
                train_dataset=rows,
                # Encoding left its truncation on this tokenizer, so checkpoints record it.
                processing_class=encoder.tokenizer,
                callbacks=[housekeeping, *callbacks],
            )
            trainer.remove_callback(PrinterCallback)
            try:
                trainer.train(resume_from_checkpoint=str(resume) if resume else None)
            except torch.OutOfMemoryError as error:
                raise InputError(
                    f"Training ran out of memory on {target}. Lower --batch-size, or choose "
                    "another --device."
                ) from error
            except Exception as error:
                # safetensors, tokenizers and torch each have an error of their own for a full disk.
                if housekeeping.is_saving and not isinstance(error, InputError):
                    raise OSError(first_line(error)) from error
                raise


def _fresh_model(
    base: str, labels: list[str], settings: TrainSettings, trust: bool, *, is_multi: bool
) -> tuple[Any, Any]:
    folder = model_folder(base)
    tokenizer = load_tokenizer([folder], trust_remote_code=trust)
    model, *_ = load_pretrained(
        AutoModelForSequenceClassification,
        folder,
        trust,
        id2label=dict(enumerate(labels)),
        label2id={label: number for number, label in enumerate(labels)},
        problem_type=f"{'multi' if is_multi else 'single'}_label_classification",
    )
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    tokenizer.padding_side = "right"
    model.config.pad_token_id = tokenizer.pad_token_id
    tokenizer.add_tokens(list(settings.add_token))
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    return model, tokenizer


def _record_run(out: Path, record: dict[str, Any]) -> None:
    before = read_json(out / RUN_FILE)
    changed = [name for name, value in record.items() if before.get(name, value) != value]
    if changed and saved_checkpoints(out):
        raise InputError(
            f"{out} holds a run that differs in {listed(changed)}. Choose another --out, or "
            "repeat the first command to resume that run."
        )
    write_atomic(out / RUN_FILE, json.dumps(record, indent=2))


def _last_whole_checkpoint(out: Path) -> Path | None:
    """The Trainer writes its state last, so a checkpoint without it was cut short."""
    for path in reversed(saved_checkpoints(out)):
        with suppress(InputError):
            if read_json(path / TRAINER_STATE):
                return path
        shutil.rmtree(path)
    return None


def _arguments(
    out: Path, settings: TrainSettings, device: torch.device, steps_per_epoch: int
) -> TrainingArguments:
    by_length: dict[str, Any] = {"train_sampling_strategy": "group_by_length"}
    if not hasattr(TrainingArguments, "train_sampling_strategy"):  # transformers 4
        by_length = {"group_by_length": True}
    kind = _OneGpuArguments if torch.cuda.device_count() > 1 else TrainingArguments
    return kind(
        output_dir=str(out),
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        lr_scheduler_type=settings.schedule,
        bf16=settings.precision == "bf16",
        use_cpu=device.type == "cpu",
        dataloader_pin_memory=device.type == "cuda",
        seed=settings.seed,
        save_strategy="epoch",
        logging_steps=max(1, steps_per_epoch // _LOGS_PER_EPOCH),
        logging_first_step=True,
        disable_tqdm=True,
        report_to="none",
        remove_unused_columns=False,
        **by_length,
    )


class _WeighingTrainer(Trainer):
    def compute_loss(self, model: Any, inputs: Any, *_args: Any, **_kwargs: Any) -> Any:
        weights, labels = inputs.pop(_WEIGHT), inputs.pop("labels")
        loss = cross_entropy if labels.ndim == 1 else binary_cross_entropy_with_logits
        losses = loss(model(**inputs).logits, labels, reduction="none").reshape(len(labels), -1)
        return (weights[:, None] * losses).mean()


class _OneGpuArguments(TrainingArguments):
    """Left alone, the Trainer gives every GPU that it sees a whole batch, under DataParallel."""

    @property
    def n_gpu(self) -> int:
        return min(int(super().n_gpu), 1)


class _Housekeeping(TrainerCallback):
    def __init__(self, advance: Advance) -> None:
        self._advance, self.is_saving = advance, False

    def on_step_end(self, *_args: Any, **_kwargs: Any) -> None:
        self._advance(1)

    def on_epoch_end(self, *_args: Any, **_kwargs: Any) -> None:
        self.is_saving = True

    def on_save(self, args: Any, state: Any, *_args: Any, **_kwargs: Any) -> None:
        """Optimizer state is twice the size of the weights, and only resuming reads it."""
        self.is_saving = False
        paths = saved_checkpoints(Path(args.output_dir))
        for path in paths if state.global_step >= state.max_steps else paths[:-1]:
            (path / "optimizer.pt").unlink(missing_ok=True)
