"""Pooled hidden states, of a classifier's backbone or of a pretrained model with no head."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.settings import Pooling
from cuetrace.core.types import Floats, Input, Ints
from cuetrace.models.internals.backbone import all_layers, find_backbone, pool
from cuetrace.models.passes.batching import Batch, Batcher
from cuetrace.models.passes.checks import CHECK_TEXTS, Check
from cuetrace.models.passes.kernels import OneDnnLinear, agrees, onednn_may_help
from cuetrace.models.passes.memory import must_fit
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.encoding import Encoded, Encoder
from cuetrace.models.transformers.lengths import choose_max_length
from cuetrace.models.transformers.loading import load_backbone, load_tokenizer

_CHECK = CHECK_TEXTS[-1:]


class StateReader:
    _model: Any = None

    def __init__(
        self,
        layers: Callable[[Batch], Sequence[Tensor]],
        encoder: Encoder,
        device: torch.device,
        *,
        may_pad: bool = True,
    ) -> None:
        self._layers, self.encoder = layers, encoder
        self._batcher = Batcher.for_device(device, encoder.baseline_id)
        self._fast = False
        check = Check(encoder.encode(CHECK_TEXTS), self._one_pass)
        widest = check.widest_grouping(self._one_pass) if may_pad else None
        self._batcher.grouping = widest or "single"
        self._fast = onednn_may_help(device)
        self._fast = self._fast and check.passes(self._one_pass, self._batcher.grouping)

    def _one_pass(self, rows: Sequence[Encoded]) -> Floats:
        batch = self._batcher.collate(rows)
        with torch.no_grad(), OneDnnLinear() if self._fast else nullcontext():
            layers = self._layers(batch)
        return pool(layers, batch["attention_mask"], "mean")

    @classmethod
    def of_classifier(cls, classifier: Classifier) -> "StateReader":
        device, may_pad = classifier.batcher.device, not classifier.plain.swaps_layers
        return cls(classifier.layer_states, classifier.encoder, device, may_pad=may_pad)

    @classmethod
    def of_pretrained(
        cls,
        folder: Path,
        max_length: int | None,
        device: torch.device,
        preprocess: Callable[[str], str] | None = None,
        *,
        trust_remote_code: bool = False,
    ) -> "StateReader":
        with must_fit(folder, device):
            model = load_backbone(folder, trust_remote_code=trust_remote_code).to(device)
        # The base's own tokenizer: the run's may have tokens that the base never saw.
        tokenizer = load_tokenizer([folder], trust_remote_code=trust_remote_code)
        length = choose_max_length(model, tokenizer, max_length)
        reader = cls(partial(all_layers, model), Encoder(tokenizer, length, preprocess), device)
        reader._model = model
        return reader

    def read(
        self,
        inputs: Sequence[Input],
        pooling: Pooling,
        advance: Advance | None = None,
        *,
        every_layer: bool = True,
    ) -> Floats:
        """[rows, layers, width], for inputs that are already prepared. Layer 0 is the embedding."""

        def work(batch: Batch, _rows: list[int]) -> list[Floats]:
            layers = self._layers(batch)
            mask = batch["attention_mask"]
            return list(pool(layers[0 if every_layer else -1 :], mask, pooling))

        with torch.no_grad(), OneDnnLinear() if self._fast else nullcontext():
            states = np.array(self._batcher.map(work, self.encoder.encode(inputs), advance))
        if not np.isfinite(states).all():
            raise InputError("The model's hidden states hold NaN or infinity. Check its weights.")
        return states

    def embed(self, texts: Sequence[str], advance: Advance | None = None) -> Floats:
        return self.read([(text,) for text in texts], "mean", advance, every_layer=False)[:, 0]

    @cached_property
    def token_vectors(self) -> Floats | None:
        """A pretrained model's input embeddings. One that reads characters may have no table."""
        try:
            found: Floats = self._model.get_input_embeddings().weight.cpu().numpy()
        except (NotImplementedError, AttributeError):
            return None
        return found

    def token_ids(self, texts: Sequence[str], most: int) -> list[Ints]:
        cut = {"add_special_tokens": False, "truncation": True, "max_length": most}
        rows = self.encoder.tokenizer(list(texts), **cut)["input_ids"]
        return [np.array(row, dtype=np.int64) for row in rows]

    def natural_pooling(self) -> Pooling:
        """With no head to ask: the last token if the first cannot see the rest, else the first."""
        first = self.read([("it is",), ("it was",)], "first")[:, -1]
        return "last" if agrees(first[0], first[1]) else "first"


def head_pooling(classifier: Classifier) -> Pooling:
    """Which of the last layer's tokens the head reads, as its gradient shows."""
    backbone = find_backbone(classifier.model)
    if backbone.config.is_encoder_decoder:
        return "mean"  # the decoder attends to every token of the encoder
    outputs: list[Any] = []
    batch = classifier.batcher.collate(classifier.encoder.encode(_CHECK))
    with (
        backbone.register_forward_hook(lambda _module, _args, output: outputs.append(output[0])),
        classifier.differentiating(),
    ):
        logit = classifier.forward(batch)[0, 0]
    gradient = None
    if outputs and logit.requires_grad and outputs[0].requires_grad:
        (gradient,) = torch.autograd.grad(logit, outputs[:1], allow_unused=True)
    read = [] if gradient is None else gradient[0].abs().sum(dim=-1).nonzero().flatten().tolist()
    return "mean" if len(read) != 1 else "first" if read == [0] else "last"
