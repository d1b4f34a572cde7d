"""The data in which cues are looked for and tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Ints, Labelled, MakeRoom
from cuetrace.cues.corpus import Corpus, association
from cuetrace.data.sampling import stratified
from cuetrace.data.text import is_word

_MOST_MINED_ROWS = 100_000
_MOST_MINED_CHARACTERS = 20_000_000
_SCREENING_SHARE = 0.25
_NEUTRAL_WORDS = 200


@dataclass(frozen=True)
class SearchData:
    fields: tuple[str, ...]
    evaluation: Labelled
    training: Labelled | None
    make_room: MakeRoom
    seed: int = 0

    @property
    def source(self) -> Labelled:
        """Where cues are nominated from."""
        return self.evaluation if self.training is None else self.training

    @cached_property
    def mined(self) -> Labelled:
        """The source, or a sample of a huge one, which keeps time and memory bounded."""
        characters = sum(len(text) for item in self.source.inputs for text in item)
        size = min(
            _MOST_MINED_ROWS, len(self.source) * _MOST_MINED_CHARACTERS // max(characters, 1)
        )
        return self.source.take(stratified(self.source.classes, size, rng_for("mine", self.seed)))

    @cached_property
    def corpora(self) -> list[Corpus]:
        return [Corpus(self.mined, field) for field in range(len(self.fields))]

    @cached_property
    def screening_rows(self) -> Ints:
        """Eval rows that pick the candidates. They are never used to measure the survivors."""
        return split_rows(len(self.evaluation), self.seed)[0]

    @cached_property
    def fresh_rows(self) -> Ints:
        return split_rows(len(self.evaluation), self.seed)[1]

    @cached_property
    def neutral_words(self) -> list[list[str]]:
        """For each field, common words that go with no label."""
        return [_neutral_words(corpus) for corpus in self.corpora]


def split_rows(rows: int, seed: int) -> list[Ints]:
    """The eval rows for screening, and the fresh ones."""
    return np.split(rng_for("trials", seed).permutation(rows), [round(_SCREENING_SHARE * rows)])


def _neutral_words(corpus: Corpus) -> list[str]:
    words = [number for number, word in enumerate(corpus.words) if word and is_word(word)]
    held = corpus.word_counts.sum(axis=1)
    common = sorted(words, key=lambda number: -held[number])[: 4 * _NEUTRAL_WORDS]
    if not common:
        return ["."]
    counts = corpus.word_counts[common].toarray()
    sizes = corpus.class_sizes.astype(np.float64)
    leaning = association(counts, held[common, None], sizes, len(corpus.texts)).max(axis=1)
    calmest = np.argsort(leaning, kind="stable")[: max(1, len(common) // 4)]
    return [corpus.words[common[index]] for index in calmest]
