"""Find private strings in text, and put a short name such as [email-kqzt] in the place of each.

They are found by shape alone and need not be valid, since a cue may be only a part of one.
"""

import os
from collections.abc import Iterator
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any

import regex

MASK = regex.compile(r"\[(?:email|link|ip|id|number)-[b-z]{4}\]")

_TAG_LETTERS = "bcdfghjklmnpqrstvwxz"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[\w--{_UNSPACED}]"
# Where words are not spaced, there is no telling where a name begins, so a few characters count.
_WORD = rf"(?:(?<!{_LETTER}){_LETTER}++|{_UNSPACED}{{1,8}})"
_NAME = rf"{_WORD}(?:[.\uff0e+%'-]{{1,2}}{_WORD}){{0,8}}"
_SPACED_NAME = rf"{_WORD}(?: ?[._-] ?{_WORD}){{0,8}}"
_AT = r"[@\uff20]"
_COMMON_DOMAIN = r"(?:com|org|net|edu|gov|info|io|ru|cn|jp|uk|de|fr)\b"
_LINK_END = r'\s"<>“”\u3001\u3002\uff0c'
_LINK_TAIL = rf"[^{_LINK_END}]*[^{_LINK_END}.,;:!?'\)\]…]"
_DIGIT_GAP = r"[\p{Zs}\p{Pd}.()/\u30fc\uff08\uff09]{0,3}"

# What looks like a number or an id and is none: figures, dates, and places in a run or a file.
_PLAIN = (
    MASK.pattern,
    r"checkpoint-\d{1,8}(?:-epoch-\d+)?\b|iso-8859-\d\d?\b|127\.0\.0\.1\b",
    r"\b(?:steps?|line|row) \d{1,8}(?: and \d{1,8})?(?![ -]?\d)",
    r"(?<!\d)\d{1,8}(?: (?:steps|rows|tokens)\b|(?:\.\d+)?%)",
    r"(?<![\d.])\d{1,3}(?:(?:,\d{3})++(?:\.\d\d?)?(?!\d))",
    r"(?<![\w.])\d\d?\.\d++(?:e-?\d\d?)?(?![.-]?\w)",
    r"(?<!\d)(?:19|20)\d\d(?:[./-][01]?\d[./-][0-3]?\d(?:[T ]\d\d:\d\d)?| ?\p{Pd} ?(?:19|20)\d\d)"
    r"(?![./-]?\d)",
    r"(?<!\d)[0-3]?\d[./-][0-3]?\d[./-](?:19|20)\d\d(?![./-]?\d)",
)
_PRIVATE = {
    "email": (
        rf"(?:(?:{_SPACED_NAME} )?@ {_SPACED_NAME}) ?\. ?{_COMMON_DOMAIN}",  # tokenised
        rf"(?=[^\s@]{{2}}|.@{_WORD}\.){_NAME}{_AT}(?!@)(?:{_NAME})?",
        rf"{_AT}(?={_WORD}(?:-{_WORD})*\.\w){_NAME}",
    ),
    "link": (
        rf"(?:(?:\b[a-z]{{2,12}}+|https?)?://|www\.)(?=[\w\[]){_LINK_TAIL}",
        rf"(?:https? : ?/ ?/|\bwww ?\.) ?{_WORD}(?: ?[./?=&-] ?{_WORD}){{1,40}}",
        rf"{_NAME}\.(?:{_COMMON_DOMAIN}|[a-z]{{2}}(?=/\w))(?:/{_LINK_TAIL})?",
    ),
    "ip": (
        r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)",
        r"(?<![a-z\d:])(?=[a-f:]*\d)(?=[a-f\d:]*::|(?:[a-f\d]+:){4})(?:[a-f\d]{0,4}:){2,7}[a-f\d]{1,4}",
    ),
    "id": (
        r"(?<![a-z\d])[a-z]{2}\d\d(?: [a-z]{4})?(?: (?=[a-z]{0,3}\d)[a-z\d]{1,4}\b){2,8}",  # IBAN
        r"(?<![a-z\d+/])(?=[a-z+/]*+\d)[a-z\d+/]{32,}+=*",  # base64
        r"(?<![a-z\d_-])(?=[\d_-]*+[a-z])(?="
        r"(?:[a-z_-]*+\d){5}"  # five digits among letters
        r"|[a-z\d_-]*?(?:\d[a-z]+\d+[a-z]+\d|(?<![a-z\d])(?=[a-z]*+\d)[a-z\d]{16})"  # a random look
        r"|(?:[sprh]k|gh[pousr]|xox[a-z]|hf)[_-][a-z\d_-]{16}|akia[a-z\d]{16}"  # a key's prefix
        r")[a-z\d_-]++(?:\.[a-z\d_-]{16,})*",
    ),
    "number": (rf"(?:\+ ?)?(?:\((?=\d{{1,5}}\)))?\d(?:(?:{_DIGIT_GAP}\d){{6,}}|\d{{5}})",),
}
_MAY_HOLD_ONE = regex.compile(r"[\d@\uff20/_-]|\. ?\w|\w{20}")
_PATH_EDGE = r"""[\s"'“”=,;()]"""


def mask(text: str, keep: str = "") -> str:
    """A string that is part of `keep`, or of a path on this machine, is left as it is."""
    for start, end, name in reversed([*private_spans(text, keep)]):
        text = text[:start] + name + text[end:]
    return text


def private_spans(text: str, keep: str = "") -> Iterator[tuple[int, int, str]]:
    """Where each private string is, and its name, whatever its letter case and spacing."""
    for found in _matches(text) if _MAY_HOLD_ONE.search(text) else ():
        if found[0] not in keep and not _is_in_path(text, *found.span()):
            digest = sha256("".join(found[0].lower().split()).encode(errors="replace")).digest()
            tag = "".join(_TAG_LETTERS[byte % len(_TAG_LETTERS)] for byte in digest[:4])
            yield found.start(), found.end(), f"[{found.lastgroup}-{tag}]"


@lru_cache(maxsize=2**13)
def _matches(text: str) -> tuple[Any, ...]:
    """The pattern is slow, and each view of a result masks the same texts."""
    return tuple(found for found in _pattern().finditer(text) if found.lastgroup)


@cache
def _pattern() -> Any:
    private = (f"(?P<{kind}>{'|'.join(shapes)})" for kind, shapes in _PRIVATE.items())
    return regex.compile(f"(?i-f:{'|'.join([*_PLAIN, *private])})", regex.V1)


def _is_in_path(text: str, start: int, end: int) -> bool:
    """A path's folder is enough, since a message may be about a file that is missing."""
    before = regex.split(_PATH_EDGE, text[max(start - 1000, 0) : start])[-1]
    after = regex.split(_PATH_EDGE, text[end : end + 1000])[0].rstrip(".:")
    path = before + text[start:end] + after
    folder = path.rpartition("/")[0]
    return os.path.lexists(path) or (bool(folder.strip("./")) and os.path.lexists(folder))
