"""Words and phrases in any script: split, find, insert and remove."""

from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import Any

import regex

from cuetrace.core.cue import Position

Span = tuple[int, int]

# These scripts put no spaces between words, so each character stands for itself.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3001-\u303f\u30fc\uff01-\uff65]"
)
_LETTER = rf"[\w--{_UNSPACED}]"
_TOKEN = regex.compile(rf"(?V1){_LETTER}+|\S\p{{M}}*")
_IS_LETTER = regex.compile(rf"(?V1){_LETTER}")
_IS_UNSPACED = regex.compile(rf"(?V1){_UNSPACED}")
_GAP = regex.compile(rf"(?V1)(?<=\S)(?=\s+\S)|(?<={_UNSPACED}\p{{M}}*)(?={_UNSPACED})(?!\p{{M}})")


def tokens(text: str) -> list[str]:
    """Lower-case words, punctuation marks, and single characters of unspaced scripts."""
    found: list[str] = _TOKEN.findall(text.lower())
    return found


def token_spans(text: str) -> list[Span]:
    return [match.span() for match in _TOKEN.finditer(text)]


def join_tokens(words: Iterable[str]) -> str:
    return reduce(_join, words, "")


def is_word(token: str) -> bool:
    return token[0].isalnum()


@lru_cache(maxsize=4096)
def _pattern(phrase: str) -> Any:
    """Matches the phrase's tokens in any letter case and spacing, but never part of a word."""
    pieces = []
    for token in _TOKEN.findall(phrase):
        piece = regex.escape(token)
        pieces.append(f"(?<!{_LETTER}){piece}(?!{_LETTER})" if _IS_LETTER.match(token) else piece)
    return regex.compile("(?V1i-f)" + r"\s*".join(pieces))


def find(text: str, phrase: str) -> list[Span]:
    return [match.span() for match in _pattern(phrase).finditer(text)]


def holders(texts: list[str], phrase: str) -> list[bool]:
    """Which texts hold the phrase."""
    search, longest = _pattern(phrase).search, max(tokens(phrase), key=len)
    # The substring test is some twenty times as fast as the pattern.
    return [longest in text.lower() and search(text) is not None for text in texts]


def insert(text: str, phrase: str, position: Position, draw: float = 0.5) -> str:
    """Add the phrase. For a random position, `draw` in [0, 1) picks the gap between words."""
    if position == "start":
        return _join(phrase, text.lstrip())
    gaps = [match.start() for match in _GAP.finditer(text)] if position == "random" else []
    at = gaps[int(draw * len(gaps))] if gaps else len(text.rstrip())
    return _join(_join(text[:at], phrase), text[at:])


def remove(text: str, phrase: str) -> str:
    """Take out every occurrence of the phrase, and the space that it stood in."""
    while spans := find(text, phrase):
        for start, end in reversed(spans):
            before, after = text[:start], text[end:]
            closes_word = regex.match(r"\p{Po}", after) and _IS_LETTER.match(text[end - 1])
            if not before.strip():
                text = before + after.lstrip()
            elif not after or after[0].isspace() or closes_word:
                text = before.rstrip() + after
            elif _IS_LETTER.match(before[-1]) and _IS_LETTER.match(after[0]):
                text = f"{before} {after}"
            else:
                text = before + after
    return text


def _join(left: str, right: str) -> str:
    if not left or not right or left[-1].isspace() or right[0].isspace():
        return left + right
    unspaced = _IS_UNSPACED.match(left[-1]) and _IS_UNSPACED.match(right[0])
    return left + right if unspaced else f"{left} {right}"


def with_field(item: tuple[str, ...], field: int, text: str) -> tuple[str, ...]:
    return (*item[:field], text, *item[field + 1 :])
