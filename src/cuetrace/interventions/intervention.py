"""Put a cue into a batch of inputs, give the control of that edit, and take the cue out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import numpy as np

from cuetrace.core.types import Bools, Input

if TYPE_CHECKING:
    from cuetrace.cues.cue import Cue

OfCue = TypeVar("OfCue", bound="Cue")
Rngs = Sequence[np.random.Generator]


class Intervention(ABC, Generic[OfCue]):
    """A subclass writes the methods that start with an underscore.

    They get whole batches, and no edit is asked of them twice, so they may be costly.
    """

    name: ClassVar[str] = "Adding it"
    """The edit, as a sentence opens with it."""
    has_control: ClassVar[bool] = False
    """Whether it writes `_control`. If not, the control is the rows as they are."""
    control_name: ClassVar[str] = "Adding ordinary words"
    """The control, as a sentence opens with it."""
    keeps_meaning: ClassVar[bool] = True
    """Whether an edited row still has its label."""

    def __init__(self, cue: OfCue) -> None:
        self.cue = cue
        self._made: dict[Hashable, Input] = {}

    @abstractmethod
    def _treat(self, inputs: Sequence[Input], draws: Sequence[float]) -> list[Input]:
        """Each row's draw, in [0, 1), makes all of its random choices."""

    @abstractmethod
    def _remove(self, inputs: Sequence[Input]) -> list[Input]: ...

    def _control(
        self, inputs: Sequence[Input], draws: Sequence[float], rngs: Rngs, neutral: Sequence[str]
    ) -> list[Input]:
        """An edit of the same shape that goes with no label. `neutral` has words for it."""
        return list(inputs)

    def treat(self, inputs: Sequence[Input], draws: Sequence[float]) -> list[Input]:
        keys = [("treat", item, draw) for item, draw in zip(inputs, draws, strict=True)]
        return self._cached(keys, self._treat, inputs, draws)

    def control(self, inputs: Sequence[Input], rngs: Rngs, neutral: Sequence[str]) -> list[Input]:
        """The first number of a row's generator is its draw in `treat`."""
        draws, words = [rng.random() for rng in rngs], hash(tuple(neutral))
        keys = [("control", item, draw, words) for item, draw in zip(inputs, draws, strict=True)]
        return self._cached(keys, lambda *new: self._control(*new, neutral), inputs, draws, rngs)  # type: ignore[call-arg]

    def remove(self, inputs: Sequence[Input]) -> list[Input]:
        return self._cached([("remove", item) for item in inputs], self._remove, inputs)

    def remove_unless_emptied(self, inputs: Sequence[Input]) -> list[Input]:
        """A text that is the cue and no more is left as it is."""
        pairs = zip(inputs, self.remove(inputs), strict=True)
        return [bare if bare[self.cue.field].strip() else item for item, bare in pairs]

    def reverse(self, inputs: Sequence[Input]) -> list[Input]:
        """Rows of the cue's own label, as they would be if it went with the other labels."""
        return self.remove_unless_emptied(inputs)

    def applies_to(self, inputs: Sequence[Input]) -> Bools:
        """The inputs that the cue can be added to."""
        return np.ones(len(inputs), dtype=bool)

    def can_add(self, inputs: Sequence[Input]) -> Bools:
        """Those of them that do not have it already."""
        return ~self.cue.holds(inputs) & self.applies_to(inputs)

    def describe(self, whom: str) -> str:
        """The edit, as a sentence opens with it."""
        return f"{self.name}{f' {self.dose} times' if self.dose > 1 else ''} to {whom}"

    @property
    def dose(self) -> int:
        """How many times over `treat` adds the cue."""
        return 1

    @property
    def repairs(self) -> bool:
        """Whether a repair edits the cue away. If not, it gives the rows weights."""
        return self.keeps_meaning

    def shuffle_members(
        self, inputs: list[Input], rng: np.random.Generator, others: Sequence[Cue]
    ) -> Cue:
        """Deal a family's members out anew among the rows, and give the cue of having any one.

        `others` are the cues that are repaired with it.
        """
        return self.cue

    def _cached(
        self, keys: Sequence[Hashable], make: Callable[..., list[Input]], *columns: Sequence[object]
    ) -> list[Input]:
        if new := {key: row for row, key in enumerate(keys) if key not in self._made}:
            made = make(*([column[row] for row in new.values()] for column in columns))
            self._made.update(zip(new, made, strict=True))
        return [self._made[key] for key in keys]
