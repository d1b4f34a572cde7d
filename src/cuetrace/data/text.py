"""Words and phrases in any script: split, find, insert and remove."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import regex
from icu4py.breakers import WordBreaker

from cuetrace.core.types import Position

Span = tuple[int, int]

# These scripts put no spaces between words, so ICU's dictionaries divide them.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3001-\u303f\u30fc\uff01-\uff65]"
)
_LETTER = rf"[\w--{_UNSPACED}]"
_TOKEN = regex.compile(rf"(?V1){_LETTER}+|\S\p{{M}}*")
_ASCII_TOKEN = re.compile(r"\w+|\S", re.ASCII)  # the same tokens, several times as fast
_RUN = regex.compile(rf"(?V1){_LETTER}+|({_UNSPACED}[{_UNSPACED}\p{{M}}]*)|\S\p{{M}}*")
_IS_LETTER = regex.compile(rf"(?V1){_LETTER}")
_IS_UNSPACED = regex.compile(rf"(?V1){_UNSPACED}")
_SPACE = regex.compile(r"(?<=\S)(?=\s+\S)")
_SENTENCE_GAP = regex.compile(r'(?<=\p{STerm}["\p{Pf})]?)\s+|(?<=[\u3002\uff01\uff1f])|\n')
_ASCII_SENTENCE_GAP = re.compile(r'\s(?:(?:(?<=[.!?]\s)|(?<=[.!?]"\s))\s*|(?<=\n))', re.ASCII)
_LONGEST_CACHED = 300  # characters, which keeps the cache to a few tens of megabytes


def tokens(text: str) -> list[str]:
    """Lower-case words and punctuation marks."""
    return list(_cached_tokens(text)) if len(text) <= _LONGEST_CACHED else _tokenize(text)


@lru_cache(maxsize=2**13)
def _cached_tokens(text: str) -> tuple[str, ...]:
    """Each cue asks about the same rows."""
    return tuple(_tokenize(text))


def _tokenize(text: str) -> list[str]:
    text = text.lower()
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    if _has_unspaced(text):
        return [text[start:end] for start, end in token_spans(text)]
    found: list[str] = _TOKEN.findall(text)
    return found


def token_spans(text: str) -> list[Span]:
    if text.isascii():
        return [match.span() for match in _ASCII_TOKEN.finditer(text)]
    spans = []
    for match in _RUN.finditer(text):
        pieces = WordBreaker(match[1], "und").segments() if match[1] else [(0, len(match[0]))]
        spans += [(match.start() + start, match.start() + end) for start, end in pieces]
    return spans


def sentence_spans(text: str) -> list[Span]:
    """By stops alone. ICU's rules would need a capital after each, which much data lacks."""
    gaps = (_ASCII_SENTENCE_GAP if text.isascii() else _SENTENCE_GAP).finditer(text)
    edges = [0, *(at for gap in gaps for at in gap.span()), len(text)]
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if text[a:b].strip()]


def _has_unspaced(text: str) -> bool:
    return not text.isascii() and _IS_UNSPACED.search(text) is not None


def _gaps(text: str) -> list[int]:
    """The places between two words."""
    gaps = [match.start() for match in _SPACE.finditer(text)]
    if _has_unspaced(text):
        ends = (end for (_, end), (start, _) in pairwise(token_spans(text)) if end == start)
        gaps = sorted({*gaps, *(end for end in ends if _IS_UNSPACED.match(text[end]))})
    return gaps


def join_tokens(words: Iterable[str]) -> str:
    return reduce(_join, words, "")


def is_word(token: str) -> bool:
    return token[0].isalnum()


def whole(phrases: Iterable[str]) -> str:
    """A pattern for any of the phrases in any letter case and spacing, but never part of a word."""

    def one(phrase: str) -> str:
        *pieces, last = [
            (bool(_IS_LETTER.match(x)), regex.escape(x)) for x in _TOKEN.findall(phrase)
        ]
        return "".join(
            [*(rf"{x}(?!{_LETTER})\s*" if word else rf"{x}\s*" for word, x in pieces), last[1]]
        )

    edge = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return f"(?V1){edge}(?i-f:{'|'.join(map(one, phrases))}){edge}"


@lru_cache(maxsize=4096)
def _pattern(phrase: str) -> Any:
    return regex.compile(whole([phrase]))


def find(text: str, phrase: str) -> list[Span]:
    return [match.span() for match in _pattern(phrase).finditer(text)]


def holders(texts: list[str], phrase: str) -> list[bool]:
    """Which texts hold the phrase."""
    each = zip(texts, may_hold(texts, phrase), strict=True)
    return [may and _pattern(phrase).search(text) is not None for text, may in each]


def may_hold(texts: Sequence[str], phrase: str) -> list[bool]:
    """This is some twenty times as fast as the pattern, and often spares compiling it."""
    longest = max(_TOKEN.findall(phrase.lower()), key=len)
    return [longest in text.lower() for text in texts]


def insert(text: str, phrase: str, position: Position, draw: float = 0.5) -> str:
    """Add the phrase. For a random position, `draw` in [0, 1) picks the gap between words."""
    if position == "start":
        return _join(phrase, text.lstrip())
    gaps = _gaps(text) if position == "random" else []
    at = gaps[int(draw * len(gaps))] if gaps else len(text.rstrip())
    return _join(_join(text[:at], phrase), text[at:])


def remove(text: str, phrase: str) -> str:
    while spans := find(text, phrase):
        text = remove_spans(text, spans)
    return text


def remove_spans(text: str, spans: Sequence[Span]) -> str:
    """Take out each span, and the space that it stood in."""
    for start, end in reversed(spans):
        before, after = text[:start], text[end:]
        closes_word = regex.match(r"\p{Po}", after) and _IS_LETTER.match(text[start:end][-1:])
        glued = _IS_LETTER.match(before[-1:]) and _IS_LETTER.match(text[start:end])
        if not before.strip():
            text = before + after.lstrip()
        elif not after or after[0].isspace() or closes_word:
            text = before.rstrip() + after
        elif _IS_LETTER.match(before[-1]) and _IS_LETTER.match(after[0]) and not glued:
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
