"""Nominate a family by which member a row has, where rows of every label may have one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Labelled
from cuetrace.cues.corpus import LEAST_ROWS, association
from cuetrace.cues.family import Family, any_of, commonest, markers_by_class
from cuetrace.cues.kind import Nominee

_MOST_LABELS = 3
_MOST_MARKERS = 300
_LEAST_MEMBERS = 3
_ONE_MEMBER = 0.7


def nominate_by_filler(
    family: Family,
    fillers: Sequence[Sequence[str]],
    rows: Labelled,
    keys_of: Callable[[str], Iterable[str]],
) -> Iterator[Nominee]:
    """`fillers` has each row's members, and `keys_of` what in a member may go with a label."""
    keys = [{key for text in own for key in keys_of(text)} for own in fillers]
    # Markers are chosen on one half and scored on the other, or any rare word would look telling.
    first, second = np.array_split(rng_for("fillers").permutation(len(rows)), 2)
    chosen = markers_by_class([keys[row] for row in first], rows.classes[first])
    classes = rows.classes[second]
    scores = {}
    for label, markers in chosen.items():
        held = np.array([not markers.isdisjoint(keys[row]) for row in second], dtype=bool)
        counts = np.array(
            [[(held & (classes == label)).sum()], [held.sum()], [(classes == label).sum()]]
        )
        if counts[0, 0] >= LEAST_ROWS:
            scores[label] = float(association(*counts.astype(np.float64), len(classes))[0])
    whole, totals = markers_by_class(keys, rows.classes), Counter(k for own in keys for k in own)
    for label in sorted(scores.keys() & whole, key=lambda k: (-scores[k], k))[:_MOST_LABELS]:
        markers = set(sorted(whole[label], key=lambda key: (-totals[key], key))[:_MOST_MARKERS])
        found = [
            (text, own_label == label, not markers.isdisjoint(keys_of(text)))
            for own, own_label in zip(fillers, rows.classes, strict=True)
            for text in own
        ]
        members = [text for text, is_own, marked in found if is_own and marked]
        if is_varied(members):
            strangers = commonest(text for text, is_own, marked in found if not (is_own or marked))
            cue = replace(
                family,
                target=label,
                members=commonest(members),
                markers=any_of(markers),
                strangers=strangers,
            )
            yield Nominee(cue, scores[label], tests=len(chosen))


def is_varied(members: Sequence[str]) -> bool:
    """If not, the commonest member is a phrase, and is found as one."""
    counts = Counter(map(str.lower, members))
    return len(counts) >= _LEAST_MEMBERS and max(counts.values()) <= _ONE_MEMBER * len(members)
