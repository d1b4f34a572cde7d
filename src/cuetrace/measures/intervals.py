"""Estimates with 95% intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Ints

Z95 = 1.959963984540054
_RESAMPLES = 2000
_DRAWS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


def stated(key: str, estimate: Estimate | None) -> dict[str, Any]:
    """An estimate under its key, and its interval under the key plus `_ci`."""
    return {} if estimate is None else {key: estimate.value, f"{key}_ci": estimate.interval}


def proportion(hits: float, total: int, z: float = Z95) -> Estimate:
    """Wilson's interval, which stays honest at 0 and 1 where a bootstrap collapses."""
    share = hits / total
    centre = (hits + z**2 / 2) / (total + z**2)
    half = z * np.sqrt(total * share * (1 - share) + z**2 / 4) / (total + z**2)
    return Estimate(
        share, float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))
    )


def share(hits: Bools, z: float = Z95) -> Estimate:
    return proportion(int(hits.sum()), len(hits), z)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Newcombe's interval for the difference of two independent estimates."""
    value = first.value - second.value
    return Estimate(
        value,
        value - float(np.hypot(first.value - first.low, second.high - second.value)),
        value + float(np.hypot(first.high - first.value, second.value - second.low)),
    )


def balanced_share(hits: Bools, classes: Ints) -> Estimate:
    """The mean of the classes' shares, with their intervals combined as in `difference`."""
    parts = [share(hits[classes == label]) for label in np.unique(classes)]
    value = float(np.mean([part.value for part in parts]))
    below = float(np.linalg.norm([part.value - part.low for part in parts])) / len(parts)
    above = float(np.linalg.norm([part.high - part.value for part in parts])) / len(parts)
    return Estimate(value, value - below, value + above)


def paired_difference(first: Bools, second: Bools) -> Estimate:
    """First minus second on the same rows, by Bonett and Price's adjusted Wald interval."""
    total = len(first) + 2
    gained, lost = ((first & ~second).sum() + 1) / total, ((second & ~first).sum() + 1) / total
    half = Z95 * np.sqrt((gained + lost - (gained - lost) ** 2) / total)
    value = float(first.mean() - second.mean())
    low, high = np.clip([gained - lost - half, gained - lost + half], -1, 1)
    return Estimate(value, min(float(low), value), max(float(high), value))


def resampled_means(values: Floats) -> Floats:
    """Bootstrap means over the first axis. Equal row counts get equal draws, so they pair up."""
    rng, rows = rng_for("bootstrap"), len(values)
    at_once = max(1, _DRAWS_AT_ONCE // values.size)
    sizes = np.diff([*range(0, _RESAMPLES, at_once), _RESAMPLES])
    return np.concatenate([values[rng.integers(rows, size=(n, rows))].mean(axis=1) for n in sizes])


def from_resamples(value: float, resamples: Floats) -> Estimate:
    low, high = np.percentile(resamples, [2.5, 97.5])
    return Estimate(value, min(float(low), value), max(float(high), value))


def mean(values: Floats) -> Estimate | None:
    """The mean with a percentile bootstrap interval; None for fewer than two values."""
    if len(values) < 2:
        return None
    return from_resamples(float(values.mean()), resampled_means(values))
