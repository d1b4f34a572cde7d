"""Any source's cells as strings, with a way to write them back."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from cuetrace.core.errors import InputError, did_you_mean, listed

MAX_ROWS = 20_000_000
MAX_CELL_CHARACTERS = 10_000_000

Edits = Mapping[int, Mapping[int, str]]
"""New cell values, by row and then by column."""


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

    def __post_init__(self) -> None:
        if not len(self):
            raise InputError(f"{self.origin} has no data rows. Check that it is the right file.")
        check_row_count(len(self), self.origin)
        for name, column in zip(self.columns, self.cells, strict=True):
            if max(map(len, column)) > MAX_CELL_CHARACTERS:
                row = max(range(len(column)), key=lambda i: len(column[i]))
                raise InputError(
                    f"{self.place(row)}: the cell in column {name!r} is over the limit of "
                    f"{MAX_CELL_CHARACTERS:,} characters. Shorten it or remove the row."
                )

    def __len__(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    def place(self, row: int) -> str:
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


def name_key(name: str) -> str:
    """What is left of a header or label once case and spacing are set aside."""
    # Only a hyphen between letters is spacing: "-1" is not "1", nor "A-" "A".
    spaced = re.sub(
        r"(?<=[^\W\d])-(?=[^\W\d])|_",
        " ",
        unicodedata.normalize("NFKC", name).replace("\ufeff", ""),
    )
    return "_".join(spaced.casefold().split())


def check_row_count(rows: int, origin: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{origin} is over the limit of {MAX_ROWS:,} rows. Pass a sample of it.")


def cell_text(value: object) -> str:
    """A typed cell as the string that a text file would hold."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)
