"""The field benchmark stores each cue's evidence, so its grades can be checked with no model."""

import os

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.field import weights
from benchmarks.field.stored import all_stored, store
from cuetrace.grading.weights import SHORTCUT, SUSPECT, WEIGHTS, grade
from cuetrace.results.evidence import read_evidence

RESULTS = all_stored()


def stored_cues(result):
    return [cue for part in weights.PARTS if part in result for cue in result[part]["cues"]]


@pytest.fixture(scope="module")
def known():
    return weights.known_cues(RESULTS)


def test_the_benchmark_holds_every_grade_of_a_followed_cue():
    grades = {cue["grade"] for result in RESULTS.values() for cue in stored_cues(result)}
    assert grades >= {"shortcut", "suspect", "unjudged", "expected"}


@pytest.mark.parametrize("name", RESULTS)
def test_stored_evidence_gives_the_stored_grades(name):
    for cue in stored_cues(RESULTS[name]):
        now = grade([read_evidence(one) for one in cue["evidence"]])
        if os.environ.get("REWRITE_GOLDEN"):
            cue["grade"] = now
        assert now == cue["grade"], cue["text"]
    if os.environ.get("REWRITE_GOLDEN"):
        store(name, RESULTS[name])


def test_the_table_is_what_scikit_learn_fits_to_the_tuning_runs(known):
    oracle = LogisticRegression(C=1 / weights.PENALTY, fit_intercept=False, tol=1e-8)
    oracle.fit(known.signs, known.is_leak, weights.balanced_shares(known))
    np.testing.assert_allclose([*WEIGHTS.values()], oracle.coef_[0], atol=0.06)


def test_the_table_tells_leaks_from_the_task_on_datasets_that_it_was_not_fitted_on(known):
    scores = weights.left_out_scores(known)

    def share(rows, bar):
        return np.average(scores[rows] >= bar, weights=known.shares[rows])

    assert share(known.is_leak, SUSPECT) > 0.75
    assert share(~known.is_leak, SHORTCUT) < 0.02
