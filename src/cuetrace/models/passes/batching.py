"""Length-sorted batches under a token budget, which follows a GPU's memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import torch
from torch import Tensor, nn

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.models.passes.memory import is_out_of_memory
from cuetrace.models.transformers.encoding import Encoded

Result = TypeVar("Result")
Batch = dict[str, Tensor]
Grouping = Literal["padded", "equal_length", "single"]

# On a CPU, small batches waste less on padding and stay in cache. A GPU needs large ones.
_CPU_TOKENS = 1024
_ACCELERATOR_TOKENS = 16_384
_MOST_TOKENS = 262_144
# Padding that costs as much as starting another batch, as a share of the budget.
_CPU_WASTE = 0.08
_CHEAP_WASTE = 0.25
_LARGE_MODEL = 200_000_000


@dataclass
class Batcher:
    device: torch.device
    pad_id: int
    tokens: int
    waste: float = _CHEAP_WASTE
    grouping: Grouping = "padded"
    may_grow: bool = True
    _scale: dict[bool, float] = field(default_factory=lambda: {False: 1, True: 1})
    """The budget as a multiple of `tokens`, for passes without gradients and with them."""

    @classmethod
    def for_device(cls, device: torch.device, pad_id: int) -> "Batcher":
        if device.type == "cpu":
            return cls(device, pad_id, _CPU_TOKENS, _CPU_WASTE)
        return cls(device, pad_id, _ACCELERATOR_TOKENS)

    def widen(self, model: nn.Module) -> None:
        """For a model that skips its padding. Larger products are nearer to a CPU's peak."""
        self.waste = _CHEAP_WASTE
        if self.device.type == "cpu" and sum(map(Tensor.numel, model.parameters())) < _LARGE_MODEL:
            # A gradient pass keeps every layer's states, so its batches set the peak of memory.
            self._scale[False] *= 2

    def collate(self, rows: Sequence[Encoded]) -> Batch:
        """Pad on the right whatever the tokenizer prefers, so that positions never shift."""
        width = max(map(len, rows))
        batch = {}
        for name in rows[0].features:
            filler = self.pad_id if name == "input_ids" else 0
            padded = [row.features[name] + [filler] * (width - len(row)) for row in rows]
            batch[name] = torch.tensor(padded, device=self.device)
        return batch

    def map(
        self,
        work: Callable[[Batch, list[int]], Sequence[Result]],
        rows: Sequence[Encoded],
        advance: Advance | None = None,
    ) -> list[Result]:
        """One result per row, in the rows' order. `work` gets a batch and its rows' indices."""
        results: dict[int, Result] = {}
        for indices in self._batches(rows):
            results.update(zip(indices, self._attempt(work, rows, indices), strict=True))
            if advance is not None:
                advance(len(indices))
            was_full = self._budget < 2 * len(indices) * len(rows[indices[0]]) <= _MOST_TOKENS
            if was_full and self.may_grow and _has_room_to_double(self.device):
                self._scale[torch.is_grad_enabled()] *= 2
        return [results[index] for index in range(len(rows))]

    @property
    def _budget(self) -> float:
        return self.tokens * self._scale[torch.is_grad_enabled()]

    def _batches(self, rows: Sequence[Encoded]) -> Iterator[list[int]]:
        # Longest first, so that a lack of memory shows at once.
        batch: list[int] = []
        padding = 0
        for index in sorted(range(len(rows)), key=lambda i: -len(rows[i])):
            width = len(rows[batch[0] if batch else index])
            padding += width - len(rows[index])
            if batch and not self._fits((len(batch) + 1) * width, padding):
                yield batch
                batch, padding = [], 0
            batch.append(index)
        if batch:
            yield batch

    def _fits(self, tokens: int, padding: int) -> bool:
        allowed = {"padded": self.waste * self._budget, "equal_length": 0, "single": -1}
        return padding <= allowed[self.grouping] and tokens <= self._budget

    def _attempt(
        self,
        work: Callable[[Batch, list[int]], Sequence[Result]],
        rows: Sequence[Encoded],
        indices: list[int],
    ) -> list[Result]:
        try:
            return list(work(self.collate([rows[i] for i in indices]), indices))
        except InputError:
            raise
        except (RuntimeError, MemoryError, ValueError) as error:
            # BART refuses a batch whose rows hold different numbers of </s>; halves will do.
            out_of_memory = is_out_of_memory(error)
            if len(indices) == 1 and out_of_memory:
                raise InputError(
                    f"Out of memory on {self.device} with a single row of {len(rows[indices[0]])} "
                    "tokens. Lower --max-length, or choose another --device."
                ) from error
            if len(indices) == 1 or not (out_of_memory or isinstance(error, ValueError)):
                raise
            if out_of_memory:
                self.may_grow = False
                fitting = min(self._budget, len(indices) // 2 * len(rows[indices[0]]))
                self._scale[torch.is_grad_enabled()] = fitting / self.tokens
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        half = len(indices) // 2
        return self._attempt(work, rows, indices[:half]) + self._attempt(work, rows, indices[half:])


def _has_room_to_double(device: torch.device) -> bool:
    """What the allocator holds and no tensor uses is at least what the last batch needed.

    Half of the free memory is left for whoever shares the GPU.
    """
    if device.type != "cuda":
        return False
    needed = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] > 4 * needed
