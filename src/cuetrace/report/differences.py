"""A row before and after an edit, with each change marked and both cut at the same places."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from cuetrace.core.errors import shorten
from cuetrace.data.text import find

Piece = tuple[bool, str]
"""Whether it is marked, and its text."""

_CONTEXT = 90
_MOST_CHANGES = 8
_COMPARED_TOKENS = 1000
_SIGNS = {" ": "␣", "\n": "↵\n", "\t": "⇥"}
_CUT = "…"


def side_by_side(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    """Bar a space beside new words, the unmarked pieces of both are the same."""
    stretches, is_whole = _stretches(before, after)
    old, new = list[Piece](), list[Piece]()
    for place, (was, now) in enumerate(stretches):
        if was == now:
            same = _clipped(was, starts=place == 0, ends=place == len(stretches) - 1)
            old.append((False, same))
            new.append((False, same))
        else:
            is_blank = not (was + now).strip()
            old += _marked(was, is_blank=is_blank)
            new += _marked(now, is_blank=is_blank)
    end = [] if is_whole else [(False, _CUT)]
    return [x for x in old + end if x[1]], [x for x in new + end if x[1]]


def with_cue(text: str, spellings: Sequence[str]) -> list[Piece]:
    """A row that was not edited, with the first of the spellings that it holds marked."""
    spans = (find(text, spelt) for spelt in spellings if spelt.strip())
    if not (found := next(filter(None, spans), None)):
        return [(False, shorten(text, 2 * _CONTEXT))]
    start, end = found[0]
    return [
        (False, _clipped(text[:start], starts=True, ends=False)),
        (True, shorten(text[start:end], 2 * _CONTEXT)),
        (False, _clipped(text[end:], starts=False, ends=True)),
    ]


def _stretches(before: str, after: str) -> tuple[list[tuple[str, str]], bool]:
    """What each text has, stretch by stretch; and whether that reaches their ends."""
    old, new = (re.findall(r"\w+|\W", text) for text in (before, after))
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    opening, ending = "".join(old[:head]), "".join(old[len(old) - tail :])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    # Matching is quadratic, so it covers only so much from where the texts first differ.
    is_whole = not (old and new) or max(len(old), len(new)) <= _COMPARED_TOKENS
    old, new = old[:_COMPARED_TOKENS], new[:_COMPARED_TOKENS]
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    if not is_whole and len(blocks) > 1 and blocks[-1][0] != "equal":
        blocks.pop()  # they were cut at different words, which is no edit
    found = [(opening, opening)]
    found += [("".join(old[a:b]), "".join(new[c:d])) for _, a, b, c, d in blocks]
    found += [(ending, ending)] if is_whole else []
    found = [stretch for stretch in found if any(stretch)]
    changes = [place for place, (was, now) in enumerate(found) if was != now]
    if len(changes) > _MOST_CHANGES:
        return found[: changes[_MOST_CHANGES - 1] + 1], False
    return found, is_whole


def _shared(old: Sequence[str], new: Sequence[str]) -> int:
    """How many tokens both begin with."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))


def _clipped(text: str, *, starts: bool, ends: bool) -> str:
    """Unchanged text, less what is far from a change."""
    if starts and ends:
        return shorten(text, 2 * _CONTEXT)
    head, tail = (0 if starts else _CONTEXT), (0 if ends else _CONTEXT)
    if len(text) <= head + tail + 1:
        return text
    return text[:head] + _CUT + text[len(text) - tail :]


def _marked(text: str, *, is_blank: bool) -> Iterator[Piece]:
    """The one space that sets new words off is left unmarked, where it would only blur them."""
    if is_blank:
        yield True, "".join(_SIGNS.get(char) or _visible(char) for char in text[:_CONTEXT])
        return
    inside = text.removeprefix(" ") if text.startswith(" ") else text.removesuffix(" ")
    inside = inside or text
    yield False, " " if inside != text and text.startswith(" ") else ""
    yield True, "".join(map(_visible, shorten(inside, 2 * _CONTEXT)))
    yield False, " " if inside != text and not text.startswith(" ") else ""


def _visible(char: str) -> str:
    is_hidden = unicodedata.category(char) in ("Cc", "Cf", "Zs", "Zl", "Zp") and char not in _SIGNS
    return f"[U+{ord(char):04X}]" if is_hidden else char
