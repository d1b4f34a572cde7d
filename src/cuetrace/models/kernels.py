"""Faster linear layers on x86 processors.

PyTorch sends fp32 matrix products to MKL, which leaves AVX-512 unused on AMD processors and so can
reach under half the speed of oneDNN, also built in. With AVX2 alone, MKL is the faster. The entry
point is private, so each model checks it before use.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


def onednn_may_help(device: torch.device) -> bool:
    is_wide = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_wide and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def linear_arguments(
    func: Callable[..., Any], args: tuple[Any, ...]
) -> tuple[Tensor, Tensor, Tensor | None] | None:
    """The inputs, weight and bias, if this is a linear layer's call on [rows, tokens, width]."""
    is_linear = func is torch.nn.functional.linear and len(args) == 3 and args[0].dim() == 3
    return args if is_linear else None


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


class OneDnnLinear(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if found := linear_arguments(func, args):
            inputs, weight, bias = found
            if inputs.dtype == weight.dtype == torch.float32:
                bias = None if bias is None else bias.detach()
                return _FrozenLinear.apply(inputs, weight.detach(), bias)  # type: ignore[no-untyped-call]
        return func(*args, **(kwargs or {}))
