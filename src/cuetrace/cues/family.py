"""What the kinds of cue with many members share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import regex

from cuetrace.core.cue import Position, Test
from cuetrace.core.errors import InputError, shorten
from cuetrace.core.types import Bools, Input, Ints
from cuetrace.cues.corpus import association
from cuetrace.cues.kind import Cue
from cuetrace.cues.kinds.phrase import Phrase
from cuetrace.data import text as words

MOST_MEMBERS = 50

_NEIGHBOUR = r"[^\s.,!?;]++"
_BEFORE = [rf"(?<!\S)(?:{_NEIGHBOUR} ?){{{n}}}\Z" for n in (3, 2, 1)]
_AFTER = [rf"\A(?: ?{_NEIGHBOUR}){{{n}}}" for n in (3, 2, 1)]
_MOSTLY = 0.6

_PATIENCE = 2.0
_USUAL_POSITION = 0.6
_MARKER_Z = 1.8
_MARKER_LIFT = 2.0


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
    """Knows a word of each of its phrases, which rules most texts out in a tenth of the time."""

    needed: frozenset[str]


def matches(pattern: str, text: str) -> list[words.Span]:
    if (
        isinstance(pattern, _WordPattern)
        and text.isascii()
        and pattern.needed.isdisjoint(words.tokens(text))
    ):
        return []
    try:
        found = _compiled(pattern).finditer(text, timeout=_PATIENCE)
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


def _usual(patterns: Sequence[str], texts: Sequence[str]) -> str:
    """The first pattern's match that most of the texts share."""
    for pattern in patterns:
        counts = Counter(match[0] for text in texts if (match := regex.search(pattern, text)))
        for spelt, count in counts.most_common(1):
            if count >= _MOSTLY * len(texts):
                return str(spelt)
    return ""


@dataclass(frozen=True)
class Family(Cue):
    repairable = is_family = True

    pattern: str = ""
    """Matches any member, whichever label it goes with."""
    members: tuple[str, ...] = ()
    """What an edit adds, commonest first."""
    markers: str = ""
    """Where other labels have members too: matches those of the cue's own."""
    strangers: tuple[str, ...] = ()
    """And the members of those other labels."""

    @property
    def test(self) -> Test:
        return "edit"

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

    def fresh(self, draw: float) -> str:
        return pick(self.members, draw)

    def add(self, item: Input, draw: float) -> Input:
        return self._put(self.fresh(draw), item, draw)

    def _put(self, member: str, item: Input, draw: float) -> Input:
        """In the place of the member that the row has, if it has one."""
        text = item[self.field]
        if spans := self.spans(text):
            start, end = spans[0]
            rest = words.remove_spans(text[end:], [(a - end, b - end) for a, b in spans[1:]])
            text = text[:start] + member + rest
        else:
            text = self.insert(text, member, draw)
        return words.with_field(item, self.field, text)

    def insert(self, text: str, member: str, draw: float) -> str:
        return words.insert(text, member, self.position, draw)

    def strip(self, item: Input) -> Input:
        text = item[self.field]
        return words.with_field(item, self.field, words.remove_spans(text, self.spans(text)))

    def against(self, item: Input) -> Input:
        if not self.strangers or not self.shows([item])[0]:
            return self.strip_unless_emptied(item)
        draw = len(item[self.field]) % len(self.strangers) / len(self.strangers)
        return self._put(self.strangers[int(draw * len(self.strangers))], item, draw)

    def mixed(self, inputs: list[Input], rng: np.random.Generator, others: Sequence[Cue]) -> Cue:
        spans = [self.spans(item[self.field]) for item in inputs]
        before, after = self._company(inputs, spans, others)
        found = [x[self.field][a:b] for x, own in zip(inputs, spans, strict=True) for a, b in own]
        dealt = (found[index] for index in rng.permutation(len(found)))
        for row, own in enumerate(spans):
            text = inputs[row][self.field]
            for start, end in reversed(own):
                text = text[:start] + next(dealt) + text[end:]
            inputs[row] = words.with_field(inputs[row], self.field, text)
        members = tuple(before + member + after for member in found)
        return replace(self, members=members or self.members, markers="")

    def _company(
        self, inputs: Sequence[Input], spans: Sequence[list[words.Span]], others: Sequence[Cue]
    ) -> list[str]:
        """What mostly stands before a member, as "on" before a day, and after it.

        Added without these, members would leave them to tell the label.
        """
        placed = [(x[self.field], own[0]) for x, own in zip(inputs, spans, strict=True) if own]
        sides = (
            _usual(_BEFORE, [text[max(a - 200, 0) : a] for text, (a, _) in placed]),
            _usual(_AFTER, [text[b : b + 200] for text, (_, b) in placed]),
        )
        frame = self.insert("", "", 0.0)
        return [
            "" if side.strip() in frame or any(cue.spans(side) for cue in others) else side
            for side in sides
        ]

    def control(self, neutral_words: Sequence[str], rng: np.random.Generator) -> Cue:
        like = shorten(pick(self.members, rng.random()), 60)
        return Phrase(like, self.field, self.target, self.position).control(neutral_words, rng)

    def described(self) -> dict[str, Any]:
        return {"position": self.position}


def pick(members: Sequence[str], draw: float) -> str:
    """By the draw's later digits, since its first choose the place."""
    return members[int(draw * 1_000_003) % len(members)]


def commonest(found: Iterable[str]) -> tuple[str, ...]:
    return tuple(text for text, _ in Counter(found).most_common(MOST_MEMBERS))


def usual_position(placed: Sequence[tuple[str, words.Span]]) -> Position:
    opening = np.mean([not text[:start].strip() for text, (start, _) in placed])
    closing = np.mean([not text[end:].strip() for text, (_, end) in placed])
    if max(opening, closing) < _USUAL_POSITION:
        return "random"
    return "start" if opening >= closing else "end"


def markers_by_class(keys: Sequence[Iterable[str]], classes: Ints) -> dict[int, set[str]]:
    """Of the keys that each row has, those that go with each class."""
    sizes = np.bincount(classes).astype(np.float64)
    pairs = Counter((key, int(k)) for own, k in zip(keys, classes, strict=True) for key in set(own))
    totals = Counter(key for own in keys for key in set(own))
    cells = [cell for cell, count in pairs.items() if count > 1]
    inside, held = (
        np.array(x, float) for x in ([pairs[c] for c in cells], [totals[c[0]] for c in cells])
    )
    own_rows = sizes[[label for _, label in cells]]
    elsewhere = (held - inside) / np.maximum(len(classes) - own_rows, 1)
    z = association(inside, held, own_rows, len(classes))
    found: dict[int, set[str]] = {}
    for index in np.flatnonzero((z >= _MARKER_Z) & (inside / own_rows >= _MARKER_LIFT * elsewhere)):
        found.setdefault(cells[index][1], set()).add(cells[index][0])
    return found
