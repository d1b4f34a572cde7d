"""A text written wholly in upper, lower or title case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

import numpy as np
import regex

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import EVERY_SHAPE, Bools, Input, Position
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.nominating import strongest
from cuetrace.interventions.text_edit import TextEdit

Style = Literal["upper", "lower", "title"]


class Recasing(TextEdit["LetterCase"]):
    name = "Applying that letter case"

    def add(self, text: str, draw: float) -> str:
        return recase(text, self.cue.style)

    def strip(self, text: str) -> str:
        return recase(text, None) if case_of(text) == self.cue.style else text


@dataclass(frozen=True)
class LetterCase(Cue):
    kind, edit = "case", Recasing

    style: Style = "upper"

    @property
    def form(self) -> str:
        return "formatting"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.array([case_of(item[self.field]) == self.style for item in inputs], dtype=bool)


@FINDERS.register
class CaseFinder(Finder):
    cue, is_exhaustive = LetterCase, True
    shapes = EVERY_SHAPE

    def nominate(self) -> Iterator[Nominee]:
        for corpus in self.search.corpora:
            found = np.array([case_of(text) or "" for text in corpus.texts])
            for style in get_args(Style):
                cue = self.to_plant(style, corpus.field, "random")
                yield strongest([(cue, found == style)], self.search.mined)

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Cue:
        if text not in get_args(Style):
            raise InputError(f"--case takes one of {listed(get_args(Style))}, not {text!r}.")
        return LetterCase(f"{text} case", field, style=cast(Style, text))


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
