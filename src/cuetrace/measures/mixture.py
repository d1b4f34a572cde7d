"""Split texts into two sides that differ in many words at once, whatever their labels.

Each word's rate is taken to depend on a text's label or on its side, whichever explains the word
better. So the task's own words stay out of a split, and its words are counted over all the labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, xlogy

from cuetrace.core.types import Bools, Floats, Ints

_COMPONENTS = 4
_TAIL = 0.15
_LEAST_TEXTS = 30
_MOST_LABELS = 80
"""Each start costs a pass of every label's texts."""
_LEANING_Z = 2.5
_LEAST_WORDS = 6
_SEED_WORDS = 20
_MOST_OF_A_LABEL = 0.7
_PRIOR_TEXTS = 0.6
_LEAST_PRIOR = 0.02
_INDEPENDENT_WORDS = 60
"""Words come in bursts, so a text much longer than this says less than its length suggests."""
_ALIKE = 0.95
_LEAST_COMPARED = 3


class _Pass(NamedTuple):
    """When a word counts as the sides' own. Gains are in nats."""

    rounds: int
    least_gain: float
    lead: float
    """Over what the labels gain."""
    steepness: float


# A subject has many rare words, which only a lenient pass lets in. A style may have a few common
# ones, which those would drown.
_PASSES = _Pass(10, 2.0, -1.5, 1.0), _Pass(4, 4.0, 0.0, 2.0)


@dataclass(frozen=True)
class Bags:
    """Which words each text has, as a [texts, words] matrix of ones."""

    words: sparse.csr_array
    lengths: Floats
    """Rare words count here, though they have no column."""
    classes: Ints

    @cached_property
    def by_class(self) -> sparse.csr_array:
        """Multiplying by it sums over each class's texts."""
        return grouping(self.classes)

    @cached_property
    def class_counts(self) -> Floats:
        """[words, classes]"""
        found: Floats = (self.by_class @ self.words).toarray().T
        return found

    def class_means(self, values: Floats | Bools) -> Floats:
        """For each text, the mean over the texts of its class."""
        totals = self.by_class @ values.astype(np.float32)
        means: Floats = (totals.T / np.maximum(self.by_class.sum(axis=1), 1)).T[self.classes]
        return means


@dataclass(frozen=True)
class Split:
    """A text is inside if its `log_odds` are above 0."""

    weights: Floats
    per_word: float
    bias: float
    log_odds: Floats
    """Of the texts that it was fitted to, each judged without its own part in the weights."""
    owned: Bools
    """The words that the sides explain better than the labels do."""

    @property
    def inside(self) -> Bools:
        return self.log_odds > 0

    def reversed(self) -> "Split":
        return Split(-self.weights, -self.per_word, -self.bias, -self.log_odds, self.owned)


def log_odds(
    weight: Floats, length: Floats, per_word: Floats | float, bias: Floats | float
) -> Floats:
    """From the sum of the weights of a text's words, and their number."""
    found: Floats = (weight + per_word * length) / np.sqrt(1 + length / _INDEPENDENT_WORDS) + bias
    return found


def grouping(groups: Ints) -> sparse.csr_array:
    ones = np.ones(len(groups), np.float32)
    return sparse.csr_array((ones, (groups, np.arange(len(groups)))))


def find_splits(bags: Bags, texts_a_row: float, rng: np.random.Generator) -> list[Split]:
    """The distinct splits that are reached from many starts. Most of them mean nothing."""
    starts = np.stack([*_by_spread(bags, rng), *_by_label(bags, texts_a_row, rng)], axis=1)
    found: list[Split] = []
    for rules in _PASSES:
        splits = _distinct(list(_refined(bags, starts, rules)))
        if not splits:
            break
        found, starts = found + splits, np.stack([split.inside for split in splits], axis=1)
    return found


