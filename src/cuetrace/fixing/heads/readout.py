"""What a transformer's last linear layer reads, with all of its blocks or only the first few."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cuetrace.core.digest import digest
from cuetrace.core.progress import Advance
from cuetrace.core.types import Floats, Input
from cuetrace.fixing.job import NoReadoutError
from cuetrace.models.adapters.hugging_face import HuggingFace
from cuetrace.models.internals.backbone import find_backbone
from cuetrace.models.passes.batching import Batch
from cuetrace.models.passes.checks import CHECK_TEXTS
from cuetrace.models.passes.kernels import agrees
from cuetrace.models.restoring import attributes_restored
from cuetrace.models.transformers.in_memory import fp32_copy
from cuetrace.results.measurements import Measurements

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Head:
    layer: int
    """How many of the model's blocks it stands on."""
    weight: Floats
    bias: Floats


class Readout:
    def __init__(self, model: HuggingFace, saved: Measurements, inner: Sequence[int]) -> None:
        """`inner` are the layers to read out from besides the last, where the model allows."""
        self.model, self._saved = model, saved
        batch = model.batcher.collate(model.encoder.encode(CHECK_TEXTS[-1:]))
        self._name, self._linear = self._find_linear(batch)
        self._blocks = _blocks(model.model)
        self.depth = len(self._blocks or ()) or 1
        self.layers = [self.depth]
        with suppress(Exception):  # cutting is an extra, which a model may refuse in any way
            self.layers += self._cuttable({x for x in inner if 0 < x < self.depth}, batch)

    @property
    def current(self) -> Head:
        weight, bias = self._linear.weight.detach().cpu().numpy(), self._linear.bias
        own = np.zeros(len(weight), np.float32) if bias is None else bias.detach().cpu().numpy()
        return Head(self.depth, weight, own)

    @property
    def has_bias(self) -> bool:
        return self._linear.bias is not None

    def states(self, inputs: Sequence[Input], layer: int, advance: Advance | None = None) -> Floats:
        """[rows, width]. One pass of a row serves every layer, and is kept on disk."""
        kind, encoder = f"readout_{digest(self.layers)}", self.model.encoder
        known, items = self._saved.rows(kind), encoder.prepare(inputs)
        keys = [*map(digest, items)]
        missing = [
            *{key: x for key, x in zip(keys, items, strict=True) if key not in known}.items()
        ]
        if advance is not None:
            advance(len(items) - len(missing))
        for start in range(0, len(missing), _ROWS_AT_ONCE):
            chunk = dict(missing[start : start + _ROWS_AT_ONCE])
            found = self.model.batcher.map(
                lambda batch, _: list(self._read(batch, self.layers)),
                encoder.encode([*chunk.values()]),
                advance,
            )
            rows = (dict(zip(map(str, self.layers), row, strict=True)) for row in found)
            self._saved.add_rows(kind, dict(zip(chunk, rows, strict=True)))
        width = self._linear.in_features
        return np.array([known[key][str(layer)] for key in keys]).reshape(len(keys), width)

    def with_head(self, head: Head) -> Any:
        """A copy on the CPU, less the blocks that the head does not read. Adapters are merged."""
        model: Any = fp32_copy(self.model.model, torch.device("cpu"))
        linear = model.get_submodule(self._name)
        linear.weight.data = torch.tensor(head.weight, dtype=torch.float32)
        if linear.bias is not None:
            linear.bias.data = torch.tensor(head.bias, dtype=torch.float32)
        if head.layer < self.depth:
            _cut(model, head.layer)
        return model.merge_and_unload() if hasattr(model, "merge_and_unload") else model

    def _find_linear(self, batch: Batch) -> tuple[str, nn.Linear]:
        calls: list[nn.Linear] = []
        names = {x: name for name, x in self.model.model.named_modules() if type(x) is nn.Linear}
        with ExitStack() as hooks, torch.no_grad():
            for linear in names:
                hooks.enter_context(linear.register_forward_hook(lambda x, *_: calls.append(x)))
            logits = self.model.plain(batch).cpu().numpy()
        if calls and calls[-1].out_features == logits.shape[1]:
            self._linear = calls[-1]
            head = self._linear.forward(self._input(batch)).detach().cpu().numpy()
            if agrees(head, logits):
                return names[calls[-1]], calls[-1]
        raise NoReadoutError(
            f"The answers of {self.model.name} do not come straight from a linear layer, so it has "
            "no head to refit. Use --method data."
        )

    def _input(self, batch: Batch) -> Tensor:
        seen: list[Tensor] = []
        hook = self._linear.register_forward_hook(lambda _, args, out: seen.extend((args[0], out)))
        with hook, torch.no_grad():
            logits = self.model.plain(batch)
        states, outputs = seen[-2:]
        if states.dim() == 2:
            return states
        # A decoder scores every token, and then picks one.
        tokens = (outputs - logits[:, None]).abs().sum(dim=2).argmin(dim=1)
        return states[torch.arange(len(states)), tokens]

    def _read(self, batch: Batch, layers: Sequence[int]) -> Floats:
        """[rows, layers, width]. For an inner layer, the blocks only repeat what they gave."""
        outputs: dict[nn.Module, Any] = {}
        with ExitStack() as hooks:
            for block in self._blocks or () if layers[1:] else ():
                hooks.enter_context(
                    block.register_forward_hook(lambda x, _, out: outputs.__setitem__(x, out))
                )
            found = [self._input(batch)]
        for layer in layers[1:]:
            with self._cut_at(layer):
                for block, output in outputs.items():
                    block.forward = lambda *_, given=output, **__: given
                found.append(self._input(batch))
        return torch.stack(found, dim=1).cpu().numpy()

    def _cuttable(self, layers: set[int], batch: Batch) -> list[int]:
        """Those where the short cut gives what a model that is really cut does."""
        quick, kept = self._read(batch, [self.depth, *sorted(layers)]), []
        for place, layer in enumerate(sorted(layers), 1):
            with self._cut_at(layer):
                kept += [layer] if agrees(quick[:, place], self._input(batch).cpu().numpy()) else []
        return kept

    @contextmanager
    def _cut_at(self, layer: int) -> Iterator[None]:
        with attributes_restored(self.model.model):
            _cut(self.model.model, layer)
            yield


def _blocks(model: nn.Module) -> nn.ModuleList | None:
    backbone = find_backbone(model)
    depth = getattr(backbone.config, "num_hidden_layers", None)
    lists = [x for x in backbone.modules() if isinstance(x, nn.ModuleList) and len(x) == depth]
    return lists[0] if len(lists) == 1 and not backbone.config.is_encoder_decoder else None


def _cut(model: nn.Module, layer: int) -> None:
    blocks, config = _blocks(model), find_backbone(model).config
    assert blocks is not None
    blocks._modules = dict([*blocks._modules.items()][:layer])
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layer]
    config.num_hidden_layers = layer
