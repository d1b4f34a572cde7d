"""Texts that have no labels."""

import csv
import io
import re
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.data.columns import KNOWN_NAMES
from cuetrace.data.files.limits import Tally
from cuetrace.data.files.opening import open_table, tally_file, with_encoding_advice
from cuetrace.data.formats.encoding import decode
from cuetrace.data.formats.packing import File
from cuetrace.data.source import Data
from cuetrace.data.table import Table, name_key

_LISTS = (".txt", ".csv", ".tsv")


def open_texts(data: Data, name: str) -> Table:
    """As any table, but a .txt file has a text on each line, and a list may be of texts."""
    paths = [Path(path).expanduser() for path in data.paths]
    if len(paths) == 1 and paths[0].suffix.lower() in _LISTS and paths[0].is_file():
        with with_encoding_advice(name):
            texts = _one_column(paths[0], data)
        if texts is not None:
            return Table(data.paths[0], [texts[0]], [texts[1:]])
    are_texts = isinstance(data.source, list | tuple) and data.paths and len(paths) > 1
    if are_texts and not any(len(x) < 250 and Path(x).exists() for x in data.paths[:5]):
        return Table(f"the {name} data", ["text"], [data.paths])
    return open_table(data, name)


def _one_column(path: Path, data: Data) -> list[str] | None:
    """Its name and its texts, or None for a file with several columns."""
    tally_file(file := File.at(path), Tally(file.origin))
    content = decode(file.read(), file.origin, data.encoding).text
    lines = [line for line in re.split(r"\r\n|\r|\n", content) if line.strip()]
    if path.suffix.lower() == ".txt":
        return None if data.text else ["text", *lines]
    if not lines or not re.fullmatch(r'"?[\w ]{1,40}"?', lines[0]):
        return None
    is_named = name_key(lines[0].strip('"')) in KNOWN_NAMES or " " not in lines[0].strip()
    # With one column a comma divides nothing, so it may not have been quoted.
    rows = (",".join(row) for row in csv.reader(io.StringIO(content, newline=None), strict=True))
    try:
        return [row for row in rows if row.strip()] if is_named else None
    except csv.Error as error:
        raise InputError(
            f"{path} is not sound CSV: {error}. If each line is one text, quotes and all, take "
            "out the header and end the file's name in .txt."
        ) from None
