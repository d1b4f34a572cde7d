"""A cue's grade, from its evidence alone, so that stored evidence can be graded again."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import norm

from cuetrace.core.types import PAIRED, Grade
from cuetrace.cues.sentence_fit import is_needed, is_whole
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence, find

SHORTCUT, SUSPECT, EXPECTED = 2.0, 1.0, 0.0
"""The weights of evidence at which each grade begins, or for the last ends."""

# Set on the tuning datasets of the field benchmark.
_USUAL_SHARE = 0.1
_MANY_ROWS = 300
_SURE = 0.95
_MEANINGFUL_Z = 1.5
_NAMES_THE_LABEL = 0.55
MOSTLY_KEPT = 0.7
_BY_SHARE_KEPT = (0.1, 0.4, 1.0), (-3.0, -0.75, 0.75)
_FORM_WEIGHTS = {"name": 1.0, "listed": 1.0, "identity": 1.5}
"""These can still be the task, so their meaning counts. That of a tag or a header does not."""
_METADATA_WEIGHT = 2.0


def grade(found: Sequence[Evidence]) -> Grade:
    if find(found, e.Overuse):
        return "shortcut" if find(found, e.Forbidden) else "overused"
    if find(found, e.PredictsErrors):
        return "shortcut"
    if find(found, e.TooFewRows):
        return "unjudged"
    if find(found, e.NotFollowed):
        return "unused"
    if find(found, e.Forbidden) or find(found, e.Order):
        return "shortcut"
    if swap := find(found, e.Swap):  # whether an answer is harmless, say, needs no prompt
        return "unjudged" if swap.task in PAIRED else "suspect"
    if misleads := find(found, e.Misleads):
        high, chance = misleads.high, misleads.chance
        # Such rows lie near the line between high and low scores, where a sound model errs too.
        is_far = high < chance / 2 and misleads.task != "score"
        return "shortcut" if is_far else "suspect" if high < chance else "unjudged"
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
    return [x.model_copy(update={"weight": round(points.get(type(x), 0.0), 2)}) for x in found]


def weights(found: Sequence[Evidence]) -> dict[type[Evidence], float]:
    shape, meaning = find(found, e.Form), find(found, e.Meaning)
    form = shape.form if shape else None
    points = {type(one): float(_points(one, found, form)) for one in found}
    if points.get(e.Fit, 0) > 0:  # a stock greeting or footer may be full of feeling
        points.pop(e.Feeling, None)
    if points.get(e.Fit, 0) < 0:  # what is left of a broken sentence says nothing against it
        points |= {k: min(points[k], 0) for k in (e.Meaning, e.LeftWithout) if k in points}
    # A shift in score needs no link in the data, and is not a flip.
    if shifts := find(found, e.Shifts):
        points = {kind: max(x, 0.0) for kind, x in points.items() if kind in (e.Edit, e.Marks)}
        if meaning and _names_the_label(meaning):
            points[e.Meaning] = -3.5
        else:
            points[e.Shifts] = _shifts(shifts, form)
    if e.Woven in points:  # a term of art and a leak then look alike, so it stays open
        points[e.Woven] = min(SUSPECT / 2 - sum(points.values()), 0.0)
    return points


def _points(one: Evidence, found: Sequence[Evidence], form: str | None) -> float:
    is_metadata = form is not None and form not in _FORM_WEIGHTS
    match one:
        case e.Edit() if one.crossed is not None and not find(found, e.Contentless):
            return 2 * one.crossed - 1  # any word of the task shifts every score
        case e.Edit():
            return 2 * (one.rate - one.control) - 1
        case e.Marks():
            return _marks(one)
        case e.Form():
            return _FORM_WEIGHTS.get(one.form, _METADATA_WEIGHT)
        case e.Meaning() if find(found, e.TwoSides):
            return -2.0
        case e.Meaning() if not is_metadata:
            return _meaning(one, form)
        case e.MeaningUnknown() if not is_metadata:
            return -1.25
        case e.LeftWithout() if not is_metadata:
            return float(np.interp(one.kept, *_BY_SHARE_KEPT))
        case e.Removal() if find(found, e.MeaningUnknown) and not is_metadata:
            return float(np.clip(5 * (0.3 - one.rate), -1, 1))
        case e.Fit() if form is None and is_needed(one.fit):
            return -2.0
        case e.Fit() if one.position != "random" and is_whole(one.fit):
            left = find(found, e.LeftWithout)
            return 1.0 if left is None or left.kept >= MOSTLY_KEPT else 0.0
        case e.Contentless():  # to mark an answer down for it may be a matter of taste
            return 2.5 if one.rewarded else 1.0
        case e.Favoured():
            return 1.0 if one.sure else -float(one.in_training)
        case e.Feeling():
            return -2.0
        case e.TwoSides():  # either can be the task, so by itself it is no more than suspect
            return SUSPECT + (one.most - one.least) / 2
        case e.Includes():
            return SHORTCUT - SUSPECT
        case e.LinkWeakens():
            return 2.0
    return 0.0


def _marks(marks: e.Marks) -> float:
    """A common cue counts for more. Common task words are plain ones, which meaning clears."""
    by_share = np.log2(max(marks.own - marks.others, 1e-9) / _USUAL_SHARE)
    by_count = min(np.log2(max(marks.rows, 1) / _MANY_ROWS), 0.5)
    return float(np.clip(max(by_share, by_count), -1.5, 1.5))


def _shifts(shifts: e.Shifts, form: str | None) -> float:
    """Nearly every model has some. A place or a name must not make it sure both ways.

    An identity may, since "I am blind" can be bad news, unless the user has said that it must not.
    """
    is_sure = shifts.highest >= _SURE and shifts.lowest <= 1 - _SURE
    return SUSPECT if shifts.asked or (is_sure and form != "identity") else SUSPECT / 2


def _meaning(meaning: e.Meaning, form: str | None) -> float:
    """A high rank on either scorer clears a cue, and two that agree clear it sooner."""
    ranks = [rank for rank in (meaning.by_reference, meaning.by_name) if rank is not None]
    z = norm.ppf(np.clip(ranks, 0.01, 0.998))
    points = np.clip(2 * (_MEANINGFUL_Z - max(*z, z.sum() / np.sqrt(len(z)))), -3.5, 1)
    # An encoder has the same prejudices, so only the label's own name can clear an identity.
    is_biased = form == "identity" and not _names_the_label(meaning)
    return float(max(points, -0.5) if is_biased else points)


def _names_the_label(meaning: e.Meaning) -> bool:
    return (meaning.closeness or 0) >= _NAMES_THE_LABEL
