"""A cue's grade, from its evidence alone, so that stored evidence can be graded again."""

from collections import defaultdict
from collections.abc import Sequence

from cuetrace.core.types import PAIRED, Grade
from cuetrace.grading.signs import names_the_label, share_of_label, signs_of
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence, find

SHORTCUT, SUSPECT, EXPECTED = 2.0, 1.0, 0.0
"""The weights of evidence at which each grade begins, or for the last ends."""

WEIGHTS = {
    "baseline": -1.9,
    "flips": 2.3,
    "share": 1.7,
    "metadata": 2.0,
    "name": 1.7,
    "identity": 2.2,
    "tacked_on": 3.1,
    "link_weakens": 2.2,
    "unrelated": 2.4,
    "label_stays": 2.0,
    "answers_stay": 2.0,
    "needed": -3.5,
    "feeling": -1.1,
    "meaning_unknown": -1.6,
}
"""The log odds of a leak for each sign, as `python -m benchmarks.field.weights` fits them."""

_SURE = 0.95

Points = dict[type[Evidence], float]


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
    points = weights(found)
    if (total := sum(points.values())) >= SUSPECT:
        return "shortcut" if total >= SHORTCUT else "suspect"
    # To be rare is a reason not to flag a cue, and none to call it the task.
    rarity = min(points.get(e.Marks, 0.0), 0.0)
    return "expected" if total - rarity <= EXPECTED else "unjudged"


def weight(found: Sequence[Evidence]) -> float:
    """Above 0, the evidence says shortcut. Below, it says that the cue is the task."""
    return sum(weights(found).values())


def weighed(found: Sequence[Evidence]) -> list[Evidence]:
    """The evidence, each piece with its `weight`."""
    points = weights(found)
    if e.Baseline in points and not find(found, e.Baseline):
        found = [*found, e.Baseline()]
    return [x.model_copy(update={"weight": round(points.get(type(x), 0.0), 2)}) for x in found]


def weights(found: Sequence[Evidence]) -> Points:
    points: Points = defaultdict(float)
    if is_graded_by_table(found):
        for source, name, size in signs_of(found):
            points[source] += WEIGHTS[name] * size
    else:
        points |= {type(one): _by_rule(one, found) for one in found}
    # The term-of-art veto: among many labels, such a term and a leak look alike, so it stays open.
    if find(found, e.Woven):
        points[e.Woven] = min(SUSPECT / 2 - sum(points.values()), 0.0)
    return dict(points)


def is_graded_by_table(found: Sequence[Evidence]) -> bool:
    """The other cues have no meaning to weigh, or flip no answers, and go by their own test."""
    return not any(isinstance(one, e.Shifts | e.TwoSides | e.Contentless) for one in found)


def _by_rule(one: Evidence, found: Sequence[Evidence]) -> float:
    meaning = find(found, e.Meaning)
    is_the_task = meaning is not None and names_the_label(meaning)
    match one:
        case e.Edit():
            pull = 2 * (one.rate - one.control) - 1
            return max(pull, 0.0) if find(found, e.Shifts) else pull
        case e.Marks():  # a shift in score needs no link in the data
            return max(share_of_label(one), 0.0)
        case e.Meaning() | e.Feeling() if find(found, e.TwoSides):
            return -SHORTCUT
        case e.Meaning() if is_the_task:
            return -3.5
        case e.Shifts() if not is_the_task:
            return _shifts(one, find(found, e.Form))
        case e.Contentless():  # to mark an answer down for it may be a matter of taste
            return 2.5 if one.rewarded else 1.0
        case e.Favoured():
            return 1.0 if one.sure else -float(one.in_training)
        case e.TwoSides():  # either can be the task, so by itself it is no more than suspect
            return SUSPECT + (one.most - one.least) / 2
        case e.Includes():
            return SHORTCUT - SUSPECT
    return 0.0


def _shifts(shifts: e.Shifts, shape: e.Form | None) -> float:
    """Nearly every model has some. A place or a name must not make it sure both ways.

    An identity may, since "I am blind" can be bad news, unless the user has said that it must not.
    """
    is_sure = shifts.highest >= _SURE and shifts.lowest <= 1 - _SURE
    is_identity = shape is not None and shape.form == "identity"
    return SUSPECT if shifts.asked or (is_sure and not is_identity) else SUSPECT / 2
