"""Find the characters that each token covers, for a tokenizer that does not say."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cuetrace.core.types import Input, Ints

_WORD_MARKS = re.compile(r"^##(?=.)|(?<=.)@@$|</w>$|[▁Ġ]")
_FURTHEST_SKIP = 200


def locate_tokens(tokenizer: Any, item: Input, special: Sequence[int]) -> tuple[Ints, Ints]:
    """Each token's text of the input (-1 for a special token), and its span there."""
    places = np.flatnonzero(np.equal(special, 0))
    whole = [token_spans(text, tokenizer.tokenize(text)) for text in item]
    gaps = np.flatnonzero(np.diff(places) > 1)
    first = int(gaps[0]) + 1 if len(item) > 1 and len(gaps) else len(whole[0])
    fields, spans = np.full(len(special), -1, np.int8), np.zeros((len(special), 2), np.int32)
    for field, at in enumerate(np.split(places, [first])[: len(item)]):
        count = min(len(at), len(whole[field]))
        start = len(whole[field]) - count if tokenizer.truncation_side == "left" else 0
        fields[at], spans[at[:count]] = field, whole[field][start : start + count]
    return fields, spans


def token_spans(text: str, tokens: Sequence[str]) -> Ints:
    """Tokens that are not spelt as in the text, like an unknown one, share the gap they leave."""
    origins = [at for at, char in enumerate(text) for _ in _fold(char)]
    folded = "".join(map(_fold, text))
    spans, at, lost = np.zeros((len(tokens), 2), np.int32), 0, list[int]()

    def place(which: Sequence[int], start: int, end: int) -> None:
        if start < end:
            spans[list(which)] = origins[start], origins[end - 1] + 1
        else:
            spans[list(which)] = origins[start - 1] + 1 if start else 0

    for index, token in enumerate(tokens):
        piece = "".join(map(_fold, _WORD_MARKS.sub("", token)))
        found = folded.find(piece, at, at + len(piece) + _FURTHEST_SKIP * bool(lost))
        if found < 0:
            lost.append(index)
            continue
        place(lost, at, found)
        place([index], found, found + len(piece))
        at, lost = found + len(piece), []
    place(lost, at, len(folded))
    return spans


@lru_cache(maxsize=2**16)
def _fold(char: str) -> str:
    """What is left of it whether or not a tokenizer drops case, accents, width and spacing."""
    parts = unicodedata.normalize("NFKD", char.casefold())
    dropped = ("Mn", "Cc", "Cf", "Zs", "Zl", "Zp")
    return "".join(part for part in parts if unicodedata.category(part) not in dropped)
