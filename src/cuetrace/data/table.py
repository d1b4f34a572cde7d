"""Any source's cells as strings, with a way to write them back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from cuetrace.core.errors import InputError, did_you_mean, listed
from cuetrace.data.cells import Edit, cell_text, edited
from cuetrace.data.files.limits import check_cell_length, check_row_count
from cuetrace.data.source import Data

Edits = Mapping[int, Mapping[int, Edit]]
"""Changes to cells, by row and then by column."""

Record = dict[str, Any]


class NoRowsError(InputError):
    """An empty file, which is no fault in one shard of several."""

    def __init__(self, message: str) -> None:
        super().__init__(f"{message} Check that it is the right file.")


@dataclass(frozen=True)
class Table:
    origin: str
    columns: list[str]
    cells: list[list[str]]
    """One list per column. Only an empty string is missing."""
    places: Sequence[int] = ()
    """The line or sheet row at which each data row starts."""
    short_rows: dict[int, int] = field(default_factory=dict)
    """Rows that end early, and how many cells they have."""
    class_names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    rewrite: Callable[[Edits], bytes] | None = None
    """Gives the source file's bytes with only the edited cells changed."""
    typed_records: Callable[[Edits], list[Record]] | None = None
    """Gives the edited rows with their own types and nesting, where the source has any."""
    schema: Any = None
    """The Arrow schema of the typed records, where the source has one."""
    pieces: tuple["Table", ...] = ()
    """The tables of the files that this one joins."""
    chats: Mapping[str, str] = field(default_factory=dict)
    """Columns of chat messages, each with a note on what its text leaves out, or ""."""
    label_columns: tuple[str, ...] = ()
    """Where the tool that exported the table puts labels."""
    repeats: Mapping[int, int] = field(default_factory=dict)
    """Rows that hold more answers about an earlier row's text, and that row."""
    partly_labelled: frozenset[int] = frozenset()
    """Rows whose annotators were not asked about every label."""

    def __post_init__(self) -> None:
        if not len(self):
            raise NoRowsError(f"{self.origin} has no data rows.")
        check_row_count(len(self), self.origin)
        for name, column in zip(self.columns, self.cells, strict=True):
            longest = max(column, key=len)
            place = self.place(column.index(longest))
            check_cell_length(len(longest), f"{place}, column {name!r}")

    def __len__(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    def place(self, row: int) -> str:
        for piece in self.pieces:
            if row < len(piece):
                return piece.place(row)
            row -= len(piece)
        where = f"line {self.places[row]}" if self.places else f"row {row + 1}"
        return f"{self.origin}, {where}"

    def find(self, name: str) -> int | None:
        """The column of that name, ignoring case and spacing if there is no exact match."""
        found = [i for i, column in enumerate(self.columns) if column == name] or [
            i for i, column in enumerate(self.columns) if name_key(column) == name_key(name)
        ]
        if len(found) > 1:
            raise InputError(
                f"{self.origin} has more than one column named {name!r} (numbers "
                f"{', '.join(str(i + 1) for i in found)}). Rename one, or give the number "
                "with --text, --pair or --label."
            )
        return found[0] if found else None

    def holds_pairs(self, data: Data) -> bool:
        """Whether its rows are preferences. Columns that the user names come first."""
        names = {*self.columns}
        is_labelled = data.text or data.pair or data.label or {"text", "label"} <= names
        return {"chosen", "rejected"} <= names and not is_labelled

    def require(self, name: str, flag: str) -> int:
        """The column that a flag names, by name or by number from 1."""
        index = self.find(name)
        if index is None and name.isdecimal() and 1 <= int(name) <= len(self.columns):
            index = int(name) - 1
        if index is None:
            raise InputError(
                f"{self.origin} has no column {name!r}.{did_you_mean(name, self.columns)} "
                f"Its columns are {listed(self.columns)}; give one of them with {flag}."
            )
        return index

    def records(self, edits: Edits, *, name_classes: bool = False) -> list[Record]:
        """The source's edited rows, to be written in another format."""
        if self.typed_records is not None:
            records = self.typed_records(edits)
        else:
            keys = distinct_names(self.columns)
            records = [dict(zip(keys, row, strict=True)) for row in zip(*self.cells, strict=True)]
            for row, changes in edits.items():
                for column, edit in changes.items():
                    records[row][keys[column]] = edited(self.cells[column][row], edit)
        for name in self.class_names if name_classes else ():
            names = self.names_by_code(name)
            for record in (record for record in records if record.get(name) is not None):
                is_list = isinstance(value := record[name], list)
                named = [names.get(x, x) for x in map(cell_text, value if is_list else [value])]
                record[name] = named if is_list else named[0] or None
        return records

    def names_by_code(self, column: str) -> dict[str, str]:
        """What the numbers in a column of `datasets` classes stand for. There, -1 is no label."""
        names = self.class_names.get(column, ())
        return {str(code): name for code, name in enumerate(("", *names), -1)} if names else {}

    def with_columns(self, new: Mapping[str, list[str]]) -> Self:
        """The table with columns added or read anew. What is written back stays the source's."""
        columns = [*self.columns, *(name for name in new if name not in self.columns)]
        cells = [new[name] if name in new else self.cells[j] for j, name in enumerate(columns)]
        return replace(self, columns=columns, cells=cells, typed_records=self.records)


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that repeats gets a number, as in pandas."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        distinct.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return distinct


def name_key(name: str) -> str:
    """What is left of a header or label once case and spacing are set aside."""
    # Only a hyphen between letters is spacing: "-1" is not "1", nor "A-" "A".
    plain = unicodedata.normalize("NFKC", name).replace("\ufeff", "")
    spaced = re.sub(r"(?<=[^\W\d])-(?=[^\W\d])|_", " ", plain)
    return "_".join(spaced.casefold().split())
