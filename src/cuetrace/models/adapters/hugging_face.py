"""A transformers classifier: a run on disk, a hub model, or a module in memory."""

import copy
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from torch import nn

from cuetrace.core.digest import digest_files
from cuetrace.core.errors import InputError
from cuetrace.core.run import Checkpoint, Run
from cuetrace.core.settings import AuditOptions, AuditSettings, Pooling
from cuetrace.core.types import Attributed, Bools, Floats, Input
from cuetrace.models.adapters.pretrained import Pretrained
from cuetrace.models.internals.attribution import attribute_rows, is_blind_to_scale
from cuetrace.models.internals.patching import PatchCase, patched_margins
from cuetrace.models.internals.states import StateReader, head_pooling
from cuetrace.models.model import MODELS, Model
from cuetrace.models.passes.precision import full_precision
from cuetrace.models.target import AuditTarget
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.encoding import Encoder
from cuetrace.models.transformers.files import (
    ADAPTER_CONFIG,
    model_folder,
    weight_files,
    weight_shapes,
    weights_fingerprint,
)
from cuetrace.models.transformers.in_memory import left_as_it_was, live_fingerprint
from cuetrace.models.transformers.inspection import find_config, says_multi_label, virtual_tokens
from cuetrace.models.transformers.lengths import choose_max_length
from cuetrace.models.transformers.loading import (
    NoHeadError,
    load_classifier,
    load_tokenizer,
    pick_device,
)
from cuetrace.models.transformers.records import recorded_caveats, recorded_head, recorded_length
from cuetrace.models.transformers.runs import checkpoint_around, find_run
from cuetrace.results.summary import Evidence, evidence


@MODELS.register
class HuggingFace(Classifier, Model):
    order = 100  # any path or module may be one, so the others are asked first
    abilities = frozenset({"answers", "gradients", "hidden states"})

    encoder: Encoder

    def __init__(self, model: nn.Module, encoder: Encoder, name: str) -> None:
        super().__init__(model, encoder, name)
        self.head_is_guess = getattr(find_config(model), "problem_type", None) is None
        self.head_is_guess &= not self.one_logit and not self.gives_probabilities
        self.multi_label = says_multi_label(find_config(model), len(self.labels) - self.one_logit)
        self.known_caveats: list[Evidence] = []
        if not encoder.has_offsets:
            tokenizer = type(encoder.tokenizer).__name__
            self.known_caveats.append(evidence("no_offsets", tokenizer=tokenizer))
        if virtual_tokens(model):  # they are added outside the backbone, which probes run alone
            self.abilities = self.abilities - {"hidden states"}
            self.known_caveats.append(evidence("virtual_tokens"))
        elif self.added_inputs:
            self.known_caveats.append(evidence("added_inputs", names=self.added_inputs))

    @classmethod
    def accepts(cls, given: Any) -> bool:
        has_weights = isinstance(given, nn.Module) and next(given.parameters(), None) is not None
        return has_weights or isinstance(given, str | os.PathLike)

    @classmethod
    @contextmanager
    def open(cls, given: Any, options: AuditOptions) -> Iterator[AuditTarget]:
        if not isinstance(given, nn.Module):
            with full_precision():
                yield _from_disk(os.fspath(given), options)
            return
        if options.checkpoint:
            raise InputError("checkpoint names folders of a run on disk. Pass the run's path too.")
        with left_as_it_was(given, options.device) as live:
            if options.tokenizer is None and options.base is None:
                raise InputError("A model in memory needs its tokenizer. Pass tokenizer=.")
            name = type(live).__name__
            yield _target(Run(name, (Checkpoint(name),)), live, name, [], None, options)

    def scores(self, inputs: Sequence[Input]) -> Floats:
        return self.logits(inputs)

    def fingerprint(self) -> str:
        return self.encoder.identify([live_fingerprint(self)])

    def caveats(self) -> list[Evidence]:
        borrowed = [evidence("borrowed_labels", labels=self.labels)] * self.labels_are_guess
        return [*self.known_caveats, *borrowed, *super().caveats()]

    def cutting_at(self, max_length: int) -> Model:
        other = copy.copy(self)
        other.encoder = self.encoder.cutting_at(max_length)
        return other

    def explain(
        self, inputs: Sequence[Input], targets: Bools, settings: AuditSettings, *more: Any, **_: Any
    ) -> list[Attributed]:
        return attribute_rows(self, inputs, targets, settings.method, settings.ig_steps, *more)

    def is_blind_to_scale(self) -> bool:
        return is_blind_to_scale(self)

    def patch(self, cases: Sequence[PatchCase]) -> Floats | None:
        return patched_margins(self, cases)

    def state_reader(self) -> StateReader:
        return StateReader.of_classifier(self)

    @cached_property
    def pooling(self) -> Pooling:
        return head_pooling(self)


