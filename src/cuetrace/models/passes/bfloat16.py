"""Linear layers in bfloat16, for a processor that multiplies it sooner than fp32.

8-bit integers are quicker still, but their rounding puts so many answers in doubt that checking
them costs more than it saves.
"""

from typing import Any

import torch
from torch import Tensor, nn

from cuetrace.models.passes.kernels import LEAST_WEIGHTS, LinearMode

_MOST_PARAMETERS = 500_000_000
"""The rounded copy takes half as much memory again."""


class Bfloat16Linear(LinearMode):
    """Only the products are rounded. Sums between layers, norms and attention stay in fp32."""

    def __init__(self) -> None:
        super().__init__()
        self._rounded: dict[tuple[int, torch.Size], Tensor] = {}

    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if weight.numel() < LEAST_WEIGHTS or not inputs.dtype == weight.dtype == torch.float32:
            return torch.nn.functional.linear(inputs, weight, bias)
        if (key := (weight.data_ptr(), weight.shape)) not in self._rounded:
            self._rounded[key] = weight.bfloat16()
        outputs = torch.nn.functional.linear(inputs.bfloat16(), self._rounded[key]).float()
        return outputs if bias is None else outputs.add_(bias)


def bfloat16_may_help(model: nn.Module, device: torch.device) -> bool:
    layers = (part for part in model.modules() if isinstance(part, nn.Linear))
    is_wide = any(layer.weight.numel() >= LEAST_WEIGHTS for layer in layers)
    fits = sum(map(Tensor.numel, model.parameters())) <= _MOST_PARAMETERS
    return device.type == "cpu" and is_wide and fits and has_bfloat16()


def has_bfloat16() -> bool:
    describe: Any = getattr(torch.cpu, "get_capabilities", dict)  # older versions do not say
    return bool(describe().get("avx512_bf16") or describe().get("amx_bf16"))
