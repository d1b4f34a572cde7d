"""Two texts that share many of their words, or few."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuetrace.core.types import Bools, Floats, Input, Ints
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.nominating import beyond, in_steps, tails
from cuetrace.data.text import is_word, tokens


@dataclass(frozen=True)
class Overlap(Cue):
    kind, of_one_field, threshold_format = "overlap", False, "{:.0%} of words"
    ablation_name = "Paired with another row's first text"

    style: str = "high"
    threshold: float = 0.0

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return beyond(overlaps(inputs), self.style, self.threshold)

    def strata(self, inputs: Sequence[Input]) -> Ints:
        return in_steps(overlaps(inputs), self.holds(inputs))

    def ablate(self, rows: Sequence[Input], donors: Sequence[Input]) -> list[Input]:
        """Overlap cannot be stripped, but another row's first text has less."""
        return [(donor[0], row[1]) for row, donor in zip(rows, donors, strict=True)]

    def described(self) -> dict[str, Any]:
        return {"threshold": self.threshold}


@FINDERS.register
class OverlapFinder(Finder):
    cue = Overlap

    def nominate(self) -> Iterator[Nominee]:
        if len(self.search.fields) == 2:
            yield from tails(
                overlaps(self.search.mined.inputs),
                self.search.mined,
                lambda style, cut: Overlap(f"{style} word overlap", 1, style=style, threshold=cut),
            )


def overlaps(inputs: Sequence[Input]) -> Floats:
    """The share of the shorter text's words that the other text has too."""
    shares = []
    for item in inputs:
        first, second = ({word for word in tokens(text) if is_word(word)} for text in item)
        shares.append(len(first & second) / max(min(len(first), len(second)), 1))
    return np.array(shares)
