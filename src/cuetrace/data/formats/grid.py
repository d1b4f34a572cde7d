"""Rows of cells to a table: find the header among titles and blank rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from cuetrace.core.errors import InputError, shorten
from cuetrace.data.columns import KNOWN_NAMES
from cuetrace.data.table import Table, name_key

_MOST_TITLE_ROWS = 20
_MOST_WIDE_TITLE_ROWS = 5
_LONGEST_NAME = 200
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d*)?\s*")


def filled_width(row: Sequence[str]) -> int:
    """The number of cells up to the last one that holds something."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def filled_count(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def grid_to_table(
    rows: list[list[str]], places: list[int], origin: str, named: Collection[str]
) -> Table:
    """Build a table from non-blank rows. `named` holds the columns that the user asked for."""
    start, has_header = _find_start(rows, named)
    notes = [f"{origin}: skipped {start} title row(s) above line {places[start]}."] if start else []
    if has_header:
        header = [cell.strip() for cell in rows[start]]
        # Joined files repeat their header.
        kept = [i for i in range(start + 1, len(rows)) if rows[i] != rows[start]]
    else:
        header = [""] * Counter(map(len, rows[start:])).most_common(1)[0][0] if rows else []
        kept = list(range(start, len(rows)))
        notes.append(f"{origin} has no header; its columns are numbered from 1.")
    if _is_total([rows[i] for i in kept]):
        notes.append(f"{origin}: skipped the row of totals on line {places[kept.pop()]}.")
    width = len(header)
    for i in kept:
        if len(rows[i]) > width and filled_width(rows[i]) > width:
            raise InputError(
                f"{origin}, line {places[i]}: {len(rows[i])} cells where the table has {width} "
                f"columns; the extra one is {shorten(rows[i][width], 40)!r}. Put double quotes "
                "around any cell that holds the delimiter."
            )
    return Table(
        origin,
        [name or str(i + 1) for i, name in enumerate(header)],
        [[rows[i][j] if j < len(rows[i]) else "" for i in kept] for j in range(width)],
        places=[places[i] for i in kept],
        short_rows={n: len(rows[i]) for n, i in enumerate(kept) if len(rows[i]) < width},
        notes=tuple(notes),
    )


def _find_start(rows: list[list[str]], named: Collection[str]) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    if not rows:
        return 0, False
    names = KNOWN_NAMES | {name_key(name) for name in named if not name.isdecimal()}
    top = rows[:_MOST_TITLE_ROWS]
    filled = list(map(filled_count, top))
    usual = Counter(map(filled_count, rows[:500])).most_common(1)[0][0]
    known = [sum(_key(cell) in names for cell in row) for row in top]
    for index, count in enumerate(filled):
        if known[index] >= 2 and not _recurs(rows, index):
            return index, True
        if count >= max(usual, 2):
            break
    start = next((i for i, count in enumerate(filled) if count >= max(usual - 1, 2)), 0)
    # A title with a comma in it is as wide as the table, so look for a better header below it.
    for index in range(start + 1, min(start + 1 + _MOST_WIDE_TITLE_ROWS, len(top), len(rows) - 1)):
        if _recurs(rows, index - 1):
            break
        widths = [len(row) for row in rows[index - 1 : index + 2]]
        better = known[index] > max(known[:index]) or (
            widths[0] != widths[1] == widths[2] and _heads_numbers(rows, index)
        )
        if better and not _reads_as_data(rows[index]) and not _recurs(rows, index, frozenset()):
            return index, True
    return start, not _recurs(rows, start) and (known[start] > 0 or not _reads_as_data(rows[start]))


def _heads_numbers(rows: list[list[str]], index: int) -> bool:
    """Whether the row has words above every column of numbers, of which there is one at least."""
    below = [row for row in rows[index + 1 : index + 500] if len(row) >= len(rows[index])]
    numeric = [
        cell
        for column, cell in enumerate(rows[index])
        if len(below) > 1 and all(_NUMBER.fullmatch(row[column]) for row in below)
    ]
    return bool(numeric) and not any(_NUMBER.fullmatch(cell) for cell in numeric)


def _recurs(rows: list[list[str]], index: int, ignored: frozenset[str] = KNOWN_NAMES) -> bool:
    """A data row shares its label with other rows. A header shares nothing."""
    first = [_key(cell) for cell in rows[index]]
    if first == [str(i) for i in range(len(first))]:
        return False  # pandas' header for unnamed columns
    others = ([_key(cell) for cell in row] for row in rows[index + 1 : index + 2000])
    return any(
        cell and cell == other and cell not in ignored
        for row in others
        if row != first
        for cell, other in zip(first, row, strict=False)
    )


def _is_total(rows: list[list[str]]) -> bool:
    """Whether the last row says "Total" and holds the sum of a column of whole numbers."""
    last = rows[-1] if rows else []
    if not {"total", "totals", "grand_total", "sum"} & {_key(cell) for cell in last}:
        return False
    sums = []
    for column, total in enumerate(last):
        above = [row[column].strip() for row in rows[:-1] if len(row) > column]
        whole = all(re.fullmatch(r"-?\d{1,18}", cell) for cell in above)
        if above and whole and total == str(sum(map(int, above))):
            sums.append(total in above)
    return len(sums) > 1 or sums == [False]  # a lone sum that other rows hold may be a label


def _reads_as_data(row: list[str]) -> bool:
    return any(len(cell.split(maxsplit=6)) > 5 for cell in row)


def _key(cell: str) -> str:
    return name_key(cell) if len(cell) <= _LONGEST_NAME else cell
