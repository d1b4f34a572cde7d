"""Repeated splits, and a probe's score over them."""

from dataclasses import dataclass

import numpy as np

from cuetrace.core.classes import rank_in_class
from cuetrace.core.types import Floats, Ints
from cuetrace.measures.intervals import Estimate, from_resamples, proportion, resampled_means

Split = tuple[Ints, Ints]
"""The rows to fit on, and the rows to test on."""

UNTESTED = -1


@dataclass(frozen=True)
class ProbeScore:
    accuracy: Estimate
    """Balanced, and averaged over the repeats."""
    repeats: list[float]


def balanced_sample(labels: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Rows from each label in turn, for as long as it has any."""
    order = rng.permutation(len(labels))
    return np.sort(order[np.argsort(rank_in_class(labels[order]), kind="stable")[:size]])


def random_split(labels: Ints, most: int | None, rng: np.random.Generator) -> Split:
    """Half of each label on each side, and at most `most` rows a side."""
    order = rng.permutation(len(labels))
    rank = rank_in_class(labels[order])
    order, rank = order[np.argsort(rank, kind="stable")], np.sort(rank)
    return order[rank % 2 == 0][:most], order[rank % 2 == 1][:most]


def group_split(labels: Ints, groups: Ints, rng: np.random.Generator) -> Split:
    """Whole groups on each side, with those that lean to each label shared out evenly."""
    names = np.unique(groups)
    leaning = np.array([np.bincount(labels[groups == name]).argmax() for name in names])
    fitting = np.isin(groups, names[random_split(leaning, None, rng)[0]])
    return np.flatnonzero(fitting), np.flatnonzero(~fitting)


def score_predictions(predicted: Ints, labels: Ints, groups: Ints | None = None) -> ProbeScore:
    """`predicted` is [repeats, rows]. With `groups`, the interval resamples whole groups."""
    tested = predicted != UNTESTED
    weights = np.array([_class_weights(labels, rows) for rows in tested])
    credit = weights * (predicted == labels)
    value, rows = float(np.clip(credit.sum() / len(tested), 0, 1)), int(tested.any(axis=0).sum())
    # Repeats reuse rows, so the interval counts each row once.
    estimate = proportion(value * rows, rows)
    low, high = estimate.interval
    if groups is not None:
        sums = [np.bincount(groups, part.sum(axis=0)) for part in (credit, weights)]
        means = resampled_means(np.column_stack(sums).astype(np.float64)[sums[1] > 0])
        resampled = from_resamples(value, means[:, 0] / means[:, 1])
        low, high = min(low, resampled.low), max(high, resampled.high)
    repeats = np.clip(credit.sum(axis=1), 0, 1).tolist()
    return ProbeScore(Estimate(value, min(low, value), max(high, value)), repeats)


def _class_weights(labels: Ints, tested: Floats) -> Floats:
    sizes = np.bincount(labels, tested)
    weights: Floats = tested / np.maximum(sizes, 1)[labels] / np.count_nonzero(sizes)
    return weights
