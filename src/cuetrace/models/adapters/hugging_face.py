"""A transformers classifier: a run on disk, a hub model, or a module in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from cuetrace.core.digest import digest_files
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.run import Checkpoint, Run
from cuetrace.core.settings import AuditOptions, AuditSettings, Pooling
from cuetrace.core.types import NUMBER_LABELS, Attributed, Bools, Floats, Input
from cuetrace.models.adapters.pretrained import Pretrained
from cuetrace.models.answers import refuse_other_answer
from cuetrace.models.internals.attribution import attribute_rows, is_blind_to_scale
from cuetrace.models.internals.backbone import StateCollector
from cuetrace.models.internals.patching import patched_margins
from cuetrace.models.internals.states import StateReader, head_pooling
from cuetrace.models.model import MODELS, Model, PatchCase
from cuetrace.models.passes.bfloat16 import Bfloat16Linear, bfloat16_may_help
from cuetrace.models.passes.memory import must_fit
from cuetrace.models.passes.precision import full_precision
from cuetrace.models.target import AuditTarget
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.encoding import Encoder
from cuetrace.models.transformers.files import (
    ADAPTER_CONFIG,
    has_head,
    model_folder,
    weight_files,
    weights_fingerprint,
)
from cuetrace.models.transformers.in_memory import left_as_it_was, live_fingerprint, unwrapped
from cuetrace.models.transformers.inspection import find_config, says_multi_label, virtual_tokens
from cuetrace.models.transformers.layouts import choose_layout
from cuetrace.models.transformers.lengths import choose_max_length
from cuetrace.models.transformers.loading import (
    NoHeadError,
    load_classifier,
    load_tokenizer,
    pick_device,
    quiet_transformers,
)
from cuetrace.models.transformers.plain_pass import PlainPass
from cuetrace.models.transformers.records import (
    has_the_bases_names,
    is_by_trl,
    pool_as_trained,
    pooled_token_is_unknown,
    recorded_caveats,
    recorded_length,
)
from cuetrace.models.transformers.runs import checkpoint_around, find_run
from cuetrace.results.notes import Note, note

_CHECKED_ROWS = 6


@MODELS.register
class HuggingFace(Classifier, Model):
    abilities = frozenset({"answers", "gradients", "hidden states"})
    refits = "head"

    encoder: Encoder

    def __init__(self, model: nn.Module, encoder: Encoder, name: str) -> None:
        super().__init__(model, encoder, name)
        self.head_is_guess = getattr(find_config(model), "problem_type", None) is None
        self.head_is_guess &= not self.one_logit and self.plain.output in ("logits", "sigmoid")
        self.multi_label = says_multi_label(find_config(model), len(self.labels) - self.one_logit)
        self.one_output = self.one_logit
        self.by_trl = "reward-trainer" in (getattr(model, "model_tags", None) or ())
        self.served: nn.Module | None = None
        """The user's own module, until the first answers have been checked against it."""
        self.known_caveats: list[Note] = []
        if bfloat16_may_help(model, self.batcher.device):
            self.abilities = self.abilities | {"low precision"}
        if not encoder.has_offsets:
            tokenizer = type(encoder.tokenizer).__name__
            self.known_caveats.append(note("no_offsets", tokenizer=tokenizer))
        if virtual_tokens(model):  # they are added outside the backbone, which probes run alone
            self.abilities = self.abilities - {"hidden states"}
            self.known_caveats.append(note("virtual_tokens"))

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
            tokenizer, path = _tokenizer([options.base], options)
            encoder = _encoder(live, tokenizer, None, options)
            last, base = cls(live, encoder, name), _base(None, options)
            last.served = unwrapped(given)
            run = _with_base_checked(Run(name, (Checkpoint(name),)), base)
            yield AuditTarget(run, last, options, base, tokenizer_path=path)

    def expect_numbers(self, are_chats: bool | None = None) -> None:
        if not self.one_logit or self.plain.output != "logits":
            Model.expect_numbers(self)
        self.labels, self.labels_are_guess = NUMBER_LABELS, False
        if are_chats is not None:
            known = {"are_chats": are_chats, "by_trl": self.by_trl}
            self.encoder.lay_out(choose_layout(self.encoder.tokenizer, self.name, **known))
            self.encoder.layout_is_guess = not are_chats

    def scores(self, inputs: Sequence[Input]) -> Floats:
        return self.logits(inputs)

    def logits(
        self,
        inputs: Sequence[Input],
        advance: Advance | None = None,
        collector: StateCollector | None = None,
    ) -> Floats:
        found = super().logits(inputs, advance, collector)
        if self.served is not None and len(inputs):
            self._check_against(self.served, inputs, found)
            self.served = None
        return found

    def rough_logits(self, inputs: Sequence[Input], advance: Advance | None = None) -> Floats:
        self.kernel = self._bfloat16
        try:
            return super().logits(inputs, advance)
        finally:
            self.kernel = None

    @cached_property
    def _bfloat16(self) -> Bfloat16Linear:
        return Bfloat16Linear()

    def _check_against(self, served: nn.Module, inputs: Sequence[Input], found: Floats) -> None:
        """Some rows, from the shortest to the longest, each alone and in the user's precision."""
        by_length = np.argsort([sum(map(len, item)) for item in inputs])
        chosen = by_length[np.unique(np.linspace(0, len(inputs) - 1, _CHECKED_ROWS, dtype=int))]
        run, weights = PlainPass(served, self.name), list(served.parameters())
        batcher = replace(self.batcher, device=weights[0].device)
        is_half = any(weight.dtype in (torch.float16, torch.bfloat16) for weight in weights)
        allowed = (0.2 if is_half else 2e-3) * (1 + np.abs(found).max())
        for row in chosen:
            with torch.no_grad(), quiet_transformers():
                expected = run(batcher.collate(self.encoder.encode([inputs[row]])))[0].cpu().numpy()
            if np.abs(found[row, -len(expected) :] - expected).max() > allowed:
                refuse_other_answer(self.name, inputs[row])

    def fingerprint(self) -> str:
        return self.encoder.identify([live_fingerprint(self)])

    def caveats(self) -> list[Note]:
        caveats = [*self.known_caveats, *super().caveats()]
        if self.labels_are_guess:
            caveats.append(note("borrowed_labels", labels=self.labels))
        if self.plain.output == "sigmoid" and not (self.one_logit or self.multi_label):
            caveats.append(note("sigmoid_each"))
        return caveats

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
    path, base = _folder(run.checkpoints[-1]), _base(run.base, options)
    try:
        model = _load(path, base, options.device, options.trust_remote_code)
    except NoHeadError:
        if set(options.only) != {"layers"} or options.checkpoint or options.cue or options.forbid:
            raise
        return AuditTarget(Run(spec, (Checkpoint(spec),)), Pretrained(spec, options), options)
    around = checkpoint_around(path)
    beside = around.parent if around.name.startswith("checkpoint-") else None
    tokenizer, tokenizer_path = _tokenizer([path, around, run.folder, beside, base], options)
    encoder = _encoder(model, tokenizer, recorded_length(path), options)
    run, pooling = _with_base_checked(run, base), pool_as_trained(model, path, tokenizer)
    last = HuggingFace(model, encoder, str(path))
    last.known_caveats += recorded_caveats(
        path, base, type(model).__name__, length_is_asked=bool(options.max_length)
    )
    if pooled_token_is_unknown(model, path, encoder.tokenizer):
        last.known_caveats.append(note("pad_token"))
    last.by_trl = is_by_trl(path)
    last.labels_are_guess = has_the_bases_names(path, last.labels)
    device = None if options.ray else options.device  # a task's is whatever Ray gave it
    return AuditTarget(
        run,
        last,
        options,
        base,
        load=partial(_load_checkpoint, encoder, base, device, options.trust_remote_code),
        identify=partial(_identify, encoder, base, pooling),
        tokenizer_path=tokenizer_path,
        place=str(run.folder.resolve()) if run.folder and Path(spec).is_dir() else spec,
    )


