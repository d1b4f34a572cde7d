"""Fit one linear layer to fixed states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from cuetrace.core.types import Floats
from cuetrace.fixing.heads.readout import Head

Loss = Literal["classes", "labels", "numbers"]

_STEPS = 100
_CURVATURE = 0.1
"""Roughly that of the loss in a logit. It only speeds the search."""


def _of_classes(logits: Tensor, targets: Tensor) -> Tensor:
    """A row's class may be made of several labels. One logit speaks for the second of two."""
    logits = torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits
    return logits.logsumexp(1) - logits.masked_fill(targets == 0, -torch.inf).logsumexp(1)


_LOSSES: dict[Loss, Callable[[Tensor, Tensor], Tensor]] = {
    "classes": _of_classes,
    "labels": lambda x, y: binary_cross_entropy_with_logits(x, y, reduction="none").sum(1),
    "numbers": lambda x, y: (x[:, 0] - y).square() / y.var(),
}


@dataclass(frozen=True)
class Tie:
    """Differences between states that differ in a cue alone. No answer should move along them."""

    differences: Floats
    column: int | None
    """For a multi-label head, the one output that must not move."""


@dataclass(frozen=True)
class Problem:
    states: Floats
    targets: Floats
    weights: Floats
    loss: Loss
    ties: Sequence[Tie]
    fits_bias: bool

    def solve(self, start: Head, closeness: float, tying: float) -> Head:
        """`closeness` holds the weights near their start, and `tying` holds the ties."""
        states, targets, weights, first, first_bias = (
            torch.tensor(np.asarray(x, np.float32))
            for x in (self.states, self.targets, self.weights, start.weight, start.bias)
        )
        weights, logits = weights / weights.sum(), states @ first.T + first_bias
        middle = weights @ states * self.fits_bias
        spread = (weights @ (states - middle).square()).sqrt()
        spread = spread.clamp(min=0.1 * float(spread.median()) + 1e-12)
        scaled = (states - middle) / spread
        ties = [torch.tensor(np.asarray(tie.differences, np.float32)) for tie in self.ties]
        tying /= float(targets.var()) if self.loss == "numbers" else 1
        curvature = _CURVATURE * scaled.T @ (weights[:, None] * scaled)
        for one in ties:
            curvature += tying * (one / spread).T @ (one / spread) / len(one)
        values, vectors = torch.linalg.eigh(curvature.double())
        basis = (vectors / (values.clamp(min=0) + closeness).sqrt()).float()
        steps = torch.zeros(len(basis), len(first), requires_grad=True)
        shift = torch.zeros(len(first), requires_grad=True)
        search = torch.optim.LBFGS(
            [steps, shift], max_iter=_STEPS, tolerance_change=1e-6, line_search_fn="strong_wolfe"
        )

        def objective() -> Any:
            search.zero_grad()
            change = basis @ steps
            found = logits + scaled @ change + shift * self.fits_bias
            total = weights @ _LOSSES[self.loss](found, targets) + closeness * change.square().sum()
            for tie, one in zip(self.ties, ties, strict=True):
                moved = one @ (first.T + change / spread[:, None])
                if tie.column is not None:
                    moved = moved[:, tie.column, None]
                elif moved.shape[1] > 1:  # a softmax does not feel what all classes share
                    moved = moved - moved.mean(dim=1, keepdim=True)
                total = total + tying * moved.square().sum(dim=1).mean()
            total.backward()
            return total

        with torch.enable_grad():
            search.step(objective)
        change = (basis @ steps).detach() / spread[:, None]
        bias = first_bias + shift.detach() * self.fits_bias - middle @ change
        return Head(start.layer, (first + change.T).numpy(), bias.numpy())
