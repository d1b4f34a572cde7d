"""Estimates with 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.stats import binomtest, bootstrap

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Ints
from cuetrace.results.summary import LayerSummary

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


def proportion(hits: float, total: int, level: float = 0.95) -> Estimate:
    """Wilson's interval, which stays honest at 0 and 1 where a bootstrap collapses.

    A probe's mean over splits is no whole count, and gets the interval between those beside it.
    """
    below, value = int(hits), hits / total
    ends = [_wilson(min(count, total), total, level) for count in (below, int(np.ceil(hits)))]
    low, high = ends[0] + (hits - below) * (ends[1] - ends[0])
    return Estimate(value, min(float(low), value), max(float(high), value))


@lru_cache(maxsize=2**16)
def _wilson(hits: int, total: int, level: float) -> Floats:
    return np.array(binomtest(hits, total, hits / total).proportion_ci(level, "wilson"))


def share(hits: Bools, distinct: int | None = None) -> Estimate:
    """Where rows repeat, the interval is as wide as the `distinct` ones alone would make it."""
    whole = proportion(int(hits.sum()), len(hits))
    if distinct is None or distinct == len(hits):
        return whole
    return replace(proportion(whole.value * max(distinct, 1), max(distinct, 1)), value=whole.value)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Newcombe's interval for the difference of two independent estimates."""
    value = first.value - second.value
    return Estimate(
        value,
        value - float(np.hypot(first.value - first.low, second.high - second.value)),
        value + float(np.hypot(first.high - first.value, second.value - second.low)),
    )


def balanced_share(hits: Bools, classes: Ints, distinct: Ints | None = None) -> Estimate:
    """The mean of the classes' shares, with their intervals combined as in `difference`."""
    counted = classes if distinct is None else classes[distinct]
    parts = [share(hits[classes == k], int((counted == k).sum())) for k in np.unique(classes)]
    return mean_of(parts)


def mean_of(parts: Sequence[Estimate]) -> Estimate:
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
    if len(values) < 2:
        return np.repeat(values, _RESAMPLES, axis=0)
    at_once, rng = max(1, _DRAWS_AT_ONCE // values.size), rng_for("bootstrap")
    found = bootstrap(
        (values,), np.mean, n_resamples=_RESAMPLES, batch=at_once, method="percentile", rng=rng
    )
    return np.asarray(found.bootstrap_distribution).T


def from_resamples(value: float, resamples: Floats) -> Estimate:
    low, high = np.percentile(resamples, [2.5, 97.5])
    return Estimate(value, min(float(low), value), max(float(high), value))


def mean(values: Floats) -> Estimate | None:
    """The mean with a percentile bootstrap interval; None for fewer than two values."""
    if len(values) < 2:
        return None
    return from_resamples(float(values.mean()), resampled_means(values))


def estimate_of(one: LayerSummary) -> Estimate | None:
    if one.accuracy is None or one.accuracy_ci is None:
        return None
    return Estimate(one.accuracy, *one.accuracy_ci)
