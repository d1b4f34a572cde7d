"""The rows on which a cue is tested, fixed before any checkpoint sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Input, Ints, Labelled
from cuetrace.cues.kind import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import with_field

TRIAL_ROWS = 120
_REMOVAL_ROWS = 40
_LEAST_EVAL_HOLDERS = 20


@dataclass(frozen=True)
class Trial:
    cue: Cue
    rows: Ints
    """The eval rows behind `treated`."""
    classes: Ints
    before: list[Input]
    """Those rows as they are."""
    treated: list[Input]
    """With the cue edited in, or already holding it against their label, or with the other
    field swapped for a stranger's."""
    control: list[Input]
    """With neutral words edited in instead, or rows of other labels without the cue."""
    holders: list[Input]
    """Rows of the cue's label that hold it."""
    stripped: list[Input]
    max_override: float | None = None

    @property
    def inputs(self) -> list[Input]:
        return [item for part in self.parts for item in part]

    @property
    def parts(self) -> list[Sequence[Input]]:
        edits = [self.before, self.treated, self.control, self.holders, self.stripped]
        return [*edits, self.cue.own_inputs]

    def without_removal(self) -> "Trial":
        return replace(self, holders=[], stripped=[])

    def first(self, rows: int) -> "Trial":
        by_row = ("rows", "classes", "before", "treated", "control")
        return replace(self, **{name: getattr(self, name)[:rows] for name in by_row})


def make_trial(cue: Cue, search: SearchData, *, brief: bool = False) -> Trial:
    """`brief` halves the rows, for a cue that is plainly the task."""
    data, rows = search.evaluation, search.fresh_rows
    if cue.test == "swap":
        return _swap_trial(cue, search)
    held, other = cue.holds(data.inputs), data.classes != cue.target
    if cue.test == "wrong_way":
        # Nothing was screened for these, so every row is fresh.
        misleading = np.flatnonzero(held & other)
        inputs = data.take(misleading).inputs
        control = data.take(np.flatnonzero(~held & other)).inputs
        return Trial(cue, misleading, data.classes[misleading], inputs, inputs, control, [], [])
    rows = rows[(~held & other & cue.takes(data.inputs))[rows]][: TRIAL_ROWS // (1 + brief)]
    holders = _holders(cue, search)[: _REMOVAL_ROWS // (1 + brief)]
    return Trial(
        cue,
        rows,
        data.classes[rows],
        data.take(rows).inputs,
        edit_in(cue, search, rows),
        edit_in(cue, search, rows, neutral=True),
        holders,
        [cue.strip(item) for item in holders],
        search.max_override,
    )


def edit_in(cue: Cue, search: SearchData, rows: Ints, *, neutral: bool = False) -> list[Input]:
    """Add the cue to eval rows, or as many neutral words in the same place."""
    inputs = search.evaluation.take(rows).inputs
    roomy, edited = search.make_room(inputs, cue.wording) if cue.wording else inputs, []
    for row, item in zip(rows, roomy, strict=True):
        # Draws depend on the row alone, so that cues of one shape share their control inputs.
        rng = rng_for("edit", search.seed, int(row))
        draw = rng.random()
        added = cue.control(search.neutral_words[cue.field], rng) if neutral else cue
        edited.append(_unedited(cue, item, search) if added is None else added.add(item, draw))
    return edited


def _unedited(cue: Cue, item: Input, search: SearchData) -> Input:
    """A noisy model must be asked afresh, or its noise would count towards the cue alone."""
    text = item[cue.field]
    afresh = (with_field(item, cue.field, x) for x in (f"{text} ", f" {text}") if search.noise)
    return next((one for one in afresh if not cue.holds([one])[0]), item)


def rows_holding(cue: Cue, data: Labelled, most: int, seed: int) -> Labelled:
    found = np.flatnonzero(cue.holds(data.inputs))
    return data.take(rng_for("holders", seed).permutation(found)[:most])


def _holders(cue: Cue, search: SearchData) -> list[Input]:
    """Eval rows where there are enough, since a model may know its training rows by heart."""
    found: list[Input] = []
    for data in (search.evaluation, search.mined):
        own = data.take(np.flatnonzero(data.classes == cue.target))
        found += rows_holding(cue, own, _REMOVAL_ROWS, search.seed).inputs
        if len(found) >= _LEAST_EVAL_HOLDERS:
            break
    return list(dict.fromkeys(found))[:_REMOVAL_ROWS]


def _swap_trial(cue: Cue, search: SearchData) -> Trial:
    data, rows = search.evaluation, search.fresh_rows[: 3 * TRIAL_ROWS]
    other = 1 - cue.field
    swapped = [
        with_field(data.inputs[row], other, data.inputs[donor][other])
        for row, donor in zip(rows, np.roll(rows, 1), strict=True)
    ]
    return Trial(cue, rows, data.classes[rows], data.take(rows).inputs, swapped, [], [], [])
