"""A table to examples: choose columns, filter rows and give each label one spelling."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Examples
from cuetrace.data.cells import whole_characters
from cuetrace.data.checks import check_chat, check_complete, check_texts
from cuetrace.data.columns import Columns, choose_columns
from cuetrace.data.files.opening import open_table
from cuetrace.data.files.spreadsheets import is_edits
from cuetrace.data.labels.cells import joined_label_notes, label_key, names_by_key, single_labels
from cuetrace.data.labels.exports import unfinished_rows
from cuetrace.data.labels.marks import MARKS, are_numbers, skip_rows, without_marks
from cuetrace.data.source import Data, as_list
from cuetrace.data.table import Table

NO_LABEL = "(none)"
"""The label of rows that are read without their own."""

_Conditions = dict[tuple[int, bool], set[str]]
"""Values by column, and by whether a row must have one of them or none."""


def read_examples(data: Data, name: str) -> Examples:
    table = open_table(data, name)
    examples = table_to_examples(table, choose_columns(table, data), data, name)
    return without_marks(examples, named_classes(data))


def describe(examples: Examples) -> str:
    """The line that tells users which columns were chosen."""
    texts = " + ".join(map(repr, examples.fields))
    skipped = f", {examples.skipped:,} skipped" if examples.skipped else ""
    groups = f", groups {listed(examples.groups)}" if examples.groups else ""
    if len(examples.inputs[0]) > len(examples.fields):
        return f"{examples.name}: {len(examples):,} pairs{skipped} from {examples.origin}{groups}"
    return (
        f"{examples.name}: {len(examples):,} rows{skipped} from {examples.origin} "
        f"(text {texts}, label {examples.label_column!r}{groups})"
    )


def named_classes(data: Data) -> list[object]:
    """The labels that the user asks for or maps, which are therefore classes."""
    conditions = (condition.partition("=") for condition in as_list(data.where))
    return [*(data.label_map or ()), *(v for name, _, v in conditions if not name.endswith("!"))]


def table_to_examples(
    table: Table, columns: Columns, data: Data, name: str, *, with_labels: bool = True
) -> Examples:
    """Rows with a label such as -1 are still in the result, since it may be a class."""
    if needed := [x for x in (*columns.texts, columns.label) if x is not None]:
        check_complete(table, needed)
    conditions = _conditions(table, as_list(data.where))
    # Rows that other columns rule out may hold anything in the label's.
    label = columns.label if with_labels else None
    on_label = {key: conditions.pop(key) for key in list(conditions) if key[0] == label}
    rows = [row for row in range(len(table)) if row not in table.repeats]
    for (column, keep), values in conditions.items():
        rows = _filter_rows(table, rows, column, table.cells[column], values, keep=keep)
    label_column, names, labels = NO_LABEL, tuple[str, ...](), [NO_LABEL] * len(table)
    if label is not None:
        label_column, names = table.columns[label], class_names(table, label, data)
        labels = _labels(table, label, rows, data)
    for (column, keep), values in on_label.items():
        named = names_by_key(names, values)
        wanted = {label_key(named.get(value, value)) for value in values}
        rows = _filter_rows(table, rows, column, labels, wanted, keep=keep)
    notes = [*table.notes, *joined_label_notes(table.origin, labels)]
    for column, flag in zip(columns.texts, (data.text, data.pair), strict=False):
        notes += check_texts(table, column, rows, named=flag is not None)
    notes += check_chat(table, columns, named=data.text is not None)
    texts = [table.cells[column] for column in columns.texts]
    groups = [table.require(str(column), "--group") for column in as_list(data.group)]
    examples = Examples(
        name=name,
        origin=table.origin,
        fields=tuple(whole_characters(table.columns[column]) for column in columns.texts),
        label_column=whole_characters(label_column),
        inputs=[tuple(_tidy_text(text[row]) for text in texts) for row in rows],
        labels=[labels[row] for row in rows],
        rows=rows,
        groups={
            table.columns[j]: [whole_characters(table.cells[j][row].strip()) for row in rows]
            for j in groups
        },
        label_names=names,
        notes=tuple(notes),
    )
    return skip_rows(
        examples, [not (labels[row] and all(text[row].strip() for text in texts)) for row in rows]
    )


def _labels(table: Table, column: int, rows: list[int], data: Data) -> list[str]:
    """The label in each of the table's rows, or "" where there is no final one."""
    unfinished = unfinished_rows(table, table.columns[column], data)
    rows = [row for row in rows if row not in unfinished]
    cells = single_labels(table, column, rows)
    spelling = spell_labels(table, column, Counter(cells[row] for row in rows), data)
    if names := class_names(table, column, data):  # a mark that is not among them is no class
        marks = MARKS - set(map(label_key, (*names, *named_classes(data))))
        spelling = {cell: "" if label_key(x) in marks else x for cell, x in spelling.items()}
    return ["" if row in unfinished else spelling.get(x, x) for row, x in enumerate(cells)]


