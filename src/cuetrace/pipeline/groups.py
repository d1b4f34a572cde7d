"""Accuracy by group and label, the cells that fail, and the cue behind their errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from cuetrace.core.cue import Cue
from cuetrace.core.summary import GroupSummary
from cuetrace.core.types import Bools
from cuetrace.measures.intervals import difference, share, stated
from cuetrace.pipeline.datasets import EVAL, Dataset
from cuetrace.pipeline.plan import Plan, Reading

LEAST_CELL_ROWS = 30

_FAMILY_ERROR = 0.05
_EXPLAINED_SHARE = 0.8
_CURED_SHARE = 0.5


@dataclass(frozen=True)
class Cell:
    data: Dataset
    column: str | None
    value: str | None
    label: int | None
    rows: Bools

    @property
    def is_challenge(self) -> bool:
        """Only challenge cells of one label are held against chance."""
        return self.data.whole.name != EVAL and self.label is not None

    @property
    def can_fail(self) -> bool:
        return self.is_challenge and bool(self.rows.sum() >= LEAST_CELL_ROWS)

    def correct(self, reading: Reading) -> Bools:
        hits: Bools = (reading.predicted(self.data) == self.data.rows.classes)[self.rows]
        return hits


def cells_of(plan: Plan) -> list[Cell]:
    return [cell for data in plan.scored.values() for cell in _cells(data) if cell.rows.any()]


def _cells(data: Dataset) -> Iterator[Cell]:
    labels = [(int(k), data.rows.classes == k) for k in np.unique(data.rows.classes)]
    if data.whole.name != EVAL:
        yield from (Cell(data, None, None, label, rows) for label, rows in labels)
    for column, cells in data.examples.groups.items():
        values, codes = np.unique(np.array(cells, dtype=object), return_inverse=True)
        for code, value in enumerate(values):
            yield Cell(data, column, value, None, codes == code)
            yield from (Cell(data, column, value, k, rows & (codes == code)) for k, rows in labels)


def summarise_groups(
    plan: Plan, cells: Sequence[Cell], reading: Reading, causes: Sequence[Cue]
) -> list[tuple[GroupSummary, Cue | None]]:
    """Each cell, and the one of `causes` that predicts its errors if it is worse than chance."""
    level = _FAMILY_ERROR / max(sum(cell.can_fail for cell in cells), 1)
    found = []
    for cell in cells:
        correct = cell.correct(reading)
        labels = len(np.unique(cell.data.rows.classes))
        # A set may hold one label only, and the model still had to choose.
        chance = 1 / (labels if labels > 1 else len(cell.data.classes.names))
        fails = cell.can_fail and bool(binom.cdf(correct.sum(), len(correct), chance) <= level)
        cause = _cause(plan, cell, reading, causes) if fails else None
        summary = GroupSummary(
            step=reading.checkpoint.step,
            dataset=cell.data.whole.name,
            column=cell.column,
            value=cell.value,
            label=None if cell.label is None else cell.data.classes.names[cell.label],
            rows=len(correct),
            **stated("accuracy", share(correct)),
            below_chance=fails,
            cue=None if cause is None else cause.text,
        )
        found.append((summary, cause))
    return found


def _cause(plan: Plan, cell: Cell, reading: Reading, causes: Sequence[Cue]) -> Cue | None:
    """A cue that nearly all wrong rows hold, whose label they got, and that is to blame for it."""
    least = _EXPLAINED_SHARE * (~cell.correct(reading)).sum()
    blame = {
        cue: _blame(cue, cell, reading)
        for cue in causes
        if reading.misled_by(cue, cell.data, plan.classes)[cell.rows].sum() >= least
    }
    return max((cue for cue in blame if blame[cue] > 0), key=blame.__getitem__, default=None)


def _blame(cue: Cue, cell: Cell, reading: Reading) -> float:
    """Above 0 if the errors end without the cue, or else if it misleads on eval rows too.

    Every row of a templated set is short, say, so holding a cue is not enough.
    """
    if cure := reading.cures.get((cell.data.whole.name, cue)):
        return cure.low - _CURED_SHARE
    effect = reading.effects[cue]
    if effect.strength is None or effect.control is None:
        return 0.0
    return difference(effect.strength, effect.control).low
