"""When a drift curve stabilises: the published RSP, and the stricter `settled`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.types import Floats, Ints

_LEAST_INTERVALS = 4
_SPACING_TOLERANCE = 0.25
# A window's mean and the median can be the same number computed two ways.
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True)
class Stabilization:
    """Checkpoints are numbered from 1, so the first drift value belongs to checkpoint 2."""

    rsp: int | None
    """The published Reasoning Stabilization Point."""
    threshold: float | None
    settled: int | None
    """The checkpoint from which drift stays under a fraction of its first value."""
    cause: Literal["schedule", "model"] | None
    """`schedule` if the learning rate had halved by then, and so could explain the fall."""
    enough_checkpoints: bool
    """False if `settled` is None only because the curve is too short to tell."""


def stabilization(
    drift: Sequence[float],
    window: int = 2,
    steps: Sequence[float] | None = None,
    learning_rates: Sequence[float | None] | None = None,
    *,
    threshold: float | None = None,
    fraction: float = 0.5,
    opening_learning_rate: float | None = None,
) -> Stabilization:
    """Find the Reasoning Stabilization Point of a drift curve, and whether it really settles.

    Args:
        drift: The drift between each checkpoint and the one before it.
        window: How many consecutive values are averaged.
        steps: Each checkpoint's training step: one more value than `drift` has, or one for each
            drift. Unevenly spaced intervals are left out of `settled`.
        learning_rates: The rate at each checkpoint, counted like `steps`.
        threshold: The RSP's threshold; by default the median drift.
        fraction: The share of the first drift that counts as settled.
        opening_learning_rate: The rate that training began with; by default the highest of
            `learning_rates` up to the settled checkpoint.
    """
    curve = np.asarray(drift, dtype=np.float64)
    if curve.ndim != 1 or not np.isfinite(curve).all():
        raise InputError(
            "drift must be a list of finite numbers. The first checkpoint has none; leave it out."
        )
    if window < 1 or not 0 < fraction <= 1:
        raise InputError("window must be 1 or more, and fraction above 0 and at most 1.")
    if threshold is None and len(curve):
        threshold = float(np.median(curve))
    means = _window_means(curve, window)[: max(len(curve) - window + 1, 0)]
    low = np.flatnonzero(means <= (threshold or 0.0) * _ROUNDING)
    even = _evenly_spaced(_per_checkpoint(steps, len(curve), "steps"))
    rates = _per_checkpoint(learning_rates, len(curve), "learning_rates")
    enough = len(even) >= max(_LEAST_INTERVALS, window + 1)
    start = _settles_at(curve[even], window, fraction) if enough else None
    settled = None if start is None else int(even[start]) + 2
    cause = None if settled is None else _cause(rates[:settled], opening_learning_rate)
    return Stabilization(int(low[0]) + 2 if len(low) else None, threshold, settled, cause, enough)


def _window_means(curve: Floats, window: int) -> Floats:
    """The mean from each value on. The last few windows are shorter."""
    return np.array([curve[start : start + window].mean() for start in range(len(curve))])


def _settles_at(curve: Floats, window: int, fraction: float) -> int | None:
    # The short windows at the end count against settling: were they passed over, a closing
    # spike would go unseen until a low drift was appended, and the answer would move.
    high = np.flatnonzero(_window_means(curve, window) >= fraction * curve[0])
    start = max(int(high[-1]) + 1 if len(high) else 0, 1)
    return start if start + window <= len(curve) else None


def _per_checkpoint(values: Sequence[float | None] | None, drifts: int, name: str) -> Floats:
    """One value for each checkpoint, with NaN for what is unknown."""
    if values is None:
        return np.full(drifts + 1, np.nan)
    if len(values) not in (drifts, drifts + 1):
        raise InputError(
            f"{name} has {len(values)} values for {drifts} drifts. Give one for each of the "
            f"{drifts + 1} checkpoints."
        )
    return np.array([None] * (drifts + 1 - len(values)) + list(values), dtype=np.float64)


def _evenly_spaced(steps: Floats) -> Ints:
    """The drifts whose interval is near the usual one. Less training means less drift."""
    spacing = np.diff(steps)
    known = np.sort(spacing[~np.isnan(spacing)])
    if not len(known):
        return np.arange(len(spacing))
    if known[0] <= 0:
        raise InputError("steps must rise from each checkpoint to the next.")
    usual = known[len(known) // 2]
    return np.flatnonzero(~(np.abs(spacing - usual) > _SPACING_TOLERANCE * usual))


def _cause(rates: Floats, opening: float | None) -> Literal["schedule", "model"] | None:
    if np.isnan(rates[-1]):
        return None
    opening = float(np.nanmax(rates)) if opening is None else opening
    return "schedule" if rates[-1] <= opening / 2 * _ROUNDING else "model"
