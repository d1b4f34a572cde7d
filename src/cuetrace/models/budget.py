"""A hard cap on the texts that an audit sends to a model."""

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

from cuetrace.core.errors import InputError


class OutOfCallsError(InputError):
    """What is optional is left out instead."""


class CallBudget:
    """A saved answer counts as a call too, so a resumed audit chooses as an unbroken one does."""

    def __init__(self, most: int | None = None) -> None:
        self.most = math.inf if most is None else float(most)
        self._asked: set[Hashable] = set()

    @property
    def left(self) -> float:
        return self.most - len(self._asked)

    def take(self, calls: Iterable[Hashable]) -> None:
        if self.most == math.inf:
            return
        if len(new := set(calls) - self._asked) > self.left:
            raise OutOfCallsError(
                "--max-calls is too low for this audit's rows, checkpoints and named cues. Raise "
                "it, or name fewer. The answers so far are kept."
            )
        self._asked |= new

    @contextmanager
    def setting_aside(self, calls: float) -> Iterator[None]:
        """Keep these for work that comes later."""
        most = self.most
        if most < math.inf:
            self.most -= calls
        try:
            yield
        finally:
            self.most = most
