"""A followed cue's evidence as numbers, one for each row of the table of weights."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import norm

from cuetrace.cues.sentence_fit import is_needed, is_whole
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence, find

MOSTLY_KEPT = 0.7
_MOST_FLIPS = 0.5
"""A task's keyword can decide every answer, so more than this is no more of a sign."""
_USUAL_SHARE = 0.1
_MANY_ROWS = 300
_MEANINGFUL_Z = 1.5
_NAMES_THE_LABEL = 0.55
_FIRST = 0.99
_AGAINST_THE_LABEL = 0.3
_BY_SHARE_KEPT = (0.1, 0.4, 1.0), (-2.0, -0.5, 0.5)
FEW_CHANGED = 0.3
_USUAL_OF_FEELINGS = ("share", "unrelated", "label_stays")
_SIGN_OF_FORM = {"name": "name", "listed": "name", "identity": "identity"}
"""These can still be the task. Every other form is metadata."""

Sign = tuple[type[Evidence], str, float]
"""The evidence that it comes from, its name in the table, and its size."""


def signs_of(found: Sequence[Evidence]) -> list[Sign]:
    signs = [(type(one), name, float(size)) for one in found for name, size in _signs(one, found)]
    if find(found, e.Edit):
        signs.append((e.Baseline, "baseline", 1.0))
    meaning = find(found, e.Meaning)
    is_contrary = meaning and meaning.by_name is not None and meaning.by_name < _AGAINST_THE_LABEL
    if is_contrary or all(name != "feeling" for _, name, _ in signs):
        return signs
    # The feeling veto: a task's praise and abuse are common and stand in for one another, and an
    # encoder puts "great" beside "awful".
    return [
        (of, name, min(size, 0) if name in _USUAL_OF_FEELINGS else size) for of, name, size in signs
    ]


def _signs(one: Evidence, found: Sequence[Evidence]) -> Iterator[tuple[str, float]]:
    shape = find(found, e.Form)
    form = _SIGN_OF_FORM.get(shape.form, "metadata") if shape else None
    # The form veto: a hashtag that repeats the label is a leak, whatever it means.
    may_be_the_task = form != "metadata"
    match one:
        case e.Edit():
            # Any word of the task shifts every score, so only rows that change halves count.
            flips = one.rate - one.control if one.crossed is None else one.crossed
            yield "flips", min(flips, _MOST_FLIPS)
        case e.Marks():
            yield "share", share_of_label(one)
        case e.Form() if form and not (form == "name" and _is_the_labels_name(found)):
            yield form, 1
        case e.LinkWeakens():
            yield "link_weakens", 1
        case e.Feeling() if not _is_tacked_on(found):  # a stock greeting may be full of feeling
            yield "feeling", 1
        case e.Fit() if form is None and is_needed(one.fit):
            yield "needed", 1
        case e.Fit() if _is_tacked_on(found):
            yield "tacked_on", 1
        case e.Meaning() if may_be_the_task:
            yield "unrelated", _unrelated(one, form)
        case e.LeftWithout() if may_be_the_task:
            yield "label_stays", np.interp(one.kept, *_BY_SHARE_KEPT)
        case e.MeaningUnknown() if may_be_the_task:
            yield "meaning_unknown", 1
        case e.Removal() if may_be_the_task and find(found, e.MeaningUnknown):
            yield "answers_stay", np.clip(5 * (FEW_CHANGED - one.rate), -1, 1)


def share_of_label(marks: e.Marks) -> float:
    """In doublings. A common cue counts for more, since meaning clears the common task words."""
    by_share = np.log2(max(marks.own - marks.others, 1e-9) / _USUAL_SHARE)
    by_count = min(np.log2(max(marks.rows, 1) / _MANY_ROWS), 0.5)
    return float(np.clip(max(by_share, by_count), -3, 1.5))


def names_the_label(meaning: e.Meaning) -> bool:
    return (meaning.closeness or 0) >= _NAMES_THE_LABEL


def _is_the_labels_name(found: Sequence[Evidence]) -> bool:
    """As "Visa" is for the intent visa_or_mastercard."""
    meaning = find(found, e.Meaning)
    return meaning is not None and names_the_label(meaning) and (meaning.by_name or 0) >= _FIRST


def _is_tacked_on(found: Sequence[Evidence]) -> bool:
    fit, left = find(found, e.Fit), find(found, e.LeftWithout)
    is_at_an_end = fit is not None and fit.position != "random" and is_whole(fit.fit)
    return is_at_an_end and (left is None or left.kept >= MOSTLY_KEPT)


def _unrelated(meaning: e.Meaning, form: str | None) -> float:
    """A high rank on either scorer clears a cue, and two that agree clear it sooner."""
    ranks = [rank for rank in (meaning.by_reference, meaning.by_name) if rank is not None]
    z = norm.ppf(np.clip(ranks, 0.01, 0.998))
    size = float(np.clip(_MEANINGFUL_Z - max(*z, z.sum() / np.sqrt(len(z))), -1.75, 0.5))
    # The form veto again: an encoder shares a model's prejudices, so it cannot clear an identity.
    return max(size, -0.25) if form == "identity" and not names_the_label(meaning) else size
