"""Two texts that share many of their words, or few."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from cuetrace.core.types import EVERY_SHAPE, PAIRED, Floats, Input, Labelled
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.threshold import ThresholdCue, best_thresholds
from cuetrace.data.text import is_word, join_tokens, token_spans, tokens, with_field

_COMMON = 0.02
_MOST_PLACES = 40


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

    def counter_rows(self, rows: Labelled, rng: np.random.Generator) -> Iterator[tuple[Input, int]]:
        """A real text beside itself with two words exchanged, and beside itself as it is.

        Both overlap wholly, and only the second still says the same (Min and others, 2020).
        """
        held = self.holds(rows.inputs)
        rivals = np.bincount(rows.classes, held + 1e-6)
        if self.style != "high" or self.target is None or self.target >= len(rivals):
            return
        rivals[self.target] = 0
        texts = [*dict.fromkeys(item[1] for item in rows.inputs)]
        counts = Counter(word for text in texts for word in {*tokens(text)})
        common = {word for word, count in counts.items() if count > _COMMON * len(texts) > 1}
        for text in (texts[n] for n in rng.permutation(len(texts))):
            if changed := _exchanged(text, common, rng):
                yield (text, changed), int(rivals.argmax())
                yield (text, text), self.target


def _exchanged(text: str, common: set[str], rng: np.random.Generator) -> str | None:
    """Two words that follow the same word and end a phrase, as in "the X is with the Y"."""
    spans = token_spans(text)
    words = [text[a:b].lower() for a, b in spans]
    is_rare = [*(is_word(word) and word not in common for word in words), False]
    places = [n for n in range(1, len(words)) if is_rare[n] and not is_rare[n + 1]]
    options = [
        (spans[a], spans[b])
        for a, b in combinations(places[:_MOST_PLACES], 2)
        if words[a - 1] == words[b - 1] and is_word(words[a - 1]) and words[a] != words[b]
        # With less between them they may be a list, "the X and the Y", whose order means nothing.
        if any(is_rare[a + 1 : b - 1])
    ]
    if not options:
        return None
    (a, b), (c, d) = options[rng.integers(len(options))]
    return text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]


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
