"""What a cue costs: balanced accuracy as the rows are, without it, and with it turned."""

from dataclasses import dataclass

import numpy as np

from cuetrace.core.types import Input, Ints, Predict
from cuetrace.cues.kind import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.trials import edit_in
from cuetrace.measures.intervals import Estimate, balanced_share

_ROWS = 200
_LEAST_ROWS = 10


@dataclass(frozen=True)
class Harm:
    rows: int
    usual: Estimate
    removed: Estimate | None
    turned: Estimate | None


def measure_harm(cue: Cue, search: SearchData, predict: Predict) -> Harm | None:
    most = max(int(min(_ROWS, search.calls_left() / 2)), 0)
    rows = search.fresh_rows[: most if cue.test == "edit" else None]
    data = search.evaluation.take(rows)
    if len(data) < _LEAST_ROWS or cue.target is None:
        return None
    held, own = cue.holds(data.inputs), data.classes == cue.target
    right = predict(data.inputs).argmax(axis=1) == data.classes
    usual = balanced_share(right, data.classes)
    if cue.test != "edit":  # it cannot be edited, so take the rows that are already that way
        removed, turned = (
            balanced_share(right[kept], data.classes[kept]) if kept.sum() >= _LEAST_ROWS else None
            for kept in (~held, held != own)
        )
        return Harm(len(data), usual, removed, turned)
    removed, turned = (
        balanced_share(predict(inputs).argmax(axis=1) == data.classes, data.classes)
        for inputs in (
            [cue.strip_unless_emptied(item) for item in data.inputs],
            turned_inputs(cue, search, rows),
        )
    )
    return Harm(len(data), usual, removed, turned)


def turned_inputs(cue: Cue, search: SearchData, rows: Ints) -> list[Input]:
    """Those eval rows, with the cue in every row of other labels and in none of its own."""
    data = search.evaluation.take(rows)
    own = data.classes == cue.target
    against = [cue.against(x) if mine else x for x, mine in zip(data.inputs, own, strict=True)]
    lacking = np.flatnonzero(~cue.holds(data.inputs) & ~own)
    for row, item in zip(lacking, edit_in(cue, search, rows[lacking]), strict=True):
        against[row] = item
    return against
