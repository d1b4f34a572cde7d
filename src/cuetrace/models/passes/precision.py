"""Measure in real fp32, whatever a training run has switched on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

_EXACT = ("ieee", "none")


@contextmanager
def full_precision() -> Iterator[None]:
    """TF32 keeps 10 bits, so its rounding would fail every fast path's check, and pass for drift.

    torch has an older switch and newer ones, and objects when they disagree.
    """
    backends = torch.backends
    owners = [(backends.cuda, "matmul"), (backends.mkldnn, "matmul"), (backends.mkldnn, "conv")]
    if torch.cuda.is_available():
        owners += [(backends.cudnn, "conv"), (backends.cudnn, "rnn")]
    found: list[Any] = [getattr(owner, name, None) for owner, name in owners]
    switches = [one for one in found if hasattr(one, "fp32_precision")]  # none before torch 2.9
    loose = [one for one in switches if one.fp32_precision not in _EXACT]
    with ExitStack() as stack:
        for one in switches:
            stack.callback(_restore, one, one.fp32_precision)
        with suppress(RuntimeError):  # only the newer switches were used
            if (older := torch.get_float32_matmul_precision()) != "highest":
                stack.callback(torch.set_float32_matmul_precision, older)
                torch.set_float32_matmul_precision("highest")
        for one in loose:
            one.fp32_precision = "ieee"
        yield


def _restore(switch: Any, value: str) -> None:
    """One that only followed the global switch must go on following it."""
    if switch.fp32_precision != value:
        switch.fp32_precision = "none"
    if switch.fp32_precision != value:
        switch.fp32_precision = value
