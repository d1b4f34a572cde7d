"""What a cue matched in the data, and how far each match moves the model."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import shorten
from cuetrace.core.types import Input
from cuetrace.cues.cue import Cue
from cuetrace.cues.family import MOST_MEMBERS
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.results.summary import Member, SideRow
from cuetrace.trials.trial import Effect

_LONGEST = 200
_SIDE_ROWS = 3
_SEARCHED_ROWS = 2000


def list_members(
    cue: Cue, search: SearchData, treated: Sequence[Input] = (), effect: Effect | None = None
) -> list[Member]:
    data = search.mined
    if isinstance(cue, SideCue):
        return _telling_words(cue, search)
    if not cue.spellings or cue.target is None:
        return []
    if cue.scored_members:
        return _both_ends(cue, search, search.labels[cue.target])

    def matches(text: str) -> set[str]:
        found = {text[start:end] for start, end in cue.spans(text)}
        if cue.is_family:
            return {one for one in found if not search.accepts(one)}
        return {cue.wording for _ in found}

    labels: dict[str, Counter[int]] = defaultdict(Counter)
    for row in np.flatnonzero(cue.shows(data.inputs)).tolist():
        for text in matches(data.inputs[row][cue.field]):
            labels[text][int(data.classes[row])] += 1
    shifts: dict[str, list[float]] = defaultdict(list)
    if effect is not None and effect.shifts is not None:
        for item, shift in zip(treated, effect.shifts, strict=True):
            for text in () if np.isnan(shift) else matches(item[cue.field]):
                shifts[text].append(float(shift))
    sizes, members = search.corpora[0].class_sizes, []
    for text in _commonest_first(labels) or cue.spellings:
        counts, label = labels[text], cue.target
        if counts and cue.is_family:
            label = max(counts, key=lambda k: counts[k] / sizes[k])
        shift = float(np.mean(shifts[text])) if shifts[text] and label == cue.target else None
        shown = shorten(text, _LONGEST)
        members.append(
            Member(text=shown, label=search.labels[label], rows=counts.total(), shift=shift)
        )
    # Another label's members may all be commoner, and the finding is about these.
    firsts = [n for n, one in enumerate(members) if one.label == search.labels[cue.target]]
    places = [*dict.fromkeys([*firsts[: MOST_MEMBERS // 2], *range(len(members))])][:MOST_MEMBERS]
    return [members[place] for place in sorted(places)]


def _commonest_first(labels: Mapping[str, Counter[int]]) -> list[str]:
    """Each ticket number occurs once, so members that differ only in digits count together."""
    shapes = {text: re.sub(r"\d", "0", text) for text in labels}
    rows = Counter[str]()
    for text, counts in labels.items():
        rows[shapes[text]] += counts.total()
    return sorted(labels, key=lambda text: (-rows[shapes[text]], -labels[text].total(), text))


def _both_ends(cue: Cue, search: SearchData, label: str) -> list[Member]:
    """The members that score highest and lowest, each with its distance from the middle one."""
    scored, half, corpus = cue.scored_members, MOST_MEMBERS // 2, search.corpora[cue.field]
    middle = float(np.median([probability for _, probability in scored]))
    return [
        Member(text=term, label=label, rows=corpus.rows_with(term), shift=probability - middle)
        for term, probability in dict([*scored[:half], *scored[-half:]]).items()
    ]


def _telling_words(cue: SideCue, search: SearchData) -> list[Member]:
    """Each side's, under the label that has most of that side."""
    sides, corpus = ((True, cue.target), (False, np.argmin(cue.shares))), search.corpora[cue.field]
    return [
        Member(text=word, label=search.labels[int(label or 0)], rows=corpus.rows_with(word))
        for inside, label in sides
        for word in cue.telling_words(inside=inside)
    ]


def side_rows(cue: Cue, search: SearchData) -> list[SideRow]:
    """Clear cases from both sides, in pairs of one label, so that only the side differs."""
    if not isinstance(cue, SideCue):
        return []
    data = search.mined
    data = data.take(rng_for("side rows").permutation(len(data))[:_SEARCHED_ROWS])
    odds, found = cue.log_odds(data.inputs), list[SideRow]()
    labels = np.argsort([-min(x, 1 - x) for x in cue.shares], kind="stable")[:_SIDE_ROWS].tolist()
    labels = [k for k in labels if len(np.unique(odds[data.classes == k] > 0)) > 1] or labels
    for turn in range(_SIDE_ROWS):
        label = labels[turn % len(labels)]
        for side in (odds > 0, odds <= 0):
            rows = np.flatnonzero(side & (data.classes == label))
            rows = rows if len(rows) else np.flatnonzero(side)
            clear = rows[np.abs(odds[rows]) >= np.median(np.abs(odds[rows]))] if len(rows) else []
            by_size = sorted(clear, key=lambda row: abs(len(data.inputs[row][cue.field]) - 120))
            for row in by_size[turn : turn + 1]:
                text = data.inputs[row][cue.field]
                start, end = max(cue.passages(text), key=np.ptp, default=(0, len(text)))
                name = search.labels[data.classes[row]]
                found.append(SideRow(has_it=bool(odds[row] > 0), label=name, text=text[start:end]))
    return found
