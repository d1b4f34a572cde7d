"""The columns beside the text that say where a row came from."""

import re
from collections.abc import Collection, Sequence

from cuetrace.data.cells import whole_characters
from cuetrace.data.table import Table

_MOST_VALUES = 500
_ROWS_A_VALUE = 10
_MOST_COLUMNS = 30
_DATE = re.compile(r"(\d{4}[-/]\d\d)[-/]\d\d.*")


def metadata_columns(
    table: Table, used: Collection[str], rows: Sequence[int]
) -> dict[str, list[str]]:
    """The unused columns whose values repeat. Dates that are too many are cut to their month."""
    most, found = min(_MOST_VALUES, len(rows) // _ROWS_A_VALUE), dict[str, list[str]]()
    for name, cells in zip(table.columns, table.cells, strict=True):
        if name in used or len(found) == _MOST_COLUMNS:
            continue
        values = {cell: whole_characters(cell.strip()) for cell in set(cells)}
        if len(values) > most and all(_DATE.fullmatch(x) for x in values.values() if x):
            values = {cell: value[:7] for cell, value in values.items()}
        if 2 <= len(set(values.values())) <= most:
            found[whole_characters(name)] = [values[cells[row]] for row in rows]
    return found