def _tidy_text(text: str) -> str:
    return whole_characters(text.replace("\r\n", "\n").replace("\r", "\n"))


def class_names(table: Table, column: int, data: Data) -> tuple[str, ...]:
    """The classes in the order of their numbers, where the user or the source gives them."""
    stored = table.class_names.get(table.columns[column], ())
    return tuple(map(str, as_list(data.label_names or stored)))


def spell_labels(table: Table, column: int, counts: Counter[str], data: Data) -> dict[str, str]:
    """Each cell's label: its class's name if it has one, else its commonest spelling."""
    names, keys = class_names(table, column, data), {cell: label_key(cell) for cell in counts}
    if len(set(map(label_key, names))) < len(names):
        raise InputError(f"--label-names gives a name twice: {listed(names)}. Give each once.")
    if table.columns[column] in table.class_names:  # the cells are surely codes
        spelling = {str(code): name for code, name in enumerate(("", *names), -1)}
    else:
        spelling = _names_for_cells(table.origin, names, set(keys.values()) - MARKS - {""})
    labels = {}
    for cell, _ in counts.most_common():
        key = keys[cell]
        if names and key and key not in spelling and key not in MARKS:
            row = next((n for n, text in enumerate(table.cells[column]) if cell in text), 0)
            raise InputError(
                f"{table.place(row)}: the label {cell!r} is not one of {listed(names)} or their "
                "numbers from 0. Give every class in --label-names."
            )
        label = key if are_numbers([key]) else whole_characters(cell.strip())
        labels[cell] = spelling.setdefault(key, label)
    return labels


def _names_for_cells(origin: str, names: Sequence[str], keys: Collection[str]) -> dict[str, str]:
    by_number, found = {str(n): name for n, name in enumerate(names)}, names_by_key(names, keys)
    if all(key in by_number for key in keys) and any(by_number[k] != found[k] for k in keys):
        raise InputError(
            f"{origin}: the labels {listed(sorted(keys))} could be the names in --label-names or "
            "their numbers from 0. Leave that out, and use --label-map to rename them."
        )
    return found


def _conditions(table: Table, conditions: list[str]) -> _Conditions:
    """Conditions on one column are alternatives; those on different columns must all hold."""
    values: _Conditions = defaultdict(set)
    for condition in conditions:
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where {condition!r} is not COL=VALUE or COL!=VALUE.")
        if is_edits(table) and name.removesuffix("!") not in table.columns:
            continue
        column = table.require(name.removesuffix("!"), "--where")
        values[column, not name.endswith("!")].add(label_key(value))
    return values


def _filter_rows(
    table: Table, rows: list[int], column: int, cells: list[str], values: set[str], *, keep: bool
) -> list[int]:
    matching = {cell for cell in set(cells) if label_key(cell) in values}
    rows = [row for row in rows if (cells[row] in matching) == keep]
    # One flag serves every dataset, and some of them may have no unlabelled rows.
    if not rows or not (matching or values <= MARKS):
        raise InputError(
            f"{table.origin}: --where on column {table.columns[column]!r} "
            f"{'leaves no row' if not rows else 'matches no row'}. Its values are "
            f"{listed(sorted(set(cells)))}."
        )
    return rows