def _from_disk(spec: str, options: AuditOptions) -> AuditTarget:
    run = find_run(spec, [os.fspath(path) for path in options.checkpoint])
    path, base = _folder(run.checkpoints[-1]), _base(run, options)
    try:
        model = _load(path, base, options.device, options.trust_remote_code)
    except NoHeadError:
        if set(options.only) != {"layers"} or options.checkpoint or options.cue or options.forbid:
            raise
        return AuditTarget(Run(spec, (Checkpoint(spec),)), Pretrained(spec, options), options)
    around = checkpoint_around(path)
    beside = around.parent if around.name.startswith("checkpoint-") else None
    places = [path, around, run.folder, beside]
    target = _target(run, model, str(path), places, recorded_length(path), options)
    last = target.last
    assert isinstance(last, HuggingFace)
    last.known_caveats += recorded_caveats(path, base)
    last.labels_are_guess = _has_the_bases_names(path, last.labels)
    encoder = last.encoder
    # A Ray task's device is whatever Ray gave it.
    device = None if options.ray else options.device
    target.place = str(run.folder.resolve()) if run.folder and Path(spec).is_dir() else spec
    target.load = partial(_load_checkpoint, encoder, base, device, options.trust_remote_code)
    target.identify = partial(_identify, encoder, base)
    return target


def _has_the_bases_names(path: Path, labels: Sequence[str]) -> bool:
    """An adapter saves its head, and no names for it."""
    if not (path / ADAPTER_CONFIG).is_file() or "id2label" in recorded_head(path):
        return False
    has_head = any(re.search(r"\.(classif|score)", name) for name in weight_shapes(path))
    return has_head and labels[0] != "LABEL_0"


def _folder(checkpoint: Checkpoint) -> Path:
    assert checkpoint.path is not None
    return checkpoint.path


def _base(run: Run, options: AuditOptions) -> str | None:
    """A folder is given in full, since a Ray task or a later command starts somewhere else."""
    base = os.fspath(options.base) if options.base else run.base
    is_folder = base and Path(base).expanduser().is_dir()
    return str(Path(base).expanduser().resolve()) if base and is_folder else base


def _identify(encoder: Encoder, base: str | None, checkpoint: Checkpoint) -> str:
    folders = [_folder(checkpoint)]
    if (folders[0] / ADAPTER_CONFIG).is_file() and base:
        folders.append(model_folder(base))
    return encoder.identify([weights_fingerprint(folder) for folder in folders])


def _load_checkpoint(
    encoder: Encoder, base: str | None, device: str | None, trust: bool, checkpoint: Checkpoint
) -> Model:
    path = _folder(checkpoint)
    return HuggingFace(_load(path, base, device, trust), encoder, str(path))


def _load(path: Path, base: str | None, device: str | None, trust: bool) -> nn.Module:
    place = pick_device(device)
    return load_classifier(path, base=base, trust_remote_code=trust).to(place)


def _target(
    run: Run,
    model: nn.Module,
    name: str,
    places: list[Path | None],
    recorded: tuple[int, str] | None,
    options: AuditOptions,
) -> AuditTarget:
    tokenizer, path, base = options.tokenizer, None, _base(run, options)
    if tokenizer is None or isinstance(tokenizer, str | Path):
        looked = [*places, base] if tokenizer is None else [tokenizer]
        tokenizer = load_tokenizer(looked, trust_remote_code=options.trust_remote_code)
        path = str(Path(tokenizer.name_or_path).resolve())
    if base:
        run = replace(run, notes=run.notes + _check_base(base, run))
    length = choose_max_length(model, tokenizer, options.max_length, recorded)
    encoder = Encoder.as_trained(tokenizer, length, options.preprocess)
    return AuditTarget(run, HuggingFace(model, encoder, name), options, base, tokenizer_path=path)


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
