"""JSON, JSON Lines and lists of dicts."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from cuetrace.core.errors import InputError, listed
from cuetrace.data.formats.encoding import Decoded
from cuetrace.data.table import Edits, Table, cell_text, name_key

MAX_NESTING = 32

_Path = tuple[str, ...]


def looks_like_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*["}]', text) is not None


def read_json(decoded: Decoded, origin: str) -> Table:
    documents, spans, places = _documents(decoded.text, origin)
    whole_file = len(documents) == 1
    records = _records_in(documents[0], origin) if whole_file else documents
    table = records_to_table(records, origin, () if whole_file else places)

    def rewrite(edits: Edits) -> bytes:
        copies = deepcopy(documents) if whole_file else list(documents)
        targets = _records_in(copies[0], origin) if whole_file else copies
        for row, changes in edits.items():
            if not whole_file:
                targets[row] = deepcopy(targets[row])
            for column, value in changes.items():
                _assign(targets[row], table.columns[column], value)
        pieces, done = io.StringIO(), 0
        for index in [0] if whole_file else sorted(edits):
            start, end = spans[index]
            old = decoded.text[start:end]
            indent = 2 if "\n" in old else None
            pieces.write(decoded.text[done:start])
            pieces.write(json.dumps(copies[index], ensure_ascii=old.isascii(), indent=indent))
            done = end
        return decoded.encode(pieces.getvalue() + decoded.text[done:])

    editable = not whole_file or not _is_columnar(documents[0])
    return replace(table, notes=decoded.notes, rewrite=rewrite if editable else None)


def records_to_table(records: Sequence[Any], origin: str, places: Sequence[int] = ()) -> Table:
    """Nested objects become columns such as `meta.source`."""
    names: dict[str, str] = {}
    keys: dict[_Path, str] = {}
    columns: dict[str, list[str]] = {}
    for row, record in enumerate(records):
        where = f"{origin}, " + (f"line {places[row]}" if places else f"row {row + 1}")
        if not isinstance(record, Mapping):
            raise InputError(
                f"{where}: expected an object such as "
                f'{{"text": "...", "label": "..."}}, not {type(record).__name__}.'
            )
        seen = set()
        for path, value in _flatten(record, where).items():
            if path not in keys:
                keys[path] = name_key(".".join(path))
            # Keys that differ only in case are one column, unless a row holds both.
            key = keys[path] if keys[path] not in seen else repr(path)
            seen.add(key)
            if key not in columns:
                names[key], columns[key] = ".".join(path), [""] * len(records)
            columns[key][row] = cell_text(value)
    return Table(origin, list(names.values()), list(columns.values()), places)


def _flatten(record: Mapping[Any, Any], where: str, above: _Path = ()) -> dict[_Path, Any]:
    if len(above) >= MAX_NESTING:
        raise InputError(f"{where}: nested over the limit of {MAX_NESTING} levels. Flatten it.")
    flat: dict[_Path, Any] = {}
    for key, value in record.items():
        path = (*above, str(key))
        flat |= _flatten(value, where, path) if isinstance(value, Mapping) else {path: value}
    return flat


def _assign(record: dict[str, Any], column: str, value: str) -> None:
    paths = [path for path in _flatten(record, "") if name_key(".".join(path)) == name_key(column)]
    path = next((path for path in paths if ".".join(path) == column), paths[0])
    for key in path[:-1]:
        record = record[key]
    record[path[-1]] = value


def _documents(text: str, origin: str) -> tuple[list[Any], list[tuple[int, int]], list[int]]:
    """Each JSON value in the text, with its characters and its first line."""
    decoder, blank = json.JSONDecoder(), re.compile(r"[\s\ufeff,]*")
    documents, spans, places = [], [], []
    end, counted, line = 0, 0, 1
    while (match := blank.match(text, end)) and (start := match.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except RecursionError as error:
            raise InputError(
                f"{origin}, line {line}: nested over the limit of {MAX_NESTING} levels. Flatten it."
            ) from error
        except ValueError as error:
            raise InputError(
                f"{origin}, line {getattr(error, 'lineno', line)}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Mend or remove that line."
            ) from error
        documents.append(document)
        spans.append((start, end))
        places.append(line)
    return documents, spans, places


def _is_columnar(document: Any) -> bool:
    """pandas' default layout, or a dict of lists."""
    if not isinstance(document, dict) or len(document) < 2:
        return False
    columns = list(document.values())
    if all(isinstance(column, dict) for column in columns):
        return all(list(c) == list(columns[0]) and all(map(str.isdecimal, c)) for c in columns)
    return all(
        isinstance(c, list)
        and len(c) == len(columns[0])
        and not any(isinstance(v, dict) for v in c)
        for c in columns
    )


def _records_in(document: Any, origin: str) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if _is_columnar(document):
        columns = [c.values() if isinstance(c, dict) else c for c in document.values()]
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    lists = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) > 1:
        raise InputError(
            f"{origin} holds several lists of rows: {listed(lists)}. Save the one that you "
            "want in a file of its own."
        )
    return document[lists[0]] if lists else [document]
