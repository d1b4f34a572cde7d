"""Of the ways in which a field's texts split in two, those that are a style or a topic.

A label's own words also split its rows, into plainer cases and less plain ones, or into its
sub-topics. The first leave no gap between the sides. The second are few words, or mark a small
part of the label. One that passes even so is left to its trial, which clears it if the model knows
the label as well without it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Ints, Labelled, Position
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
_LEAST_WORDS_A_TEXT = 1.4
_PART_OF_A_ROW = 0.7
_PLACED_ROWS = 200
_AT_ONE_END = 0.2
_AT_ONE_END_CREDIT = 0.4
_LEAST_LEFT = 0.5
_SAME = 0.6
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

    @cached_property
    def is_word(self) -> Bools:
        return np.array([*map(is_word, self.words)])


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

    def strength(self, credit: float = 0.0) -> float:
        return (min(self.gap[0] + credit, _WIDE_GAP) - _ONE_BELL) * self.link

    @cached_property
    def position(self) -> Position:
        """Where its words stand in its rows, against the other side's words in those rows."""
        weight_of = dict(zip(self.units.words, self.split.weights, strict=True))
        rows = [tokens(self.units.texts[row]) for row in np.flatnonzero(self.held)[:_PLACED_ROWS]]
        places = np.array([(n + 0.5) / len(words) for words in rows for n in range(len(words))])
        weights = np.array([weight_of.get(word, 0.0) for words in rows for word in words])
        own, other = (np.average(places, weights=x.clip(1e-9)) for x in (weights, -weights))
        return "random" if abs(own - other) < _AT_ONE_END else "end" if own > other else "start"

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
    def words_a_text(self) -> float:
        """How many words put a text on its side, in effect, on the side where more do."""
        words, found = self.units.bags.words, []
        for split in (self.split, self.split.reversed()):
            weights = np.maximum(split.weights, 0) ** 2
            sums, squares = (words[split.inside] @ weights**power for power in (1, 2))
            found.append(float(np.median(sums**2 / np.maximum(squares, 1e-9))))
        return max(found)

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
    found = [side for units in _units(rows, field) for side in _sides(units)]
    found = [side for side in found if _is_cue(side, is_pair=len(rows.inputs[0]) > 1)]
    kept: list[Side] = []
    for side in sorted(found, key=_preference, reverse=True):
        if not any(_are_one(side, other) for other in kept):
            kept.append(side)
    return kept[:_MOST_FOUND]


def _preference(side: Side) -> float:
    """Sentences can be moved and taken out, so they stand for the rows that they are in."""
    return float(side.link * side.gap[0] ** 0.5 * (1.5 if side.units.by_sentence else 1))


def _are_one(first: Side, second: Side) -> bool:
    """The same rows, or the same words, as when one is the clearest half of the other."""
    words = [side.importance * np.sign(side.split.weights) for side in (first, second)]
    cosine = words[0] @ words[1] / (np.linalg.norm(words[0]) * np.linalg.norm(words[1]))
    return bool(max(abs(agreement(first.held, second.held)), abs(float(cosine))) >= _SAME)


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


def _is_cue(side: Side, *, is_pair: bool) -> bool:
    own = side.units.classes == side.target
    if side.link < _LEAST_LINK or (own & side.held).sum() < LEAST_SIDE_ROWS:
        return False
    if abs(side.gap[1]) > _MOST_LEANING or side.strength(_AT_ONE_END_CREDIT) < _LEAST_STRENGTH:
        return False
    of_words = side.importance * side.units.is_word
    if of_words.max() >= _MOST_OF_ONE_WORD * of_words.sum():
        return False
    # Words that never come together are no hidden group. They are judged as a set, by meaning.
    if side.words_a_text < _LEAST_WORDS_A_TEXT:
        return False
    # What always opens or closes a text is seldom a matter of degree, so a narrower gap will do.
    if side.strength() < _LEAST_STRENGTH and side.position == "random":
        return False
    return is_pair or _label_left(side, own) >= _LEAST_LEFT  # half a pair need not show the label


def _label_left(side: Side, own: Bools) -> float:
    """How well its rows show their label without it, in standard deviations of the other rows.

    By naive Bayes, with each row left out of its own counts. For a sentence that is the task, as an
    injected instruction is to a guard, it is near 0.
    """
    units, words = side.units, side.units.bags.words
    if units.by_sentence:
        rest = (grouping(units.row_of).multiply(~side.split.inside).tocsr() @ words).sign()
    else:
        rest = words[:, ~side.split.owned]
    lengths = np.maximum(rest.sum(axis=1), 1)
    usual, inside, outside = lengths[own].sum() / lengths.sum(), rest.T @ own, rest.T @ ~own

    def scores(inside: Floats, outside: Floats) -> Floats:
        odds = (np.maximum(inside, 0) + 2 * usual) / (np.maximum(outside, 0) + 2 * (1 - usual))
        found: Floats = rest @ np.log(odds * (1 - usual) / usual) / np.sqrt(lengths)
        return found

    held, others = scores(inside - 1, outside)[own & side.held], scores(inside, outside - 1)[~own]
    return float((held.mean() - others.mean()) / max(others.std(), 1e-9))
