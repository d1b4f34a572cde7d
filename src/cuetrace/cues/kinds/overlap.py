"""Two texts that share many of their words, or few."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuetrace.core.types import Bools, Floats, Input, Ints
from cuetrace.cues.kind import KINDS, Cue, Nominee
from cuetrace.cues.nominating import beyond, in_steps, tails
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import is_word, tokens


@KINDS.register
@dataclass(frozen=True)
class Overlap(Cue):
    kind, order, of_one_field = "overlap", 40, False
    cure_name = "Paired with another row's first text"

    style: str = "high"
    threshold: float = 0.0

    @classmethod
    def nominate(cls, search: SearchData) -> Iterator[Nominee]:
        if len(search.fields) == 2:
            yield from tails(
                overlaps(search.mined.inputs),
                search.mined,
                lambda style, cut: cls(f"{style} word overlap", 1, style=style, threshold=cut),
            )

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return beyond(overlaps(inputs), self.style, self.threshold)

    def strata(self, inputs: Sequence[Input]) -> Ints:
        return in_steps(overlaps(inputs), self.holds(inputs))

    def cure(self, item: Input, stranger: Input) -> Input:
        """Overlap cannot be stripped, but another row's first text has less."""
        return stranger[0], item[1]

    @classmethod
    def threshold_name(cls, threshold: float) -> str:
        return f"{threshold:.0%} of words"

    def described(self) -> dict[str, Any]:
        return {"threshold": self.threshold}


def overlaps(inputs: Sequence[Input]) -> Floats:
    """The share of the shorter text's words that the other text has too."""
    shares = []
    for item in inputs:
        first, second = ({word for word in tokens(text) if is_word(word)} for text in item)
        shares.append(len(first & second) / max(min(len(first), len(second)), 1))
    return np.array(shares)
