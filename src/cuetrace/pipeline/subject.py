"""What is audited: a run on disk or a model in memory, behind one interface."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from cuetrace.core.digest import digest, digest_files
from cuetrace.core.errors import InputError
from cuetrace.core.run import Checkpoint, Run
from cuetrace.models.borrowing import borrowed, live_fingerprint
from cuetrace.models.classifier import Classifier
from cuetrace.models.encoding import Encoder, choose_max_length
from cuetrace.models.files import (
    ADAPTER_CONFIG,
    model_folder,
    weight_files,
    weight_shapes,
    weights_fingerprint,
)
from cuetrace.models.loading import load_classifier, load_tokenizer, pick_device
from cuetrace.models.runs import find_run
from cuetrace.models.states import StateReader
from cuetrace.pipeline.measurer import Measurer, Share, alone
from cuetrace.store.folder import AuditFolder


class WeightsGoneError(InputError):
    """A live audit was asked for more of a step that training has moved on from."""


@dataclass(frozen=True)
class Loading:
    """How to load a model and cut its inputs."""

    base: str | None = None
    tokenizer: Any = None
    max_length: int | None = None
    preprocess: Callable[[str], str] | None = None
    device: str | None = None
    trust_remote_code: bool = False


@dataclass
class Subject:
    run: Run
    last: Classifier
    length_origin: str
    loading: Loading
    base: str | None
    tokenizer_path: Path | None = None
    share: Share = alone
    audit_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    fingerprints: dict[Checkpoint, str] = field(default_factory=dict)

    @property
    def encoder(self) -> Encoder:
        return self.last.encoder

    @property
    def device(self) -> torch.device:
        return self.last.batcher.device

    def fingerprint(self, checkpoint: Checkpoint) -> str:
        """Covers all that decides a checkpoint's output for a given text."""
        if checkpoint not in self.fingerprints:
            if checkpoint.path is None:
                weights = [live_fingerprint(self.last)]
            else:
                weights = [weights_fingerprint(checkpoint.path)]
                if (checkpoint.path / ADAPTER_CONFIG).is_file() and self.base:
                    weights.append(self.base_fingerprint())
            self.fingerprints[checkpoint] = self.with_encoder(weights)
        return self.fingerprints[checkpoint]

    def with_encoder(self, weights: list[str]) -> str:
        return digest(weights, self.encoder.fingerprint)

    def base_fingerprint(self) -> str:
        return weights_fingerprint(model_folder(str(self.base)))

    def base_reader(self) -> StateReader:
        return StateReader.of_pretrained(
            model_folder(str(self.base)),
            self.encoder.max_length,
            self.device,
            self.loading.preprocess,
            trust_remote_code=self.loading.trust_remote_code,
        )

    def refuse_inside(self, out: Path) -> None:
        """A Trainer deletes checkpoints by their folders' dates, which writing would change."""
        for path in (c.path for c in self.run.checkpoints if c.path is not None):
            if out.resolve().is_relative_to(path) and path.name.startswith("checkpoint-"):
                raise InputError(f"{out} is inside the checkpoint {path}. Choose another --out.")

    def measurer(self, checkpoint: Checkpoint, folder: AuditFolder) -> Measurer:
        def load() -> Classifier:
            if checkpoint == self.run.checkpoints[-1]:
                return self.last
            return load_checkpoint(checkpoint, self.encoder, replace(self.loading, base=self.base))

        saved = folder.measurements(self.fingerprint(checkpoint))
        return Measurer(saved, self.encoder, load, self.audit_id, self.share)

    def has_weights(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.path is not None or checkpoint == self.run.checkpoints[-1]


@contextmanager
def open_subject(
    model: Any, loading: Loading, checkpoints: Sequence[str | Path] = ()
) -> Iterator[Subject]:
    """Load and check the last checkpoint, so that a fault shows before any long work."""
    if isinstance(model, str | Path):
        yield _from_disk(find_run(model, checkpoints), loading)
        return
    if checkpoints:
        raise InputError("checkpoints names folders of a run on disk. Pass the run's path with it.")
    with borrowed(model, loading.device) as live:
        if loading.tokenizer is None and loading.base is None:
            raise InputError("A model in memory needs its tokenizer. Pass tokenizer=.")
        name = type(live).__name__
        run = Run(name, (Checkpoint(name),))
        yield _subject(run, live, name, [loading.base], loading)


def load_checkpoint(checkpoint: Checkpoint, encoder: Encoder, loading: Loading) -> Classifier:
    if checkpoint.path is None:
        raise WeightsGoneError(f"The weights of {checkpoint.name} are gone.")
    return Classifier(_load(checkpoint.path, loading.base, loading), encoder, str(checkpoint.path))


def _from_disk(run: Run, loading: Loading) -> Subject:
    path = run.checkpoints[-1].path
    assert path is not None
    base = loading.base or run.base
    model = _load(path, base, loading)
    beside = path.parent if path.name.startswith("checkpoint-") else None
    return _subject(run, model, str(path), [path, run.folder, beside, base], loading)


def _check_base(base: str, run: Run) -> tuple[str, ...]:
    """The base is needed late, and must fail early. One that knows the cue would excuse it."""
    folder = model_folder(base)
    if not any(name.startswith(("classif", "score")) for name in weight_shapes(folder)):
        return ()
    weights = digest_files(weight_files(folder))
    if any(c.path and digest_files(weight_files(c.path)) == weights for c in run.checkpoints):
        raise InputError(
            f"--base {base} is the model that is being audited. Pass the pretrained model that it "
            "was fine-tuned from, or leave --base out."
        )
    return (
        f"The base, {base}, is itself a classifier. If it was trained on this data it knows the "
        "same cues, and those graded expected may be shortcuts.",
    )


def _load(path: Path, base: str | None, loading: Loading) -> torch.nn.Module:
    device = pick_device(loading.device)
    return load_classifier(path, base=base, trust_remote_code=loading.trust_remote_code).to(device)


def _subject(
    run: Run, model: torch.nn.Module, name: str, places: list[str | Path | None], loading: Loading
) -> Subject:
    tokenizer, path = loading.tokenizer, None
    if tokenizer is None or isinstance(tokenizer, str | Path):
        looked = places if tokenizer is None else [tokenizer]
        tokenizer = load_tokenizer(looked, trust_remote_code=loading.trust_remote_code)
        path = Path(tokenizer.name_or_path).resolve()
    if base := loading.base or run.base:
        run = replace(run, notes=run.notes + _check_base(base, run))
    length, origin = choose_max_length(model, tokenizer, loading.max_length)
    classifier = Classifier(model, Encoder(tokenizer, length, loading.preprocess), name)
    return Subject(run, classifier, origin, loading, base, path)
