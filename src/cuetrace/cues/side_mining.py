"""Of the ways in which a field's texts split in two, those that are a style or a topic.

A label's own words also split its rows, into plainer cases and less plain ones, or into its
sub-topics. The first leave no gap between the sides. The second are few words, or mark a small
part of the label, or are all that their rows have to show the label by.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Ints, Labelled
from cuetrace.data.sampling import stratified
from cuetrace.data.text import is_word, sentence_spans, tokens
from cuetrace.measures.mixture import Bags, Split, agreement, find_splits, grouping, separation

LEAST_SIDE_ROWS = 20
"""The rows of its label that a style or a topic must be in."""

_MOST_ROWS = 8000
_MOST_CHARACTERS = 2_500_000
_LEAST_SAMPLE = 600
_LEAST_WORD_ROWS = 3
_SEVERAL_SENTENCES = 1.1
_LEAST_LINK = 0.35
_ONE_BELL = 2.65
"""The separation of the two halves of one normal distribution."""
_WIDE_GAP = 4.0
_LEAST_STRENGTH = 0.4
_MOST_LEANING = 0.2
_MOST_OF_ONE_WORD = 0.18
_PART_OF_A_ROW = 0.7
_MIXED = 0.08
_LEAST_TRANSFER = 0.6
_LEAST_COMPARED = 10
_SAME_ROWS = 0.6
_MOST_FOUND = 3


@dataclass(frozen=True)
class Units:
    """Whole texts, or their sentences."""

    bags: Bags
    row_of: Ints
    words: list[str]
    texts: list[str]
    """Of the rows."""
    classes: Ints
    by_sentence: bool


@dataclass(frozen=True)
class Side:
    """One side of a split, and what it has to do with the labels."""

    units: Units
    split: Split

    @cached_property
    def held(self) -> Bools:
        rows = len(self.units.classes)
        found: Bools = np.bincount(self.units.row_of, self.split.inside, rows) > 0
        return found

    @cached_property
    def shares(self) -> Floats:
        """A label of a few rows is drawn to the share of all, or chance would give it a link."""
        sizes = np.bincount(self.units.classes)
        extra = np.maximum(LEAST_SIDE_ROWS - sizes, 0)
        counts = np.bincount(self.units.classes, self.held)
        found: Floats = (counts + extra * self.held.mean()) / (sizes + extra)
        return found

    @property
    def target(self) -> int:
        return int(self.shares.argmax())

    @property
    def link(self) -> float:
        return float(np.ptp(self.shares))

    @cached_property
    def gap(self) -> tuple[float, float]:
        """The sides' separation, and how far a side's texts still lean by label, in gaps."""
        return separation(self.units.bags, self.split, self.shares)

    @property
    def strength(self) -> float:
        return (min(self.gap[0], _WIDE_GAP) - _ONE_BELL) * self.link

    @cached_property
    def rates(self) -> tuple[Floats, Floats]:
        """The share of the texts on this side that have each word, and on the other."""
        words, inside = self.units.bags.words.T, self.split.inside
        return words @ inside / inside.sum(), words @ ~inside / (~inside).sum()

    @cached_property
    def importance(self) -> Floats:
        """How much of the distance between the sides each word makes."""
        found: Floats = np.maximum(self.split.weights * (self.rates[0] - self.rates[1]), 0)
        return found

    @cached_property
    def part(self) -> float:
        """How much of its rows it fills."""
        lengths, row_of = self.units.bags.lengths, self.units.row_of
        inside, whole = (np.bincount(row_of, lengths * x) for x in (self.split.inside, 1))
        return float((inside[inside > 0] / whole[inside > 0]).mean())


def find_sides(rows: Labelled, field: int) -> list[Side]:
    """The same for every seed, so that a finding keeps its name from one audit to the next."""
    characters = sum(len(item[field]) for item in rows.inputs)
    size = max(len(rows) * _MOST_CHARACTERS // max(characters, 1), _LEAST_SAMPLE)
    rows = rows.take(stratified(rows.classes, min(size, _MOST_ROWS), rng_for("sides")))
    if (np.bincount(rows.classes) >= LEAST_SIDE_ROWS).sum() < 2:
        return []
    found = [side for units in _units(rows, field) for side in _sides(units) if _is_cue(side)]
    kept: list[Side] = []
    # Sentences can be moved and taken out, so they stand for the rows that they are in.
    for side in sorted(found, key=lambda x: -x.strength * (1.5 if x.units.by_sentence else 1)):
        if all(abs(agreement(side.held, other.held)) < _SAME_ROWS for other in kept):
            kept.append(side)
    return kept[:_MOST_FOUND]


def _units(rows: Labelled, field: int) -> Iterator[Units]:
    texts, numbers = [item[field] for item in rows.inputs], dict[str, int]()
    longest = _MOST_CHARACTERS // _LEAST_SAMPLE * 4
    flat, ends, rows_of = list[int](), [0], []
    for row, text in enumerate(texts):
        for start, end in sentence_spans(text[:longest]) or [(0, 0)]:
            words = dict.fromkeys(tokens(text[start:end]))
            flat += [numbers.setdefault(word, len(numbers)) for word in words]
            ends.append(len(flat))
            rows_of.append(row)
    shape, row_of = (len(rows_of), len(numbers)), np.array(rows_of)
    sentences = sparse.csr_array((np.ones(len(flat), np.float32), flat, ends), shape=shape)
    whole = (grouping(row_of) @ sentences).sign()
    common = whole.sum(axis=0) >= _LEAST_WORD_ROWS
    known = [word for word, is_common in zip(numbers, common, strict=True) if is_common]
    views = [(whole, np.arange(len(texts)))] if known else []
    if known and len(row_of) >= _SEVERAL_SENTENCES * len(texts):
        views.append((sentences, row_of))
    for matrix, places in views:
        bags = Bags(matrix[:, common], matrix.sum(axis=1), rows.classes[places])
        yield Units(bags, places, known, texts, rows.classes, matrix is sentences)


def _sides(units: Units) -> Iterator[Side]:
    for split in find_splits(units.bags, len(units.row_of) / len(units.texts), rng_for("splits")):
        both = Side(units, split), Side(units, split.reversed())
        if units.by_sentence:
            yield from (side for side in both if side.part <= _PART_OF_A_ROW)
        elif both[0].link >= _LEAST_LINK:
            yield max(both, key=_markedness)


def _markedness(side: Side) -> tuple[float, float]:
    """A side that few labels have is the one to name, and else the one with words of its own."""
    middle = (side.shares.max() + side.shares.min()) / 2
    is_rare = np.mean(side.shares > middle) <= 1 / 3
    return is_rare, float(np.maximum(side.split.weights, 0) ** 2 @ side.rates[0])


def _is_cue(side: Side) -> bool:
    own = side.units.classes == side.target
    if side.link < _LEAST_LINK or (own & side.held).sum() < LEAST_SIDE_ROWS:
        return False
    if side.strength < _LEAST_STRENGTH or side.gap[1] > _MOST_LEANING:
        return False
    of_words = side.importance * np.array([*map(is_word, side.units.words)])
    if of_words.max() >= _MOST_OF_ONE_WORD * of_words.sum():
        return False
    is_shared = ((side.shares > _MIXED) & (side.shares < 1 - _MIXED)).sum() > 1
    return bool(is_shared) or _transfer(side, own) >= _LEAST_TRANSFER


def _transfer(side: Side, own: Bools) -> float:
    """How well the rest of a row shows its label, to one who learned the label on the other side.

    It is 1 if as well as on that side, and near 0 if the label is two things under one name.
    """
    units, words = side.units, side.units.bags.words
    if units.by_sentence:
        rest = (grouping(units.row_of).multiply(~side.split.inside).tocsr() @ words).sign()
    else:
        rest = words[:, ~side.split.owned]
    if (own & ~side.held).sum() < _LEAST_COMPARED:  # then only sentences have two sides
        margins = _margins(rest, own, np.ones_like(own))
        return float(units.by_sentence and margins[own].mean() > margins[~own].std())
    margins = _margins(rest, own, ~own | ~side.held)
    return float(margins[own & side.held].mean() / max(margins[own & ~side.held].mean(), 1e-9))


def _margins(words: sparse.csr_array, own: Bools, fitted: Bools) -> Floats:
    """Naive Bayes, with each row left out of its own counts, from the mean of the other labels."""
    lengths = np.maximum(words.sum(axis=1), 1)
    usual = lengths[own & fitted].sum() / lengths[fitted].sum()
    inside, outside = words.T @ (own & fitted), words.T @ (~own & fitted)

    def scores(inside: Floats, outside: Floats) -> Floats:
        odds = (np.maximum(inside, 0) + 2 * usual) / (np.maximum(outside, 0) + 2 * (1 - usual))
        found: Floats = words @ np.log(odds * (1 - usual) / usual) / np.sqrt(lengths)
        return found

    left_out = np.where(own, scores(inside - 1, outside), scores(inside, outside - 1))
    margins: Floats = np.where(fitted, left_out, scores(inside, outside))
    return margins - float(margins[~own].mean())
