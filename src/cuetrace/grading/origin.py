"""The part of the training data that a cue comes from."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import fisher_exact

from cuetrace.core.types import Bools, Labelled
from cuetrace.cues.cue import Cue
from cuetrace.data.table import name_key
from cuetrace.results.summary import Origin

_COVERED = 0.8
_LIFT = 4.0
_ERROR = 1e-4
_LEAST_ROWS = 10
_LABEL_WORDS = ("label", "class", "target", "gold")


def find_origin(
    cue: Cue,
    rows: Labelled,
    columns: Mapping[str, Sequence[str]],
    labels: Sequence[str],
    *,
    show: bool,
) -> Origin | None:
    """A column's value that nearly all rows with the cue have, and that is not just the label.

    Unless `show`, the value itself is left out.
    """
    if not columns or cue.target is None:
        return None
    held, of_label, label = cue.holds(rows.inputs), rows.classes == cue.target, labels[cue.target]
    found = []
    for column, cells in columns.items() if held.sum() >= _LEAST_ROWS else ():
        values, codes = np.unique(np.array(cells, dtype=object), return_inverse=True)
        code = int(np.bincount(codes[held]).argmax())
        inside, value = codes == code, str(values[code])
        if inside[held].mean() < _COVERED or inside.all():
            continue
        if (of_label & ~inside).sum() >= _LEAST_ROWS:
            is_cause = _sets_apart(held[of_label], inside[of_label])
        else:  # the value is the label over again, so it may only be a copy of that column
            is_copy = name_key(value) == name_key(label) or value.lstrip("-").isdecimal()
            is_copy |= any(word in column.lower() for word in _LABEL_WORDS)
            is_cause = not is_copy and held[inside].mean() >= _COVERED and _sets_apart(held, inside)
        if is_cause:
            shares = {"inside": float(held[inside].mean()), "outside": float(held[~inside].mean())}
            shown = value if show else None
            found.append(Origin(column=column, value=shown, rows=int(inside.sum()), **shares))
    return max(found, key=lambda one: one.inside - one.outside, default=None)


def _sets_apart(held: Bools, inside: Bools) -> bool:
    table = [[(held & part).sum(), (~held & part).sum()] for part in (inside, ~inside)]
    is_large = inside.any() and held[inside].mean() >= _LIFT * held[~inside].mean()
    return bool(is_large and fisher_exact(np.array(table), "greater").pvalue < _ERROR)
