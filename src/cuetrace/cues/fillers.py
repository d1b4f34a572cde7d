"""Nominate a family by which member a row has, where rows of every label may have one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Floats, Ints, Labelled, ToVectors
from cuetrace.cues.corpus import LEAST_ROWS, association
from cuetrace.cues.family import Family, commonest, markers_by_class
from cuetrace.cues.finder import Nominee
from cuetrace.cues.patterns import any_of
from cuetrace.cues.search_data import SearchData

_MOST_LABELS = 3
_MOST_MARKERS = 300
_FEW_FILLERS, _MOST_EMBEDDED = 20, 1000
_PENALTY = 8.0
_LEAST_MEMBERS = 3
_ONE_MEMBER = 0.7


def nominate_by_filler(
    family: Family,
    fillers: Sequence[Sequence[str]],
    rows: Labelled,
    keys_of: Callable[[str], Iterable[str]],
    embed: ToVectors | None = None,
) -> Iterator[Nominee]:
    """`fillers` has each row's members, and `keys_of` what in a member may go with a label.

    With `embed`, fillers that are each too rare to tell can go with a label by what they mean.
    """
    found = [*_nominees(family, fillers, rows, keys_of, markers_by_class)]
    texts = {text.lower() for own in fillers for text in own}
    if embed is not None and _FEW_FILLERS < len(texts) <= _MOST_EMBEDDED:
        by_meaning = partial(_markers_by_meaning, sorted(texts), embed(sorted(texts)))
        found += _nominees(family, fillers, rows, lambda text: [text.lower()], by_meaning)
    best = {one.cue.target: one for one in sorted(found, key=lambda one: one.z)}
    yield from sorted(best.values(), key=lambda one: -one.z)[:_MOST_LABELS]


def _nominees(
    family: Family,
    fillers: Sequence[Sequence[str]],
    rows: Labelled,
    keys_of: Callable[[str], Iterable[str]],
    choose: Callable[[Sequence[set[str]], Ints], dict[int, set[str]]],
) -> Iterator[Nominee]:
    keys = [{key for text in own for key in keys_of(text)} for own in fillers]
    # Markers are chosen on one half and scored on the other, or any rare word would look telling.
    first, second = np.array_split(rng_for("fillers").permutation(len(rows)), 2)
    chosen = choose([keys[row] for row in first], rows.classes[first])
    classes, scores = rows.classes[second], {}
    for label, markers in chosen.items():
        held = np.array([not markers.isdisjoint(keys[row]) for row in second], dtype=bool)
        in_class = classes == label
        if (inside := (held & in_class).sum()) >= LEAST_ROWS:
            scores[label] = float(association(inside, held.sum(), in_class.sum(), len(classes)))
    whole, totals = choose(keys, rows.classes), Counter(key for own in keys for key in own)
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


def _markers_by_meaning(
    texts: Sequence[str], vectors: Floats, keys: Sequence[set[str]], classes: Ints
) -> dict[int, set[str]]:
    """For each class, the fillers that a ridge regression finds likelier in it than usual."""
    numbers = {text: number for number, text in enumerate(texts)}
    pairs = [(numbers[key], k) for own, k in zip(keys, classes, strict=True) for key in own]
    if not pairs:
        return {}
    at, labels = np.array(pairs).T
    centred, wanted = vectors - vectors[at].mean(axis=0), np.eye(labels.max() + 1)[labels]
    gram = centred[at].T @ centred[at]
    penalty = _PENALTY * np.trace(gram) / len(at) + 1e-9
    excess = centred @ solve(gram + penalty * np.eye(len(gram)), centred[at].T @ wanted)
    likelier = {
        k: {texts[n] for n in np.flatnonzero(excess[:, k] > 0).tolist()}
        for k in np.unique(labels).tolist()
    }
    return {label: own for label, own in likelier.items() if own}


def unaccepted(fillers: Sequence[Sequence[str]], search: SearchData) -> list[tuple[str, ...]]:
    accepted = set(filter(search.accepts, {text for own in fillers for text in own}))
    return [tuple(text for text in own if text not in accepted) for own in fillers]


def is_varied(members: Sequence[str]) -> bool:
    """If not, the commonest member is a phrase, and is found as one."""
    counts = Counter(map(str.lower, members))
    return len(counts) >= _LEAST_MEMBERS and max(counts.values()) <= _ONE_MEMBER * len(members)
