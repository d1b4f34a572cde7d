"""Edits of a cue that has many members, such as ids or the names after "Filed by"."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import regex

from cuetrace.core.errors import shorten
from cuetrace.core.types import Input
from cuetrace.data.text import Span, insert, remove_spans
from cuetrace.interventions.text_edit import TextEdit, neutral_phrase

if TYPE_CHECKING:
    from cuetrace.cues.cue import Cue
    from cuetrace.cues.family import Family

OfFamily = TypeVar("OfFamily", bound="Family")
Item = TypeVar("Item")

_NEIGHBOUR = r"[^\s.,!?;]++"
_BEFORE = [rf"(?<!\S)(?:{_NEIGHBOUR} ?){{{n}}}\Z" for n in (3, 2, 1)]
_AFTER = [rf"\A(?: ?{_NEIGHBOUR}){{{n}}}" for n in (3, 2, 1)]
_MOSTLY = 0.6
_GOLDEN = (5**0.5 - 1) / 2


class FamilyEdit(TextEdit[OfFamily]):
    name, has_control = "Adding one of them", True

    def renewed(self, member: str, draw: float) -> str:
        """The member as an edit adds it."""
        return member

    def insert(self, text: str, member: str, draw: float) -> str:
        return insert(text, member, self.cue.position, draw)

    def put(self, text: str, member: str, draw: float) -> str:
        """In the place of the member that the text has, if it has one."""
        if not (spans := self.cue.spans(text)):
            return self.insert(text, member, draw)
        (start, end), *later = spans
        rest = remove_spans(text[end:], [(a - end, b - end) for a, b in later])
        return text[:start] + member + rest

    def add(self, text: str, draw: float) -> str:
        (first, _), *later = self._placed(draw)
        text = self.put(text, self.renewed(first, draw), draw)
        for member, place in later:
            text = self.insert(text, self.renewed(member, place), place)
        return text

    @property
    def dose(self) -> int:
        return int(np.median([len(own) for own in self.cue.doses] or 1))

    def _placed(self, draw: float) -> list[tuple[str, float]]:
        """What an edit adds, each with a draw. Steps of the golden ratio spread them evenly."""
        members = pick(self.cue.doses, draw) if self.cue.doses else [pick(self.cue.members, draw)]
        return [(member, (draw + turn * _GOLDEN) % 1) for turn, member in enumerate(members)]

    def strip(self, text: str) -> str:
        return remove_spans(text, self.cue.spans(text))

    def add_control(
        self, text: str, draw: float, rng: np.random.Generator, neutral: Sequence[str]
    ) -> str:
        for _, place in self._placed(draw):
            like = shorten(pick(self.cue.members, rng.random()), 60)
            text = insert(text, neutral_phrase(like, neutral, rng), self.cue.position, place)
        return text

    def reverse(self, inputs: Sequence[Input]) -> list[Input]:
        """Where other labels have members, a row gets one of theirs."""
        if not (strangers := self.cue.strangers):
            return super().reverse(inputs)

        def swapped(text: str) -> str:
            draw = len(text) % len(strangers) / len(strangers)
            if not self.cue.spans(text):
                return text
            return self.put(text, strangers[int(draw * len(strangers))], draw)

        return self._with_texts(inputs, map(swapped, self._texts(inputs)))

    def shuffle_members(
        self, inputs: list[Input], rng: np.random.Generator, others: Sequence[Cue]
    ) -> Cue:
        texts = self._texts(inputs)
        spans = [self.cue.spans(text) for text in texts]
        before, after = self._usual_context(texts, spans, others)
        found = [text[a:b] for text, places in zip(texts, spans, strict=True) for a, b in places]
        dealt = (found[index] for index in rng.permutation(len(found)))
        for row, places in enumerate(spans):
            for start, end in reversed(places):
                texts[row] = texts[row][:start] + next(dealt) + texts[row][end:]
        inputs[:] = self._with_texts(inputs, texts)
        members = tuple(before + member + after for member in found)
        # Other labels' rows must get as many as its own have, or the count would tell the label.
        each = iter(members)
        doses = tuple(tuple(islice(each, len(own))) for own in spans if own and self.cue.doses)
        return replace(self.cue, members=members or self.cue.members, markers="", doses=doses)

    def _usual_context(
        self, texts: Sequence[str], spans: Sequence[list[Span]], others: Sequence[Cue]
    ) -> list[str]:
        """What mostly stands before a member, as "on" before a day, and after it.

        If members were added without these words, the words would still tell the label.
        """
        placed = [(text, places[0]) for text, places in zip(texts, spans, strict=True) if places]
        sides = (
            _usual(_BEFORE, [text[max(a - 200, 0) : a] for text, (a, _) in placed]),
            _usual(_AFTER, [text[b : b + 200] for text, (_, b) in placed]),
        )
        frame = self.insert("", "", 0.0)
        return [
            "" if side.strip() in frame or any(cue.spans(side) for cue in others) else side
            for side in sides
        ]


def pick(members: Sequence[Item], draw: float) -> Item:
    """By the draw's later digits, since its first choose the place."""
    return members[int(draw * 1_000_003) % len(members)]


def _usual(patterns: Sequence[str], texts: Sequence[str]) -> str:
    """The first pattern's match that most of the texts share."""
    for pattern in patterns:
        counts = Counter(match[0] for text in texts if (match := regex.search(pattern, text)))
        for spelt, count in counts.most_common(1):
            if count >= _MOSTLY * len(texts):
                return str(spelt)
    return ""
