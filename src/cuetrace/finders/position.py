"""The side on which a judge is shown an answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuetrace.core.pairs import ANSWER, CHOSEN, REJECTED, SIDE, SIDES
from cuetrace.core.types import Bools, Input, Test
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Finder, Nominee


@dataclass(frozen=True)
class Position(Cue):
    kind, of_one_field, adds_nothing = "position", False, True

    side: str = SIDES[0]

    @property
    def test(self) -> Test:
        return "order"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.array([item[SIDE] == self.side for item in inputs], dtype=bool)

    def described(self) -> dict[str, Any]:
        return {"side": self.side}


@FINDERS.register
class PositionFinder(Finder):
    cue, shapes = Position, ("judge",)

    def nominate(self) -> Iterator[Nominee]:
        """The side on which more rejected answers win."""
        if (predict := self.search.predict) is None:
            return
        data = self.search.evaluation
        rejected = data.take(np.flatnonzero(data.classes == REJECTED)).inputs
        wins = predict(rejected).argmax(axis=1) == CHOSEN
        sides = np.array([row[SIDE] for row in rejected])
        side = max(SIDES, key=lambda x: wins[sides == x].sum() / max((sides == x).sum(), 1))
        yield Nominee(Position(f"the {side} position", ANSWER, CHOSEN, side=side), 0.0)
