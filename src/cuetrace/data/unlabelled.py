"""Texts that have no labels."""

from dataclasses import replace
from pathlib import Path

from cuetrace.core.types import Examples
from cuetrace.data.columns import choose_columns
from cuetrace.data.formats.encoding import decode, read_bytes
from cuetrace.data.limits import Tally
from cuetrace.data.opening import open_table
from cuetrace.data.reading import table_to_examples
from cuetrace.data.source import Data
from cuetrace.data.table import Table

NO_LABEL = "(none)"


def open_texts(data: Data, name: str) -> Table:
    """As any table, but a .txt file has a text on each line, and a list may be of texts."""
    paths = [Path(path).expanduser() for path in data.paths]
    if len(paths) == 1 and paths[0].suffix == ".txt" and paths[0].is_file() and not data.text:
        with paths[0].open("rb") as stream:
            Tally(data.paths[0]).add_text(stream, data.paths[0], paths[0].stat().st_size)
        text = decode(read_bytes(paths[0]), data.paths[0], data.encoding).text
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        return Table(data.paths[0], ["text"], [[line for line in lines if line.strip()]])
    are_texts = isinstance(data.source, list | tuple) and data.paths and len(paths) > 1
    if are_texts and not any(len(x) < 250 and Path(x).exists() for x in data.paths[:5]):
        return Table(f"the {name} data", ["text"], [data.paths])
    return open_table(data, name)


def unlabelled_examples(table: Table, data: Data, name: str) -> Examples:
    """Every row with a text, under one stand-in label."""
    wider = table.with_columns({NO_LABEL: [NO_LABEL] * len(table)})
    data = replace(data, label=NO_LABEL, label_names=None, label_map=None)
    return table_to_examples(wider, choose_columns(wider, data), data, name)
