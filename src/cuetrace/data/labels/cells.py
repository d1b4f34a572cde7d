"""The classes in a label cell that holds a list or an object."""

import re
from collections.abc import Collection
from typing import Any

from cuetrace.core.errors import InputError, listed, shorten
from cuetrace.data.cells import Nested, cell_text, structure, whole_characters
from cuetrace.data.table import Table

JOINER = re.compile(r"\s*[,;|#]\s*")

_NAME_KEYS = ("label", "name", "value", "choices")
_SPAN_KEYS = {"start", "start_offset", "begin"}
_MOST_LEVELS = 3


def single_labels(table: Table, column: int, rows: list[int]) -> list[str]:
    """The column with one class in each of `rows`, or "" for none. Other rows are not judged."""
    cells, classes = structured_labels(table, column, rows)
    if not classes:
        return cells
    for row in (row for row in rows if len(classes.get(cells[row]) or ()) > 1):
        raise InputError(
            f"{table.place(row)}: the label {whole_characters(shorten(cells[row], 60))} in column "
            f"{table.columns[column]!r} is a list of several classes. Multi-label data takes "
            "audit --multi-label; otherwise give --label a column with one class per row."
        )
    single = {cell: own[0] if own and len(own) == 1 else "" for cell, own in classes.items()}
    return [single.get(cell, cell) for cell in cells]


def structured_labels(
    table: Table, column: int, rows: list[int]
) -> tuple[list[str], dict[str, list[str] | None]]:
    """The column's cells, and the classes in each that is a list or an object."""
    name, cells = table.columns[column], _with_objects(table, column)
    values = {cell: value for cell in set(cells) if (value := structure(cell)) is not None}
    size = _vector_size([value for value in values.values() if value != []])
    classes = {cell: _hot(v, size) if size else _classes(v) for cell, v in values.items()}
    bracketed = (
        cell for cell in set(cells) - set(values) if re.fullmatch(r"\[.*,.*\]", cell.strip())
    )
    classes |= {cell: cell.strip()[1:-1].split(",") for cell in bracketed}
    for row in (row for row in rows if classes and classes.get(cells[row], ()) is None):
        raise InputError(
            f"{table.place(row)}: column {name!r} holds scores, spans or other parts, not a class: "
            f"{whole_characters(shorten(cells[row], 60))}. Give --label a column with one class "
            "per row."
        )
    return cells, classes


def joined_label_notes(origin: str, labels: Collection[str]) -> list[str]:
    """`joy,anger` may be one class or two, and only the user knows."""
    known = set(labels) - {""}
    parts = {label: JOINER.split(label) for label in known}
    joined = sorted(label for label, own in parts.items() if len(own) > 1 and set(own) <= known)
    note = (
        f"{origin}: the labels {listed(joined, 3)} look like several labels joined, and each was "
        "read as a class of its own."
    )
    return [note] if joined else []


def _with_objects(table: Table, column: int) -> list[str]:
    """Reading spread an object over columns such as `label.choices`. Put it back together."""
    above, cells = f"{table.columns[column]}.", table.cells[column]
    inner = {
        name.removeprefix(above): table.cells[j]
        for j, name in enumerate(table.columns)
        if name.startswith(above)
    }
    # A column such as `label.confidence`, which also stands beside labels, is no such part.
    inner = {
        k: v for k, v in inner.items() if not any(a and b for a, b in zip(cells, v, strict=True))
    }
    if not inner:
        return cells
    objects = (
        {key: _typed(own[row]) for key, own in inner.items() if own[row]}
        for row in range(len(cells))
    )
    return [cell_text(one) if one else cell for cell, one in zip(cells, objects, strict=True)]


def _typed(cell: str) -> Any:
    return structure(cell) if isinstance(cell, Nested) else cell


def _is_bit(value: object) -> bool:
    return value in (0, 1, "0", "1", "0.0", "1.0")


def _vector_size(values: list[Any]) -> int | None:
    """The length of the lists, if they are ones and zeros by class rather than classes' numbers."""
    bits = [one for one in values if isinstance(one, list) and all(map(_is_bit, one))]
    sizes = set(map(len, bits))
    could_be_numbers = list(map(repr, values)) == ["[0, 1]"]
    are_vectors = len(bits) > len(values) / 2 and len(sizes) == 1 and sizes != {1}
    return sizes.pop() if are_vectors and not could_be_numbers else None


def _hot(vector: Any, size: int) -> list[str] | None:
    if not isinstance(vector, list) or len(vector) not in (0, size):
        return None
    if not all(map(_is_bit, vector)):
        return None
    return [str(number) for number, bit in enumerate(vector) if float(bit)]


def _classes(value: Any, level: int = 0) -> list[str] | None:
    """The classes that a value names, or None if it is something else."""
    if level > _MOST_LEVELS:
        return None
    if isinstance(value, dict):
        if _SPAN_KEYS & value.keys():
            return None
        if key := next((key for key in _NAME_KEYS if key in value), None):
            return _classes(value[key], level + 1)
        if len(value) != 1:
            are_bits = all(map(_is_bit, value.values()))
            return [str(name) for name, bit in value.items() if float(bit)] if are_bits else None
        (inner,) = value.values()
        return _classes(inner, level + 1) if isinstance(inner, str | list) else None
    if not isinstance(value, list):
        is_score = isinstance(value, float) and not value.is_integer()
        return None if is_score else [text] if (text := cell_text(value)) else []
    found = [None if isinstance(one, list) else _classes(one, level + 1) for one in value]
    if None in found:
        return None
    return list(dict.fromkeys(name for names in found for name in names or ()))
