"""Leave out the work that a head never reads.

No head reads padding, and most read one token of the last layer. Gradients show which tokens each
linear layer is needed for, in any architecture.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor

from cuetrace.models.passes.kernels import LinearMode

Side = Literal["first", "last"]
Read = Literal["first", "last", "unpadded"]


class SkippedWorkWasReadError(Exception):
    """The head reads other tokens on these rows than on those that it was checked with."""


@dataclass(frozen=True)
class Skips:
    reads: dict[int, Read]
    """Calls of a linear layer, numbered in the order of a pass, with the tokens that are read."""
    stay_packed: bool = False
    """Whether a feed-forward block may keep its wide middle without the padding."""

    def only(self, *kept: str) -> "Skips":
        return Skips({call: x for call, x in self.reads.items() if x in kept}, self.stay_packed)


def token_at(side: Side, mask: Tensor) -> Tensor:
    """Each row's position of that token."""
    last = mask.sum(dim=1) - 1
    return last if side == "last" else torch.zeros_like(last)


def _tokens(read: Read, mask: Tensor) -> Tensor:
    if read == "unpadded":
        return mask.bool()
    return torch.arange(mask.shape[1], device=mask.device) == token_at(read, mask)[:, None]


class Recording(LinearMode):
    """Watches a plain pass, to find what the next ones can skip."""

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self._mask, self._calls = mask, 0
        self._outputs: dict[int, Tensor] = {}

    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        self._calls += 1
        outputs = torch.nn.functional.linear(inputs, weight, bias)
        if outputs.shape[:2] == self._mask.shape and outputs.requires_grad:
            self._outputs[self._calls] = outputs
        return outputs

    def reads(self, value: Tensor, leaf: Tensor) -> tuple[dict[int, Read], Tensor]:
        """What `value` depends on, and from the same backward pass its gradient at `leaf`."""
        wanted = [leaf, *self._outputs.values()]
        slope, *gradients = torch.autograd.grad(value, wanted, materialize_grads=True)
        found = {}
        for call, gradient in zip(self._outputs, gradients, strict=True):
            needed = gradient.any(dim=-1)
            for read in get_args(Read) if needed.any() else ():
                if not (needed & ~_tokens(read, self._mask)).any():
                    found[call] = read
                    break
        return found, slope


class Skipping(LinearMode):
    """A head may choose its token by the text, so every pass proves that it read no other.

    Without gradients the skipped outputs are NaN, which would reach the logits. With gradients NaN
    would spread backwards too, so they are zero, and no gradient may arrive at them. Padding is
    plain zero, since the model was found to ignore it.
    """

    def __init__(self, mask: Tensor, skips: Skips) -> None:
        super().__init__()
        self._mask, self._skips, self._calls = mask, skips, 0
        self._places = {
            read: _tokens(read, mask).flatten().nonzero()[:, 0] for read in {*skips.reads.values()}
        }

    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        self._calls += 1
        read, size = self._skips.reads.get(self._calls), self._mask.numel()
        if read is None or len(self._places[read]) == size:
            return torch.nn.functional.linear(inputs, weight, bias)
        places = self._places[read]
        if inputs.shape[:2] == self._mask.shape:
            inputs = inputs.flatten(0, 1).index_select(0, places)[None]
        elif inputs.shape[:2] != (1, len(places)):  # a wrapper has cut or reshaped the rows
            return torch.nn.functional.linear(inputs, weight, bias)
        packed = torch.nn.functional.linear(inputs, weight, bias)
        if self._skips.stay_packed and len(weight) > weight.shape[1]:
            return packed
        blank = 0.0 if read == "unpadded" or packed.requires_grad else torch.nan
        rows = packed.squeeze(0)  # the gradient of packed[0] would be a copy, and this is a view
        outputs = rows.new_full((size, len(weight)), blank).index_copy_(0, places, rows)

        def guard(gradient: Tensor) -> None:
            if gradient.count_nonzero() > gradient[places].count_nonzero():
                raise SkippedWorkWasReadError

        if outputs.requires_grad and read != "unpadded":
            outputs.register_hook(guard)
        return outputs.view(*self._mask.shape, -1)
