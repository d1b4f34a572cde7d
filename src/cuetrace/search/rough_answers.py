"""Answers from a pass in low precision, but for the rows where its rounding could change them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cuetrace.core.types import Floats, Input, Predict

_CHECKED_ROWS = 32
_SAFETY = 2.0
_MOST_IN_DOUBT = 0.25
"""The share of rows that may need both passes. With more, the rough one saves nothing."""


@dataclass
class RoughAnswers:
    """Its scores are good for their argmax alone."""

    exact: Predict
    rough: Predict
    known: frozenset[Input]
    """Rows whose exact scores cost nothing more."""
    error: float
    """The most that rounding has been seen to move an answer's lead over the runner-up."""
    asked: int = 0
    in_doubt: int = 0

    def __call__(self, inputs: Sequence[Input]) -> Floats:
        if self.known.issuperset(inputs) or self.in_doubt > _MOST_IN_DOUBT * self.asked:
            return self.exact(inputs)
        scores = self.rough(inputs).copy()
        is_rough = np.ones(len(scores), dtype=bool)
        while len(rows := np.flatnonzero(is_rough & ~(_lead(scores) > _SAFETY * self.error))):
            exact = self.exact([inputs[row] for row in rows.tolist()])
            self.error = max(self.error, _error(exact, scores[rows]))
            scores[rows], is_rough[rows] = exact, False
        self.asked, self.in_doubt = self.asked + len(scores), self.in_doubt + int((~is_rough).sum())
        return scores


def checked(exact: Predict, rough: Predict, known: Sequence[Input]) -> Predict:
    """`known` rows have exact scores already. Rounding moves those near the boundary the most."""
    scores = exact(known)
    nearest = np.argsort(_lead(scores), kind="stable")[:_CHECKED_ROWS]
    if len(nearest) < _CHECKED_ROWS:
        return exact
    error = _error(scores[nearest], rough([known[row] for row in nearest]))
    if np.mean(_lead(scores) > _SAFETY * error) < 1 - _MOST_IN_DOUBT:
        return exact
    return RoughAnswers(exact, rough, frozenset(known), error)


def _lead(scores: Floats) -> Floats:
    found: Floats = np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1)
    return found


def _error(exact: Floats, rough: Floats) -> float:
    top_two = np.argsort(exact, axis=1)[:, -2:]
    moved = np.take_along_axis(rough, top_two, axis=1) - np.take_along_axis(exact, top_two, axis=1)
    return float(np.ptp(moved, axis=1).max())
