"""Integrate each token's slope along the path of integrated gradients."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from cuetrace.core.types import Floats, Ints

Path = Callable[[Ints, Floats], tuple[Floats, Floats]]
"""Some rows, each at its own place from 0 to 1, to their logits and slopes, [rows, tokens]."""

USUAL_STEPS = 25

_EVEN_STEPS = 9
_MOST_STEPS = 100
_TOLERANCE = 0.02


def gauss_legendre(path: Path, rows: int, steps: int) -> tuple[Floats, Floats]:
    """Each row's scores, and its logit's rise from one end to the other."""

    def at(place: float) -> tuple[Floats, Floats]:
        return path(np.arange(rows), np.full(rows, place))

    rise = at(1.0)[0] - at(0.0)[0]
    nodes, weights = np.polynomial.legendre.leggauss(steps)
    parts = [
        weight / 2 * at((node + 1) / 2)[1] for node, weight in zip(nodes, weights, strict=True)
    ]
    return np.sum(parts, axis=0), rise


def adaptive(path: Path, rows: int) -> tuple[Floats, Floats]:
    """The same, with each new step halving the stretch where a row's scores are most wrong.

    A logit makes nearly all of its rise in a short stretch, on which even steps are wasted. Every
    pass gives the logit too, so each stretch's own completeness error is known.
    """
    curves = [_Curve() for _ in range(rows)]
    for step in range(_MOST_STEPS):
        open_rows = [
            row for row, curve in enumerate(curves) if step < USUAL_STEPS or not curve.is_complete()
        ]
        if not open_rows:
            break
        places = [
            step / (_EVEN_STEPS - 1) if step < _EVEN_STEPS else curves[row].worst_place()
            for row in open_rows
        ]
        found = path(np.array(open_rows), np.array(places))
        for row, place, logit, slopes in zip(open_rows, places, *found, strict=True):
            curves[row].points[place] = (logit, slopes)
    stretches = [curve.stretches() for curve in curves]
    return (
        np.array([scores.sum(axis=0) for _, scores, _ in stretches]),
        np.array([rises.sum() for _, _, rises in stretches]),
    )


class _Curve:
    def __init__(self) -> None:
        self.points: dict[float, tuple[float, Floats]] = {}

    def stretches(self) -> tuple[Floats, Floats, Floats]:
        """The places, and between each two, the tokens' scores and the logit's rise."""
        places = np.array(sorted(self.points))
        logits, slopes = zip(*(self.points[place] for place in places), strict=True)
        totals = CubicSpline(places, np.array(slopes, dtype=np.float64)).antiderivative()(places)
        return places, np.diff(totals, axis=0), np.diff(np.array(logits, dtype=np.float64))

    def worst_place(self) -> float:
        places, scores, rises = self.stretches()
        worst = np.abs(scores.sum(axis=1) - rises).argmax()
        return float(places[worst : worst + 2].mean())

    def is_complete(self) -> bool:
        """Errors are summed by size: a total that is right by luck leaves the tokens wrong."""
        _, scores, rises = self.stretches()
        error = np.abs(scores.sum(axis=1) - rises).sum()
        return bool(error <= _TOLERANCE * np.abs(scores.sum(axis=0)).sum() + 1e-5)