def _folder(checkpoint: Checkpoint) -> Path:
    assert checkpoint.path is not None
    return checkpoint.path


def _base(recorded: str | None, options: AuditOptions) -> str | None:
    """A folder is given in full, since a Ray task or a later command starts somewhere else."""
    base = os.fspath(options.base) if options.base else recorded
    if base and Path(base).expanduser().is_dir():
        return str(Path(base).expanduser().resolve())
    return recorded if recorded and recorded.startswith(f"{base}@") else base


def _identify(
    encoder: Encoder, base: str | None, pooling: list[str], checkpoint: Checkpoint
) -> str:
    folders = [_folder(checkpoint)]
    if (folders[0] / ADAPTER_CONFIG).is_file() and base:
        folders.append(model_folder(base))
    return encoder.identify([*map(weights_fingerprint, folders), *pooling])


def _load_checkpoint(
    encoder: Encoder, base: str | None, device: str | None, trust: bool, checkpoint: Checkpoint
) -> Model:
    path = _folder(checkpoint)
    model = _load(path, base, device, trust)
    pool_as_trained(model, path, encoder.tokenizer)
    return HuggingFace(model, encoder, str(path))


def _load(path: Path, base: str | None, device: str | None, trust: bool) -> nn.Module:
    place = pick_device(device)
    with must_fit(path, place):
        return load_classifier(path, base=base, trust_remote_code=trust).to(place)


def _tokenizer(places: list[Any], options: AuditOptions) -> tuple[Any, str | None]:
    """The user's, or else the first among the places; and its folder, if it has one."""
    if options.tokenizer is not None and not isinstance(options.tokenizer, str | Path):
        return options.tokenizer, None
    looked = places if options.tokenizer is None else [options.tokenizer]
    tokenizer = load_tokenizer(looked, trust_remote_code=options.trust_remote_code)
    return tokenizer, str(Path(tokenizer.name_or_path).resolve())


def _encoder(
    model: nn.Module, tokenizer: Any, recorded: tuple[int, str] | None, options: AuditOptions
) -> Encoder:
    length = choose_max_length(model, tokenizer, options.max_length, recorded)
    return Encoder.as_trained(tokenizer, length, options.preprocess)


def _with_base_checked(run: Run, base: str | None) -> Run:
    """The base is needed late, and must fail early."""
    if not base or not has_head(folder := model_folder(base)):
        return run
    weights = digest_files(weight_files(folder))
    if any(c.path and digest_files(weight_files(c.path)) == weights for c in run.checkpoints):
        raise InputError(
            f"--base {base} is the model that is being audited. Pass the pretrained model that it "
            "was fine-tuned from, or leave --base out."
        )
    note = (
        f"The base, {base}, is itself a classifier, so the layer probes compare the model with one "
        "that may know the same cues. No grade rests on it."
    )
    return replace(run, notes=(*run.notes, note))
