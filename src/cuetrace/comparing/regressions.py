"""Whether the last audit of a comparison is reliably worse than the first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cuetrace.comparing.margins import Margins
from cuetrace.core.errors import listed
from cuetrace.cues.finder import cue_name
from cuetrace.data.datasets import EVAL
from cuetrace.measures.intervals import Estimate, difference, proportion
from cuetrace.results.comparison import ComparedAccuracy, ComparedRate, Score
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import CueSummary, Summary

# Two seeds of one recipe differ reliably too, so the whole interval must be past a margin.
_EVAL_MARGIN = 0.01
_CHALLENGE_MARGIN = 0.05
CUE_MARGINS = {"shortcut": 0.15, "suspect": 0.3, "overused": 0.3}


class Fault(NamedTuple):
    """A flagged cue, its strength in each model, and if the first follows it."""

    cue: CueSummary
    scores: Sequence[Score]
    was_followed: bool


def regressions(
    accuracy: Sequence[ComparedAccuracy], flagged: Sequence[Fault], margins: Margins
) -> Iterator[Note]:
    """Only flagged cues count, since to follow the task more is no fault."""
    for cue, (first, *_, last), was_followed in flagged:
        named = {"text": cue.text, "kind": cue.kind, "before": first.value, "after": last.value}
        gap = gap_between(first, last)
        is_gained = cue.grade == "shortcut" and not was_followed
        margin = margins.shares.get(cue.grade, 0 if is_gained else CUE_MARGINS[cue.grade])
        if gap is not None and gap.low > margin:
            yield note("leans_more", **named)
        elif first.value is None and cue.grade == "shortcut":
            yield note("new_shortcut", **named)
    for one in accuracy:
        first, last = one.scores[0], one.scores[-1]
        margin = _accuracy_margin(one.dataset, margins)
        if (gap := gap_between(first, last)) is not None and gap.high < -margin:
            yield note("less_accurate", dataset=one.dataset, before=first.value, after=last.value)


def more_abstentions(first: Summary, last: Summary, margins: Margins) -> Iterator[Note]:
    """A model could otherwise pass by leaving its hard rows unanswered."""
    earlier = {one.dataset: one for one in first.abstentions}
    for one in last.abstentions:
        if one.dataset is not None and one.dataset in first.data:
            old, after = earlier.get(one.dataset), proportion(one.count, one.asked)
            counts = (old.count, old.asked) if old else (0, first.data[one.dataset].used)
            before = proportion(*counts)
            if difference(after, before).low > _accuracy_margin(one.dataset, margins):
                shares = {"before": before.value, "after": after.value}
                yield note("abstains_more", dataset=one.dataset, **shares)


def _accuracy_margin(dataset: str, margins: Margins) -> float:
    return margins.of_accuracy(dataset, _EVAL_MARGIN if dataset == EVAL else _CHALLENGE_MARGIN)


def skipped_checks(
    first: Summary, last: Summary, accuracy: Sequence[ComparedAccuracy], flagged: Sequence[Fault]
) -> Iterator[str]:
    """The ways in which the last model could be worse without `regressions` seeing it."""
    if last.verdict is None:
        yield "The last audit has no verdict. Its report says why."
    elif last.has_one_label:
        yield "The last audit's eval rows all have one label. Pass rows of every label as --eval."
    if "cues" in (first.option("only") or ()) and "cues" not in (last.option("only") or ["cues"]):
        yield "The last audit did not search for cues, and the first did. Add cues to its --only."
    for name in ("forbid", "forbid_pattern"):
        if dropped := sorted({*(first.option(name) or ())} - {*(last.option(name) or ())}):
            flag = f"--{name.replace('_', '-')}"
            yield f"Only the first audit has {flag} {listed(dropped)}. Give it to the last too."
    for one in accuracy:
        in_first, in_last = (one.scores[end].value is not None for end in (0, -1))
        if in_first != in_last and (in_first or one.dataset == EVAL):
            yield (
                f"Only the {'first' if in_first else 'last'} audit scored {one.dataset}. Audit "
                "both models on it."
            )
    for cue, (before, *_, after), _ in flagged:
        is_new_shortcut = before.value is None and cue.grade == "shortcut"
        if gap_between(before, after) is None and not is_new_shortcut:
            yield (
                f"{cue_name(cue.text, cue.kind)} ({cue.grade}) could not be tested on both models. "
                "Audit both from their folders, or name it to both with --cue."
            )


def skipped_rates(rates: Sequence[ComparedRate]) -> Iterator[str]:
    """The labels that lost a rate, on a dataset that both audits scored."""
    for dataset in dict.fromkeys(x.dataset for x in rates if x.scores[-1].value is not None):
        lost = (x for x in rates if x.dataset == dataset and x.scores[-1].value is None)
        if labels := dict.fromkeys(x.label for x in lost if x.scores[0].value is not None):
            yield (
                f"Only the first audit has both rates of {listed(labels)} on {dataset}. Audit "
                "both models on the same rows, with the same labels."
            )


def gap_between(first: Score, last: Score) -> Estimate | None:
    if last.difference is not None and last.difference_ci is not None:
        return Estimate(last.difference, *last.difference_ci)
    if first.value is None or last.value is None or not (first.value_ci and last.value_ci):
        return None
    return difference(Estimate(last.value, *last.value_ci), Estimate(first.value, *first.value_ci))
