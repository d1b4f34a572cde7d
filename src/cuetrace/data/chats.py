"""Columns of chat messages, as OpenAI, ShareGPT, Anthropic and Gemini write them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from cuetrace.core.errors import InputError
from cuetrace.data.cells import Edit, Keys, Nested, structure
from cuetrace.data.table import Edits, Table, name_key

_ROLE_KEYS = ("role", "from", "type")
_CONTENT_KEYS = ("content", "value", "parts", "text")
_ROLES = {
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "ai", "chatgpt"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Turn:
    role: str
    parts: Edit | None
    """Its texts by their place in the cell. None if it holds anything else, such as an image."""


def with_chats_read(table: Table) -> Table:
    """A chat's column comes to hold what the user said, and `NAME.assistant` the reply.

    With several turns there is no telling what the model was given, so the column stays a list,
    which is refused as a text, and `NAME.user` holds the user's last turn.
    """
    new: dict[str, list[str]] = {}
    sources: dict[str, tuple[int, str]] = {}
    chats: dict[str, str] = {}
    for column, (name, cells) in enumerate(zip(table.columns, table.cells, strict=True)):
        if not _holds_chats(cells):
            continue
        rows = [_turns(cell) for cell in cells]
        roles = {turn.role for turns in rows for turn in turns or ()}
        main = "user" if "user" in roles else "assistant"
        are_long = any(sum(turn.role == main for turn in turns or ()) > 1 for turns in rows)
        shown = {f"{name}.{main}" if are_long else name: main}
        if main == "user" and "assistant" in roles:
            shown[f"{name}.assistant"] = "assistant"
        for title, role in shown.items():
            new[title] = [
                _message_text(cell, turns, role) for cell, turns in zip(cells, rows, strict=True)
            ]
            sources[title] = column, role
        if are_long:
            new[name] = [Nested(c) if turns else c for c, turns in zip(cells, rows, strict=True)]
            chats[name] = (
                f"Its chats have several turns. Pass --text {name}.{main} for the last one alone, "
                "or put the text, as the model reads it, in a column of its own."
            )
        elif main == "user":
            chats[name] = _left_out(table.origin, name, roles)
    if not new:
        return table
    read = table.with_columns(new)

    def inside(write: Callable[[Edits], _Result]) -> Callable[[Edits], _Result]:
        places = {read.columns.index(title): source for title, source in sources.items()}
        return lambda edits: write(_edits_inside(table, places, edits))

    rewrite = table.rewrite and inside(table.rewrite)
    return replace(read, chats=chats, rewrite=rewrite, typed_records=inside(table.records))


def _holds_chats(cells: list[str]) -> bool:
    samples = (cell for cell in cells if isinstance(cell, Nested) and cell != "[]")
    first = next(samples, None) or next((cell for cell in cells if cell.strip("[] ")), "")
    return bool(_turns(first))


def _turns(cell: str) -> list[_Turn] | None:
    messages: Any = structure(cell)
    above: Keys = ()
    if isinstance(messages, dict) and "messages" in messages:
        messages, above = messages["messages"], ("messages",)
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        return None
    if messages and all(one.get("type") in ("text", "input_text") for one in messages):
        return [_Turn("user", _parts(messages, above))]  # one message's content, on its own
    turns = []
    for index, message in enumerate(messages):
        role = next((message[key] for key in _ROLE_KEYS if message.get(key)), None)
        key = next((key for key in _CONTENT_KEYS if message.get(key) is not None), None)
        parts = {} if key is None else _parts(message[key], (*above, index, key))
        turns.append(_Turn(_ROLES.get(name_key(str(role)), "other"), parts))
    return turns if not turns or any(t.role != "other" and t.parts != {} for t in turns) else None


def _parts(content: Any, above: Keys) -> Edit | None:
    if isinstance(content, str):
        return {above: content}
    if not isinstance(content, list):
        return None
    parts = {}
    for index, part in enumerate(content):
        if isinstance(part, str):
            parts[*above, index] = part
        elif isinstance(part, dict) and isinstance(part.get("text"), str):
            parts[*above, index, "text"] = part["text"]
        else:
            return None
    return parts


def _last(turns: list[_Turn], role: str) -> Edit | None:
    return next((turn.parts for turn in reversed(turns) if turn.role == role), {})


def _message_text(cell: str, turns: list[_Turn] | None, role: str) -> str:
    """The role's last turn. What is not understood stays a list, to be refused if it is used."""
    parts = None if turns is None else _last(turns, role)
    if parts is not None:
        return "\n".join(parts.values())
    if cell.lstrip().startswith("[{") or isinstance(cell, Nested):
        return Nested(cell)
    return cell if role == "user" else ""


def _left_out(origin: str, name: str, roles: set[str]) -> str:
    note = f"{origin}: the text is the user's message in column {name!r}, without the others."
    return "" if roles == {"user"} else note


def _edits_inside(table: Table, places: dict[int, tuple[int, str]], edits: Edits) -> Edits:
    """Turn edits of a message's text into edits inside the cells that hold the chats."""
    inside: dict[int, dict[int, Edit]] = {row: {} for row in edits}
    for row, changes in edits.items():
        for shown, edit in changes.items():
            column, role = places.get(shown, (shown, ""))
            turns = _turns(table.cells[column][row]) if role else None
            if parts := turns and _last(turns, role):
                edit = _spread(edit[()], parts, table.place(row))
            inside[row][column] = {**inside[row].get(column, {}), **edit}
    return inside


def _spread(text: str, parts: Edit, place: str) -> Edit:
    """Give each part as many lines as it had, and the last one the rest."""
    *earlier, last = parts
    lines, spread = text.split("\n"), {}
    for keys in earlier:
        count = parts[keys].count("\n") + 1
        spread[keys], lines = "\n".join(lines[:count]), lines[count:]
    if not lines:
        raise InputError(
            f"{place}: the new text does not divide into the message's {len(parts)} parts. Join "
            "them into one."
        )
    return spread | {last: "\n".join(lines)}
