"""Whether the chosen columns hold a text and a label in every row."""

from collections.abc import Sequence

from cuetrace.core.errors import InputError, listed, shorten
from cuetrace.data.cells import Nested, looks_structured, structure, whole_characters
from cuetrace.data.columns import UNTOKENISE, Columns
from cuetrace.data.table import Table, name_key

_SAMPLE_ROWS = 200
_OWN_COLUMN = "Put the text, as the model reads it, in a column of its own and name it with --text."


def check_complete(table: Table, numbers: Sequence[int]) -> None:
    """Refuse a file that lacks one of the columns, and a row that ends before one."""
    used = [table.columns[column] for column in numbers]
    for name in used:
        lacking = [one for one in table.pieces if name_key(name) not in map(name_key, one.columns)]
        if 0 < len(lacking) < len(table.pieces):
            raise InputError(
                f"{lacking[0].origin} has no column {name!r}, as other files of the dataset do; "
                f"it has {listed(lacking[0].columns)}. Give the files the same column names."
            )
    _refuse_cut_rows(table, max(numbers))
    for piece in table.pieces:
        found = [j for j, name in enumerate(piece.columns) if name_key(name) in map(name_key, used)]
        _refuse_cut_rows(piece, max(found, default=0))


def check_texts(table: Table, column: int, rows: list[int], *, named: bool) -> list[str]:
    """Refuse lists and objects. Strings written like them pass, with a note, if `named`."""
    name, cells = table.columns[column], table.cells[column]
    if name not in table.chats:
        _refuse_objects(table, column, rows)
    for row in (row for row in rows if isinstance(cells[row], Nested)):
        raise _not_a_text(table, column, row, table.chats.get(name) or _OWN_COLUMN)
    for row in () if named else (row for row in rows if "__label__" in cells[row]):
        raise InputError(
            f"{table.place(row)}: a __label__ stands inside the text. Put all of a line's labels "
            f"at its start, or pass --text {name} if the model reads it."
        )
    sample = [row for row in rows[:: max(1, len(rows) // _SAMPLE_ROWS)] if cells[row].strip()]
    written = [row for row in sample if looks_structured(cells[row])]
    if len(written) <= len(sample) / 2:
        return []
    if not named:
        insist = f"If the model reads these cells just as they are, pass --text {name}."
        raise _not_a_text(table, column, written[0], f"{_OWN_COLUMN} {insist}")
    return [
        f"{table.origin}: the texts in column {name!r} are written like lists or objects, and "
        "the model is given them with their brackets and quotes."
    ]


def check_chat(table: Table, columns: Columns, *, named: bool) -> list[str]:
    """Say what a chat's text leaves out. A reply that is not the label may be the model's input."""
    if len(columns.texts) != 1 or not table.chats.get(name := table.columns[columns.texts[0]]):
        return []
    reply = f"{name}.assistant"
    if not named and table.find(reply) not in (None, columns.label):
        raise InputError(
            f"{table.origin}: the chats in column {name!r} have a reply. Pass --pair {reply} if "
            f"the model reads it, or --text {name} if it reads only the user's message."
        )
    return [table.chats[name]]


def _refuse_objects(table: Table, column: int, rows: list[int]) -> None:
    """Reading spread an object over columns such as `text.en`, and left its own cell empty."""
    name, cells = table.columns[column], table.cells[column]
    for inner, parts in zip(table.columns, table.cells, strict=True):
        if inner.startswith(f"{name}."):
            for row in (row for row in rows if parts[row] and not cells[row]):
                raise InputError(
                    f"{table.place(row)}: column {name!r} holds an object, not a text. Name the "
                    f"part that is the text, as in --text {inner}."
                )


def _not_a_text(table: Table, column: int, row: int, remedy: str) -> InputError:
    cell = table.cells[column][row]
    value, kind = structure(cell), "an object" if cell.lstrip().startswith("{") else "a list"
    if isinstance(value, list) and value and all(isinstance(item, int) for item in value):
        kind, remedy = "token ids", UNTOKENISE
    return InputError(
        f"{table.place(row)}: column {table.columns[column]!r} holds {kind}, not a text: "
        f"{whole_characters(shorten(cell, 60))}. {remedy}"
    )


def _refuse_cut_rows(table: Table, needed: int) -> None:
    for row, width in table.short_rows.items():
        if width <= needed:
            raise InputError(
                f"{table.place(row)}: the row ends before column {table.columns[needed]!r}. If "
                "a text holds a line break, put double quotes around it; otherwise complete or "
                "remove the row."
            )
