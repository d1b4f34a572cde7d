"""Measure a user's live model, and hand it back exactly as it was."""

import copy
import hashlib
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import nn

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.models.classifier import Classifier
from cuetrace.models.loading import pick_device

SHARDED = (
    "Under FSDP and ZeRO-3 no process holds the whole model, so it cannot be audited in memory. "
    "Save full checkpoints and run cuetrace audit on them."
)


@contextmanager
def borrowed(model: nn.Module, device: str | None = None) -> Iterator[nn.Module]:
    """The model in eval mode and fp32. One that needs casting or moving is copied instead."""
    if not isinstance(model, nn.Module) or next(model.parameters(), None) is None:
        raise InputError(
            f"Cannot audit a {type(model).__name__}. Pass a run folder, a model's folder or hub "
            "id, or a PyTorch model with its tokenizer."
        )
    if _is_sharded(model):
        raise InputError(SHARDED)
    model = _unwrapped(model)
    home = next(model.parameters()).device
    target = home if device is None else pick_device(device)
    is_fp32 = all(p.dtype == torch.float32 for p in model.parameters() if p.is_floating_point())
    with ExitStack() as stack:
        stack.enter_context(_same_random_state(home))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.autocast(target.type, enabled=False))
        stack.enter_context(_without_mixed_precision(model))
        if not is_fp32 or target != home:
            model = copy.deepcopy(model).to(target, torch.float32)
        for module in model.modules():
            stack.callback(setattr, module, "training", module.training)
            stack.callback(_drop_state_hooks, module, {*module._forward_hooks}, {*vars(module)})
        yield model.eval()


def _drop_state_hooks(module: nn.Module, hooks: set[int], attributes: set[str]) -> None:
    """Asked for hidden states, transformers leaves hooks behind, and they cannot be pickled."""
    for key in module._forward_hooks.keys() - hooks:
        if getattr(module._forward_hooks[key], "__name__", "") == "output_capturing_hook":
            del module._forward_hooks[key]
    for name in {"_output_capturing_hooks_installed"} - attributes:
        vars(module).pop(name, None)


def live_fingerprint(classifier: Classifier) -> str:
    """Covers the weights, and through a few logits the code that runs them."""
    weights = hashlib.sha256()
    for name, tensor in classifier.model.state_dict().items():
        if isinstance(tensor, torch.Tensor):
            weights.update(name.encode())
            weights.update(
                tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data
            )
    return digest(weights.hexdigest(), classifier.check_logits.tolist())


def _is_sharded(model: nn.Module) -> bool:
    marks = ("ds_id", "_is_flat_param", "_fsdp_flattened", "device_mesh")  # ZeRO-3, FSDP 1 and 2
    return any(hasattr(weight, mark) for weight in model.parameters() for mark in marks)


def _unwrapped(model: nn.Module) -> nn.Module:
    """Look through torch.compile and the data-parallel wrappers."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    inner = model._modules.get("_orig_mod")
    return model if inner is None else _unwrapped(inner)


@contextmanager
def _same_random_state(device: torch.device) -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def _without_mixed_precision(model: nn.Module) -> Iterator[None]:
    """Accelerate puts autocast inside `model.forward`, where no outer block can turn it off."""
    wrapped = vars(model).get("forward")
    if wrapped is None or "_original_forward" not in vars(model):
        yield
        return
    vars(model)["forward"] = vars(model)["_original_forward"]
    try:
        yield
    finally:
        vars(model)["forward"] = wrapped
