"""One field of a dataset as an array of token numbers, for counting phrases quickly."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from cuetrace.core.types import Floats, Ints, Labelled, Position
from cuetrace.data.text import token_spans, tokens

LEAST_ROWS = 5
"""The rows of a label that a cue must be in to be nominated."""

EDGE = 0
"""The token between one text and the next."""


class Corpus:
    def __init__(self, rows: Labelled, field: int) -> None:
        self.field, self.classes = field, rows.classes
        self.texts = [item[field] for item in rows.inputs]
        numbers, flat, sizes = {"": EDGE}, [EDGE], []
        for text in self.texts:
            words = tokens(text)
            flat += [numbers.setdefault(word, len(numbers)) for word in words]
            flat.append(EDGE)
            sizes.append(len(words) + 1)
        self.numbers, self.words = numbers, list(numbers)
        self.flat: Ints = np.array(flat, dtype=np.int64)
        self.row_of: Ints = np.concatenate([[0], np.repeat(np.arange(len(sizes)), sizes)])
        self.starts: Ints = np.cumsum([1, *sizes[:-1]])
        self.class_sizes: Ints = np.bincount(self.classes)
        self._spans: dict[int, Ints] = {}

    def number(self, text: str) -> list[int]:
        """A phrase's token numbers, with -1 for a word that the corpus lacks."""
        return [self.numbers.get(word, -1) for word in tokens(text)]

    def occurrences(self, phrase: Sequence[int]) -> Ints:
        """The places in `flat` where the phrase starts."""
        order, in_order = self._by_token
        places = order[slice(*np.searchsorted(in_order, [phrase[0], phrase[0] + 1]))]
        places = places[places < len(self.flat) - len(phrase)]
        for offset, token in enumerate(phrase[1:], 1):
            places = places[self.flat[places + offset] == token]
        return places

    @cached_property
    def _by_token(self) -> tuple[Ints, Ints]:
        """With many labels there are many phrases, and each must not cost a pass of the corpus."""
        order = np.argsort(self.flat, kind="stable")
        return order, self.flat[order]

    def rows_with(self, text: str) -> int:
        return len(np.unique(self.row_of[self.occurrences(self.number(text))]))

    def spelling(self, place: int, length: int) -> str:
        """The text at a place, as its author wrote it."""
        row = int(self.row_of[place])
        if row not in self._spans:
            edges = chain.from_iterable(token_spans(self.texts[row]))
            self._spans[row] = np.fromiter(edges, np.int32).reshape(-1, 2)
        spans, first = self._spans[row], place - int(self.starts[row])
        last = min(first + length, len(spans)) - 1
        return self.texts[row][spans[min(first, last)][0] : spans[last][1]]

    def rows_by_class(self, places: Ints, items: Ints, count: int) -> sparse.csr_array:
        """[items, classes]: how many rows hold each item, given the item at each place."""
        # Asking for counts makes NumPy sort, which is many times quicker here than its hashing.
        pairs, _ = np.unique(items * len(self.texts) + self.row_of[places], return_counts=True)
        item, row = np.divmod(pairs, len(self.texts))
        shape = (count, len(self.class_sizes))
        return sparse.csr_array((np.ones(len(pairs)), (item, self.classes[row])), shape=shape)

    def closeness(self, texts: Sequence[str]) -> Floats:
        """[texts, classes]: the cosine with each class's TF-IDF vector, times the text's length."""
        idf = 1 + np.log((1 + len(self.texts)) / (1 + self.word_rows))
        centres = self.word_counts * idf[:, None]
        cells = [
            (row, self.numbers[word])
            for row, text in enumerate(texts)
            for word in dict.fromkeys(tokens(text))
            if word in self.numbers
        ]
        rows, words = np.array(cells, dtype=int).reshape(-1, 2).T
        bags = sparse.csr_array((idf[words], (rows, words)), shape=(len(texts), len(idf)))
        lengths = np.sqrt((centres * centres).sum(axis=0))
        found: Floats = (bags @ centres).toarray() / np.maximum(lengths, 1e-12)
        return found

    @cached_property
    def neighbours(self) -> tuple[Ints, Ints]:
        """Every pair of neighbouring tokens as one number, sorted, and the pair at each place."""
        return np.unique(self.flat[:-1] * len(self.words) + self.flat[1:], return_inverse=True)

    @cached_property
    def neighbour_counts(self) -> Ints:
        return np.bincount(self.neighbours[1])

    @cached_property
    def gaps(self) -> dict[Position, Ints]:
        """The places of the neighbours that open a text, that close one, and that are inside."""
        opens, closes = self.flat[:-1] == EDGE, self.flat[1:] == EDGE
        start, end, inside = map(np.flatnonzero, (opens, closes, ~(opens | closes)))
        return {"start": start, "end": end, "random": inside}

    @cached_property
    def word_counts(self) -> sparse.csr_array:
        places = np.flatnonzero(self.flat != EDGE)
        return self.rows_by_class(places, self.flat[places], len(self.words))

    @cached_property
    def bags(self) -> sparse.csc_array:
        """[rows, words]: 1 where a row holds a word."""
        ones, shape = np.ones(len(self.flat), np.float32), (len(self.texts), len(self.words))
        return sparse.csc_array((ones, (self.row_of, self.flat)), shape=shape).sign()

    @cached_property
    def word_rows(self) -> Floats:
        found: Floats = self.word_counts.sum(axis=1)
        return found


def association(inside: Any, held: Any, class_size: Any, total: Any) -> Floats:
    """How strongly an item goes with a class: the signed root of the G statistic, a z-score.

    It compares the item's rate in the class with its rate elsewhere, so class balance drops out.
    The counts, or arrays of them, are of the class's rows with it, all rows with it, and the class.
    """
    inside, held, class_size = (np.asarray(x, np.float64) for x in (inside, held, class_size))
    cells = (inside, held - inside, class_size - inside, total - held - class_size + inside)
    margins = (held, total - held, class_size, total - class_size)
    g = sum(xlogy(c, c) for c in cells) - sum(xlogy(m, m) for m in margins) + xlogy(total, total)
    z: Floats = np.sign(inside * total - held * class_size) * np.sqrt(np.maximum(2 * g, 0))
    return z


def rows_to_reach(z: Any, class_sizes: Ints) -> Ints:
    """For each class, the fewest of its rows that an item found nowhere else needs for a z-score.

    It is one more than the class has, if all of them are too few.
    """
    found, total = [], int(class_sizes.sum())
    for size, least in zip(class_sizes, np.broadcast_to(z, len(class_sizes)), strict=True):
        rows = np.arange(size + 1)
        found.append(np.searchsorted(association(rows, rows, size, total), least))
    return np.array([max(rows, LEAST_ROWS) for rows in found], dtype=int)
