"""Pairs of a chosen and a rejected answer, in each of the forms that TRL's RewardTrainer takes."""

import json
from collections.abc import Mapping
from dataclasses import replace
from os.path import commonprefix
from typing import Any

import numpy as np
import regex

from cuetrace.core.errors import InputError
from cuetrace.core.types import Examples, Input
from cuetrace.data.cells import Edit, Nested, for_json, structure, whole_characters
from cuetrace.data.checks import check_complete
from cuetrace.data.columns import Columns
from cuetrace.data.table import Table

Messages = list[dict[str, Any]]

_OPTIONS = "chat_template_kwargs"
# Where a prompt that both texts open with may end, from the surest sign to the weakest.
_PROMPT_ENDS = (r"\bAssistant:", r"\n|(?<!\d)[.?!:](?=\s)|[\u3002\uff1f\uff01]", r"\S(?=\s)")


def pair_columns(table: Table) -> Columns:
    prompt, chosen, rejected = map(table.find, ("prompt", "chosen", "rejected"))
    return Columns(tuple(at for at in (prompt, rejected) if at is not None), chosen)


def as_chat(prompt: str) -> tuple[Messages, dict[str, Any]]:
    """A row's prompt as the messages before the answer, and the chat template's options."""
    return _stored_chat(prompt) or ([{"role": "user", "content": prompt}], {})


def _stored_chat(prompt: str) -> tuple[Messages, dict[str, Any]] | None:
    chat = structure(prompt) if prompt.startswith('{"messages": [') else None
    return (chat.pop("messages"), chat) if isinstance(chat, dict) else None


def read_pairs(table: Table, selected: Examples) -> tuple[Examples, bool]:
    """The selected rows as (prompt, chosen, rejected), and whether they are chats."""
    check_complete(table, [table.columns.index(name) for name in ("chosen", "rejected")])
    cells = {name: table.cells[at] for at, name in enumerate(table.columns)}
    has_options = any(x == "tools" or x.startswith(_OPTIONS) for x in table.columns)
    records = table.records({}) if has_options else None
    pairs, are_chats = dict[int, Input](), set[bool]()
    for at, row in enumerate(selected.rows):
        prompt, chosen, rejected = (
            _read_cell(cells[name][row], table.place(row), name) if name in cells else ""
            for name in ("prompt", "chosen", "rejected")
        )
        if not (chosen and rejected):
            continue
        are_chats |= {isinstance(one, list) for one in (chosen, rejected)}
        if isinstance(chosen, list) and isinstance(rejected, list):
            pair = _from_chats(prompt, chosen, rejected, _options(records[row]) if records else {})
        elif isinstance(prompt, str) and are_chats == {False}:
            texts = str(chosen), str(rejected)
            pair = (prompt, *texts) if "prompt" in cells else _split_prompt(*texts)
        else:
            are_chats = {True, False}
        if len(are_chats) > 1:
            raise InputError(
                f"{table.place(row)}: the pairs mix plain text with lists of messages. Give "
                "prompt, chosen and rejected one form in every row."
            )
        if pair and pair[1] != pair[2] and pair[1].strip() and pair[2].strip():
            pairs[at] = tuple(map(whole_characters, pair))
    if not pairs:
        raise InputError(
            f"{table.origin} has no pair of two different answers. In a chat, chosen and rejected "
            "must differ in the assistant's last message alone, and that must be plain text."
        )
    kept = selected.take(np.array([*pairs]))
    skipped = selected.skipped + len(selected) - len(pairs)
    examples = replace(
        kept,
        fields=("prompt", "answer"),
        label_column="chosen",
        inputs=[*pairs.values()],
        labels=["chosen"] * len(pairs),
        skipped=skipped,
    )
    return examples, True in are_chats


def answer_edit(cell: str, old: str, new: str) -> Edit:
    """The answer is a chat's last message, or the end of a text that may open with the prompt."""
    if isinstance(messages := _read_cell(cell, "", ""), list):
        return {(len(messages) - 1, "content"): new}
    return {(): cell[: len(cell) - len(old)] + new}


def _read_cell(cell: str, place: str, column: str) -> str | Messages:
    """An answer may well be JSON, so only a list with roles is a chat."""
    found = structure(cell) if isinstance(cell, Nested) or "role" in cell else None
    if isinstance(found, list) and all(isinstance(x, dict) and x.get("role") for x in found):
        # Arrow gives every message the keys that any has.
        return [{key: x for key, x in one.items() if x is not None} for one in found]
    if isinstance(cell, Nested):
        raise InputError(
            f"{place}: {column} is neither a text nor a list of messages. Give each message a "
            "role and a content, as TRL takes them."
        )
    return cell


def _from_chats(
    prompt: str | Messages, chosen: Messages, rejected: Messages, options: dict[str, Any]
) -> Input | None:
    """None if the answers are more than one message of text each."""
    if isinstance(prompt, str):  # beside whole chats, it is only a copy of their first message
        is_needed = bool(prompt) and len(chosen) == 1
        prompt = [{"role": "user", "content": prompt}] if is_needed else []
    answers = [chat[-1].get("content") for chat in (chosen, rejected)]
    plain = [{"role": "assistant", "content": str(answer)} for answer in answers]
    if chosen[:-1] != rejected[:-1] or [chosen[-1], rejected[-1]] != plain:
        return None
    messages = prompt + chosen[:-1]
    text = str(messages[0].get("content")) if messages else ""
    if as_chat(text) != (messages, options):
        text = json.dumps({"messages": messages, **options}, ensure_ascii=False)
    return text, *map(str, answers)


def _options(record: Mapping[str, Any]) -> dict[str, Any]:
    tools, given = (
        structure(x) if isinstance(x, str) else x for x in map(record.get, ("tools", _OPTIONS))
    )
    options = {"tools": None if tools is None else list(tools) or None, **dict(given or {})}
    known = {key: value for key, value in options.items() if value is not None}
    plain: dict[str, Any] = json.loads(json.dumps(known, default=for_json))
    return plain


def _split_prompt(chosen: str, rejected: str) -> Input:
    """Two answers may open alike too, so the prompt ends before the texts part."""
    shared = commonprefix([chosen, rejected])  # noqa: RUF071 (by characters is what is meant)
    ends = ([x.end() for x in regex.finditer(pattern, shared)] for pattern in _PROMPT_ENDS)
    end = next(filter(None, ends), [0])[-1]
    return shared[:end], chosen[end:], rejected[end:]
