"""Measure a user's live model, and hand it back exactly as it was."""

import copy
import hashlib
import random
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from accelerate.utils import extract_model_from_parallel
from torch import nn

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.models.passes.precision import full_precision
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.inspection import is_quantised
from cuetrace.models.transformers.loading import pick_device

SHARDED = (
    "Under FSDP and ZeRO-3 no process holds the whole model, so it cannot be audited in memory. "
    "Save full checkpoints and run cuetrace audit on them."
)
_TABLES = (dict, OrderedDict)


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
    target = home if device is None else pick_device(device)
    is_fp32 = all(p.dtype == torch.float32 for p in model.parameters() if p.is_floating_point())
    if is_quantised(model) and (not is_fp32 or target != home):
        raise InputError(
            "The model's weights are quantised (4-bit or 8-bit), so it cannot be copied into fp32 "
            "for measuring. Save it with save_pretrained and audit the folder; for an adapter, "
            "save the quantised base too, and pass it as --base."
        )
    with ExitStack() as stack:
        stack.enter_context(full_precision())
        stack.enter_context(_same_random_state(home))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.autocast(target.type, enabled=False))
        configs = (getattr(module, "config", None) for module in model.modules())
        for part in (
            *model.modules(),
            *{id(c): c for c in configs if hasattr(c, "model_type")}.values(),
        ):
            stack.enter_context(_same_attributes(part))
        # Accelerate puts autocast inside `model.forward`, where no outer block can turn it off.
        model = extract_model_from_parallel(model, keep_torch_compile=False)
        model = extract_model_from_parallel(
            model, keep_fp32_wrapper=False, keep_torch_compile=False
        )
        if not is_fp32 or target != home:
            model = copy.deepcopy(model).to(target, torch.float32)
        yield model.eval()


@contextmanager
def _same_attributes(part: object) -> Iterator[None]:
    """Undo changes of mode or attention, and what transformers leaves behind, such as hooks."""
    own = vars(part)
    tables: list[dict[Any, Any]] = [own, *(x for x in own.values() if type(x) in _TABLES)]
    saved = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, content in zip(tables, saved, strict=True):
            for key in table.keys() - content.keys():
                del table[key]
            table.update(content)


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
    """Under ZeRO-3, FSDP 2 or FSDP 1."""
    return any(
        hasattr(weight, "ds_id") or hasattr(weight, "device_mesh") for weight in model.parameters()
    ) or any(type(module).__name__ == "FullyShardedDataParallel" for module in model.modules())


@contextmanager
def _same_random_state(device: torch.device) -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
