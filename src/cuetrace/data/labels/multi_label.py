"""Rows that have several labels, or none: a list, joined names, or a 0/1 column for each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Bools, Examples
from cuetrace.data.columns import LABEL_NAMES, choose_columns
from cuetrace.data.labels.cells import JOINER, structured_labels
from cuetrace.data.labels.matching import match_labels
from cuetrace.data.labels.unlabelled import unlabelled_examples
from cuetrace.data.reading import label_key, tidy_labels
from cuetrace.data.source import Data, as_list
from cuetrace.data.table import Table

_MOSTLY = 0.9
_BITS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True, "": False}


def multi_label_examples(table: Table, data: Data, name: str) -> Examples:
    if flags := _flag_columns(table, data):
        examples, column = unlabelled_examples(table, data, name), ",".join(flags)
        cells = [table.cells[table.columns.index(flag)] for flag in flags]
        sets = [
            tuple(flag for flag, own in zip(flags, cells, strict=True) if _BITS[label_key(own[r])])
            for r in examples.rows
        ]
        return _with_sets(examples, sets, column, tuple(flags))
    columns = choose_columns(table, data)
    first, *second = (str(number + 1) for number in columns.texts)
    examples = unlabelled_examples(table, replace(data, text=first, pair=[*second, None][0]), name)
    texts, lists = structured_labels(table, columns.label, examples.rows)
    column = table.columns[columns.label]
    names = tuple(map(str, as_list(data.label_names or table.class_names.get(column, ()))))
    parts = {x: lists.get(x, JOINER.split(x.strip())) or [] for x in dict.fromkeys(texts)}
    spelt = [one.strip(" '\"") for row in examples.rows for one in parts[texts[row]]]
    tidy = iter(tidy_labels(table, spelt, names))
    found = [[next(tidy) for _ in parts[texts[row]]] for row in examples.rows]
    return _with_sets(
        examples, [tuple(dict.fromkeys(filter(None, x))) for x in found], column, names
    )


def _with_sets(
    examples: Examples, sets: list[tuple[str, ...]], column: str, names: tuple[str, ...]
) -> Examples:
    labels = [", ".join(sorted(own)) for own in sets]
    return replace(examples, labels=labels, label_sets=sets, label_column=column, label_names=names)


def _flag_columns(table: Table, data: Data) -> list[str]:
    """Those that `--label A,B` names, or with no label column, all that hold only 0 and 1."""
    if data.label is None:
        if any(table.find(name) is not None for name in LABEL_NAMES):
            return []
        flags = [
            name for name, cells in zip(table.columns, table.cells, strict=True) if _is_flag(cells)
        ]
    elif "," in str(data.label) and table.find(str(data.label)) is None:
        flags = [table.columns[table.require(x.strip(), "--label")] for x in data.label.split(",")]
    else:
        return []
    for name in flags if len(flags) > 1 else ():
        cells = table.cells[table.columns.index(name)]
        for cell in (cell for cell in dict.fromkeys(cells) if label_key(cell) not in _BITS):
            raise InputError(
                f"{table.place(cells.index(cell))}: column {name!r} holds {listed([cell])}, where "
                "a label's column has 0 or 1. Mend it, or name the labels' columns with --label "
                "A,B."
            )
    return flags if len(flags) > 1 else []


def _is_flag(cells: list[str]) -> bool:
    """A few other values are mistakes in such a column, and must not make it pass unseen."""
    counts = Counter(cell for cell in cells if cell.strip())
    bits = sum(count for cell, count in counts.most_common(8) if label_key(cell) in _BITS)
    return bits > _MOSTLY * counts.total()


def label_matrix(
    examples: Examples, label_map: Mapping[Any, Any] | None, labels: Sequence[str]
) -> Bools:
    """[rows, the model's labels]"""
    found, sets = np.zeros((len(examples), len(labels)), dtype=bool), examples.label_sets
    if sets and any(sets):
        flat = replace(examples, labels=[*set().union(*sets)])
        to_model = match_labels(flat, labels, label_map, None).to_model
        for row, own in enumerate(sets):
            found[row, [number for label in own for number in to_model[label]]] = True
    return found
