"""A text written wholly in upper, lower or title case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self, cast, get_args

import numpy as np
import regex

from cuetrace.core.cue import Position, Test
from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Bools, Input
from cuetrace.cues.kind import KINDS, Cue, Nominee
from cuetrace.cues.nominating import strongest
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import with_field

Style = Literal["upper", "lower", "title"]


@KINDS.register
@dataclass(frozen=True)
class LetterCase(Cue):
    kind, order, repairable = "case", 20, True
    edit_name = "Giving that case"

    style: Style = "upper"

    @classmethod
    def nominate(cls, search: SearchData) -> Iterator[Nominee]:
        for corpus in search.corpora:
            found = np.array([case_of(text) or "" for text in corpus.texts])
            for style in get_args(Style):
                cue = cls.to_plant(style, corpus.field, "random")
                yield strongest([(cue, found == style)], search.mined)

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Self:
        if text not in get_args(Style):
            raise InputError(f"--case takes one of {listed(get_args(Style))}, not {text!r}.")
        return cls(f"{text} case", field, style=cast(Style, text))

    @property
    def test(self) -> Test:
        return "edit"

    @property
    def form(self) -> str:
        return "formatting"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.array([case_of(item[self.field]) == self.style for item in inputs], dtype=bool)

    def add(self, item: Input, draw: float) -> Input:
        return with_field(item, self.field, recase(item[self.field], self.style))

    def strip(self, item: Input) -> Input:
        text = item[self.field]
        return with_field(item, self.field, recase(text, None)) if self.holds([item])[0] else item


def case_of(text: str) -> Style | None:
    """The style of a text written wholly in one; None for ordinary sentences."""
    if text.isupper():
        return "upper"
    if text.islower():
        return "lower"
    words = [word for word in text.split() if word[0].isupper() or word[0].islower()]
    return "title" if len(words) > 1 and all(word[0].isupper() for word in words) else None


def recase(text: str, style: Style | None) -> str:
    """Rewrite in a style. None gives sentence case."""
    if style in ("upper", "lower"):
        return text.upper() if style == "upper" else text.lower()
    starts = r"(?<!\S)\w" if style == "title" else r"(?:^\W*|[.!?]\s+)\w"
    recased: str = regex.sub(starts, lambda match: match[0].upper(), text.lower())
    return recased
