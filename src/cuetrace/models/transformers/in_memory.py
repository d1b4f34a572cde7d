"""Measure a user's live model, and hand it back exactly as it was."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.hooks import remove_hook_from_module
from accelerate.utils import extract_model_from_parallel
from torch import nn

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.models.code_state import tensor_bytes
from cuetrace.models.passes.memory import must_fit
from cuetrace.models.passes.precision import full_precision
from cuetrace.models.restoring import attributes_restored, random_state_restored
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.inspection import is_quantised
from cuetrace.models.transformers.loading import pick_device

SHARDED = (
    "Under FSDP and ZeRO-3 no process holds the whole model, so it cannot be audited in memory. "
    "Save full checkpoints and run cuetrace audit on them."
)


@contextmanager
def left_as_it_was(model: nn.Module, device: str | None = None) -> Iterator[nn.Module]:
    """The model in eval mode and fp32. One that needs casting or moving is copied instead."""
    if _is_sharded(model):
        raise InputError(SHARDED)
    if any(weight.is_meta for weight in model.parameters()):
        raise InputError(
            "Some of the model's weights are offloaded, as device_map does when memory is short, "
            "or were never loaded. Load it without device_map, or pass its folder."
        )
    home = next(model.parameters()).device
    target = None if device is None else pick_device(device)
    needs_copy = any(
        (weight.is_floating_point() and weight.dtype != torch.float32)
        or target not in (None, weight.device)
        for weight in model.parameters()
    )
    if is_quantised(model) and needs_copy:
        raise InputError(
            "The model's weights are quantised (4-bit or 8-bit), so it cannot be copied into fp32 "
            "for measuring. Save it with save_pretrained and audit the folder; for an adapter, "
            "save the quantised base too, and pass it as --base."
        )
    with (
        full_precision(),
        random_state_restored(home),
        torch.inference_mode(False),
        torch.autocast((target or home).type, enabled=False),
        attributes_restored(model),
    ):
        model = unwrapped(model).eval()
        yield fp32_copy(model, target) if needs_copy else model


def unwrapped(model: nn.Module) -> nn.Module:
    """Accelerate puts autocast inside `model.forward`, where no outer block can turn it off."""
    model = extract_model_from_parallel(model, keep_torch_compile=False)
    model = extract_model_from_parallel(model, keep_fp32_wrapper=False, keep_torch_compile=False)
    return model  # noqa: RET504 (accelerate's return type is unknown to mypy)


def fp32_copy(model: nn.Module, device: torch.device | None) -> nn.Module:
    """Each tensor is copied straight to the device, or stays on its own if none is given.

    Copying first and then calling `to` would need the memory twice, and under accelerate's hooks
    the copy's `to` still casts the original.
    """
    copies: dict[int, Any] = {}
    with must_fit(type(model).__name__, device or next(model.parameters()).device):
        for tensor in (*model.parameters(), *model.buffers()):
            dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
            new = tensor.detach().to(device or tensor.device, dtype, copy=True)
            is_weight = isinstance(tensor, nn.Parameter)
            copies[id(tensor)] = nn.Parameter(new, tensor.requires_grad) if is_weight else new
    twin = copy.deepcopy(model, copies)
    if len({weight.device for weight in twin.parameters()}) == 1:
        # Hooks would send inputs to the old devices. PEFT's wrappers only seem to have one.
        for module in (one for one in twin.modules() if "_hf_hook" in vars(one)):
            remove_hook_from_module(module)
    return twin


def live_fingerprint(classifier: Classifier) -> str:
    """Covers the weights, and through a few logits the code that runs them."""
    weights = hashlib.sha256()
    for name, tensor in classifier.model.state_dict().items():
        if isinstance(tensor, torch.Tensor):
            weights.update(name.encode())
            weights.update(tensor_bytes(tensor))
    return digest(weights.hexdigest(), classifier.check_logits.tolist())


def _is_sharded(model: nn.Module) -> bool:
    """Under ZeRO-3, FSDP 2 or FSDP 1."""
    return any(
        hasattr(weight, "ds_id") or hasattr(weight, "device_mesh") for weight in model.parameters()
    ) or any(type(module).__name__ == "FullyShardedDataParallel" for module in model.modules())
