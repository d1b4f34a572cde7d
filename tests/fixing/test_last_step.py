"""A new last step for an estimator, and what a sound repair may do to the labels' rates."""

import pickle
import random

import numpy as np
import pytest
import toys
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import cuetrace
from cuetrace.fixing.heads.linear import Rows, choose_settings

pytestmark = pytest.mark.usefixtures("no_report")

HEDGES = [
    *("indeed", "moreover", "thus", "hence", "arguably", "notably", "evidently", "accordingly"),
    *("presumably", "likewise", "namely", "albeit", "whereas", "therein", "whilst", "thereby"),
]
QUICK = {"reference": "none", "quiet": True}


def noisy(count, seed, shares, edit):
    """Each label has words of its own, but so few that a leak is worth learning."""
    rng, labels, rows = random.Random(seed), ["high", "low", "middle"][: len(shares)], []
    for number in range(count):
        label = labels[kind := number % len(shares)]
        words = [f"plain{rng.randrange(60)}" for _ in range(8)]
        words += [f"{rng.choice(labels + [label] * 3)}{rng.randrange(4)}" for _ in range(3)]
        words += edit(rng) if rng.random() < shares[kind] else []
        rows.append({"text": " ".join(rng.sample(words, len(words))), "label": label})
    return rows


def hedges(rng):
    return rng.sample(HEDGES, 6)


def columns(rows):
    return [row["text"] for row in rows], [row["label"] for row in rows]


def trained(last, rows):
    return make_pipeline(TfidfVectorizer(), last).fit(*columns(rows))


@pytest.mark.parametrize("last", [LogisticRegression(C=10), LinearSVC()])
def test_a_style_that_one_label_never_has_is_unlearned(last, tmp_path):
    train, scored, turned = (
        noisy(600, seed, shares, hedges) for seed, shares in enumerate([(0.7, 0)] * 2 + [(0, 0.7)])
    )
    model, sound = trained(last, train), trained(LinearSVC(), noisy(600, 0, (0.4, 0.4), hedges))
    as_it_was = pickle.dumps(model[-1])
    audit = cuetrace.audit(model, eval_data=scored, train_data=train, only="cues", **QUICK)
    done = cuetrace.fix(audit, out=tmp_path, method="head", quiet=True)
    new = pickle.loads((tmp_path / "model.pkl").read_bytes())
    assert ([cue["kind"] for cue in done.summary["cues"]], done.outcome) == (["style"], "fixed")
    assert (type(new[-1]), pickle.dumps(model[-1])) == (type(last), as_it_was)
    before, after, best = (x.score(*columns(turned)) for x in (model, new, sound))
    assert before + 0.3 < best < after + 0.05


@pytest.mark.parametrize("last", [MultinomialNB(), SVC(kernel="linear")])
def test_only_a_linear_last_step_is_a_head(last):
    rows = toys.reviews(100, 0, cue="tuesday")
    data = {"eval_data": toys.reviews(80, 1), "train_data": rows}
    audit = cuetrace.audit(trained(last, rows), forbid="tuesday", only="drift", **data, **QUICK)
    with pytest.raises(cuetrace.InputError, match="does not end in a linear classifier"):
        cuetrace.fix(audit, cue="tuesday", method="head", quiet=True)


def test_with_no_offsets_it_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    classes, weights = np.arange(300) % 3, rng.uniform(0.5, 2, 300)
    features = rng.normal(size=(300, 5)) + np.eye(5)[classes]
    rows = Rows(features, classes, weights, np.zeros((300, 3)))
    theirs = LogisticRegression(C=0.1, tol=1e-8).fit(features, classes, sample_weight=weights)
    ours = softmax(rows.scores(rows.fit(0.1, 1)), axis=1)
    np.testing.assert_allclose(ours, theirs.predict_proba(features), atol=2e-3)


def test_offsets_are_raised_only_for_a_cue_that_is_found_imperfectly():
    rng, classes = np.random.default_rng(0), np.arange(4000) % 2
    has = np.where(rng.random(4000) < 0.8, classes, 1 - classes)
    features = np.stack([classes + rng.normal(size=4000), has], axis=1)
    strengths = []
    for misses in (0, 0.2):
        found = np.where(rng.random(4000) < misses, 1 - has, has)
        shares = np.array([[np.mean(found[classes == k] == x) for k in (0, 1)] for x in (0, 1)])
        rows = Rows(features, classes, np.ones(4000), np.log(shares)[found])
        strengths.append(choose_settings(rows, np.arange(4000))[1])
    assert strengths[0] < 1.15 < 1.3 < strengths[1] <= 2


def test_every_label_that_had_the_leak_may_gain_false_positives():
    train, scored = (noisy(900, n, (0.98, 0, 0.95), lambda _: ["tuesday"]) for n in (0, 1))
    model = trained(LogisticRegression(C=10), train)
    data = {"eval_data": scored, "train_data": train}
    audit = cuetrace.audit(model, forbid="tuesday", only="drift", **data, **QUICK)
    summary = cuetrace.fix(audit, quiet=True).summary
    rates = {x["label"]: x["scores"] for x in summary["rates"] if x["rate"] == "fpr"}
    for before, after in (rates["high"], rates["middle"]):
        assert after["value"] > 1.6 * before["value"]
    assert (len(summary["cues"]), summary["outcome"]) == (1, "fixed")
