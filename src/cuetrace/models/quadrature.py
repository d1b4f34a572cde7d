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
_TOLERANCE = 0.03
_STEEPEST_START = 3
_FALLBACK_STEPS = 50


def gauss_legendre(path: Path, rows: Ints, steps: int) -> tuple[Floats, Floats]:
    """Each row's scores, and its logit's rise from one end to the other."""

    def at(place: float) -> tuple[Floats, Floats]:
        return path(rows, np.full(len(rows), place))

    rise = at(1.0)[0] - at(0.0)[0]
    nodes, weights = np.polynomial.legendre.leggauss(steps)
    parts = [w / 2 * at((node + 1) / 2)[1] for node, w in zip(nodes, weights, strict=True)]
    return np.sum(parts, axis=0), rise


def adaptive(path: Path, rows: Ints) -> tuple[Floats, Floats]:
    """The same, with each new step halving the stretch where a row's scores are most wrong.

    A logit makes nearly all of its rise in a short stretch, on which even steps are wasted. Every
    pass gives the logit too, so each stretch's own completeness error is known.
    """
    curves = {row: _Curve() for row in rows.tolist()}

    def step(places: dict[int, float]) -> None:
        found = path(np.array([*places]), np.array([*places.values()]))
        for (row, place), logit, slopes in zip(places.items(), *found, strict=True):
            curves[row].points[place] = (logit, slopes.astype(np.float64))

    for place in np.linspace(0, 1, _EVEN_STEPS).tolist():
        step(dict.fromkeys(curves, place))
    for count in range(_EVEN_STEPS, _MOST_STEPS):
        if places := {
            row: curve.worst_place()
            for row, curve in curves.items()
            if curve.is_tame() and (count < USUAL_STEPS or not curve.is_complete())
        }:
            step(places)
        else:
            break
    found = {row: curve.totals() for row, curve in curves.items() if curve.is_tame()}
    if wild := [row for row in curves if row not in found]:
        fixed = zip(*gauss_legendre(path, np.array(wild), _FALLBACK_STEPS), strict=True)
        found.update(zip(wild, fixed, strict=True))
    scores, rises = zip(*(found[row] for row in curves), strict=True)
    return np.array(scores), np.array(rises)


class _Curve:
    def __init__(self) -> None:
        self.points: dict[float, tuple[float, Floats]] = {}

    def stretches(self) -> tuple[Floats, Floats, Floats]:
        """The places, and between each two, the tokens' scores and the logit's rise."""
        places = np.array(sorted(self.points))
        logits, slopes = zip(*(self.points[place] for place in places), strict=True)
        totals = CubicSpline(places, np.array(slopes)).antiderivative()(places)
        return places, np.diff(totals, axis=0), np.diff(np.array(logits, dtype=np.float64))

    def totals(self) -> tuple[Floats, float]:
        _, scores, rises = self.stretches()
        return scores.sum(axis=0), float(rises.sum())

    def is_tame(self) -> bool:
        """Normalising a baseline of zeros gives it a huge slope, which a spline would smear."""
        sizes = [np.abs(self.points[place][1]).sum() for place in sorted(self.points)]
        return bool(np.isfinite(sizes).all() and sizes[0] <= _STEEPEST_START * max(sizes[1:]))

    def worst_place(self) -> float:
        places, scores, rises = self.stretches()
        worst = np.abs(scores.sum(axis=1) - rises).argmax()
        return float(places[worst : worst + 2].mean())

    def is_complete(self) -> bool:
        """Errors are summed by size: a total that is right by luck leaves the tokens wrong."""
        _, scores, rises = self.stretches()
        error = np.abs(scores.sum(axis=1) - rises).sum()
        return bool(error <= _TOLERANCE * np.abs(rises).sum() + 1e-5)