def separation(bags: Bags, split: Split, shares: Floats) -> tuple[float, float]:
    """The distance between the sides in standard deviations, among texts of one label.

    And how far the texts on one side still score by their label's share of rows that are inside,
    in such distances. That is near 0 for two kinds of text, and well above for a matter of degree.
    """
    lengths, inside = np.maximum(bags.lengths, 1), split.inside
    scores = (split.log_odds - split.bias) * np.sqrt(1 / lengths + 1 / _INDEPENDENT_WORDS)
    usual = bags.class_means(inside)
    # A text counts as far as its label has texts on the other side to compare it with.
    sides = inside * (1 - usual), ~inside * usual
    if sides[0].sum() < _LEAST_COMPARED:
        return 0.0, 0.0
    means = [np.average(scores, weights=side) for side in sides]
    variances = [
        np.average((scores - x) ** 2, weights=w) for x, w in zip(means, sides, strict=True)
    ]
    distance, mix = float(means[0] - means[1]), shares[bags.classes]
    mix = mix - np.where(inside, mix[inside].mean(), mix[~inside].mean())
    slope = float(mix @ scores / (mix @ mix + 1e-9))
    return distance / float(np.sqrt(np.mean(variances) + 1e-9)), slope / max(distance, 1e-9)


def agreement(first: Bools, second: Bools) -> float:
    """Their correlation, or 0 if either is constant."""
    a, b = float(first.mean()), float(second.mean())
    return float((first & second).mean() - a * b) / max((a * (1 - a) * b * (1 - b)) ** 0.5, 1e-9)


def _distinct(splits: list[Split]) -> list[Split]:
    splits = [split for split in splits if 0 < split.inside.mean() < 1]
    if len(splits) < 2:
        return splits
    alike = np.abs(np.corrcoef([split.inside for split in splits])) > _ALIKE
    return [split for n, split in enumerate(splits) if not alike[n, :n].any()]


def _by_spread(bags: Bags, rng: np.random.Generator) -> Iterator[Bools]:
    """Both ends of the directions in which texts of one label differ most."""
    rarity = 1 + np.log(len(bags.classes) / np.maximum(bags.words.sum(axis=0), 1))
    weighted = bags.words @ sparse.diags_array(rarity)
    weighted = sparse.diags_array(1 / np.sqrt(weighted @ rarity + 1e-9)) @ weighted
    for scores in _components(replace(bags, words=weighted), _COMPONENTS, rng).T:
        yield from (side > np.quantile(side, 1 - _TAIL) for side in (scores, -scores))


def _by_label(bags: Bags, texts_a_row: float, rng: np.random.Generator) -> Iterator[Bools]:
    """Texts with the words that lean to one label: any of the best, or those that come together.

    A side that fills few rows, or one sentence in many, is lost in the spread of all the texts.
    """
    counts, totals = bags.class_counts, bags.class_counts.sum(axis=1)
    shares, by_word = counts.sum(axis=0) / max(counts.sum(), 1), bags.words.tocsc()
    expected = totals[:, None] * shares
    every_z = (counts - expected) / np.sqrt(expected * (1 - shares) + 1)
    labels = np.flatnonzero(np.bincount(bags.classes) >= _LEAST_TEXTS)
    most_leaning = np.argsort(-(every_z[:, labels] > _LEANING_Z).sum(axis=0), kind="stable")
    for label in np.sort(labels[most_leaning[:_MOST_LABELS]]):
        own, count, share = bags.classes == label, counts[:, label], float(shares[label])
        z = every_z[:, label]
        leaning = np.flatnonzero((z > _LEANING_Z) & (count < own.sum() / 2))
        if len(leaning) < _LEAST_WORDS:
            continue
        odds = (count + 0.5) / (totals - count + 0.5) * (1 - share) / share
        weights = np.sqrt(np.maximum(np.log(odds[leaning]), 0))
        best = by_word[:, leaning[np.argsort(-z[leaning] * weights)[:_SEED_WORDS]]].sum(axis=1)
        yield best >= (2 if (best[own] >= 2).mean() * texts_a_row > 0.2 else 1)
        weighted = (by_word[:, leaning] @ sparse.diags_array(weights)).tocsr()
        some = Bags(weighted[own], bags.lengths[own], np.zeros(own.sum(), dtype=int))
        direction = some.words.T @ _components(some, 1, rng)[:, 0]
        scores = weighted @ (direction * np.sign(direction.sum()))
        yield scores > scores[own].mean()
        # A side can shrink to its rows, but seldom grows: half of it leaves its words to the label.
        yield own & (scores > np.quantile(scores[own], 1 - _MOST_OF_A_LABEL / texts_a_row))


