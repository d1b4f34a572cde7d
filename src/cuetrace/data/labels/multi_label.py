"""Rows that have several labels, or none: a list, joined names, or a 0/1 column for each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Bools, Examples
from cuetrace.data.checks import check_complete
from cuetrace.data.columns import LABEL_NAMES, choose_columns
from cuetrace.data.labels.cells import JOINER, label_key, structured_labels
from cuetrace.data.labels.exports import unfinished_rows
from cuetrace.data.labels.marks import MARKS, NUMBER_MARKS, skip_rows
from cuetrace.data.labels.matching import match_labels
from cuetrace.data.reading import class_names, spell_labels, table_to_examples
from cuetrace.data.source import Data
from cuetrace.data.table import Table

_LabelSet = tuple[str, ...] | None
"""A row's labels, or None if they are not known."""

_MOSTLY = 0.9
_PRESENT, _ABSENT = {"1", "true", "yes"}, {"0", "false", "no"}


def multi_label_examples(table: Table, data: Data, name: str) -> Examples:
    flags = _flag_columns(table, data)
    columns = choose_columns(table, data, labelled=not flags)
    examples = table_to_examples(table, columns, data, name, with_labels=False)
    if columns.label is None:
        check_complete(table, [table.columns.index(flag) for flag in flags])
        column, names = ",".join(flags), tuple(flags)
        sets = _sets_from_flags(table, flags, examples.rows)
    else:
        column, names = table.columns[columns.label], class_names(table, columns.label, data)
        sets = _sets_from_cells(table, columns.label, examples.rows, data)
    unknown = unfinished_rows(table, column, data) | table.partly_labelled
    examples = replace(
        examples,
        labels=[", ".join(sorted(labels or ())) for labels in sets],
        label_sets=[labels or () for labels in sets],
        label_column=column,
        label_names=names,
    )
    rows = zip(examples.rows, sets, strict=True)
    return skip_rows(examples, [labels is None or row in unknown for row, labels in rows])


def _sets_from_cells(table: Table, column: int, rows: list[int], data: Data) -> list[_LabelSet]:
    cells, lists = structured_labels(table, column, rows)
    parts = {
        cell: [part.strip(" '\"") for part in lists.get(cell, JOINER.split(cell.strip())) or ()]
        for cell in dict.fromkeys(cells[row] for row in rows)
    }
    counts = Counter(part for row in rows for part in parts[cells[row]])
    spelling = spell_labels(table, column, counts, data)
    sets: dict[str, _LabelSet] = {}
    for cell, names in parts.items():
        labels = tuple(dict.fromkeys(spelling[name] for name in names if name))
        sets[cell] = None if labels and set(labels) <= NUMBER_MARKS else labels
    # Where "no labels" is written as an empty list, an empty cell was never answered.
    if [] in lists.values() or table.columns[column] in table.label_columns:
        sets[""] = None
    return [sets[cells[row]] for row in rows]


def _sets_from_flags(table: Table, flags: list[str], rows: list[int]) -> list[_LabelSet]:
    columns = [table.cells[table.columns.index(flag)] for flag in flags]
    patterns = {row: tuple(column[row] for column in columns) for row in rows}
    keyed = {pattern: [*map(label_key, pattern)] for pattern in set(patterns.values())}
    # In a file with no 0, absence is written as an empty cell, or as -1 beside 1.
    has_zeros = any(_ABSENT.intersection(keys) for keys in keyed.values())
    is_signed = not has_zeros and any({"1", "-1"} <= set(keys) for keys in keyed.values())
    absent = _ABSENT if has_zeros else {"-1"} if is_signed else {""}
    sets: list[_LabelSet] = []
    for row, pattern in patterns.items():
        keys = keyed[pattern]
        if set(keys) <= (MARKS | {""}) - absent:  # the row was never scored
            sets.append(None)
            continue
        for flag, cell, key in zip(flags, pattern, keys, strict=True):
            if key and key not in _PRESENT and key not in absent:
                raise InputError(
                    f"{table.place(row)}: column {flag!r} holds {listed([cell])}, where a label's "
                    f"column has 0 or 1. Mend it, drop such rows with --where "
                    f"{listed([f'{flag}!={cell}'])}, or name the labels' columns with --label A,B."
                )
        sets.append(tuple(flag for flag, key in zip(flags, keys, strict=True) if key in _PRESENT))
    return sets


def _flag_columns(table: Table, data: Data) -> list[str]:
    """Those that `--label A,B` names, or with no label column, all that hold only 0 and 1."""
    flags = []
    if data.label is None and all(table.find(name) is None for name in LABEL_NAMES):
        columns = () if table.label_columns else zip(table.columns, table.cells, strict=True)
        flags = [name for name, cells in columns if _is_flag(cells)]
    elif isinstance(data.label, str) and "," in data.label and table.find(data.label) is None:
        flags = [table.columns[table.require(x.strip(), "--label")] for x in data.label.split(",")]
    return flags if len(flags) > 1 else []


def _is_flag(cells: list[str]) -> bool:
    """A few other values are mistakes in such a column, and must not make it pass unseen."""
    counts = Counter(cell for cell in cells if cell.strip())
    common = [(label_key(cell), count) for cell, count in counts.most_common(8)]
    bits = sum(count for key, count in common if key in _PRESENT | _ABSENT)
    return bits > _MOSTLY * (counts.total() - sum(count for key, count in common if key in MARKS))


def label_matrix(
    examples: Examples, label_map: Mapping[Any, Any] | None, labels: Sequence[str]
) -> Bools:
    """[rows, the model's labels]"""
    matrix, sets = np.zeros((len(examples), len(labels)), dtype=bool), examples.label_sets
    if sets and any(sets):
        flat = replace(examples, labels=[*set().union(*sets)])
        to_model = match_labels(flat, labels, label_map, None).to_model
        for row, names in enumerate(sets):
            matrix[row, [number for name in names for number in to_model[name]]] = True
    return matrix
