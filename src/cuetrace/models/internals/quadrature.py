"""Integrate each token's slope along the path of integrated gradients."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from cuetrace.core.types import Floats

Point = tuple[float, Floats]
"""A logit, and each token's slope. Once integrated, the logit's rise and each token's score."""

Path = Callable[[Sequence[tuple[int, float]]], list[Point]]
"""Rows, each with a place from 0 at its baseline to 1, to their points there."""

USUAL_STEPS = 25

_EVEN_STEPS = 9
_STEPS_A_ROUND = 2
_MOST_STEPS = 99
_TOLERANCE = 0.03
_STEEPEST_START = 3
_FALLBACK_STEPS = 50


def gauss_legendre(path: Path, rows: Sequence[int], steps: int) -> list[Point]:
    nodes, weights = np.polynomial.legendre.leggauss(steps)
    places = [0.0, *((nodes + 1) / 2).tolist(), 1.0]
    points = path([(row, place) for row in rows for place in places])
    found = []
    for start in range(0, len(points), len(places)):
        logits, slopes = zip(*points[start : start + len(places)], strict=True)
        found.append((logits[-1] - logits[0], weights / 2 @ np.array(slopes[1:-1])))
    return found


def adaptive(path: Path, rows: Sequence[int]) -> list[Point]:
    """Each new step halves a stretch where a row's scores are most wrong.

    A logit makes nearly all of its rise in a short stretch, on which even steps are wasted. Every
    pass gives the logit too, so each stretch's own completeness error is known.
    """
    curves = {row: _Curve() for row in rows}
    wanted = [(row, place) for row in rows for place in np.linspace(0, 1, _EVEN_STEPS).tolist()]
    while wanted:
        for (row, place), point in zip(wanted, path(wanted), strict=True):
            curves[row].points[place] = point
        going = dict.fromkeys(row for row, _ in wanted)
        wanted = [(row, place) for row in going for place in curves[row].next_places()]
    found = {row: curve.totals() for row, curve in curves.items() if curve.is_tame()}
    if wild := [row for row in rows if row not in found]:
        found.update(zip(wild, gauss_legendre(path, wild, _FALLBACK_STEPS), strict=True))
    return [found[row] for row in rows]


class _Curve:
    def __init__(self) -> None:
        self.points: dict[float, Point] = {}

    def stretches(self, *, summed: bool = False) -> tuple[Floats, Floats, Floats]:
        """The places, and between each two, the tokens' scores (or their sum) and the rise."""
        places = np.array(sorted(self.points))
        logits, slopes = zip(*(self.points[place] for place in places), strict=True)
        spline = CubicSpline(places, np.sum(slopes, axis=1) if summed else slopes)
        totals = spline.antiderivative()(places)
        return places, np.diff(totals, axis=0), np.diff(np.array(logits, dtype=np.float64))

    def totals(self) -> Point:
        _, scores, rises = self.stretches()
        return float(rises.sum()), scores.sum(axis=0)

    def is_tame(self) -> bool:
        """Normalising a baseline of zeros gives it a huge slope, which a spline would smear."""
        sizes = [np.abs(self.points[place][1]).sum() for place in sorted(self.points)]
        return bool(np.isfinite(sizes).all() and sizes[0] <= _STEEPEST_START * max(sizes[1:]))

    def next_places(self) -> list[float]:
        """Errors are summed by size: a total that is right by luck leaves the tokens wrong."""
        if len(self.points) >= _MOST_STEPS or not self.is_tame():
            return []
        places, scores, rises = self.stretches(summed=True)
        errors = np.abs(scores - rises)
        if len(places) >= USUAL_STEPS and errors.sum() <= _TOLERANCE * np.abs(rises).sum() + 1e-5:
            return []
        middles = (places[1:] + places[:-1]) / 2
        worst: list[float] = middles[np.argsort(-errors, kind="stable")[:_STEPS_A_ROUND]].tolist()
        return [place for place in worst if place not in self.points]
