"""Leave out the work that a head never reads.

Most heads read one token, so most of the last layer is spent on outputs that go nowhere. Gradients
show which linear layers those are, in any architecture.
"""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from cuetrace.models.kernels import linear_arguments

Side = Literal["first", "last"]
Skips = dict[int, Side]
"""Calls of a linear layer, numbered in the order of a pass, with the one token that is read."""


class SkippedWorkWasReadError(Exception):
    """The head reads other tokens on these rows than on those that it was checked with."""


def token_at(side: Side, mask: Tensor) -> Tensor:
    """Each row's position of that token."""
    last = mask.sum(dim=1) - 1
    return last if side == "last" else torch.zeros_like(last)


class _PerTokenLinears(TorchFunctionMode):
    """Sends each linear layer that is applied to a batch's tokens through `linear`."""

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self._mask, self._calls = mask, 0

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        found = linear_arguments(func, args)
        if found is None:
            return func(*args, **(kwargs or {}))
        self._calls += 1
        if found[0].shape[:2] != self._mask.shape:
            return func(*found)
        return self.linear(self._calls, *found)

    def linear(self, call: int, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError


class Recording(_PerTokenLinears):
    """Watches a plain pass, to find what the next ones can skip."""

    def __init__(self, mask: Tensor) -> None:
        super().__init__(mask)
        self._outputs: dict[int, Tensor] = {}

    def linear(self, call: int, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        self._outputs[call] = torch.nn.functional.linear(inputs, weight, bias)
        return self._outputs[call]

    def unread_by(self, value: Tensor) -> Skips:
        outputs = {call: out for call, out in self._outputs.items() if out.requires_grad}
        if not outputs or not value.requires_grad:
            return {}
        gradients = torch.autograd.grad(value, [*outputs.values()], allow_unused=True)
        positions = torch.arange(self._mask.shape[1], device=self._mask.device)
        sides: tuple[Side, ...] = ("first", "last")
        return {
            call: side
            for call, gradient in zip(outputs, gradients, strict=True)
            for side in sides
            if gradient is not None
            and torch.equal(gradient.any(dim=-1), positions == token_at(side, self._mask)[:, None])
        }


class Skipping(_PerTokenLinears):
    """A head may choose its tokens by the text, so every pass proves that it read no others.

    Without gradients the skipped outputs are NaN, which would reach the logits. With gradients NaN
    would spread backwards too, so they are zero, and no gradient may arrive at them.
    """

    def __init__(self, mask: Tensor, skips: Skips) -> None:
        super().__init__(mask)
        self._skips = skips

    def linear(self, call: int, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if call not in self._skips:
            return torch.nn.functional.linear(inputs, weight, bias)
        at = (
            torch.arange(len(inputs), device=inputs.device),
            token_at(self._skips[call], self._mask),
        )
        read = torch.nn.functional.linear(inputs[at][:, None], weight, bias)[:, 0]
        blank = 0.0 if read.requires_grad else torch.nan
        outputs = read.new_full((*self._mask.shape, read.shape[1]), blank).index_put_(at, read)

        def guard(gradient: Tensor) -> None:
            if gradient.count_nonzero() > gradient[at].count_nonzero():
                raise SkippedWorkWasReadError

        if outputs.requires_grad:
            outputs.register_hook(guard)
        return outputs
