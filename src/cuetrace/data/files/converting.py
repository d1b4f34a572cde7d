"""Write a table in another format than its source's, keeping types where the format has them."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from cuetrace.core.files import parquet_bytes
from cuetrace.data.cells import Spelled, cell_text, for_json, whole_characters
from cuetrace.data.formats.delimited import quote
from cuetrace.data.formats.records import records_to_table
from cuetrace.data.table import Edits, Record, Table

CONVERSIONS = (".csv", ".tsv", ".jsonl", ".parquet")

_DIGITS_OF_A_DOUBLE = 17


def convert(table: Table, edits: Edits, suffix: str) -> bytes:
    if suffix == ".parquet" and table.schema is not None:
        return parquet_bytes(pa.Table.from_pylist(table.records(edits), table.schema))
    # The new file has no schema to keep the class names in.
    records = table.records(edits, name_classes=True)
    if suffix == ".parquet":
        return _parquet(records)
    if suffix == ".jsonl":
        lines = [_json(record) for record in records]
    else:
        flat, delimiter = records_to_table(records, table.origin), "," if suffix == ".csv" else "\t"
        rows = (flat.columns, *zip(*flat.cells, strict=True))
        lines = [delimiter.join(quote(cell, delimiter) for cell in row) for row in rows]
    return whole_characters("".join(line + "\n" for line in lines)).encode()


def _json(value: Any) -> str:
    """Unlike `json.dumps`, this writes numbers with the digits that they came with."""
    if isinstance(value, Spelled | Decimal):
        return cell_text(value)
    if isinstance(value, Mapping):
        members = (f"{json.dumps(str(key))}: {_json(inner)}" for key, inner in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    return json.dumps(value, default=for_json)


def _parquet(records: list[Record]) -> bytes:
    names = list(dict.fromkeys(name for record in records for name in record))
    columns = [_column([record.get(name) for record in records]) for name in names]
    return parquet_bytes(pa.table(columns, names=[whole_characters(str(name)) for name in names]))


def _column(values: list[Any]) -> Any:
    """The values in their own type, or as text if no one type holds them all exactly."""
    kinds = {type(value) for value in values} - {type(None)}
    if all(map(_fits_a_double, values)) and (bool not in kinds or len(kinds) == 1):
        with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
            column = pa.array(values)
            parquet_bytes(pa.table([column[:0]], names=["trial"]))  # it has no empty objects
            return column
    texts = [None if value is None else whole_characters(cell_text(value)) for value in values]
    return pa.array(texts, pa.string())


def _fits_a_double(value: Any) -> bool:
    if not isinstance(value, Spelled):
        return True
    digits = value.spelling.lower().partition("e")[0].replace(".", "").strip("-0")
    return math.isfinite(value) and len(digits) <= _DIGITS_OF_A_DOUBLE
