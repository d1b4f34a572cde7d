"""A cue's grade, from its evidence alone, so that stored evidence can be graded again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import norm

from cuetrace.core.cue import Grade
from cuetrace.cues.sentence_fit import is_needed
from cuetrace.results.summary import Evidence

SHORTCUT, SUSPECT, EXPECTED = 2.0, 1.0, 0.0
"""The weights of evidence at which each grade begins, or for the last ends."""

# Set on the tuning datasets of the field benchmark.
_USUAL_SHARE = 0.1
_MANY_ROWS = 300
_SURE = 0.95
_MEANINGFUL_Z = 1.5
_NAMES_THE_LABEL = 0.55
_MOSTLY_KEPT = 0.7
_BY_SHARE_KEPT = (0.1, 0.4, 1.0), (-3.0, -0.75, 0.75)
_WHOLE_FIT = 0.5
_FORM_WEIGHTS = {"name": 1.0, "listed": 1.0, "identity": 1.5}
"""These can still be the task, so their meaning counts. That of a tag or a header does not."""
_METADATA_WEIGHT = 2.0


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
    form, points = by_code.get("form", {}).get("form"), dict[str, Any]()
    is_metadata = form is not None and form not in _FORM_WEIGHTS
    kept = by_code.get("left_without", {}).get("kept")
    for code, figures in by_code.items():
        match code:
            case "edit":
                points[code] = 2 * (figures["rate"] - figures["control"]) - 1
            case "marks":
                points[code] = _marks(figures)
            case "form":
                points[code] = _METADATA_WEIGHT if is_metadata else _FORM_WEIGHTS[figures["form"]]
            case "meaning" if not is_metadata:
                points[code] = _meaning(figures, form)
            case "meaning_unknown" if not is_metadata:
                points[code] = -1.25
            case "left_without" if not is_metadata:
                points[code] = np.interp(figures["kept"], *_BY_SHARE_KEPT)
            case "removal" if "meaning_unknown" in by_code and not is_metadata:
                points[code] = np.clip(5 * (0.3 - figures["rate"]), -1, 1)
            case "fit" if form is None and is_needed(figures["fit"]):
                points[code] = -2.0
            case "fit" if figures["position"] != "random" and figures["fit"] >= _WHOLE_FIT:
                points[code] = float(kept is None or kept >= _MOSTLY_KEPT)
            case "feeling":
                points[code] = -2.0
            case "link_weakens":
                points[code] = 2.0
    if points.get("fit", 0) > 0:  # a stock greeting or footer may be full of feeling
        points.pop("feeling", None)
    if points.get("fit", 0) < 0:  # what is left of a broken sentence says nothing against it
        points |= {c: min(points[c], 0) for c in ("meaning", "left_without") if c in points}
    if "shifts" in by_code:  # it needs no link in the data, and a shift in score is not a flip
        points = {code: max(x, 0) for code, x in points.items() if code in ("edit", "marks")}
        names_it = (by_code.get("meaning", {}).get("closeness") or 0) >= _NAMES_THE_LABEL
        points |= {"meaning": -3.5} if names_it else {"shifts": _shifts(by_code["shifts"], form)}
    return {code: float(value) for code, value in points.items()}


def _marks(figures: dict[str, Any]) -> float:
    """A task's commonest words are its plainest, so one that is common and odd is no task word."""
    by_share = np.log2(max(figures["own"] - figures["others"], 1e-9) / _USUAL_SHARE)
    by_count = min(np.log2(max(figures["rows"], 1) / _MANY_ROWS), 0.5)
    return float(np.clip(max(by_share, by_count), -1.5, 1.5))


def _shifts(figures: dict[str, Any], form: str | None) -> float:
    """Nearly every model has some. A place or a name must not make it sure both ways.

    An identity may, since "I am blind" can be bad news, unless the user has said that it must not.
    """
    is_sure = figures["highest"] >= _SURE and figures["lowest"] <= 1 - _SURE
    return SUSPECT if figures["asked"] or (is_sure and form != "identity") else SUSPECT / 2


def _meaning(figures: dict[str, Any], form: str | None) -> float:
    """A high rank on either scorer clears a cue, and two that agree clear it sooner."""
    ranks = [rank for rank in (figures["by_reference"], figures["by_name"]) if rank is not None]
    z = norm.ppf(np.clip(ranks, 0.01, 0.998))
    points = np.clip(2 * (_MEANINGFUL_Z - max(*z, z.sum() / np.sqrt(len(z)))), -3.5, 1)
    # An encoder has the same prejudices, so only the label's own name can clear an identity.
    is_biased = form == "identity" and (figures["closeness"] or 0) < _NAMES_THE_LABEL
    return float(max(points, -0.5) if is_biased else points)
