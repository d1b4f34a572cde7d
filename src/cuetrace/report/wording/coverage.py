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
    if summary.is_ranking:
        return f"{counted(len(kinds), 'kind')} of cue: {', '.join(kinds)}."
    entries = [one for one in summary.coverage if one.kind == Phrase.kind]
    total, done = sum(x.count for x in entries), sum(x.count for x in entries if x.searched)
    labels = f"{done:,} of the {total:,} labels"
    if done == total:
        labels = {1: "The label", 2: "Both labels"}.get(total, f"All {total:,} labels")
    parts = [f"{labels}, for {counted(len(kinds), 'kind')} of cue.", *_weakest(entries)]
    if unsearched := [x for one in entries if not one.searched for x in one.labels or ()]:
        parts.append(f"Too few rows to search: {listed(unsearched, _MOST_LABELS)}.")
    unsure = [one for one in entries if one.searched and one.least_share is None]
    if any(one.labels is None for one in unsure):
        count = sum(one.count for one in unsure)
        parts.append(f"Even a strong leak could have gone unseen in {counted(count, 'label')}.")
    elif unsure:
        names = listed([label for one in unsure for label in one.labels or ()], _MOST_LABELS)
        parts.append(f"Even a strong leak could have gone unseen in {names}.")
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
    found = (
        f"An unrelated phrase in {usual:.0%} of one label's rows would very likely have been "
        f"found, if adding it to other rows changed {override:.0%} of the answers."
    )
    if not (harder := sum(share > usual for share in shares)):
        return [found]
    return [found, f"For {counted(harder, 'label')} it takes up to {shares[-1]:.0%} of the rows."]
