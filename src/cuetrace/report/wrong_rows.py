"""The page's wrong rows, grouped by dataset and cause, and cut up around their cues."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from cuetrace.data.text import Span
from cuetrace.report.wording.errors import wrong_by_label
from cuetrace.results.errors import ErrorSummary

Piece = tuple[Literal["plain", "cue", "folded"], str]

_CONTEXT = 110
_SHORTEST_FOLD = 80


@dataclass(frozen=True)
class DatasetErrors:
    name: str
    wrong: int
    causes: list[ErrorSummary]
    rest: list[ErrorSummary]
    """For each kind of mistake, the rows with no cause."""


def by_dataset(errors: Sequence[ErrorSummary]) -> list[DatasetErrors]:
    found = []
    for name in dict.fromkeys(one.dataset for one in errors):
        entries = [one for one in errors if one.dataset == name]
        causes, rest = [x for x in entries if x.cue], [x for x in entries if not x.cue]
        found.append(DatasetErrors(name, wrong_by_label(entries).total(), causes, rest))
    return found


def pieces(text: str, spans: Sequence[Span]) -> list[Piece]:
    """They join up to the text. What is far from its start and from every cue is folded."""
    found: list[Piece] = []
    bounds = [0, *(at for span in spans for at in span), len(text)]
    for number, (start, end) in enumerate(pairwise(bounds)):
        part = text[start:end]
        if number % 2:
            found.append(("cue", part))
            continue
        head = _CONTEXT if spans else 2 * _CONTEXT
        tail = len(part) if number == len(bounds) - 2 else len(part) - _CONTEXT
        if tail - head < _SHORTEST_FOLD:
            found.append(("plain", part))
            continue
        head, tail = _next_space(part, head), _next_space(part, tail)
        found += [("plain", part[:head]), ("folded", part[head:tail]), ("plain", part[tail:])]
    return [piece for piece in found if piece[1]]


def _next_space(text: str, at: int) -> int:
    return max(text.find(" ", at, at + 20), at)
