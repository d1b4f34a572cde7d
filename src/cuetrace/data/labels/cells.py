"""The classes in a label cell, which may hold a number, a name, a list or an object."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from cuetrace.core.errors import InputError, listed, shorten
from cuetrace.data.cells import Nested, cell_text, structure, whole_characters
from cuetrace.data.table import Table, name_key

JOINER = re.compile(r"\s*[,;|#]\s*")

_NAME_KEYS = ("label", "name", "value", "choices")
_SPAN_KEYS = {"start", "start_offset", "begin"}
_MOST_LEVELS = 3


def label_key(label: object) -> str:
    """What identifies a label: `1.0` is `1`, and ` Positive.` is `positive`."""
    return _text_key(str(label))


@lru_cache(maxsize=2**12)
def _text_key(label: str) -> str:
    text = label.strip().removeprefix("__label__").replace("\u2212", "-")
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+0\d", text):  # as numpy.savetxt writes numbers
        text = str(float(text))
    whole = re.fullmatch(r"\+?(-?\d{1,18})(?:\.0*|,0{,2})?", text)
    return str(int(whole[1])) if whole else name_key(re.sub(r"(?<=[^\W\d])\.$", "", text))


def is_generic(model_labels: Sequence[str]) -> bool:
    return all(name in (f"LABEL_{i}", str(i)) for i, name in enumerate(model_labels))


def names_by_key(names: Sequence[str], keys: Collection[str]) -> dict[str, str]:
    """Classes by name and by number from 0.

    Where names are numbers too, `keys` are all read in one way, so that no two fall together.
    """
    by_name = {label_key(name): name for name in names}
    by_number = {str(number): name for number, name in enumerate(names)}
    if by_name.keys().isdisjoint(by_number):
        return by_number | by_name
    are_numbers = by_number.keys() >= set(keys) and not by_name.keys() >= set(keys)
    return by_number if are_numbers else by_name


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
    single = {cell: x[0] if x and len(x) == 1 else "" for cell, x in classes.items()}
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
    joined = sorted(label for label, names in parts.items() if names[1:] and set(names) <= known)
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
        if name.startswith(above) and not name.endswith((".status", ".users"))
    }
    # A column such as `label.confidence`, which also stands beside labels, is no such part.
    inner = {
        k: v for k, v in inner.items() if not any(a and b for a, b in zip(cells, v, strict=True))
    }
    if not inner:
        return cells
    objects = (
        {key: _typed(part[row]) for key, part in inner.items() if part[row]}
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
