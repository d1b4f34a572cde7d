"""Probes on one layer's states. Each is fitted on one side of a split and predicts the other."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.extmath import randomized_svd

from cuetrace.core.types import Floats, Ints
from cuetrace.measures.ccs import CCSProbe
from cuetrace.measures.splits import Split

# Batches of different shapes round differently, and standardising would blow that up.
_ROUNDING = 1e-4


def varies(features: Floats, scale: Floats) -> bool:
    """False at layer 0's first token, where every row has the same state."""
    return bool(np.ptp(features, axis=0).max() > _ROUNDING * np.abs(scale).max())


def fit_logistic(features: Any, labels: Ints, *, standardise: bool) -> Any:
    linear = LogisticRegression(class_weight="balanced", max_iter=1000)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        if standardise or issparse(features):
            scalers = [StandardScaler()] if standardise else []
            return make_pipeline(*scalers, linear).fit(features, labels)
        # On small features the solver stops before its first step, and gives one answer to every
        # row. Centring and a tolerance in their units let it reach the same optimum.
        features = features.astype(np.float64)
        linear.tol *= min(1, features.std(axis=0).max())
        weights = compute_sample_weight("balanced", labels)
        return make_pipeline(StandardScaler(with_std=False), linear).fit(
            features, labels, standardscaler__sample_weight=weights
        )


def logistic(features: Any, labels: Ints, split: Split, *, standardise: bool) -> Ints:
    model = fit_logistic(features[split[0]], labels[split[0]], standardise=standardise)
    predicted: Ints = model.predict(features[split[1]])
    return predicted


def ccs(
    yes: Floats, no: Floats, labels: Ints, split: Split, seed: int, *, published: bool
) -> tuple[Ints, bool]:
    """The predictions, and whether the probe collapsed."""
    fitting, testing = split
    probe = CCSProbe(random_state=seed).fit(yes[fitting], no[fitting], labels[fitting])
    sides = [yes[testing], no[testing]]
    if published:  # centred on the test rows' own mean
        means = (yes[fitting].mean(axis=0), no[fitting].mean(axis=0))
        sides = [side - side.mean(axis=0) + mean for side, mean in zip(sides, means, strict=True)]
    predicted = probe.predict(*sides)
    if published:
        predicted = _facing(predicted, predicted, labels[testing])
    return predicted, probe.collapsed_


def top_component(differences: Floats, labels: Ints, split: Split, *, published: bool) -> Ints:
    fitting, testing = (differences[rows] for rows in split)
    centred = fitting - fitting.mean(axis=0)
    direction = randomized_svd(centred, 1, n_iter=12, random_state=0)[2][0]
    centre = (testing if published else fitting).mean(axis=0)
    predicted = ((testing - centre) @ direction > 0).astype(int)
    if published:
        return _facing(predicted, predicted, labels[split[1]])
    return _facing(predicted, (centred @ direction > 0).astype(int), labels[split[0]])


def bags_of_words(rows: Sequence[Sequence[str]]) -> Any:
    """Word counts, [rows, words], for the control that has no model in it."""
    return CountVectorizer(analyzer=list).fit_transform(rows)


def _facing(predicted: Ints, guesses: Ints, labels: Ints) -> Ints:
    """An unsupervised direction has no sign. Take the one under which `guesses` fit `labels`."""
    return predicted if (guesses == labels).mean() >= 0.5 else 1 - predicted
