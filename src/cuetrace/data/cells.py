"""Typed values as cells, the lists and objects that cells hold, and edits inside them."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, Self

import pandas as pd

from cuetrace.core.errors import InputError

Keys = tuple[Any, ...]
"""The path of keys and indices to a value inside lists and objects."""

Edit = Mapping[Keys, str]
"""New texts by their place in a cell. The place `()` is the whole cell."""

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s,:\[\]{}"]+')
_PYTHON_ITEM = re.compile(
    r"""('(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|[\w.+-]+|[}\]])(\s++(?=[^,:\]}]))?"""
)
_STRUCTURED = re.compile(r"""\[\s*(?:[{\['"].*|[-\d\s,.]+)\]|\{\s*['"].*\}""", re.DOTALL)
_LONGEST_PYTHON_LITERAL = 10**6  # its syntax tree takes hundreds of times the memory


class Nested(str):
    """A list or an object, as JSON. Unlike a string that looks the same, it is never a text."""

    __slots__ = ()


class Spelled(float):
    """A number that remembers how its file wrote it."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number


def cell_text(value: Any) -> str:
    """A typed cell as the string that a text file would hold."""
    if isinstance(value, str):
        return value
    if isinstance(value, Spelled):
        return value.spelling
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, int):
        return str(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple | set | frozenset | Mapping):
        return Nested(json.dumps(value, ensure_ascii=False, skipkeys=True, default=for_json))
    return cell_text(value.tolist()) if hasattr(value, "tolist") else str(value)


def for_json(value: Any) -> Any:
    """What JSON holds in place of an array, a set, a date and the like."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return dict(value) if isinstance(value, Mapping) else cell_text(value)


def whole_characters(text: str) -> str:
    """Text without halves of surrogate pairs, which JSON can hold and tokenizers refuse."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def looks_structured(cell: str) -> bool:
    """Whether a cell is a list or an object, or is written like one."""
    return isinstance(cell, Nested) or _STRUCTURED.fullmatch(cell.strip()) is not None


def structure(cell: str) -> list[Any] | dict[Any, Any] | None:
    """The list or object in a cell, written as JSON or as pandas and NumPy print it."""
    text = cell.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    value = _from_json(text)
    if value is None and len(text) <= _LONGEST_PYTHON_LITERAL:
        value = _from_python(text)
    return value if isinstance(value, list | dict) else None


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _from_python(text: str) -> Any:
    # NumPy prints no commas, and Python would read ['a' 'b'] as ['ab'].
    with_commas = _PYTHON_ITEM.sub(lambda item: f"{item[1]}," if item[2] else item[1], text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(with_commas)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return None


def edited(value: Any, edit: Edit) -> Any:
    """A copy of a cell's value with the new texts in it."""
    if () in edit:
        return edit[()]
    if isinstance(value, str):
        parsed = _from_json(value)
        if parsed is None:
            return repr(edited(structure(value), edit))
        return edited_json(value, parsed, edit)
    changed = list(value) if isinstance(value, tuple) else copy(value)
    for key in {keys[0] for keys in edit}:
        inner = {keys[1:]: text for keys, text in edit.items() if keys[0] == key}
        changed[key] = edited(value[key], inner)
    return changed


def edited_json(text: str, parsed: Any, edit: Edit) -> str:
    """JSON with new texts spliced in, so that every other character stays as it was."""
    olds, news = _tokens(parsed), _tokens(edited(parsed, edit))
    as_ascii = text.isascii() and "\\u" in text

    def splice(token: re.Match[str]) -> str:
        if (old := next(olds, olds)) is olds:
            raise InputError(
                "An object in the data has the same key twice, so it cannot be edited. Remove one."
            )
        new = next(news)
        return token[0] if new is old else json.dumps(new, ensure_ascii=as_ascii)

    return _JSON_TOKEN.sub(splice, text)


def _tokens(value: Any) -> Iterator[Any]:
    """Keys and plain values, in the order in which JSON writes them."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield key
            yield from _tokens(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _tokens(inner)
    else:
        yield value
