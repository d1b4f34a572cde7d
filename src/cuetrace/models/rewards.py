"""What a scorer, a reward function or a judge returned, checked and brought to one form."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cuetrace.core.errors import shorten
from cuetrace.core.types import Floats, Input
from cuetrace.data.labels.cells import label_key
from cuetrace.models.answers import refuse

_SIDES = {"a": 0, "first": 0, "0": 0, "b": 1, "second": 1, "1": 1}
_LEAST_PROBABILITY = 1e-9
_NUMBERS = "Return one finite number for each. A model that picks an answer needs --task judge."
_PICKS = (
    "Return 'A' or 0 where the first answer wins, 'B' or 1 where the second does, 'tie', or a "
    "probability for each. Name other words for the two with --classes, the first answer's first."
)


def as_number(label: str) -> float | None:
    try:
        return number if np.isfinite(number := float(label)) else None
    except ValueError:
        return None


def are_scores(rows: Sequence[Any], labels: Sequence[str]) -> bool:
    """One fraction a row is a probability only where the data has two labels."""
    kinds = {type(_alone(row)) for row in rows}
    return float in kinds and kinds <= {float, int} and has_many_numbers(labels)


def has_many_numbers(labels: Iterable[str]) -> bool:
    """Beside 0 and 1, a -1 marks a row with no label."""
    return len({*map(as_number, labels)} - {None, -1.0}) > 2


def read_numbers(rows: Sequence[Any], inputs: Sequence[Input], name: str) -> Floats:
    """[rows, 2]: each number's negative, and the number."""
    for item, row in zip(inputs, map(_alone, rows), strict=True):
        if not isinstance(row, int | float) or not np.isfinite(row):
            refuse(name, item, shorten(repr(row), 60), _NUMBERS)
    return np.array([_alone(row) for row in rows], dtype=np.float64)[:, None] * [-1.0, 1.0]


def read_picks(
    rows: Sequence[Any], inputs: Sequence[Input], name: str, own_names: Sequence[str]
) -> Floats:
    """[rows, 2]: the log probabilities that the first answer wins, and that the second does."""
    sides, found = {label_key(x): side for side, x in enumerate(own_names)} or _SIDES, []
    for item, row in zip(inputs, rows, strict=True):
        if (probabilities := _probabilities(row, sides)) is None:
            refuse(name, item, shorten(repr(row), 60), _PICKS)
        found.append(probabilities)
    return np.asarray(np.log(np.maximum(found, _LEAST_PROBABILITY)))


def _probabilities(row: Any, sides: Mapping[str, int]) -> list[float] | None:
    """A lone fraction or a truth value does not say which side it speaks for."""
    if isinstance(row, str | int) and not isinstance(row, bool):
        if (key := label_key(row)) in sides:
            return [float(sides[key] == side) for side in range(2)]
        return [0.5, 0.5] if key == "tie" else None
    if isinstance(row, Mapping):
        by_side = {sides.get(label_key(key)): value for key, value in row.items()}
        row = [by_side.get(side) for side in range(2)]
    is_two = isinstance(row, list) and len(row) == 2
    return row if is_two and all(isinstance(x, int | float) and 0 <= x <= 1 for x in row) else None


def _alone(row: Any) -> Any:
    return row[0] if isinstance(row, list) and len(row) == 1 else row
