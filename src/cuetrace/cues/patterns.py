"""Regular expressions over users' texts, with a limit on how long one may run."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import regex

from cuetrace.core.errors import InputError, shorten
from cuetrace.data import text as words

METADATA = {
    "link": r"(?:https?://|www\.)\S*[^\s.,;:!?)\]]",
    "address": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "handle": r"(?<![\w@])@\w+|(?<![\w/])/?[ru]/\w{2,}",
    "hashtag": r"(?<![\w&#])#[^\W\d]\w*",
    "markup": r"</?[A-Za-z][^<>\n]{0,80}>|&(?:[a-z]{2,8}|#\d+);"
    r"|\[[^][\n]{1,30}\]|\{[^{}\n]{1,30}\}",
    "date": r"(?<![\w/.-])(?:\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}|\d{4}[/.-]\d\d?[/.-]\d\d?)(?![\w/-])",
    "id": r"(?<![\w/#@&;-])(?=[\w-]{5})(?=(?:[^\W\d]|-)*\d(?:-?[^\W\d]*\d){2})(?=[\d_-]*[A-Za-z])"
    r"[A-Za-z\d]+(?:[_-][A-Za-z\d]+)*(?![\w-])",
    "number": r"(?<![\w.,/$€£-])\d{5,}(?![\w/-])",
}
"""What is written beside a text and is no part of what it says, with a pattern for each."""

_PATIENCE = 2.0
_WORD_BYTES = bytes(n if bytes([n]).isalnum() else ord(" ") for n in range(256)).lower()
_FOLD_TO_ASCII = frozenset("\u0130\u0131\u017f\u212a")


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> Any:
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"{shorten(pattern, 80)!r} is not a regular expression: {error}. Mend it, and put a "
            "backslash before any mark that stands for itself."
        ) from None


class _WordPattern(str):
    """Knows a word of each of its phrases, which rules most texts out many times as fast."""

    needed: frozenset[str]

    @cached_property
    def _needed_bytes(self) -> frozenset[bytes] | None:
        is_plain = all(word.isascii() and word.isalnum() for word in self.needed)
        return frozenset(map(str.encode, self.needed)) if is_plain else None

    def rules_out(self, text: str) -> bool:
        is_ascii = text.isascii()
        if self._needed_bytes is None or not (is_ascii or _FOLD_TO_ASCII.isdisjoint(text)):
            return is_ascii and self.needed.isdisjoint(words.tokens(text))
        found = text.encode(errors="replace").translate(_WORD_BYTES).split()
        return self._needed_bytes.isdisjoint(found)


def matches(pattern: str, text: str) -> list[words.Span]:
    patience: float | None = _PATIENCE
    if isinstance(pattern, _WordPattern):
        if pattern.rules_out(text):
            return []
        patience = None  # it cannot run away, and the clock is slow to read
    try:
        found = _compiled(pattern).finditer(text, timeout=patience)
        return [match.span() for match in found if match.end() > match.start()]
    except TimeoutError:
        raise InputError(
            f"The regular expression {shorten(pattern, 80)!r} ran for over {_PATIENCE:g} seconds "
            f"on the text {shorten(text, 40)!r}. Take out repeats of repeats, such as (a+)+."
        ) from None


def any_of(spellings: Iterable[str]) -> str:
    """A pattern for whole words and phrases, in any letter case."""
    phrases = sorted(spellings, key=lambda text: (-len(text), text))
    pattern = _WordPattern(words.whole(phrases))
    pattern.needed = frozenset(max(words.tokens(phrase), key=len) for phrase in phrases)
    return pattern
