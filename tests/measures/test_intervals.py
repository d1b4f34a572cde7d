import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import balanced_accuracy_score

from cuetrace.measures.intervals import (
    balanced_share,
    difference,
    mean,
    paired_difference,
    proportion,
)
from cuetrace.measures.selection import Scored, choose_checkpoint


@pytest.mark.parametrize(("hits", "total"), [(0, 10), (10, 10), (37, 120)])
def test_a_proportion_has_scipys_wilson_interval(hits, total):
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    assert proportion(hits, total).interval == pytest.approx(tuple(expected), abs=1e-12)


def test_balanced_share_equals_scikit_learn():
    gold, predicted = np.random.default_rng(0).choice(3, (2, 200), p=[0.7, 0.2, 0.1])
    assert balanced_share(gold == predicted, gold).value == pytest.approx(
        balanced_accuracy_score(gold, predicted)
    )


def test_the_bootstrap_agrees_with_scipy():
    values = np.random.default_rng(0).exponential(size=300)
    expected = bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    assert mean(values).interval == pytest.approx(tuple(expected), abs=0.015)


def test_differences_cover_the_truth_and_pairing_narrows_them():
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(600):
        draws, others = rng.random((2, 100))
        paired = paired_difference(draws < 0.7, draws < 0.6)
        apart = difference(
            proportion((draws < 0.7).sum(), 100), proportion((others < 0.6).sum(), 100)
        )
        covered.append([one.low <= 0.1 <= one.high for one in (paired, apart)])
        widths.append([one.high - one.low for one in (paired, apart)])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)
    assert np.mean(widths, axis=0)[0] < 0.6 * np.mean(widths, axis=0)[1]


def _scored(*accuracies, rows=1000):
    ranks = np.arange(rows) // 4 * 4 / rows
    return Scored(np.array([ranks < one for one in accuracies]), np.arange(rows) % 2 == 0)


@pytest.mark.parametrize(
    ("overall", "group", "kept"),
    [
        ((0.895, 0.90), (0.80, 0.30), 0),  # as good, and far better on the group
        ((0.85, 0.90), (0.80, 0.30), 1),  # not within a point
        ((0.895, 0.90), (0.32, 0.30), 1),  # the gain is not reliable
    ],
)
def test_the_most_accurate_checkpoint_is_left_only_for_a_reliable_gain(overall, group, kept):
    classes = np.arange(1000) // 2 % 2
    choice = choose_checkpoint(_scored(*overall), classes, [_scored(*group, rows=200)])
    assert (choice.kept, choice.most_accurate) == (kept, 1)


def test_the_choice_is_reported_on_rows_that_did_not_make_it():
    half = np.arange(400) % 2 == 0
    choice = choose_checkpoint(Scored(np.array([half, ~half]), half), np.arange(400) // 2 % 2, [])
    assert (choice.kept, choice.balanced_accuracy.value) == (0, 0)
