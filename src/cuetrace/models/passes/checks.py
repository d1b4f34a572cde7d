"""The rows that a model is checked on, in each way that they can be batched."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import get_args

import numpy as np

from cuetrace.core.types import Floats, Input
from cuetrace.models.passes.batching import Grouping
from cuetrace.models.passes.kernels import agrees
from cuetrace.models.passes.skipping import SkippedWorkWasReadError
from cuetrace.models.transformers.encoding import Encoded

CHECK_TEXTS: list[Input] = [
    ("is it",),
    ("it is",),
    ("it is",),
    ("the one of a kind , and not the other one that we had in mind",),
]

FAULTS = (ValueError, TypeError, RuntimeError, AssertionError, IndexError, SkippedWorkWasReadError)

Run = Callable[[Sequence[Encoded]], Floats]
"""One pass of some rows as a batch, to a result for each."""


class Check:
    """Holds what each row gives alone. Shapes broadcast on one row, so that proves little."""

    def __init__(self, rows: Sequence[Encoded], run: Run, last: Floats | None = None) -> None:
        """`last` is the last row's result, if that is known."""
        self._rows = rows
        found = {} if last is None else {rows[-1].source: last}
        for row in rows:
            if row.source not in found:
                found[row.source] = run([row])
        self.alone: Floats = np.concatenate([found[row.source] for row in rows])

    def rows(self, grouping: Grouping) -> list[Encoded]:
        return [self._rows[index] for index in self._indices(grouping)]

    def passes(self, run: Run, grouping: Grouping) -> bool:
        with suppress(*FAULTS):
            return agrees(run(self.rows(grouping)), self.alone[self._indices(grouping)])
        return False

    def widest_grouping(self, run: Run) -> Grouping | None:
        return next((one for one in get_args(Grouping) if self.passes(run, one)), None)

    def _indices(self, grouping: Grouping) -> list[int]:
        every = range(len(self._rows))
        if grouping == "equal_length":
            return [index for index in every if len(self._rows[index]) == len(self._rows[1])]
        return list(every if grouping == "padded" else every[-1:])


def and_narrower(grouping: Grouping) -> Sequence[Grouping]:
    """Whatever a batcher allows, it also makes batches of the narrower kinds."""
    every: Sequence[Grouping] = get_args(Grouping)
    return every[every.index(grouping) :]
