"""A table to examples: choose columns, filter rows and tidy labels."""

import re
from collections import Counter, defaultdict

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Examples
from cuetrace.data.cells import whole_characters
from cuetrace.data.checks import check_complete, check_texts
from cuetrace.data.columns import Columns, choose_columns
from cuetrace.data.files.opening import open_table
from cuetrace.data.files.spreadsheets import is_edits
from cuetrace.data.labels.cells import joined_label_notes, single_labels
from cuetrace.data.source import Data, as_list
from cuetrace.data.table import Table, name_key

# SNLI and GLUE mark a few percent of rows with -1. Much more than that looks like a class.
_MOST_UNLABELLED_SHARE = 0.15

_Conditions = dict[tuple[int, bool], set[str]]
"""Values by column, and by whether a row must have one of them or none."""


def read_examples(data: Data, name: str) -> Examples:
    table = open_table(data, name)
    return table_to_examples(table, choose_columns(table, data), data, name)


def describe(examples: Examples) -> str:
    """The line that tells users which columns were chosen."""
    texts = " + ".join(map(repr, examples.fields))
    skipped = f", {examples.skipped:,} skipped" if examples.skipped else ""
    groups = f", groups {listed(examples.groups)}" if examples.groups else ""
    return (
        f"{examples.name}: {len(examples):,} rows{skipped} from {examples.origin} "
        f"(text {texts}, label {examples.label_column!r}{groups})"
    )


def table_to_examples(table: Table, columns: Columns, data: Data, name: str) -> Examples:
    check_complete(table, columns)
    label_column = table.columns[columns.label]
    names = tuple(map(str, as_list(data.label_names or table.class_names.get(label_column, ()))))
    conditions = _conditions(table, as_list(data.where))
    # Rows that other columns rule out may hold anything in the label's.
    on_label = {key: conditions.pop(key) for key in list(conditions) if key[0] == columns.label}
    wanted = _filter_rows(table, conditions, list(range(len(table))))
    cells = single_labels(table, columns.label, wanted)
    labels = tidy_labels(table, cells, names)
    wanted = _filter_rows(table, on_label, wanted, (cells, labels))
    notes = [*table.notes, *joined_label_notes(table.origin, labels)]
    for column, flag in zip(columns.texts, (data.text, data.pair), strict=False):
        notes += check_texts(table, column, wanted, named=flag is not None)
    unlabelled = _unlabelled_marks(Counter(labels[row] for row in wanted), table.origin, data)
    texts = [table.cells[column] for column in columns.texts]
    rows = [
        row
        for row in wanted
        if labels[row] not in unlabelled and all(text[row].strip() for text in texts)
    ]
    if not rows:
        raise InputError(
            f"{table.origin} has no row with both a text and a label in column {label_column!r}. "
            "Test splits often hide their labels; use a labelled split, or name the columns "
            "with --text and --label."
        )
    groups = [table.require(str(column), "--group") for column in as_list(data.group)]
    fields = tuple(table.columns[column] for column in columns.texts)
    if len(fields) == 1 and (left_out := table.chats.get(fields[0])):
        notes.append(left_out)
    return Examples(
        name=name,
        origin=table.origin,
        fields=tuple(map(whole_characters, fields)),
        label_column=whole_characters(label_column),
        inputs=[tuple(_tidy_text(text[row]) for text in texts) for row in rows],
        labels=[labels[row] for row in rows],
        rows=rows,
        groups={
            table.columns[j]: [whole_characters(table.cells[j][row].strip()) for row in rows]
            for j in groups
        },
        label_names=names,
        skipped=len(wanted) - len(rows),
        notes=tuple(notes),
    )


def label_key(label: object) -> str:
    """What identifies a label: `1.0` is `1`, and ` Positive.` is `positive`."""
    text = str(label).strip()
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+0\d", text):  # as numpy.savetxt writes numbers
        text = str(float(text))
    whole = re.fullmatch(r"\+?(-?\d{1,18})(?:[.,]0*)?", text)
    return str(int(whole[1])) if whole else name_key(re.sub(r"(?<=[^\W\d])\.$", "", text))


def _tidy_text(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return whole_characters(text)


def tidy_labels(table: Table, cells: list[str], names: tuple[str, ...]) -> list[str]:
    """Give each label one spelling: its name if it has one, else its commonest form."""
    spelling = {str(i): name for i, name in enumerate(names)} | {label_key(n): n for n in names}
    if len(spelling) < len(names) or len({label_key(name) for name in names}) < len(names):
        raise InputError(f"--label-names gives a name twice: {listed(names)}. Give each once.")
    tidy = {}
    for cell, _ in Counter(cells).most_common():
        key = label_key(cell)
        if names and key not in spelling and key not in ("", "-", "-1"):
            raise InputError(
                f"{table.place(cells.index(cell))}: the label {cell!r} is not one of "
                f"{listed(names)} or their numbers from 0. Give every class in --label-names."
            )
        own = key if re.fullmatch(r"-?\d+", key) else whole_characters(cell.strip())
        tidy[cell] = spelling.setdefault(key, own)
    return [tidy[cell] for cell in cells]


def _unlabelled_marks(counts: Counter[str], origin: str, data: Data) -> set[str]:
    mapped = {label_key(label) for label in data.label_map or ()}
    marks = {"", "-", "-1"} - mapped
    others = set(counts) - marks
    if others == {"1"}:
        return marks - {"-1"}
    many = counts["-1"] > _MOST_UNLABELLED_SHARE * counts.total()
    if "-1" in marks and others == {"0", "1"} and many:
        raise InputError(
            f"{origin}: {counts['-1']:,} rows have the label -1, which may be a class or may mean "
            "unlabelled. Keep them with --label-map=-1=NAME, or drop them with --where 'COL!=-1'."
        )
    return marks


def _conditions(table: Table, conditions: list[str]) -> _Conditions:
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
    table: Table,
    conditions: _Conditions,
    rows: list[int],
    spellings: tuple[list[str], list[str]] | None = None,
) -> list[int]:
    """Conditions on one column are alternatives; those on different columns must all hold.

    `spellings` gives the column's cells in two ways, either of which may match.
    """
    for (column, keep), wanted in conditions.items():
        cells, shown = spellings or (table.cells[column], table.cells[column])
        pairs = set(zip(cells, shown, strict=True))
        matching = {cell for cell, name in pairs if {label_key(cell), label_key(name)} & wanted}
        rows = [row for row in rows if (cells[row] in matching) == keep]
        if not rows or (not matching and wanted != {"-1"}):
            raise InputError(
                f"{table.origin}: --where on column {table.columns[column]!r} "
                f"{'leaves no row' if not rows else 'matches no row'}. Its values are "
                f"{listed(sorted(set(shown)))}."
            )
    return rows
