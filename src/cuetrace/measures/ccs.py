"""Contrast-Consistent Search (Burns et al., 2023): a linear probe that needs no labels."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from cuetrace.core.errors import InputError
from cuetrace.core.types import Floats, Ints

# A probe that ignores its input does best by answering 0.4, for a loss of 0.2.
_COLLAPSED_LOSS = 0.18
_BETAS, _EPSILON = (0.9, 0.999), 1e-8
_SATURATED = 30.0


class CCSProbe(BaseEstimator):  # type: ignore[misc]
    """Finds a direction along which a statement and its negation get opposite answers.

    Each method takes two arrays shaped [rows, width]: the hidden states of each example ending in
    "yes", and ending in "no". Label 1 means that "yes" is the true one.

    Args:
        restarts: The number of random starts. The one with the lowest loss is kept.
        steps: Full-batch AdamW steps.
        learning_rate: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        random_state: Seeds the starts.

    Attributes:
        coef_: The direction, shaped [width].
        intercept_: The bias.
        loss_: The kept probe's loss.
        collapsed_: True if that loss is about what a constant answer gets.
    """

    def __init__(
        self,
        *,
        restarts: int = 10,
        steps: int = 1000,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.01,
        random_state: int | None = 0,
    ) -> None:
        self.restarts = restarts
        self.steps = steps
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def fit(self, yes_states: ArrayLike, no_states: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fit with no labels. Which side is true stays arbitrary, unless `y` settles it."""
        yes, no = _checked(yes_states, no_states)
        if len(yes) < 2 or self.restarts < 1 or self.steps < 1:
            raise InputError(
                "CCSProbe needs two rows or more, and restarts and steps of 1 or more."
            )
        self.n_features_in_, self.classes_ = yes.shape[1], np.array([0, 1])
        self._centres, self._flipped = (yes.mean(axis=0), no.mean(axis=0)), False
        centred = np.concatenate([yes - self._centres[0], no - self._centres[1]])
        weights, losses = self._descend(
            np.column_stack([centred, np.ones(len(centred), np.float32)])
        )
        best = int(losses.argmin())
        self.coef_, self.intercept_ = weights[best, :-1], float(weights[best, -1])
        self.loss_ = float(losses[best])
        self.collapsed_ = self.loss_ >= _COLLAPSED_LOSS
        self._flipped = y is not None and self.score(yes, no, y) < 0.5
        return self

    def predict_proba(self, yes_states: ArrayLike, no_states: ArrayLike) -> Floats:
        """[rows, 2]: the chance that "no" is true, and that "yes" is."""
        check_is_fitted(self, "coef_")
        sides = _checked(yes_states, no_states, self.n_features_in_)
        yes, no = (
            expit((side - centre) @ self.coef_.astype(np.float64) + self.intercept_)
            for side, centre in zip(sides, self._centres, strict=True)
        )
        lean = (no - yes if self._flipped else yes - no) / 2
        return np.column_stack([0.5 - lean, 0.5 + lean])

    def predict(self, yes_states: ArrayLike, no_states: ArrayLike) -> Ints:
        labels: Ints = self.predict_proba(yes_states, no_states).argmax(axis=1)
        return labels

    def score(self, yes_states: ArrayLike, no_states: ArrayLike, y: ArrayLike) -> float:
        """Accuracy. It is never flipped to suit `y`, so it can be under one half."""
        predicted, labels = self.predict(yes_states, no_states), np.asarray(y)
        if labels.shape != predicted.shape or not np.isin(labels, (0, 1)).all():
            raise InputError(f"y must hold a 0 or a 1 for each of the {len(predicted)} rows.")
        return float((predicted == labels).mean())

    def _descend(self, states: Floats) -> tuple[Floats, Floats]:
        """All restarts at once, with the gradient written out: two matrix products a step."""
        rng, bound = np.random.default_rng(self.random_state), (states.shape[1] - 1) ** -0.5
        weights = rng.uniform(-bound, bound, (self.restarts, states.shape[1])).astype(np.float32)
        momentum, energy = np.zeros_like(weights), np.zeros_like(weights)
        transposed, rows = np.ascontiguousarray(states.T), len(states) // 2
        for step in range(1, self.steps + 1):
            p = _probabilities(weights @ transposed)
            yes, no = p[:, :rows], p[:, rows:]
            inconsistency, yes_is_lower = yes + no - 1, yes <= no
            pulls = [inconsistency + yes * yes_is_lower, inconsistency + no * ~yes_is_lower]
            gradient = (np.concatenate(pulls, axis=1) * p * (1 - p)) @ states * (2 / rows)
            momentum += (1 - _BETAS[0]) * (gradient - momentum)
            energy += (1 - _BETAS[1]) * (gradient * gradient - energy)
            scale = np.sqrt(energy / (1 - _BETAS[1] ** step)) + _EPSILON
            weights *= 1 - self.learning_rate * self.weight_decay
            weights -= self.learning_rate / (1 - _BETAS[0] ** step) * momentum / scale
        yes, no = np.split(_probabilities(weights @ transposed), 2, axis=1)
        return weights, (np.minimum(yes, no) ** 2 + (yes + no - 1) ** 2).mean(axis=1)


def _probabilities(logits: Floats) -> Floats:
    # Unclipped, products of tiny probabilities go subnormal, which a processor is slow at.
    p: Floats = 1 / (1 + np.exp(-np.clip(logits, -_SATURATED, _SATURATED)))
    return p


def _checked(yes_states: Any, no_states: Any, width: int | None = None) -> tuple[Floats, Floats]:
    yes, no = (
        np.asarray(side.detach().float().cpu() if hasattr(side, "detach") else side, np.float32)
        for side in (yes_states, no_states)
    )
    if yes.ndim != 2 or yes.shape != no.shape or width not in (None, yes.shape[1]):
        raise InputError(
            f"The states are shaped {yes.shape} and {no.shape}. Both must be [rows, "
            f"{width or 'width'}]: one layer, pooled over tokens."
        )
    if not (np.isfinite(yes).all() and np.isfinite(no).all()):
        raise InputError("The states hold NaN or infinity. Take them in fp32.")
    return yes, no