def _components(bags: Bags, count: int, rng: np.random.Generator) -> Floats:
    """The texts' first principal components within labels, without making the matrix dense."""
    basis = rng.standard_normal((len(bags.classes), count + 4))
    for _ in range(4):
        spread = bags.words @ (bags.words.T @ basis)
        basis = np.linalg.qr(spread - bags.class_means(spread))[0]
    found: Floats = basis @ np.linalg.svd(bags.words.T @ basis, full_matrices=False)[2][:count].T
    return found


def _refined(bags: Bags, starts: Bools, rules: _Pass) -> Iterator[Split]:
    """Naive Bayes and its own answers by turns, for all the starts at once."""
    words, lengths, inside = bags.words, bags.lengths[:, None], starts
    totals = bags.class_counts.sum(axis=1, keepdims=True)
    by_labels = np.maximum(_gain_of_labels(bags) + rules.lead, rules.least_gain)[:, None]
    for _ in range(rules.rounds):
        ones = inside.astype(np.float32)
        share = np.clip(bags.lengths @ ones / max(lengths.sum(), 1), 1e-4, 1 - 1e-4)
        within = words.T @ ones
        outside = totals - within
        owned = expit(rules.steepness * (_gain(within, totals, share) - by_labels))
        per_word = (owned * (outside / (1 - share) - within / share)).sum(axis=0) / lengths.sum()
        within, outside = (
            count + _PRIOR_TEXTS * side + 0.05
            for count, side in ((within, share), (outside, 1 - share))
        )
        weights = owned * np.log(within / outside * (1 - share) / share)
        # A text's own words would otherwise keep it on whichever side it started on.
        if_inside = words @ (weights - owned / np.maximum(within - 0.5, 0.5))
        if_outside = words @ (weights + owned / np.maximum(outside - 0.5, 0.5))
        scores = log_odds(np.where(inside, if_inside, if_outside), lengths, per_word, 0.0)
        inside = scores + _prior(bags.class_means(inside)) > 0
    # In use a text's label is unknown, so all labels get one prior.
    for n, bias in enumerate(_prior(inside.mean(axis=0)).tolist()):
        yield Split(weights[:, n], float(per_word[n]), bias, scores[:, n] + bias, owned[:, n] > 0.5)


def _prior(share: Floats) -> Floats:
    found: Floats = logit(np.clip(share, _LEAST_PRIOR, 1 - _LEAST_PRIOR))
    return found


def _gain(count: Floats, total: Floats, share: Floats) -> Floats:
    """The log-likelihood that a word gains from a rate of its own in that share of the text."""
    count, rest, total = count, total - count, np.maximum(total, 1)
    found: Floats = count * np.log(count / (total * share) + 1e-12)
    return found + rest * np.log(rest / (total * (1 - share)) + 1e-12)


def _gain_of_labels(bags: Bags) -> Floats:
    """By the best label alone, or by all of them, which costs a nat for each further one."""
    counts, totals = bags.class_counts, bags.class_counts.sum(axis=1, keepdims=True)
    shares = np.clip(counts.sum(axis=0) / max(counts.sum(), 1), 1e-6, 1 - 1e-6)
    by_all = xlogy(counts, counts / (np.maximum(totals, 1) * shares)).sum(axis=1)
    found: Floats = np.maximum(_gain(counts, totals, shares).max(axis=1), by_all - len(shares) + 2)
    return found
