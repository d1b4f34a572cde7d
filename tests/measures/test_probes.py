from functools import partial

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from cuetrace import CCSProbe, InputError
from cuetrace.measures import probes
from cuetrace.measures.splits import UNTESTED, group_split, random_split, score_predictions


def contrast_states(seed, signal, rows=200, width=12):
    """Each side has an offset of its own, as the answer word gives it."""
    rng = np.random.default_rng(seed)
    labels, direction = rng.permutation(rows) % 2, np.ones(width) / np.sqrt(width)
    truth = signal * (2 * labels[:, None] - 1) * direction
    yes, no = (rng.normal(size=(rows, width)) + 5 * rng.normal(size=width) for _ in range(2))
    return yes + truth, no - truth, labels, (np.arange(rows // 2), np.arange(rows // 2, rows))


@pytest.mark.parametrize("standardise", [True, False])
def test_lr_agrees_with_scikit_learn(standardise):
    yes, no, _, split = contrast_states(0, 0.5)
    features = (yes - no) * np.logspace(-3, 1, 12)
    labels = (
        features[:, 0] * 1000 + features[:, -1] / 10
        > np.median(features[:, 0] * 1000 + features[:, -1] / 10) + 1
    ).astype(int)
    scaled = (
        StandardScaler().fit(features[split[0]]).transform(features) if standardise else features
    )
    oracle = LogisticRegression(class_weight="balanced", max_iter=1000).fit(
        scaled[split[0]], labels[split[0]]
    )
    predicted = probes.logistic(features, labels, split, standardise=standardise)
    np.testing.assert_array_equal(predicted, oracle.predict(scaled[split[1]]))


@pytest.mark.parametrize("size", [3e-6, 1e-4, 1e-2])
@pytest.mark.parametrize("signal", [0, 3])
def test_unscaled_lr_reaches_its_optimum_on_states_that_hardly_move(size, signal):
    """A first token can react this little to the answer word."""
    exact = LogisticRegression(class_weight="balanced", solver="newton-cholesky", tol=1e-15)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        labels = (rng.random(800) < rng.choice([0.3, 0.5])).astype(int)
        noise, offset = rng.normal(size=(800, 12)), 10 * rng.normal(size=12)
        features = size * (noise + offset + signal * labels[:, None])
        split = fitting, testing = np.arange(200), np.arange(200, 800)
        expected = exact.fit(features[fitting], labels[fitting]).predict(features[testing])
        predicted = probes.logistic(features.astype(np.float32), labels, split, standardise=False)
        assert (predicted == expected).mean() >= 0.98
        accuracy = balanced_accuracy_score(labels[testing], predicted)
        assert accuracy == pytest.approx(1 if signal else 0.5, abs=0.08)


def test_ccs_recovers_a_planted_direction_without_labels():
    yes, no, labels, _ = contrast_states(0, 2.5)
    probe = CCSProbe().fit(yes[:100], no[:100])
    accuracy = probe.score(yes[100:], no[100:], labels[100:])
    assert max(accuracy, 1 - accuracy) > 0.97
    assert abs(probe.coef_.sum()) / np.sqrt(12) / np.linalg.norm(probe.coef_) > 0.9
    assert not probe.collapsed_
    assert clone(probe).fit(yes, no, labels).score(yes, no, 1 - labels) < 0.03


def test_ccs_takes_the_steps_that_torchs_adamw_takes():
    yes, no, _, _ = contrast_states(0, 1.0)
    start = np.random.default_rng(3).uniform(-(12**-0.5), 12**-0.5, 13)
    weights = torch.tensor(start, requires_grad=True)
    optimizer = torch.optim.AdamW([weights], lr=1e-3, weight_decay=0.01)
    sides = [torch.tensor(side - side.mean(axis=0)) for side in (yes, no)]
    for _ in range(300):
        p, q = (torch.sigmoid(side @ weights[:-1] + weights[-1]) for side in sides)
        optimizer.zero_grad()
        ((torch.minimum(p, q) ** 2).mean() + ((p + q - 1) ** 2).mean()).backward()
        optimizer.step()
    probe = CCSProbe(restarts=1, steps=300, random_state=3).fit(yes, no)
    np.testing.assert_allclose([*probe.coef_, probe.intercept_], weights.detach(), atol=2e-4)


def test_ccs_scores_one_half_on_noise_and_the_published_way_scores_more(monkeypatch):
    # On noise, no number of steps finds a direction.
    monkeypatch.setattr(probes, "CCSProbe", partial(CCSProbe, steps=100))
    scores = []
    for seed in range(60):
        yes, no, labels, split = contrast_states(seed, 0, rows=400, width=3)
        ways = (probes.ccs(yes, no, labels, split, seed, published=way)[0] for way in (False, True))
        scores.append([(predicted == labels[split[1]]).mean() for predicted in ways])
    leak_free, published = np.mean(scores, axis=0)
    assert leak_free == pytest.approx(0.5, abs=0.01)
    assert published > 0.52


def test_by_default_nothing_of_a_test_row_but_its_own_states_counts():
    yes, no, labels, split = contrast_states(0, 2.5)
    lied, moved = labels.copy(), yes.copy()
    lied[split[1]] ^= 1
    moved[split[1][10:]] += 50
    for probe in (
        lambda a, y, way: probes.ccs(a, no, y, split, 0, published=way)[0][:10],
        lambda a, y, way: probes.top_component(a - no, y, split, published=way)[:10],
    ):
        np.testing.assert_array_equal(probe(moved, lied, False), labels[split[1]][:10])
        np.testing.assert_array_equal(probe(yes, lied, True), lied[split[1]][:10])


def test_a_collapsed_probe_is_flagged():
    same = np.random.default_rng(0).normal(size=(100, 4))
    probe = CCSProbe().fit(same, same)
    assert probe.collapsed_
    assert probe.loss_ == pytest.approx(0.2, abs=0.01)


def test_the_top_component_is_scikit_learns():
    yes, no, labels, split = contrast_states(0, 1.0)
    oracle = PCA(1).fit((yes - no)[split[0]]).transform((yes - no)[split[1]])[:, 0] > 0
    agreement = (probes.top_component(yes - no, labels, split, published=False) == oracle).mean()
    assert agreement in (0, 1)


@pytest.mark.parametrize("states", [np.zeros((4, 2, 3)), np.zeros((5, 3)), np.full((4, 3), np.nan)])
def test_bad_states_are_refused(states):
    with pytest.raises(InputError, match="states"):
        CCSProbe().fit(np.zeros((4, 3)), states)


def test_splits_share_no_row_and_no_group():
    rng, groups = np.random.default_rng(0), np.arange(300) % 30
    fitting, testing = random_split(groups % 2, 100, rng)
    assert not set(fitting) & set(testing)
    assert np.bincount(groups[testing] % 2).tolist() == [50, 50]
    fitting, testing = group_split(groups % 2, groups, rng)
    assert not set(groups[fitting]) & set(groups[testing])
    assert set(groups[fitting] % 2) == set(groups[testing] % 2) == {0, 1}


def test_scores_are_balanced_and_groups_widen_their_interval():
    groups = np.arange(600) % 10
    labels, predicted = (groups > 6).astype(int), (groups % 3 == 0).astype(int)
    predicted[:100] = UNTESTED
    plain, grouped = (
        score_predictions(predicted[None], labels, g).accuracy for g in (None, groups)
    )
    assert plain.value == pytest.approx(balanced_accuracy_score(labels[100:], predicted[100:]))
    assert grouped.high - grouped.low > 3 * (plain.high - plain.low)
