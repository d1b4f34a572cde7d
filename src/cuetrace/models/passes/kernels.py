"""Faster linear layers on x86 processors.

PyTorch sends fp32 matrix products to MKL, which leaves AVX-512 unused on AMD processors and so can
reach under half the speed of oneDNN, also built in. With AVX2 alone MKL is the faster, and on
Intel's processors its backward pass is twice as fast. oneDNN's entry point is private, so each
model checks it before use.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from cuetrace.core.types import Floats

LEAST_WEIGHTS = 256 * 256
"""oneDNN compiles a kernel for each new shape, which a smaller layer never wins back."""


def onednn_may_help(device: torch.device) -> bool:
    is_wide = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    describe: Any = getattr(torch.cpu, "get_capabilities", dict)  # older versions do not say
    is_intel = "Intel" in describe().get("cpu_name", "")
    return is_wide and not is_intel and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def agrees(found: Floats, expected: Floats) -> bool:
    """Whether two ways to one result differ by rounding alone."""
    return found.shape == expected.shape and bool(
        np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max() + 1e-6
    )


class LinearMode(TorchFunctionMode):
    """Hands each linear layer's call on [rows, tokens, width] to `linear`."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is not torch.nn.functional.linear or len(args) != 3 or args[0].dim() != 3:
            return func(*args, **(kwargs or {}))
        inputs, weight, bias = args
        # No gradient of a weight is wanted, and autograd would keep every input for one.
        return self.linear(inputs, weight.detach(), None if bias is None else bias.detach())

    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out: Tensor = torch.ops.mkldnn._linear_pointwise(
        inputs.contiguous(), weight, bias, "none", [], ""
    )
    return out


class _FrozenLinear(torch.autograd.Function):
    """A linear layer whose backward pass reaches its input alone."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _product(gradients[0], context.weight.T, None), None, None


class OneDnnLinear(LinearMode):
    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if weight.numel() < LEAST_WEIGHTS or not inputs.dtype == weight.dtype == torch.float32:
            return torch.nn.functional.linear(inputs, weight, bias)
        outputs: Tensor = _FrozenLinear.apply(inputs, weight, bias)  # type: ignore[no-untyped-call]
        return outputs
