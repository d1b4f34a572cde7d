"""What the kinds of cue with many members share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cuetrace.core.types import Bools, Input, Ints, Position
from cuetrace.cues.corpus import association
from cuetrace.cues.cue import Cue
from cuetrace.cues.patterns import METADATA, matches
from cuetrace.data import text as words
from cuetrace.interventions.family_edit import FamilyEdit

MOST_MEMBERS = 50

_LARGEST_DOSE = 40
_FULLEST = 0.25
_USUAL_POSITION = 0.6
_MARKER_Z = 1.8
_MARKER_LIFT = 2.0


@dataclass(frozen=True)
class Family(Cue):
    is_family, edit = True, FamilyEdit

    pattern: str = ""
    """Matches any member, whichever label it goes with."""
    members: tuple[str, ...] = ()
    """What an edit adds, commonest first."""
    markers: str = ""
    """Where other labels have members too: matches those of the cue's own."""
    strangers: tuple[str, ...] = ()
    """And the members of those other labels."""
    doses: tuple[tuple[str, ...], ...] = ()
    """Where its rows hold several members: those of some real rows. An edit adds one row's."""

    @property
    def wording(self) -> str:
        return max(self.members, key=len)

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.members

    def spans(self, text: str) -> list[words.Span]:
        return matches(self.pattern, text)

    def shows(self, inputs: Sequence[Input]) -> Bools:
        return np.array([bool(self.spans(item[self.field])) for item in inputs], dtype=bool)

    def holds(self, inputs: Sequence[Input]) -> Bools:
        if not self.markers:
            return self.shows(inputs)
        texts = (item[self.field] for item in inputs)
        found = [any(matches(self.markers, t[a:b]) for a, b in self.spans(t)) for t in texts]
        return np.array(found, dtype=bool)

    def dosed(self, rows: Sequence[Input], accepts: Callable[[str], bool]) -> Self:
        """Metadata should decide nothing in any amount, so it gets its fullest rows' doses."""
        texts = (item[self.field] for item in rows)
        found = [[text[a:b] for a, b in self.spans(text)] for text in texts]
        if self.markers:
            found = [[x for x in own if matches(self.markers, x)] for own in found]
        found = [[x for x in own if not accepts(x)] for own in found]
        if not (doses := [tuple(own[:_LARGEST_DOSE]) for own in found if own]):
            return self
        if self.form in METADATA:
            least = np.quantile([*map(len, doses)], 1 - _FULLEST, method="lower")
            doses = [own for own in doses if len(own) >= least]
        is_several = np.median([*map(len, doses)]) >= 2
        return replace(self, doses=tuple(doses[:MOST_MEMBERS])) if is_several else self

    def described(self) -> dict[str, Any]:
        return {"position": self.position}


def commonest(found: Iterable[str]) -> tuple[str, ...]:
    return tuple(text for text, _ in Counter(found).most_common(MOST_MEMBERS))


def usual_position(placed: Sequence[tuple[str, words.Span]]) -> Position:
    if not placed:
        return "random"
    opening = np.mean([not text[:start].strip() for text, (start, _) in placed])
    closing = np.mean([not text[end:].strip() for text, (_, end) in placed])
    return position_from_shares(float(opening), float(closing))


def position_from_shares(opening: float, closing: float) -> Position:
    """From the shares of its occurrences that open a text, and that close one."""
    if max(opening, closing) < _USUAL_POSITION:
        return "random"
    return "start" if opening >= closing else "end"


def markers_by_class(keys: Sequence[Iterable[str]], classes: Ints) -> dict[int, set[str]]:
    """Of the keys that each row has, those that go with each class."""
    sizes = np.bincount(classes)
    pairs = Counter((key, int(k)) for own, k in zip(keys, classes, strict=True) for key in set(own))
    totals = Counter(key for own in keys for key in set(own))
    cells = [cell for cell, count in pairs.items() if count > 1]
    inside = np.array([pairs[cell] for cell in cells])
    held = np.array([totals[key] for key, _ in cells])
    own_rows = sizes[[label for _, label in cells]]
    elsewhere = (held - inside) / np.maximum(len(classes) - own_rows, 1)
    z = association(inside, held, own_rows, len(classes))
    found: dict[int, set[str]] = {}
    for index in np.flatnonzero((z >= _MARKER_Z) & (inside / own_rows >= _MARKER_LIFT * elsewhere)):
        found.setdefault(cells[index][1], set()).add(cells[index][0])
    return found
