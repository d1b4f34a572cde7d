"""From many candidates to the few that are worth a full trial."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

import numpy as np

from cuetrace.core.types import Floats, Ints, Labelled, Predict, answered
from cuetrace.cues.cue import Cue, is_subphrase
from cuetrace.cues.forms import Forms
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import Span
from cuetrace.grading.collecting import marks_many, tally
from cuetrace.grading.weights import SHORTCUT
from cuetrace.search.candidates import identity
from cuetrace.trials.edit import edit_in, editable_rows, pulled
from cuetrace.trials.near import near_rows, stands_beside

SCREENING_ROWS = (8, 16, 36)
"""The rows that a candidate has seen by the end of each round."""

_LEAST_RATES = (0.12, 0.18, 0.22)
_SHARE_OF_CALLS = 0.4
CALLS_A_CANDIDATE = 2 * SCREENING_ROWS[0] / _SHARE_OF_CALLS
"""The calls that must be left, for each candidate, for all to be screened."""
LEAST_SCREENED = 0.5
"""The share of the candidates that must be screened before a model can pass."""
_CLEAR_RATE = 0.6
_SECOND_ROWS, _WORTH_A_TRIAL = 72, 0.1
MOST_SUSPICIOUS = 20
MOST_UNTESTED = 0.5
"""The share of the eval rows whose labels may go untested in a model that passes."""
_MOST_OTHERS = 3
_LEAST_SURVIVORS = 3
_AS_WELL = 0.1
_WITHIN = 0.8
_COMPARED_ROWS = 60
_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Screened:
    survivors: list[Cue]
    suspicious: list[Cue]
    crowded_out: list[Cue]
    """Candidates that flipped enough answers and might have been flagged, but got no slot."""


def flip_rates(candidates: Sequence[Cue], search: SearchData, predict: Predict) -> dict[Cue, float]:
    """Try each editable candidate on a few rows, and the promising ones on a few more."""
    data, rows = search.evaluation, search.screening_rows
    scores = predict(data.take(rows).inputs)
    before = np.zeros((len(data), scores.shape[1]))
    before[rows] = scores
    rows = rows[scores.argmax(axis=1) == data.classes[rows]]
    floor = search.calls_left() * (1 - _SHARE_OF_CALLS)
    usable = {cue: _enough_rows(cue, data, rows) for cue in candidates if cue.intervention}
    screen = partial(_in_rounds, before=before, search=search, predict=predict, floor=floor)
    rounds = list(zip(SCREENING_ROWS, least_rates(search), strict=True))
    rates, least = screen(usable, rounds), rounds[-1][1]
    weak = [cue for cue, rate in rates.items() if rate < least and search.max_override is None]
    near = {cue: _enough_rows(cue, data, near_rows(cue, search, rows)) for cue in weak}
    again = screen({cue: own for cue, own in near.items() if len(own)}, rounds)
    rates |= {cue: least for cue, rate in again.items() if rate >= least}
    # These are few and are seldom the task, so luck must not screen one out.
    odd = _seldom_the_task([cue for cue in weak if rates[cue] < least], search)
    again = screen({cue: usable[cue] for cue in odd}, [(_SECOND_ROWS, _WORTH_A_TRIAL)])
    return rates | {cue: least for cue, rate in again.items() if rate >= _WORTH_A_TRIAL}


def _seldom_the_task(cues: Sequence[Cue], search: SearchData) -> list[Cue]:
    """Headers, footers and metadata, and the names and identity terms that mark a label."""
    forms = Forms(search)
    return [
        cue
        for cue in cues
        if stands_beside(cue, search)
        or (marks_many(cue, search) and (cue.form or forms.of(cue.spellings, cue.field)))
    ]


def _rate(cue: Cue, before: Floats, after: Floats, search: SearchData) -> float:
    """With no row to try it on, a candidate is not cleared."""
    moved = pulled(cue, search.moved, before, after)[answered(after)]
    return float(moved.mean()) if len(moved) else _LEAST_RATES[-1]


def _in_rounds(
    usable: Mapping[Cue, Ints],
    rounds: Sequence[tuple[int, float]],
    before: Floats,
    search: SearchData,
    predict: Predict,
    floor: float,
) -> dict[Cue, float]:
    """`usable` has each cue's rows, and `floor` the calls that must be left.

    A round is a number of rows, and the share of them that a cue must flip to go on.
    """
    alive, rates = list(usable), dict[Cue, float]()
    for size, least in rounds:
        is_first = size == SCREENING_ROWS[0]
        if math.isfinite(floor):  # each round may spend about half of what is left
            room = max(int((search.calls_left() - floor) / size / (2 if is_first else 1)), 0)
            alive = sorted(alive, key=lambda cue: -rates.get(cue, 0))[:room]
        if not alive:
            break
        edited = [edit_in(cue, search, usable[cue][:size]) for cue in alive]
        after = predict([item for part in edited for item in part])
        parts = np.split(after, np.cumsum([len(part) for part in edited]))
        for cue, part in zip(alive, parts, strict=False):
            rates[cue] = _rate(cue, before[usable[cue][:size]], part, search)
        alive = [c for c in alive if rates[c] >= least and (is_first or rates[c] < _CLEAR_RATE)]
    return rates


def _enough_rows(cue: Cue, data: Labelled, rows: Ints) -> Ints:
    """The first few nearly always do, and both the rows and the cues grow with the labels."""
    some = editable_rows(cue, data, rows[: 3 * SCREENING_ROWS[-1]])
    return some if len(some) >= SCREENING_ROWS[-1] else editable_rows(cue, data, rows)


def promising(rates: Mapping[Cue, float], search: SearchData) -> list[Cue]:
    least = least_rates(search)[-1]
    return [cue for cue, rate in rates.items() if rate >= least or cue.score_gap]


def least_rates(search: SearchData) -> list[float]:
    """The share of answers that a candidate must change in each round."""
    most = 1.0 if search.max_override is None else search.max_override
    return [min(usual, most) for usual in _LEAST_RATES]


def share_slots(
    rates: Mapping[Cue, float], search: SearchData, shortcut_score: Callable[[Cue], float]
) -> Screened:
    """`shortcut_score` is above 0 for a cue that could be flagged."""
    scores = {cue: shortcut_score(cue) for cue in promising(rates, search)}
    alive = one_for_each(rates, scores, search)
    accepted = [cue for cue in alive if search.accepts(cue.text)]
    suspicious = by_turns([cue for cue in alive if scores[cue] > 0 and cue not in accepted])
    # The rest show what the model is right to follow, so the commonest are the ones to show.
    plain = set(alive) - {*suspicious, *accepted}
    others = by_turns([cue for cue in rates if cue in plain])
    slots = max(MOST_SUSPICIOUS, len({cue.target for cue in suspicious}))
    # With many labels, even a slot each may leave most rows' labels untested, and no verdict.
    crowded = {cue.target for cue in suspicious[slots:]}
    left_out = np.array([label in crowded for label in search.evaluation.classes.tolist()])
    slots = len(suspicious) if left_out.mean() > MOST_UNTESTED else slots
    kept = suspicious[:slots] + others[:_MOST_OTHERS] + accepted
    spare = [c for c in sorted(rates, key=lambda cue: -rates[cue]) if c not in scores]
    spare = [c for c in spare if not any(f.is_family and f.spans(c.wording) for f in kept)]
    kept += spare[: max(_LEAST_SURVIVORS - len(kept), 0)]
    return Screened(kept, suspicious, suspicious[slots:])


def one_for_each(
    rates: Mapping[Cue, float], scores: Mapping[Cue, float], search: SearchData
) -> list[Cue]:
    """The most suspicious first, less those that a family or a shorter phrase stands for."""
    ranked = sorted(scores, key=lambda cue: (-scores[cue], -rates[cue]))
    alive, families, names = defaultdict[int | None, list[Cue]](list), list[Cue](), set[Hashable]()
    places = cache(lambda cue: _some_places(cue, search))
    for cue in sorted(ranked, key=lambda cue: (not cue.is_family, bool(cue.parts))):
        is_covered = identity(cue) in names or any(
            _stands_for(family, cue, rates, scores, places) for family in families
        )
        # A family has one label, so another label's leak within it is still told once.
        is_untold = scores[cue] >= SHORTCUT and all(scores[x] < SHORTCUT for x in alive[cue.target])
        if not is_covered or (is_untold and not cue.is_family and _marks_most(cue, search)):
            alive[cue.target].append(cue)
            names.add(identity(cue))
            families += [cue] if cue.is_family else []
    return [
        c
        for c in ranked
        if c in alive[c.target]
        and not any(_explained_by_subphrase(c, part, rates) for part in alive[c.target])
    ]


def by_turns(cues: Sequence[Cue]) -> list[Cue]:
    """Each label's first cue, then each label's second, and so on."""
    seen, turns = Counter[int | None](), {}
    for cue in cues:
        turns[cue] = seen[cue.target]
        seen[cue.target] += 1
    return sorted(turns, key=turns.__getitem__)


def _explained_by_subphrase(whole: Cue, part: Cue, rates: Mapping[Cue, float]) -> bool:
    """Whether a phrase owes its effect to a shorter one inside it, as "kindly who" to "kindly"."""
    return is_subphrase(part, whole) and rates[part] >= rates[whole] - _AS_WELL


def _stands_for(
    family: Cue,
    cue: Cue,
    rates: Mapping[Cue, float],
    scores: Mapping[Cue, float],
    places: Callable[[Cue], list[tuple[str, Span]]],
) -> bool:
    """Whether a finding about the family says all that one about the cue would."""
    if family.field != cue.field:
        return False
    if scores[cue] > 0 and (
        scores[family] < min(scores[cue], 1) or rates[family] < min(rates[cue], 0.6) - _AS_WELL
    ):
        return False
    inside = [
        any(a < end and start < b for a, b in family.spans(text))
        for text, (start, end) in places(cue)
    ]
    return bool(inside) and bool(np.mean(inside) >= _WITHIN)


def _some_places(cue: Cue, search: SearchData) -> list[tuple[str, Span]]:
    """Texts of its label, each with where it first stands."""
    texts = search.corpora[cue.field].texts
    own = np.flatnonzero(search.mined.classes == cue.target)
    parts = np.array_split(own, 1 + len(own) // _ROWS_AT_ONCE)
    holders = (row for part in parts for row in part[cue.holds(search.mined.take(part).inputs)])
    some = (texts[row] for row in islice(holders, _COMPARED_ROWS))
    return [(text, span) for text in some for span in cue.spans(text)[:1]]


def _marks_most(cue: Cue, search: SearchData) -> bool:
    inside, own, *_ = tally(cue, search.mined)
    return 2 * inside > own
