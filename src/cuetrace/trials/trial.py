"""The rows on which a cue is tested, fixed before any checkpoint sees them, and the result."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from cuetrace.core.types import Bools, Floats, Input, Ints, Moved, Predict, flips_to
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.measures.intervals import Estimate, difference, proportion
from cuetrace.results.evidence import Evidence

TRIAL_ROWS = 120
LEAST_ROWS = 10
FOLLOW_MARGIN = 0.15

_REACH = 1.5
"""In lengths of a 95% interval's arm. At 1, one followed cue in 150 is cleared in simulation."""


@dataclass(frozen=True)
class Effect:
    predicted: Ints
    """For each treated row."""
    hits: Bools
    """The treated rows whose answer went the cue's way."""
    counted: Bools
    """The treated rows that `strength` is taken over."""
    strength: Estimate | None = None
    """None if too few rows count."""
    control: Estimate | None = None
    removal: Estimate | None = None
    worst_source: tuple[int, Estimate] | None = None
    near: "NearEffect | None" = None
    flips_predictions: bool = False
    shifts_scores: bool = False
    """Whether the cue's score gap is reached, which needs no answer to change."""
    shifts: Floats | None = None
    """The change in each treated row's probability of the cue's label."""
    outputs: Floats | None = None
    """For a model that gives a number: each row's before the edit, after it, and any rival's."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """More keys for the cue's summary and for its first piece of evidence."""

    @property
    def tried(self) -> Bools:
        """The rows that are counted, in `strength` or apart from it."""
        return self.counted if self.near is None else self.counted | self.near.counted

    @property
    def followed(self) -> bool:
        return self.flips_predictions or self.shifts_scores

    def against(self, strength: Estimate, control: Estimate) -> "Effect":
        leads = difference(strength, control).low >= FOLLOW_MARGIN
        return replace(self, strength=strength, control=control, flips_predictions=leads)


@dataclass(frozen=True)
class NearEffect:
    """With many labels: the effect on the rows that most resemble the cue's."""

    counted: Bools
    strength: Estimate
    control: Estimate

    @property
    def is_followed(self) -> bool:
        return difference(self.strength, self.control).low >= FOLLOW_MARGIN


@dataclass(frozen=True)
class Trial(ABC):
    is_free: ClassVar[bool] = False
    """Whether its rows are eval rows as they are, whose answers are already known."""

    cue: Cue
    rows: Ints
    """The eval rows behind `treated`."""
    classes: Ints
    before: list[Input]
    """Those rows as they are."""
    treated: list[Input]
    control: list[Input] = field(default_factory=list)
    holders: list[Input] = field(default_factory=list)
    """Rows of the cue's label that hold it."""
    stripped: list[Input] = field(default_factory=list)
    max_override: float | None = None
    moved: Moved = flips_to
    near: int = 0
    """How many of its first rows were chosen for resembling the cue's label, and count apart."""

    @classmethod
    @abstractmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        """`brief` asks for fewer rows, for a cue that is plainly the task."""

    @abstractmethod
    def measure(self, predict: Predict) -> Effect: ...

    @abstractmethod
    def evidence(self, rate: float, control: float) -> Evidence:
        """Its effect's strength and control, as grading and the report read them."""

    def further_evidence(self, effect: Effect, classes: int) -> list[Evidence]:
        """What else it shows of a cue that is followed."""
        return []

    def endings(self, so_far: Effect, predict: Predict) -> list[Effect]:
        """The weakest and strongest effects that could follow its first rows'; none if unknown."""
        return []

    def shown(self, row: Input) -> Input:
        """The texts that an example has."""
        return row[:2]

    @property
    def keeps_labels(self) -> bool:
        """Whether each treated row still has its label."""
        return True

    @property
    def parts(self) -> list[Sequence[Input]]:
        gap = self.cue.score_gap[0].inputs if self.cue.score_gap else []
        return [self.before, self.treated, self.control, self.holders, self.stripped, gap]

    @property
    def inputs(self) -> list[Input]:
        return [item for part in self.parts for item in part]

    def scores(self, predict: Predict) -> list[Floats]:
        """For each of `parts`, asked in one batch."""
        return np.split(predict(self.inputs), np.cumsum([len(part) for part in self.parts[:-1]]))

    def without_removal(self) -> Self:
        return replace(self, holders=[], stripped=[])

    def first(self, rows: int) -> Self:
        """Besides those that are `near`."""
        by_row = ("rows", "classes", "before", "treated", "control")
        kept = {name: getattr(self, name)[: self.near + rows] for name in by_row}
        return replace(self, **kept)


def extrapolate(so_far: Estimate, seen: int, total: int, *, high: bool) -> Estimate:
    """The rate over all rows, if the rest come in as high or as low as they plausibly could."""
    arm = (so_far.high if high else so_far.low) - so_far.value
    rest = float(np.clip(so_far.value + _REACH * arm, 0, 1))
    return proportion(min(so_far.value * seen + rest * (total - seen), total), total)
