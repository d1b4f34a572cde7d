"""A model's layers without its head, and their states pooled to one vector a row."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from cuetrace.core.settings import Pooling
from cuetrace.core.types import Floats, Input
from cuetrace.models.passes.batching import Batch
from cuetrace.models.passes.skipping import token_at
from cuetrace.models.transformers.inspection import accepted_keywords


def find_backbone(model: nn.Module) -> Any:
    """The part with no head. Adapters live inside its layers, so they come with it."""
    whole = next(module for module in model.modules() if isinstance(module, PreTrainedModel))
    return whole.base_model


def probed_part(model: nn.Module) -> nn.Module:
    backbone = find_backbone(model)
    part: nn.Module = backbone.get_encoder() if backbone.config.is_encoder_decoder else backbone
    return part


def pool(layers: Sequence[Tensor], mask: Tensor, pooling: Pooling) -> Floats:
    """[rows, layers, width]. Narrower layers are filled with zeros."""
    pooled = [pool_layer(states.detach(), mask, pooling).cpu() for states in layers]
    width = max(states.shape[1] for states in pooled)
    even = [nn.functional.pad(states, (0, width - states.shape[1])) for states in pooled]
    return torch.stack(even, dim=1).numpy()


def pool_layer(states: Tensor, mask: Tensor, pooling: Pooling) -> Tensor:
    mask = mask.to(states.device)  # a device_map spreads the layers over devices
    states = states[:, : mask.shape[1]]  # BigBird pads to a whole block
    if pooling == "mean":
        return (states * (mask[..., None] / mask.sum(dim=1)[:, None, None])).sum(dim=1)
    return states[torch.arange(len(mask), device=mask.device), token_at(pooling, mask)]


def all_layers(part: nn.Module, batch: Batch) -> Sequence[Tensor]:
    taken = accepted_keywords(part) or batch  # FNet takes no mask
    inputs = {name: values for name, values in batch.items() if name in taken}
    layers: Sequence[Tensor] = part(**inputs, output_hidden_states=True).hidden_states
    return layers


@contextmanager
def capturing_states(part: nn.Module, batch: Batch) -> Iterator[list[Tensor]]:
    """Fills the list with every layer's states, if the first call of `part` is on this batch.

    A wrapper may cut or reshape long rows, and those states must not be mixed with `all_layers`'.
    """
    layers: list[Tensor] = []
    matches: list[bool] = []

    def request(_module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        passed = dict(zip(inspect.signature(part.forward).parameters, args, strict=False)) | kwargs
        tensors = {name: value for name, value in passed.items() if isinstance(value, Tensor)}
        matches.append(
            not matches
            and tensors.keys() >= batch.keys()
            and all(torch.equal(tensors[k].to(v.device), v) for k, v in batch.items())
        )
        return (args, kwargs | {"output_hidden_states": True}) if matches[-1] else None

    def capture(_module: nn.Module, _args: Any, output: Any) -> None:
        if matches[-1]:
            layers.extend(getattr(output, "hidden_states", None) or ())

    with (
        part.register_forward_pre_hook(request, with_kwargs=True),
        part.register_forward_hook(capture),
    ):
        yield layers


@contextmanager
def noting_inputs(model: nn.Module) -> Iterator[set[str]]:
    """Fills the set with the names of the tensors that a pass hands to the backbone."""
    names: set[str] = set()

    def note(_module: nn.Module, _args: Any, kwargs: dict[str, Any]) -> None:
        names.update(name for name, value in kwargs.items() if isinstance(value, Tensor))

    with ExitStack() as hooks:
        if any(isinstance(module, PreTrainedModel) for module in model.modules()):
            part = probed_part(model)
            hooks.enter_context(part.register_forward_pre_hook(note, with_kwargs=True))
        yield names


@dataclass
class StateCollector:
    """Takes the states of the rows that will be probed from passes made for something else."""

    pooling: Pooling
    wanted: set[Input] = field(default_factory=set)
    """Prepared inputs."""
    kept: dict[Input, Floats] = field(default_factory=dict)

    def take(self, inputs: Sequence[Input], layers: Sequence[Tensor], mask: Tensor) -> None:
        states = zip(inputs, pool(layers, mask, self.pooling), strict=True)
        self.kept |= {item: row.copy() for item, row in states if item in self.wanted}
