import numpy as np
import pytest
from scipy.spatial.distance import cosine
from scipy.stats import spearmanr

from cuetrace.core.types import Attributed
from cuetrace.measures.drift import row_drifts, span_mass


def test_drift_equals_scipy_with_ties_and_signs():
    rng = np.random.default_rng(0)
    before, after = ([rng.integers(-4, 5, n) / 4 for n in range(8, 40)] for _ in range(2))
    pairs = [(abs(a), abs(b)) for a, b in zip(before, after, strict=True)]
    expected = [1 - spearmanr(*pair).statistic for pair in pairs]
    np.testing.assert_allclose(row_drifts(before, after, "spearman"), expected, atol=1e-12)
    expected = [cosine(*pair) for pair in pairs]
    np.testing.assert_allclose(row_drifts(before, after, "cosine"), expected, atol=1e-12)


@pytest.mark.parametrize("scores", [[1.0], [2.0, -2.0, 2.0], [0.0, 0.0], []])
def test_an_undefined_correlation_is_no_number(scores):
    other = np.arange(len(scores), dtype=float)
    assert np.isnan(row_drifts([np.array(scores)], [other], "spearman")).all()


def test_mass_takes_every_subword_of_the_cue_in_its_own_field():
    spans = np.array([[0, 0], [0, 2], [2, 5], [6, 9], [0, 5]])
    row = Attributed(np.array([2.0, -1, 3, 2, 2]), np.array([-1, 0, 0, 0, 1]), spans)
    assert span_mass(row, 0, [(0, 5)], True) == pytest.approx((0.4, 0.4))
    assert span_mass(row, 0, [(0, 5)], False) == pytest.approx((0.5, 0.5))
