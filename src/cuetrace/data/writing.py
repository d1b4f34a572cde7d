"""Write a copy of a dataset with some cells changed."""

import gzip
import json
from pathlib import Path

import pyarrow as pa

from cuetrace.core.errors import InputError
from cuetrace.core.files import write_atomic
from cuetrace.core.types import Examples, Input
from cuetrace.data.columns import Columns
from cuetrace.data.formats.arrow import parquet_bytes
from cuetrace.data.formats.delimited import quote
from cuetrace.data.opening import format_suffix
from cuetrace.data.table import Edits, Table

_CONVERSIONS = (".csv", ".tsv", ".jsonl", ".parquet")


def refuse_existing(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} already exists. Choose another --out, or remove it first.")


def write_edited(
    table: Table, columns: Columns, examples: Examples, inputs: list[Input], out: Path
) -> None:
    """Write the table with `inputs` in place of the examples' texts.

    The copy keeps the source's format, unless the name of `out` asks for another.
    """
    refuse_existing(out)
    edits = {
        row: {j: b for j, a, b in zip(columns.texts, old, new, strict=True) if a != b}
        for row, old, new in zip(examples.rows, examples.inputs, inputs, strict=True)
        if old != new
    }
    suffix = format_suffix(out)
    if table.rewrite is not None and suffix == format_suffix(Path(table.origin)):
        content = table.rewrite(edits)
    elif suffix in _CONVERSIONS:
        content = _convert(table, edits, suffix)
    else:
        raise InputError(
            f"Cannot write {table.origin} as {out.name}. End --out in "
            f"{', '.join(_CONVERSIONS)} or the input's own extension."
        )
    write_atomic(out, gzip.compress(content, mtime=0) if out.suffix == ".gz" else content)


def _convert(table: Table, edits: Edits, suffix: str) -> bytes:
    cells = [list(column) for column in table.cells]
    for row, changes in edits.items():
        for column, value in changes.items():
            cells[column][row] = value
    for column, names in table.class_names.items():
        # The new file has no schema to keep the class names in.
        index, named = table.columns.index(column), {str(i): n for i, n in enumerate(names)}
        cells[index] = [named.get(cell, cell) for cell in cells[index]]
    if suffix == ".parquet":
        return parquet_bytes(pa.table(cells, names=table.columns))
    rows = zip(*cells, strict=True)
    if suffix == ".jsonl":
        lines = [json.dumps(dict(zip(table.columns, row, strict=True))) for row in rows]
    else:
        delimiter = "," if suffix == ".csv" else "\t"
        lines = [delimiter.join(quote(c, delimiter) for c in row) for row in (table.columns, *rows)]
    return "".join(line + "\n" for line in lines).encode(errors="replace")
