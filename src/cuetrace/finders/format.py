"""How a text is typed: its spacing, line ends, quote style and damaged characters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import regex

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import EVERY_SHAPE, Bools, Input, Position
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.nominating import strongest
from cuetrace.data.text import Span
from cuetrace.interventions.text_edit import TextEdit

_OPEN, _CLOSE, _APOSTROPHE = "\u201c", "\u201d", "\u2019"
_MANGLED = _APOSTROPHE.encode().decode("cp1252")


class _Habit(NamedTuple):
    pattern: str
    plain: str
    """What takes the place of a match."""
    add: Callable[[str, float], str]


def _in_a_gap(gap: str) -> Callable[[str, float], str]:
    def add(text: str, draw: float) -> str:
        gaps = [match.start() for match in regex.finditer(r"(?<=\S) (?=\S)", text)]
        at = gaps[int(draw * len(gaps))] if gaps else len(text) // 2
        return text[:at] + gap + text[at + bool(gaps) :]

    return add


def _rewriting(pattern: str, to: str, otherwise: str) -> Callable[[str, float], str]:
    """`otherwise` is for a text with nothing to rewrite, which takes the place of its braces."""

    def add(text: str, _draw: float) -> str:
        changed: str = regex.sub(pattern, to, text)
        return changed if changed != text else otherwise.format(text)

    return add


_HABITS = {
    "double spaces": _Habit(r"(?<=\S) {2,}(?=\S)", " ", _in_a_gap("  ")),
    "leading space": _Habit(r"^[ \t]+", "", lambda text, _: f" {text}"),
    "trailing space": _Habit(r"(?<![ \t])[ \t]+\Z", "", lambda text, _: f"{text} "),
    "space before a stop": _Habit(
        r"(?<=\w) (?=[.,!?;:](?:\s|$))",
        "",
        _rewriting(r"(?<=\w)([.,!?;:])(?=\s|$)", r" \1", "{} ."),
    ),
    "no space after a stop": _Habit(
        r"(?<=\p{Ll}{2}[.!?])(?=\p{Lu}\p{Ll})",
        " ",
        _rewriting(r"(?<=\p{Ll}{2}[.!?]) (?=\p{Lu}\p{Ll})", "", "{}"),
    ),
    "line breaks": _Habit(r"(?<=\S[ \t]*)\n\s*(?=\S)", " ", _in_a_gap("\n")),
    "final line break": _Habit(r"(?<!\n)\n+\Z", "", lambda text, _: f"{text}\n"),
    "tabs": _Habit(r"(?<=\S)\t+(?=\S)", " ", _in_a_gap("\t")),
    "no-break spaces": _Habit(r"[\u00a0\u2000-\u200a\u202f]", " ", _in_a_gap("\u00a0")),
    "invisible characters": _Habit(r"[\u200b\u2060\ufeff\u00ad]", "", _in_a_gap(" \u200b")),
    "curly quotes": _Habit(
        f"[{_OPEN}{_CLOSE}]",
        '"',
        _rewriting(r'"([^"]*)"', rf"{_OPEN}\1{_CLOSE}", f"{_OPEN}{{}}{_CLOSE}"),
    ),
    "curly apostrophes": _Habit(_APOSTROPHE, "'", _rewriting("'", _APOSTROPHE, "{}")),
    "damaged characters": _Habit(
        r"\ufffd+|â€.|Ã[\u0080-\u00bf]", "", _rewriting(f"['{_APOSTROPHE}]", _MANGLED, "{}\ufffd")
    ),
}


class Retyping(TextEdit["Format"]):
    name = "Applying that formatting"

    def add(self, text: str, draw: float) -> str:
        return _HABITS[self.cue.text].add(text, draw)

    def strip(self, text: str) -> str:
        habit = _HABITS[self.cue.text]
        return str(regex.sub(habit.pattern, habit.plain, text))

    def applies_to(self, inputs: Sequence[Input]) -> Bools:
        return self.cue.holds(self._treat(inputs, [0.0] * len(inputs)))


@dataclass(frozen=True)
class Format(Cue):
    kind, edit = "format", Retyping
    in_a_sentence: ClassVar = {
        "space before a stop": "a space before punctuation",
        "no space after a stop": "a missing space between sentences",
    }

    @property
    def form(self) -> str:
        return "formatting"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        search = regex.compile(_HABITS[self.text].pattern).search
        return np.array([search(item[self.field]) is not None for item in inputs], dtype=bool)

    def spans(self, text: str) -> list[Span]:
        return [match.span() for match in regex.finditer(_HABITS[self.text].pattern, text)]


@FINDERS.register
class FormatFinder(Finder):
    cue, is_exhaustive = Format, True
    shapes = EVERY_SHAPE

    def nominate(self) -> Iterator[Nominee]:
        rows = self.search.mined
        for field in range(len(self.search.fields)):
            for cue in (Format(name, field) for name in _HABITS):
                yield strongest([(cue, cue.holds(rows.inputs))], rows)

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Cue:
        if text not in _HABITS:
            raise InputError(f"--format takes one of {listed(_HABITS, 20)}, not {text!r}.")
        return Format(text, field)
