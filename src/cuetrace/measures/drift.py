"""Explanation drift and attribution mass (Dhayalkar, equations 2 to 4 and 7)."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from cuetrace.core.settings import Similarity
from cuetrace.core.types import Attributed, Bools, Floats


def counted_tokens(row: Attributed, special_tokens: bool) -> Bools:
    return np.ones(len(row.scores), dtype=bool) if special_tokens else row.fields >= 0


def normalise(scores: Floats) -> Floats:
    """Magnitudes that sum to 1, or zeros if there are none."""
    sizes = np.abs(scores.astype(np.float64))
    return sizes / sizes.sum() if sizes.any() else sizes


def row_drifts(before: Sequence[Floats], after: Sequence[Floats], similarity: Similarity) -> Floats:
    """One minus the similarity of each row's attributions; NaN where that is undefined."""
    drifts = np.full(len(before), np.nan)
    for row, pair in enumerate(zip(before, after, strict=True)):
        first, second = map(normalise, pair)
        if similarity == "spearman":
            middle = (len(first) + 1) / 2
            first, second = rankdata(first) - middle, rankdata(second) - middle
        if scale := np.linalg.norm(first) * np.linalg.norm(second):
            drifts[row] = 1 - np.clip(first @ second / scale, -1, 1)
    return drifts


def span_mass(
    row: Attributed, field: int, spans: Sequence[tuple[int, int]], special_tokens: bool
) -> tuple[float, float]:
    """The share of attribution on the tokens that touch the spans, and their share of tokens."""
    inside = np.zeros(len(row.scores), dtype=bool)
    for start, end in spans:
        inside |= (row.fields == field) & (row.spans[:, 0] < end) & (row.spans[:, 1] > start)
    counted = counted_tokens(row, special_tokens)
    if not inside.any():
        return 0.0, 0.0
    inside = inside[counted]
    return float(normalise(row.scores[counted])[inside].sum()), float(inside.mean())
