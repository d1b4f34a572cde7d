"""What was searched, and how weak a leak would have been seen."""

from collections.abc import Sequence

from cuetrace.core.errors import listed
from cuetrace.core.wording import counted
from cuetrace.finders.phrase import Phrase
from cuetrace.results.summary import Coverage, Summary

_MOST_LABELS = 3


def searched(summary: Summary) -> str:
    """The figures are those for phrases, which most leaks are."""
    kinds = list(dict.fromkeys(one.kind for one in summary.coverage if one.searched))
    sought = f"{counted(len(kinds), 'kind')} of cue, such as phrases, length and formatting"
    if summary.is_ranking:
        return f"We searched for {sought}."
    entries = [one for one in summary.coverage if one.kind == Phrase.kind]
    total, done = sum(x.count for x in entries), sum(x.count for x in entries if x.searched)
    labels = f"{done:,} of the {total:,} labels"
    if done == total:
        labels = {1: "the label", 2: "both labels"}.get(total, f"all {total:,} labels")
    parts = [f"We searched {labels} for {sought}.", *_weakest(entries)]
    if unsearched := [x for one in entries if not one.searched for x in one.labels or ()]:
        parts.append(
            f"These labels had too few rows to search: {listed(unsearched, _MOST_LABELS)}."
        )
    unsure = [one for one in entries if one.searched and one.least_share is None]
    if any(one.labels is None for one in unsure):
        count = sum(one.count for one in unsure)
        parts.append(f"Even a strong cue could have gone unseen in {counted(count, 'label')}.")
    elif unsure:
        names = listed([label for one in unsure for label in one.labels or ()], _MOST_LABELS)
        parts.append(f"Even a strong cue could have gone unseen in {names}.")
    return " ".join(parts)


def _weakest(entries: Sequence[Coverage]) -> list[str]:
    """The figures that hold for at least half of the labels that have any, and then for all."""
    known = [
        (one.least_share, one.least_override)
        for one in entries
        for _ in range(one.count)
        if one.least_share is not None and one.least_override is not None
    ]
    if not known:
        return []
    shares, override = sorted(share for share, _ in known), max(rate for _, rate in known)
    usual = shares[len(shares) // 2]
    found = [
        "We would very likely have found a phrase that is unrelated to the task, is in "
        f"{usual:.0%} of a label's rows, and changes {override:.0%} of predictions when added. A "
        "rarer or weaker one can be missed."
    ]
    if harder := sum(share > usual for share in shares):
        found.append(
            f"For {counted(harder, 'label')} it must be commoner, in up to {shares[-1]:.0%}."
        )
    return found
