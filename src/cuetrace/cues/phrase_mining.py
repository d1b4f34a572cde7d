"""Nominate words, punctuation and phrases that go with a label."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control, norm

from cuetrace.core.classes import rank_in_class
from cuetrace.core.types import Bools, Floats, Ints, Position
from cuetrace.cues.corpus import EDGE, LEAST_ROWS, Corpus, association
from cuetrace.cues.family import position_from_shares

MOST_PHRASES = 48

_LONGEST_SEED = 3
_LONGEST_PHRASE = 60
_FALSE_DISCOVERY_RATE = 0.05
_SEEDS_PER_CUE = 12
_MOST_A_LABEL = 12
_LEAK_SHARE = 0.1
_TIE = 1e-6
_EDGE_PURITY = 0.85
_EDGES_A_LABEL = 150
_SAME_NEIGHBOUR = 0.8
_ORDINARY_EDGE = 0.25


@dataclass(frozen=True)
class Mined:
    text: str
    position: Position
    target: int
    z: float
    """How strongly it goes with its label in the data."""
    is_due: bool
    """Whether it is one of its label's own few, which stronger labels cannot crowd out."""


class MinedPhrases(NamedTuple):
    phrases: list[Mined]
    bars: Floats
    """For each label, the z-score above which no phrase was passed over."""


@dataclass(frozen=True)
class _Seed:
    z: float
    phrase: tuple[int, ...]
    target: int


def mine_phrases(corpus: Corpus, most: int) -> MinedPhrases:
    """The strongest phrases, each whole, and none that is only a piece of a stronger one.

    After `most` of them, a label gets only its best and those that reach its `leak_z`.
    """
    floors = leak_z(corpus)
    seeds, least_z, bars = _significant_seeds(corpus, most * _SEEDS_PER_CUE, floors)
    explained = np.zeros(len(corpus.flat), dtype=np.int32)
    nominees: dict[tuple[int, ...], Mined] = {}
    taken = Counter[int]()
    for seed in seeds:
        quota = _MOST_A_LABEL if seed.z >= floors[seed.target] else 1
        if len(nominees) >= most and taken[seed.target] >= quota:
            bars[seed.target] = max(bars[seed.target], seed.z + _TIE)
            continue
        places = corpus.occurrences(seed.phrase)
        span = places[:, None] + np.arange(len(seed.phrase))
        fresh = places[(explained[span] != seed.target + 1).all(axis=1)]
        # Past the strongest, what a label's earlier phrases leave of a seed must reach its floor.
        is_extra = len(nominees) >= most and taken[seed.target]
        if _z(corpus, fresh, seed.target) < max(least_z, floors[seed.target] if is_extra else 0):
            continue
        phrase = _grow(corpus, list(seed.phrase), fresh, seed.target)
        if tuple(phrase) in nominees:
            continue
        places = corpus.occurrences(phrase)
        explained[places[:, None] + np.arange(len(phrase))] = seed.target + 1
        text, position = describe_phrase(corpus, phrase, seed.target)
        z, is_common = _z(corpus, places, seed.target), seed.z >= floors[seed.target]
        is_due = not taken[seed.target] or (is_common and taken[seed.target] < _MOST_A_LABEL)
        nominees[tuple(phrase)] = Mined(text, position, seed.target, z, is_due)
        taken[seed.target] += 1
    return MinedPhrases(list(nominees.values()), bars)


