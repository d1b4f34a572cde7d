"""What a cue costs: balanced accuracy as the rows are, without it, and with it turned."""

from typing import Any

import numpy as np

from cuetrace.core.types import PAIRED, Ints, Labelled, Predict, top_class
from cuetrace.cues.cue import Cue, targets_of, without
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.measures.intervals import balanced_share, stated
from cuetrace.results.summary import HarmSummary
from cuetrace.trials.edit import edit_in
from cuetrace.trials.pairs import measure_pair_harm
from cuetrace.trials.sides import turned_sides
from cuetrace.trials.trial import LEAST_ROWS

_ROWS = 200


def measure_harm(cue: Cue, search: SearchData, predict: Predict) -> HarmSummary | None:
    if search.shape != "classes":  # a score's shift is its cost
        return measure_pair_harm(cue, search, predict) if search.shape in PAIRED else None
    most = max(int(min(_ROWS, search.calls_left() / 2)), 0)
    rows = search.fresh_rows[: most if cue.intervention or cue.by_sentence else None]
    usual = search.evaluation.take(rows)
    if len(usual) < LEAST_ROWS or cue.target is None:
        return None
    versions = {"removed": _removed(cue, usual), "turned": turned_rows(cue, search, rows)}
    figures = dict[str, Any]()
    for name, data in ({"usual": usual} | versions).items():
        if len(data) < LEAST_ROWS:
            continue
        answers = top_class(predict(data.inputs))
        if len(classes := data.classes[answers >= 0]) >= LEAST_ROWS:
            figures |= stated(name, balanced_share(answers[answers >= 0] == classes, classes))
    return HarmSummary(rows=len(usual), **figures)


def _removed(cue: Cue, data: Labelled) -> Labelled:
    if cue.intervention is None and not cue.by_sentence:
        return data.take(np.flatnonzero(~cue.holds(data.inputs)))
    return Labelled(without([cue], data.inputs), data.classes)


def turned_rows(cue: Cue, search: SearchData, rows: Ints) -> Labelled:
    """Those eval rows, with the cue in every row of other labels and in none of its own.

    If it cannot be edited, just the rows that are already that way.
    """
    if isinstance(cue, SideCue):
        return turned_sides(cue, search, rows)
    data = search.evaluation.take(rows)
    held, of_label = cue.holds(data.inputs), np.isin(data.classes, targets_of(cue))
    if cue.intervention is None:
        return data.take(np.flatnonzero(held != of_label))
    its_rows, lacking = np.flatnonzero(of_label), np.flatnonzero(~held & ~of_label)
    edited = dict(
        zip(its_rows.tolist(), cue.intervention.reverse(data.take(its_rows).inputs), strict=True)
    )
    edited |= zip(lacking.tolist(), edit_in(cue, search, rows[lacking]), strict=True)
    return Labelled([edited.get(row, item) for row, item in enumerate(data.inputs)], data.classes)
