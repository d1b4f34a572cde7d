"""Write a copy of a dataset with some cells changed."""

import gzip
import json
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from cuetrace.core.errors import InputError
from cuetrace.core.files import parquet_bytes, write_atomic
from cuetrace.core.types import Examples, Input
from cuetrace.data.columns import Columns, choose_columns
from cuetrace.data.formats.delimited import quote
from cuetrace.data.opening import format_suffix, open_table
from cuetrace.data.reading import table_to_examples
from cuetrace.data.source import Data
from cuetrace.data.table import Edits, Table

_CONVERSIONS = (".csv", ".tsv", ".jsonl", ".parquet")
_NAMED_FORMATS = (*_CONVERSIONS, ".json", ".ndjson", ".xlsx", ".xls", ".ods")


@dataclass(frozen=True)
class Original:
    table: Table
    columns: Columns
    examples: Examples

    @classmethod
    def read(
        cls, data: Data, name: str, out: Path, like: tuple[list[str], str] | None = None
    ) -> "Original":
        """Read a dataset that is to be copied to `out`, which must be new.

        `like` gives text and label columns to take, unless the user named others.
        """
        if out.exists():
            raise InputError(f"{out} already exists. Choose another --out, or remove it first.")
        table = open_table(data, name)
        if like and not data.text and all(table.find(c) is not None for c in (*like[0], like[1])):
            pair = data.pair or next(iter(like[0][1:]), None)
            data = replace(data, text=like[0][0], pair=pair, label=data.label or like[1])
        columns = choose_columns(table, data)
        return cls(table, columns, table_to_examples(table, columns, data, name))

    def write_edited(self, inputs: list[Input], out: Path) -> None:
        """Write the table with `inputs` in place of the examples' texts.

        The copy keeps the source's format, unless the name of `out` asks for another.
        """
        table, examples, suffix = self.table, self.examples, format_suffix(out)
        edits = {
            row: {j: b for j, a, b in zip(self.columns.texts, old, new, strict=True) if a != b}
            for row, old, new in zip(examples.rows, examples.inputs, inputs, strict=True)
            if old != new
        }
        same = suffix == format_suffix(Path(table.origin)) or suffix not in _NAMED_FORMATS
        if table.rewrite is not None and same:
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
    for name, names in table.class_names.items():
        # The new file has no schema to keep the class names in.
        index, named = table.columns.index(name), {str(i): n for i, n in enumerate(names)}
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
