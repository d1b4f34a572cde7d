"""Use a user's objects, and hand them back exactly as they were."""

import random
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

_TABLES = (dict, OrderedDict)


@contextmanager
def attributes_restored(*objects: object) -> Iterator[None]:
    """Undo changes of mode, attention or layers, and hooks that transformers leaves behind.

    A module's submodules and configs are covered too.
    """
    modules = [part for one in objects if isinstance(one, nn.Module) for part in one.modules()]
    configs = [x.config for x in modules if hasattr(getattr(x, "config", None), "model_type")]
    tables: list[dict[Any, Any]] = []
    for part in {id(one): one for one in (*objects, *modules, *configs)}.values():
        tables += [vars(part), *(x for x in vars(part).values() if type(x) in _TABLES)]
    saved = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, content in zip(tables, saved, strict=True):
            for key in table.keys() - content.keys():
                del table[key]
            table.update(content)


@contextmanager
def random_state_restored(device: torch.device | None = None) -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[device] if device and device.type == "cuda" else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def borrowed(tokenizer: Any, *objects: object) -> Iterator[None]:
    """For a library's object that is called as it is: dropout is off, and nothing is changed."""
    with ExitStack() as stack:
        stack.enter_context(random_state_restored())
        stack.enter_context(
            attributes_restored(*(x for x in (tokenizer, *objects) if x is not None))
        )
        # A call leaves its settings in the backend, and save_pretrained would write them out.
        if backend := getattr(tokenizer, "backend_tokenizer", None):
            for name in ("truncation", "padding"):
                settings = getattr(backend, name)
                method = getattr(backend, f"enable_{name}" if settings else f"no_{name}")
                stack.callback(method, **settings or {})
        for module in (one for one in objects if isinstance(one, nn.Module)):
            module.eval()
        yield
