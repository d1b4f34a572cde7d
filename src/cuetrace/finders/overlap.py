"""Two texts that share many of their words, or few."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cuetrace.core.types import EVERY_SHAPE, PAIRED, Floats, Input
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.threshold import ThresholdCue, best_thresholds
from cuetrace.data.text import is_word, join_tokens, tokens, with_field


@dataclass(frozen=True)
class Overlap(ThresholdCue):
    kind, of_one_field, threshold_format = "overlap", False, "{:.0%} of words"
    ablation_name = "Paired with another row's first text"

    def measure(self, inputs: Sequence[Input]) -> Floats:
        return overlaps(inputs)

    def ablate(self, rows: Sequence[Input], donors: Sequence[Input]) -> list[Input]:
        """Overlap cannot be stripped, but another row's first text has less."""
        return [(donor[0], *row[1:]) for row, donor in zip(rows, donors, strict=True)]

    def ablation_control(self, row: Input, bare: Input) -> Input:
        """The other row's text gets the words that made the overlap."""
        kept = set(tokens(row[1]))
        return with_field(
            bare, 0, join_tokens([bare[0], *(x for x in tokens(row[0]) if x in kept)])
        )


@FINDERS.register
class OverlapFinder(Finder):
    cue = Overlap
    shapes = EVERY_SHAPE

    @property
    def can_search(self) -> bool:
        return len(self.search.fields) == 2

    def nominate(self) -> Iterator[Nominee]:
        high = Overlap("high word overlap", 1)
        found = best_thresholds(high, "low word overlap", self.search.mined)
        # Of two answers, one with little overlap losing is one with much winning.
        yield from islice(found, 1 if self.search.shape in PAIRED else None)


def overlaps(inputs: Sequence[Input]) -> Floats:
    """The share of the shorter text's words that the other text has too."""
    shares = []
    for item in inputs:
        first, second = ({word for word in tokens(text) if is_word(word)} for text in item[:2])
        shares.append(len(first & second) / max(min(len(first), len(second)), 1))
    return np.array(shares)
