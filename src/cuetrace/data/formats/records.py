"""JSON, JSON Lines and lists of dicts."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cuetrace.core.errors import InputError, listed
from cuetrace.data.cells import Edit, Keys, Nested, Spelled, cell_text, edited, edited_json
from cuetrace.data.columns import LABEL_NAMES
from cuetrace.data.files import limits
from cuetrace.data.formats.encoding import Decoded
from cuetrace.data.table import Edits, Record, Table, name_key


def looks_like_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*["}]', text) is not None


def read_json(decoded: Decoded, origin: str, part: str | None = None) -> Table:
    """`part` is the key of the list of rows, in a file that has several."""
    documents, spans, lines = _documents(decoded.text, origin)
    whole_file = len(documents) == 1
    above = _list_of_rows(documents, origin, part)
    table = records_to_table(_records(documents, above), origin, () if whole_file else lines)
    names = table.columns

    def rewrite(edits: Edits) -> bytes:
        parsed = _documents(decoded.text, origin)[0]
        records, by_document = _records(parsed, above), defaultdict[int, dict[Keys, str]](dict)
        row_keys = _row_keys(parsed[0]) if whole_file else None
        for row, changes in edits.items():
            for keys, text in _in_record(records[row], names, changes).items():
                if row_keys is not None:
                    by_document[0][keys[0], row_keys[row], *keys[1:]] = text
                elif above is not None:
                    by_document[0][*above, row, *keys] = text
                else:
                    by_document[row][keys] = text
        pieces, done = [], 0
        for index, edit in sorted(by_document.items()):
            start, end = spans[index]
            pieces.append(decoded.text[done:start])
            pieces.append(edited_json(decoded.text[start:end], parsed[index], edit))
            done = end
        return decoded.encode("".join(pieces) + decoded.text[done:])

    def typed_records(edits: Edits) -> list[Record]:
        spelled = _documents(decoded.text, origin, Spelled)[0]
        return _edited_records(_records(spelled, above), names, edits)

    return replace(table, rewrite=rewrite, typed_records=typed_records)


def records_to_table(records: Sequence[Any], origin: str, places: Sequence[int] = ()) -> Table:
    """Nested objects become columns such as `meta.source`."""
    names: dict[str, str] = {}
    keys: dict[Keys, str] = {}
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
                keys[path] = name_key(_dotted(path))
            # Keys that differ only in case are one column, unless a row holds both.
            key = keys[path] if keys[path] not in seen else repr(path)
            seen.add(key)
            if key not in columns:
                names[key], columns[key] = _dotted(path), [""] * len(records)
            columns[key][row] = value if type(value) is str else _cell(value, len(path), where)
    # A null in place of an object makes no column of its own.
    parents = {name.rpartition(".")[0] for name in names.values()}
    for key in [key for key in names if names[key] in parents and not any(columns[key])]:
        del names[key], columns[key]
    header = list(names.values())
    return Table(
        origin,
        header,
        list(columns.values()),
        places,
        typed_records=lambda edits: _edited_records(records, header, edits),
    )


def _dotted(path: Keys) -> str:
    return ".".join(map(str, path))


def _flatten(record: Mapping[Any, Any], where: str, above: Keys = ()) -> dict[Keys, Any]:
    if len(above) >= limits.MAX_NESTING:
        raise limits.too_deep(where)
    flat: dict[Keys, Any] = {}
    for key, value in record.items():
        if type(value) is not str and isinstance(value, Mapping):
            flat |= _flatten(value, where, (*above, key))
        else:
            flat[*above, key] = value
    return flat


def _cell(value: Any, depth: int, where: str) -> str:
    try:
        cell = cell_text(value)
    except (RecursionError, ValueError) as error:  # the second if it holds itself
        raise limits.too_deep(where) from error
    room = limits.MAX_NESTING - depth
    if isinstance(cell, Nested) and cell.count("[") + cell.count("{") > room:
        level = [value]
        for _ in range(room):
            inner = (one.values() if isinstance(one, dict) else one for one in level)
            level = [x for values in inner for x in values if isinstance(x, list | dict)]
        if level:
            raise limits.too_deep(where)
    return cell


def _in_record(record: Record, names: list[str], changes: Mapping[int, Edit]) -> Edit:
    """Edits of columns as one edit of the record, however it spells their keys."""
    paths, edit = list(_flatten(record, "")), dict[Keys, str]()
    for column, inner in changes.items():
        alike = [path for path in paths if name_key(_dotted(path)) == name_key(names[column])]
        path = next((path for path in alike if _dotted(path) == names[column]), alike[0])
        edit |= {(*path, *keys): text for keys, text in inner.items()}
    return edit


def _edited_records(records: Sequence[Record], names: list[str], edits: Edits) -> list[Record]:
    return [
        edited(dict(record), _in_record(record, names, edits[row]) if row in edits else {})
        for row, record in enumerate(records)
    ]


def _documents(
    text: str, origin: str, number: type[float] = float
) -> tuple[list[Any], list[tuple[int, int]], list[int]]:
    """Each JSON value in the text, with its characters and its first line."""
    decoder, blank = json.JSONDecoder(parse_float=number), re.compile(r"[\s\ufeff,]*")
    documents, spans, places = [], [], []
    end, counted, line = 0, 0, 1
    while (match := blank.match(text, end)) and (start := match.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except RecursionError as error:
            raise limits.too_deep(f"{origin}, line {line}") from error
        except ValueError as error:
            raise InputError(
                f"{origin}, line {getattr(error, 'lineno', line)}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Mend or remove that line."
            ) from error
        documents.append(document)
        spans.append((start, end))
        places.append(line)
    return documents, spans, places


def _row_keys(document: Any) -> Sequence[Any] | None:
    """The rows' keys in pandas' default layout or a dict of lists, and None in any other."""
    if not isinstance(document, dict) or len(document) < 2:
        return None
    columns = list(document.values())
    if all(isinstance(column, dict) for column in columns):
        keys = list(columns[0])
        are_rows = all(map(str.isdecimal, keys)) and all(list(c) == keys for c in columns)
        return keys if are_rows else None
    even = all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns)
    plain = even and not any(isinstance(value, dict) for column in columns for value in column)
    return range(len(columns[0])) if plain else None


def _list_of_rows(documents: list[Any], origin: str, part: str | None) -> Keys | None:
    """Where a file that is one document keeps its rows. None if it has no list of them."""
    document = documents[0] if len(documents) == 1 else None
    members = document.items() if isinstance(document, dict) else ()
    lists = [k for k, v in members if isinstance(v, list) and v and isinstance(v[0], dict)]
    if part is not None and not lists:
        raise InputError(f"{origin} has no sheets or splits. Leave out ':{part}'.")
    if part in lists:
        return (part,)
    if any(key in LABEL_NAMES and isinstance(value, str | int) for key, value in members):
        return None  # a single row
    if len(lists) > 1 or part is not None:
        raise InputError(
            f"{origin} holds the lists of rows {listed(lists)}. Choose one, as in "
            f"{origin}:{lists[0]}"
        )
    return (lists[0],) if lists else () if isinstance(document, list) else None


def _records(documents: list[Any], above: Keys | None) -> list[Any]:
    if above is not None:
        return list(documents[0][above[0]] if above else documents[0])
    if len(documents) == 1 and (keys := _row_keys(documents[0])) is not None:
        return [{name: column[key] for name, column in documents[0].items()} for key in keys]
    return documents
