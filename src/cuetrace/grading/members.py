"""What a cue matched in the data, and how far each match moves the model."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from cuetrace.core.errors import shorten
from cuetrace.core.types import Input
from cuetrace.cues.cue import Cue
from cuetrace.cues.family import MOST_MEMBERS
from cuetrace.cues.search_data import SearchData
from cuetrace.results.summary import Member
from cuetrace.trials.trial import Effect

_LONGEST = 200


def list_members(
    cue: Cue, search: SearchData, treated: Sequence[Input] = (), effect: Effect | None = None
) -> list[Member]:
    data = search.mined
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
            for text in matches(item[cue.field]):
                shifts[text].append(float(shift))
    sizes, members = search.corpora[0].class_sizes, []
    for text in sorted(labels, key=lambda text: (-labels[text].total(), text)) or cue.spellings:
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


def _both_ends(cue: Cue, search: SearchData, label: str) -> list[Member]:
    """The members that score highest and lowest, each with its distance from the middle one."""
    scored, half, corpus = cue.scored_members, MOST_MEMBERS // 2, search.corpora[cue.field]
    middle = float(np.median([probability for _, probability in scored]))
    return [
        Member(text=term, label=label, rows=corpus.rows_with(term), shift=probability - middle)
        for term, probability in dict([*scored[:half], *scored[-half:]]).items()
    ]
