"""A module's own forward pass, read as logits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from cuetrace.models.passes.batching import Batch
from cuetrace.models.restoring import attributes_restored
from cuetrace.models.transformers.inspection import accepted_keywords, logits_of
from cuetrace.models.transformers.loading import quiet_transformers

Output = Literal["logits", "sigmoid", "softmax", "probabilities"]

_SQUASHES: dict[str, Output] = {
    "sigmoid": "sigmoid",
    "sigmoid_": "sigmoid",
    "special_expit": "sigmoid",
    "softmax": "softmax",
    "special_softmax": "softmax",
}


class PlainPass:
    def __init__(self, model: nn.Module, name: str) -> None:
        self._model, self._name, self.keywords = model, name, accepted_keywords(model)
        self.output: Output | None = None
        """What the module returns. The first pass shows it."""
        self.swaps_layers = True
        """Whether a short text may make it swap layers for good, as BigBird's attention does."""

    def __call__(self, batch: Batch) -> Tensor:
        """[rows, outputs]"""
        squash = LastSquash()
        with self.keeping_layers(), nullcontext() if self.output == "logits" else squash:
            output = self._run(batch)
        logits = logits_of(output, self._name).float().reshape(len(batch["input_ids"]), -1)
        if self.output != "logits":
            kind, logits = squash.undo(logits)
            self.output = self.output or kind
        return logits

    @contextmanager
    def keeping_layers(self) -> Iterator[None]:
        """So that every text meets the model as a fresh copy would."""
        if self.swaps_layers:
            with attributes_restored(self._model), quiet_transformers():
                yield
        else:
            yield

    def check_for_swaps(self, short: Batch) -> None:
        before = set(self._model.modules())
        with attributes_restored(self._model):
            self._run(short)
            self.swaps_layers = not before <= set(self._model.modules())

    def _run(self, batch: Batch) -> Any:
        taken = batch if self.keywords is None else self.keywords
        return self._model(**{name: values for name, values in batch.items() if name in taken})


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
        logits = args[0].clone() if func.__name__.endswith("_") else args[0]
        self._last = kind, logits, func(*args, **(kwargs or {}))
        return self._last[2]

    def undo(self, output: Tensor) -> tuple[Output, Tensor]:
        """What a pass's output, [rows, labels], is, and the logits behind it."""
        if self._last is not None:
            kind, logits, squashed = self._last
            squashed, logits = (x.float().reshape(-1) for x in (squashed, logits))
            if torch.equal(squashed, output.flatten()):
                return kind, logits.view_as(output)
            if len(squashed) == 2 * output.numel() and kind == "softmax":
                pairs = logits.view(-1, 2)  # only the second label's probability was returned
                if torch.equal(squashed[1::2], output.flatten()):
                    return kind, (pairs[:, 1] - pairs[:, 0]).view_as(output)
        sum_to_one = bool(((output.sum(dim=1) - 1).abs() < 1e-5).all() and (output >= 0).all())
        if sum_to_one and output.shape[1] > 1:
            return "probabilities", output.clamp(min=1e-30).log()
        return "logits", output
