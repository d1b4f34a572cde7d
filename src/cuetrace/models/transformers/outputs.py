"""Get back to logits, from a model that returns probabilities."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

Output = Literal["logits", "sigmoid", "softmax", "probabilities"]

_SQUASHES: dict[str, Output] = {
    "sigmoid": "sigmoid",
    "sigmoid_": "sigmoid",
    "special_expit": "sigmoid",
    "softmax": "softmax",
    "special_softmax": "softmax",
}


class LastSquash(TorchFunctionMode):
    """Keeps what went into a pass's last sigmoid or softmax.

    Inverting the output would not do: in fp32 a sigmoid of 17 or more is exactly 1.
    """

    def __init__(self) -> None:
        super().__init__()
        self._last: tuple[Output, Tensor, Tensor] | None = None

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kind = _SQUASHES.get(getattr(func, "__name__", ""))
        if kind is None or not args:
            return func(*args, **(kwargs or {}))
        given = args[0].clone() if func.__name__.endswith("_") else args[0]
        self._last = kind, given, func(*args, **(kwargs or {}))
        return self._last[2]

    def undo(self, output: Tensor) -> tuple[Output, Tensor]:
        """What a pass's output, [rows, labels], is, and the logits behind it."""
        if self._last is not None:
            kind, given, squashed = self._last
            squashed, given = (x.float().reshape(-1) for x in (squashed, given))
            if torch.equal(squashed, output.flatten()):
                return kind, given.view_as(output)
            if len(squashed) == 2 * output.numel() and kind == "softmax":
                pairs = given.view(-1, 2)  # only the second label's probability was returned
                if torch.equal(squashed[1::2], output.flatten()):
                    return kind, (pairs[:, 1] - pairs[:, 0]).view_as(output)
        sum_to_one = bool(((output.sum(dim=1) - 1).abs() < 1e-5).all() and (output >= 0).all())
        if sum_to_one and output.shape[1] > 1:
            return "probabilities", output.clamp(min=1e-30).log()
        return "logits", output
