"""CSV files that a spreadsheet shows as text, and never runs as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from cuetrace.data.table import Table, name_key

_FORMULA = r"(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_EDITS_HEADERS = (["text", "label", "cue"], ["text", "text_pair", "label", "cue"])


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """A cell that could start a formula, even after apostrophes, gets an apostrophe in front."""
    sink = io.StringIO()
    csv.writer(sink).writerows(
        ["'" + x if isinstance(x, str) and re.match(f"'*{_FORMULA}", x) else x for x in row]
        for row in (header, *rows)
    )
    return sink.getvalue().encode(errors="replace")


def edits_header(fields: int) -> list[str]:
    return _EDITS_HEADERS[fields - 1]


def is_edits(table: Table) -> bool:
    """Whether it is an audit's edits.csv, to which the user's column flags do not apply."""
    return table.columns in _EDITS_HEADERS


def with_edits_read(table: Table) -> Table:
    """An audit's edits.csv, with its texts as the model was given them."""
    if not set(_EDITS_HEADERS[0]) <= set(map(name_key, table.columns)):
        return table
    guard = re.compile(f"^'(?='*{_FORMULA})")
    return table.with_columns(
        {
            name: [guard.sub("", cell) if cell.startswith("'") else cell for cell in cells]
            for name, cells in zip(table.columns, table.cells, strict=True)
        }
    )
