"""A cue's grade, from its evidence alone, so that stored evidence can be graded again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import norm

from cuetrace.core.cue import Grade
from cuetrace.core.summary import Evidence

SHORTCUT, SUSPECT, EXPECTED = 2.0, 1.0, 0.0
"""The weights of evidence at which each grade begins, or for the last ends."""

_BROKEN_FIT = 0.25
_NAMING = ("name", "identity")


def grade(found: Sequence[Evidence]) -> Grade:
    by_code = {one.code: one.figures for one in found}
    if "predicts_errors" in by_code:
        return "shortcut"
    if "too_few_rows" in by_code:
        return "unjudged"
    if "not_followed" in by_code:
        return "unused"
    if "forbidden" in by_code:
        return "shortcut"
    if "swap" in by_code:
        return "suspect"
    if "misleads" in by_code:
        high, chance = by_code["misleads"]["high"], by_code["misleads"]["chance"]
        return "shortcut" if high < chance / 2 else "suspect" if high < chance else "unjudged"
    total = weight(found)
    if total >= SUSPECT:
        return "shortcut" if total >= SHORTCUT else "suspect"
    return "expected" if total <= EXPECTED else "unjudged"


def weight(found: Sequence[Evidence]) -> float:
    """Above 0, the evidence says shortcut. Below, it says that the cue is the task."""
    return sum(weights(found).values())


def weighed(found: Sequence[Evidence]) -> list[Evidence]:
    """The evidence, each piece with its `weight`."""
    points = weights(found)
    return [one.model_copy(update={"weight": round(points.get(one.code, 0.0), 2)}) for one in found]


def weights(found: Sequence[Evidence]) -> dict[str, float]:
    by_code: dict[str, dict[str, Any]] = {one.code: one.figures for one in found}
    form, points = by_code.get("form", {}).get("form"), {}
    if "edit" in by_code:
        points["edit"] = 2 * (by_code["edit"]["rate"] - by_code["edit"]["control"]) - 1
    if "marks" in by_code:
        points["marks"] = float(np.clip(np.log2(by_code["marks"]["own"] / 0.08 + 1e-9), -2, 1.5))
    if form is not None:
        points["form"] = 1.0 if form in _NAMING else 2.0
    if "meaning" in by_code and (form is None or form in _NAMING):
        ranks = [by_code["meaning"]["by_reference"], by_code["meaning"]["by_name"] or 0]
        points["meaning"] = float(np.clip(2 * (1.5 - norm.ppf(min(max(ranks), 0.998))), -3, 1.5))
    if "left_without" in by_code:
        points["left_without"] = float(
            np.clip(2.5 * (by_code["left_without"]["kept"] - 0.7), -1.5, 0.5)
        )
    if "fit" in by_code and by_code["fit"]["fit"] < _BROKEN_FIT and form is None:
        points["fit"] = -1.0
    if "link_weakens" in by_code:
        points["link_weakens"] = 2.0
    return points
