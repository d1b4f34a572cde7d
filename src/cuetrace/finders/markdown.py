"""Bold type, lists and headings in an answer. Marks inside code do not count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np
import regex
from markdown_it import MarkdownIt

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Input
from cuetrace.cues.contentless import ContentlessFinder
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS
from cuetrace.data.text import Span, remove_spans
from cuetrace.interventions.marking import Mark, Marking, opening

BOLD, LISTS, HEADINGS = "bold text", "lists", "headings"

_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")
_HINTS = {  # most texts need no parse
    BOLD: regex.compile(r"\*\*|__"),
    LISTS: regex.compile(r"(?m)^[ \t>]*(?:[-*+]|\d+[.)])\s"),
    HEADINGS: regex.compile(r"(?m)^[ \t>]*(?:#|=+\s*$|-+\s*$)"),
}
_ITEM = regex.compile(r"(?:[-*+]|\d+[.)])(?=\s|$)")
_HASHES, _UNDERLINE = regex.compile("#+"), regex.compile(r"(?:=+|-+)(?=\s*$)")
_STRONG = regex.compile(r"`[^`]*`(*SKIP)(*FAIL)|\*\*|__")
_WORD = regex.compile(r"`[^`]*`(*SKIP)(*FAIL)|(?<![^\s\p{Po}]|[/*#@])\p{L}+(?=[\s.,!?:;\u3002]|$)")
_SENTENCE_GAP = regex.compile(r"(?<=[^\d\s][.!?][\"')]?)\s+(?=\S)|\s*\n\s*|(?<=\u3002)(?=\S)")
_WORDS_A_BOLD, _MOST_BOLD, _LONG_WORD = 12, 8, 4
_HEADING = "## Answer\n\n"


@lru_cache(maxsize=2**14)
def _blocks(text: str) -> dict[str, list[Span]]:
    """The marks of each kind, all running text (`inline`), and the paragraphs outside lists."""
    found: dict[str, list[Span]] = {x: [] for x in (*_HINTS, "inline", "paragraphs")}
    lines = regex.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
    starts = [0, *accumulate(map(len, lines))]
    for token in _BLOCKS.parse(text):
        if token.map is None:
            continue
        start, end = starts[token.map[0]], starts[token.map[1]]
        if token.type == "list_item_open":
            found[LISTS] += _first(_ITEM, text, start, end)
        elif token.type == "heading_open" and token.markup.startswith("#"):
            found[HEADINGS] += _first(_HASHES, text, start, end)
        elif token.type == "heading_open":
            found[HEADINGS] += _first(_UNDERLINE, text, starts[token.map[1] - 1], end)
        elif token.type == "paragraph_open" and token.level == 0:
            part = text[start:end]
            found["paragraphs"].append((start + opening(part), start + len(part.rstrip())))
        elif token.type == "inline":
            found["inline"].append((start, end))
            if _has_bold(token.content):
                found[BOLD] += [x.span() for x in _STRONG.finditer(text, start, end)]
    return {name: sorted(set(spans)) for name, spans in found.items()}


def _first(pattern: regex.Pattern, text: str, start: int, end: int) -> list[Span]:
    return [match.span()] if (match := pattern.search(text, start, end)) else []


def _has_bold(inline: str) -> bool:
    parsed = _INLINE.parseInline(inline) if _HINTS[BOLD].search(inline) else []
    return any(one.type == "strong_open" for part in parsed for one in part.children or ())


class Formatting(Marking["Markdown"]):
    def describe(self, whom: str) -> str:
        return {
            BOLD: f"Putting a few words of {whom} in bold",
            LISTS: f"Setting out the sentences of {whom} as a list",
            HEADINGS: f"Putting a heading above {whom}",
        }[self.cue.text]

    def marks(self, text: str, draw: float) -> list[Mark]:
        if self.cue.text == HEADINGS:
            return [Mark(opening(text), opening(text), _HEADING)]
        return self._items(text) if self.cue.text == LISTS else self._bold(text, draw)

    def _items(self, text: str) -> list[Mark]:
        places: list[Mark] = []
        for start, end in _blocks(text)["paragraphs"]:
            gaps = _SENTENCE_GAP.finditer(text, start, end)
            places += [Mark(start, start, ""), *(Mark(x.start(), x.end(), "\n") for x in gaps)]
        return [
            Mark(start, end, f"{line}{self.cue.mark.replace('1', str(number))} ")
            for number, (start, end, line) in enumerate(places, 1)
        ]

    def _bold(self, text: str, draw: float) -> list[Mark]:
        words = sorted(
            {x.span() for at in _blocks(text)["inline"] for x in _WORD.finditer(text, *at)}
        )
        long = [(start, end) for start, end in words if end - start >= _LONG_WORD] or words
        count = min(1 + len(words) // _WORDS_A_BOLD, _MOST_BOLD)
        chosen = sorted(rng_for("bold", draw).permutation(len(long))[:count])
        return [Mark(at, at, "**") for word in chosen for at in long[word]]

    def strip(self, text: str) -> str:
        spans = self.cue.spans(text)
        if self.cue.text == BOLD:
            for start, end in reversed(spans):
                text = text[:start] + text[end:]
            return text
        return remove_spans(text, [(a, b + (text[b : b + 1] == " ")) for a, b in spans])


@dataclass(frozen=True)
class Markdown(Cue):
    kind, edit, is_family, adds_nothing = "markdown", Formatting, True, True

    mark: str = ""
    """What an edit puts in."""

    @property
    def wording(self) -> str:
        return self.mark

    @property
    def form(self) -> str:
        return "formatting"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.array([bool(self.spans(item[self.field])) for item in inputs], dtype=bool)

    def spans(self, text: str) -> list[Span]:
        return _blocks(text)[self.text] if _HINTS[self.text].search(text) else []


@FINDERS.register
class MarkdownFinder(ContentlessFinder):
    cue = Markdown

    def forms(self) -> Iterator[Sequence[Cue]]:
        field = len(self.search.fields) - 1
        for name, marks in ((BOLD, ["**"]), (LISTS, ["1.", "-"]), (HEADINGS, ["##"])):
            yield [Markdown(name, field, mark=mark) for mark in marks]