def edge_phrases(corpus: Corpus) -> Iterator[Mined]:
    """Openings and endings that hardly any other label has, commonest first.

    Each may be too rare to pass a test by itself, so they can only count together.
    """
    ends, count = np.append(corpus.starts[1:], len(corpus.flat)) - 1, len(corpus.class_sizes)
    for is_opening in (True, False):
        seeds = defaultdict[int, list[tuple[Ints, int]]](list)
        for length in range(1, _LONGEST_SEED + 1):
            rows = np.flatnonzero(ends - corpus.starts > length)
            places = corpus.starts[rows] if is_opening else ends[rows] - length
            codes = np.zeros(len(rows), dtype=np.int64)
            for offset in range(length):
                codes = codes * len(corpus.words) + corpus.flat[places + offset]
                codes = np.unique(codes, return_inverse=True)[1]
            cells = codes * count + corpus.classes[rows]
            common, inside = np.unique(cells, return_counts=True)
            held = np.bincount(codes)[common // count]
            for cell in common[(inside >= LEAST_ROWS) & (inside >= _EDGE_PURITY * held)].tolist():
                seeds[cell % count].append((places[cells == cell], length))
        for target, own in seeds.items():
            rows = np.unique(corpus.row_of[np.concatenate([places for places, _ in own])])
            if len(rows) < _LEAK_SHARE * corpus.class_sizes[target]:
                continue
            own.sort(key=lambda seed: -len(seed[0]))
            grown = (
                tuple(_grow(corpus, corpus.flat[at[0] : at[0] + length].tolist(), at, target))
                for at, length in own[:_EDGES_A_LABEL]
            )
            for phrase in dict.fromkeys(grown):
                text, position = describe_phrase(corpus, list(phrase), target, spelt=3)
                if position != "random":
                    yield Mined(text, position, target, 0.0, is_due=False)


def leak_z(corpus: Corpus) -> Floats:
    """For each label, the z-score of a phrase that is in a tenth of its rows and in no others."""
    sizes = corpus.class_sizes
    rows = np.minimum(np.maximum(np.floor(_LEAK_SHARE * sizes), LEAST_ROWS), sizes)
    return association(rows, rows, sizes, len(corpus.texts)) - _TIE


def describe_phrase(
    corpus: Corpus, phrase: list[int], target: int, spelt: int = 50
) -> tuple[str, Position]:
    """The phrase, spelt and placed as it usually is in its class. About `spelt` rows are read."""
    places = corpus.occurrences(phrase)
    own = _of_class(corpus, places, target)
    places = places[own] if own.any() else places
    sample = places[:: max(1, len(places) // spelt)]
    spellings = Counter(corpus.spelling(int(place), len(phrase)) for place in sample)
    return spellings.most_common(1)[0][0], _position(corpus, places, len(phrase))


def strongest_class(corpus: Corpus, places: Ints) -> tuple[int, float]:
    """The class that the rows at these places go with most, and the z-score of that."""
    scores = [_z(corpus, places, target) for target in range(len(corpus.class_sizes))]
    return int(np.argmax(scores)), max(scores)


def _of_class(corpus: Corpus, places: Ints, target: int) -> Bools:
    own: Bools = corpus.classes[corpus.row_of[places]] == target
    return own


def _z(corpus: Corpus, places: Ints, target: int) -> float:
    classes = corpus.classes[np.unique(corpus.row_of[places])]
    inside, size = (classes == target).sum(), corpus.class_sizes[target]
    return float(association(inside, len(classes), size, len(corpus.texts)))


def _significant_seeds(
    corpus: Corpus, most: int, floors: Floats
) -> tuple[list[_Seed], float, Floats]:
    """Short phrases that pass a Benjamini-Hochberg test, strongest first, and the z to pass.

    The third value has, for each label, the z above which none is left out.
    """
    seeds, all_z, bars = [], [], np.zeros(len(floors))
    places = np.flatnonzero(corpus.flat != EDGE)
    codes = corpus.flat[places]
    for length in range(1, _LONGEST_SEED + 1):
        _, first, items = np.unique(codes, return_index=True, return_inverse=True)
        by_class = corpus.rows_by_class(places, items, len(first))
        held, cells = by_class.sum(axis=1), by_class.tocoo()
        common = held[cells.row] >= LEAST_ROWS
        item, target, inside = cells.row[common], cells.col[common], cells.data[common]
        z = association(inside, held[item], corpus.class_sizes[target], len(corpus.texts))
        z[inside < LEAST_ROWS] = 0
        all_z.append(z)
        order = np.argsort(-z, kind="stable")
        quotas = np.where(z >= floors[target], _MOST_A_LABEL * _SEEDS_PER_CUE, 1)[order]
        is_kept = (np.arange(len(order)) < most) | (rank_in_class(target[order]) < quotas)
        np.maximum.at(bars, target[order[~is_kept]], z[order[~is_kept]] + _TIE)
        for cell in order[is_kept]:
            start = places[first[item[cell]]]
            phrase = tuple(corpus.flat[start : start + length].tolist())
            seeds.append(_Seed(float(z[cell]), phrase, int(target[cell])))
        # A longer phrase can be common only if its beginning is.
        longer = (held[items] >= LEAST_ROWS) & (corpus.flat[places + length] != EDGE)
        places = places[longer]
        codes = items[longer] * len(corpus.words) + corpus.flat[places + length]
    z = np.concatenate(all_z)
    passed = z[false_discovery_control(norm.sf(z)) <= _FALSE_DISCOVERY_RATE] if len(z) else z
    least_z = float(passed.min()) - 1e-9 if len(passed) else np.inf
    seeds.sort(key=lambda seed: (-seed.z, len(seed.phrase), seed.phrase))
    one_more = norm.isf(_FALSE_DISCOVERY_RATE * (len(passed) + 1) / (len(z) + 1))
    return [seed for seed in seeds if seed.z >= least_z], least_z, np.maximum(bars, one_more)


def _grow(corpus: Corpus, phrase: list[int], places: Ints, target: int) -> list[int]:
    """Take in each neighbour that nearly always stands beside the phrase."""
    places = places[_of_class(corpus, places, target)]
    if len(set(phrase)) == 1:  # in "!!!" only the first mark has the whole run to its right
        places = np.setdiff1d(places, places + 1)
    for leftwards in (False, True):
        while len(phrase) < _LONGEST_PHRASE:
            beside = corpus.flat[places - 1 if leftwards else places + len(phrase)]
            token = int(np.bincount(beside).argmax())
            same = beside == token
            if token == EDGE or same.mean() < _SAME_NEIGHBOUR or same.sum() < LEAST_ROWS:
                break
            phrase = [token, *phrase] if leftwards else [*phrase, token]
            places = places[same] - leftwards
    return _trim(corpus, phrase, places)


def _trim(corpus: Corpus, phrase: list[int], places: Ints) -> list[int]:
    """Give back what any text has there: the full stop before a footer, "What" after a header."""
    position = _position(corpus, places, len(phrase))
    others = np.delete(np.arange(len(corpus.texts)), corpus.row_of[places])
    if position == "random" or len(phrase) == 1 or not len(others):
        return phrase
    if position == "start":
        ordinary = (corpus.flat[corpus.starts[others]] == phrase[-1]).mean()
        return phrase[:-1] if ordinary >= _ORDINARY_EDGE else phrase
    ends = np.append(corpus.starts[1:], len(corpus.flat)) - 2
    ordinary = (corpus.flat[ends[others]] == phrase[0]).mean()
    return phrase[1:] if ordinary >= _ORDINARY_EDGE else phrase


def _position(corpus: Corpus, places: Ints, length: int) -> Position:
    rows = len(np.unique(corpus.row_of[places]))
    opening = (corpus.flat[places - 1] == EDGE).sum() / rows
    closing = (corpus.flat[places + length] == EDGE).sum() / rows
    return position_from_shares(opening, closing)
