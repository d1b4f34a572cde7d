"""Whether the last audit of a comparison is reliably worse than the first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cuetrace.data.datasets import EVAL
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.results.comparison import ComparedAccuracy, Score
from cuetrace.results.summary import CueSummary, Evidence, evidence

# Two seeds of one recipe differ reliably too, so the whole interval must be past a margin.
_EVAL_MARGIN = 0.01
_CHALLENGE_MARGIN = 0.05
_CUE_MARGINS = {"shortcut": 0.15, "suspect": 0.3}


class Fault(NamedTuple):
    """A cue that the last audit flags, its strength in each model, and if the first follows it."""

    cue: CueSummary
    scores: Sequence[Score]
    was_followed: bool


def regressions(
    accuracy: Sequence[ComparedAccuracy], flagged: Sequence[Fault]
) -> Iterator[Evidence]:
    """To follow the task more is no fault."""
    for cue, (first, *_, last), was_followed in flagged:
        named = {"text": cue.text, "kind": cue.kind, "before": first.value, "after": last.value}
        gap = _gap(first, last)
        is_gained = cue.grade == "shortcut" and not was_followed
        if gap is not None and gap.low > (0 if is_gained else _CUE_MARGINS[cue.grade]):
            yield evidence("leans_more", **named)
        elif first.value is None and cue.grade == "shortcut":
            yield evidence("new_shortcut", **named)
    for one in accuracy:
        first, last = one.scores[0], one.scores[-1]
        margin = _EVAL_MARGIN if one.dataset == EVAL else _CHALLENGE_MARGIN
        if (gap := _gap(first, last)) is not None and gap.high < -margin:
            yield evidence(
                "less_accurate", dataset=one.dataset, before=first.value, after=last.value
            )


def _gap(first: Score, last: Score) -> Estimate | None:
    if last.difference is not None and last.difference_ci is not None:
        return Estimate(last.difference, *last.difference_ci)
    if first.value is None or last.value is None or not (first.value_ci and last.value_ci):
        return None
    return difference(Estimate(last.value, *last.value_ci), Estimate(first.value, *first.value_ci))
