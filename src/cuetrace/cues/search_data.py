"""The data in which cues are looked for and tested."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cuetrace.core.classes import rank_in_class
from cuetrace.core.digest import rng_for
from cuetrace.core.pairs import ANSWER
from cuetrace.core.types import (
    PAIRED,
    Embed,
    Floats,
    Input,
    Ints,
    Labelled,
    MakeRoom,
    Moved,
    Predict,
    Shape,
    flips_to,
)
from cuetrace.cues.corpus import Corpus, association
from cuetrace.cues.phrase_mining import MOST_PHRASES, MinedPhrases, mine_phrases
from cuetrace.data.sampling import stratified
from cuetrace.data.text import is_word

_MOST_MINED_ROWS = 100_000
_MOST_MINED_CHARACTERS = 20_000_000
_CALLS_TO_EXPLORE = 6000
_BY_SIDE = (3000, 1500)
_SCREENING_SHARE = 0.25
_COMMON_WORDS = 800
_DOSE_ROWS = 300
_FEW_LABELS = 10


@dataclass(frozen=True)
class SearchData:
    fields: tuple[str, ...]
    evaluation: Labelled
    training: Labelled | None
    make_room: MakeRoom
    seed: int = 0
    labels: Sequence[str] = ()
    embed: Embed | None = None
    """The reference's encoder, if there is one."""
    predict: Predict | None = None
    """The model, once it has been trained."""
    accepts: Callable[[str], bool] = lambda _: False
    max_override: float | None = None
    noise: float = 0.0
    calls_left: Callable[[], float] = lambda: math.inf
    other_labels: Sequence[str] = ()
    """The rest of a multi-label head's. Only the second class, the label, then has cues."""
    most_mined: int = _MOST_MINED_ROWS
    seeks_sides: bool = True
    """Whether to look for styles and topics, which takes many rows and the true labels."""
    moved: Moved = flips_to
    """What the task counts as an edit's effect."""
    shape: Shape = "classes"

    @property
    def cue_fields(self) -> Sequence[int]:
        """Both answers of a pair have its prompt, so no cue there can favour one."""
        return (ANSWER,) if self.shape in PAIRED else range(len(self.fields))

    @cached_property
    def may_explore(self) -> bool:
        """Whether there are calls to spare for cues that the data does not point to."""
        return self.calls_left() >= _CALLS_TO_EXPLORE

    @cached_property
    def mined(self) -> Labelled:
        """The distinct rows that cues are nominated from. A sample of huge data bounds the cost."""
        source = self.evaluation if self.training is None else self.training
        if self.other_labels:  # each label is searched in turn, and most rows lack it
            order = rng_for("mine", self.seed).permutation(len(source))
            sides = (order[source.classes[order] == k][:most] for k, most in enumerate(_BY_SIDE))
            source = source.take(np.sort(np.concatenate(list(sides))))
        characters = sum(len(text) for item in source.inputs for text in item)
        size = min(self.most_mined, len(source) * _MOST_MINED_CHARACTERS // max(characters, 1))
        sample = source.take(stratified(source.classes, size, rng_for("mine", self.seed)))
        return sample.take(sample.distinct)

    @cached_property
    def corpora(self) -> list[Corpus]:
        return [Corpus(self.mined, field) for field in range(len(self.fields))]

    @cached_property
    def phrases(self) -> list[MinedPhrases]:
        """For each field, those that go with a label."""
        return [mine_phrases(corpus, MOST_PHRASES) for corpus in self.corpora]

    def as_read(self, target: int | None) -> list[Input]:
        """Some mined rows of a class, cut to the part that the model reads."""
        if target not in self._read:
            rows = np.flatnonzero(self.mined.classes == target)
            some = rng_for("dose", self.seed).permutation(rows)[:_DOSE_ROWS]
            self._read[target] = self.make_room(self.mined.take(some).inputs, "")
        return self._read[target]

    @cached_property
    def _read(self) -> dict[int | None, list[Input]]:
        return {}

    @cached_property
    def screening_rows(self) -> Ints:
        """Eval rows that pick the candidates. They are never used to measure the survivors."""
        return split_rows(self.evaluation, self.seed)[0]

    @cached_property
    def fresh_rows(self) -> Ints:
        return split_rows(self.evaluation, self.seed)[1]

    @cached_property
    def has_many_labels(self) -> bool:
        return len(np.unique(self.evaluation.classes)) > _FEW_LABELS

    @cached_property
    def resemblance(self) -> Floats:
        """[eval rows, classes]: how close a row's words are to a class's, over its closest."""
        fields = zip(self.corpora, zip(*self.evaluation.inputs, strict=True), strict=True)
        scores = np.sum([corpus.closeness(texts) for corpus, texts in fields], axis=0)
        found: Floats = scores / np.maximum(scores.max(axis=1, keepdims=True), 1e-12)
        return found

    @cached_property
    def errors(self) -> tuple[Labelled, Ints]:
        """The screening rows that the model gets wrong, and the class that it gives each."""
        if self.predict is None:
            return Labelled([], np.zeros(0, dtype=int)), np.zeros(0, dtype=int)
        rows = self.evaluation.take(self.screening_rows)
        predicted = self.predict(rows.inputs).argmax(axis=1)
        wrong = np.flatnonzero(predicted != rows.classes)
        return rows.take(wrong), predicted[wrong]

    @cached_property
    def common_words(self) -> list[list[str]]:
        """For each field, commonest first."""
        found = []
        for corpus in self.corpora:
            words = (corpus.words[n] for n in np.argsort(-corpus.word_rows, kind="stable"))
            found.append([w for w in words if w and is_word(w)][:_COMMON_WORDS] or ["."])
        return found

    @cached_property
    def neutral_words(self) -> list[list[str]]:
        """For each field, common words that go with no label."""
        return list(map(_least_correlated, self.common_words, self.corpora))


def split_rows(data: Labelled, seed: int) -> list[Ints]:
    """The distinct rows for screening, and the fresh ones. In each, the labels take turns."""
    shuffled = rng_for("trials", seed).permutation(data.distinct)
    parts = np.split(shuffled, [round(_SCREENING_SHARE * len(shuffled))])
    return [rows[np.argsort(rank_in_class(data.classes[rows]), kind="stable")] for rows in parts]


def _least_correlated(words: list[str], corpus: Corpus) -> list[str]:
    numbers = [corpus.numbers.get(word, 0) for word in words]
    counts, sizes = corpus.word_counts[numbers].toarray(), corpus.class_sizes
    leaning = association(counts, corpus.word_rows[numbers, None], sizes, len(corpus.texts))
    order = np.argsort(leaning.max(axis=1), kind="stable")
    return [words[index] for index in order[: max(1, len(words) // 4)]]
