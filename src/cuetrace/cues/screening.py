"""From many candidates to the few that are worth a full trial."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cuetrace.core.types import Ints, Predict
from cuetrace.cues.evidence import tally
from cuetrace.cues.grading import SHORTCUT
from cuetrace.cues.kind import Cue
from cuetrace.cues.search import same_cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.trials import edit_in

SCREENING_ROWS = (8, 16, 36)
"""The rows that a candidate has seen by the end of each round."""

_LEAST_RATES = (0.12, 0.18, 0.22)
_SHARE_OF_CALLS = 0.4
_CLEAR_RATE = 0.6
_MOST_WORRYING = 20
_MOST_OTHERS = 3
_LEAST_SURVIVORS = 3
_AS_WELL = 0.1
_WITHIN = 0.8
_COMPARED_ROWS = 60
_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Screened:
    survivors: list[Cue]
    worrying: list[Cue]
    crowded_out: list[Cue]
    """Candidates that pulled hard enough and might have been flagged, but got no slot."""


def pulls(candidates: Sequence[Cue], search: SearchData, predict: Predict) -> dict[Cue, float]:
    """Try each editable candidate on a few rows, and the promising ones on a few more."""
    data, rows = search.evaluation, search.screening_rows
    rows = rows[predict(data.take(rows).inputs).argmax(axis=1) == data.classes[rows]]
    alive = [cue for cue in candidates if cue.test == "edit"]
    usable = {cue: _without(cue, search, rows) for cue in alive}
    rates: dict[Cue, float] = {}
    floor = search.calls_left() * (1 - _SHARE_OF_CALLS)
    for size, usual in zip(SCREENING_ROWS, _LEAST_RATES, strict=True):
        least, is_first = _least(usual, search), size == SCREENING_ROWS[0]
        if math.isfinite(floor):  # each round may spend about half of what is left
            room = max(int((search.calls_left() - floor) / size / (2 if is_first else 1)), 0)
            alive = sorted(alive, key=lambda cue: -rates.get(cue, 0))[:room]
        edited = [edit_in(cue, search, usable[cue][:size]) for cue in alive]
        predicted = predict([item for part in edited for item in part]).argmax(axis=1)
        parts = np.split(predicted, np.cumsum([len(part) for part in edited]))
        for cue, part in zip(alive, parts, strict=False):
            # With no row to try it on, a candidate is not cleared.
            rates[cue] = float((part == cue.target).mean()) if len(part) else _LEAST_RATES[-1]
        alive = [c for c in alive if rates[c] >= least and (is_first or rates[c] < _CLEAR_RATE)]
    return rates


def promising(rates: Mapping[Cue, float], search: SearchData) -> list[Cue]:
    least = _least(_LEAST_RATES[-1], search)
    return [cue for cue, rate in rates.items() if rate >= least or cue.own_evidence()]


def _least(usual: float, search: SearchData) -> float:
    return usual if search.max_override is None else min(usual, search.max_override)


def share_slots(
    rates: Mapping[Cue, float], search: SearchData, worry: Callable[[Cue], float]
) -> Screened:
    """`worry` is above 0 for a cue that could be flagged."""
    worries = {cue: worry(cue) for cue in promising(rates, search)}
    alive = one_for_each(rates, worries, search)
    accepted = [cue for cue in alive if search.accepts(cue.text)]
    worrying = by_turns([cue for cue in alive if worries[cue] > 0 and cue not in accepted])
    # The rest show what the model is right to follow, so the commonest are the ones to show.
    others = by_turns([c for c in rates if c in alive and c not in (*worrying, *accepted)])
    kept = worrying[:_MOST_WORRYING] + others[:_MOST_OTHERS] + accepted
    spare = [c for c in sorted(rates, key=lambda cue: -rates[cue]) if c not in worries]
    spare = [c for c in spare if not any(f.is_family and f.spans(c.wording) for f in kept)]
    kept += spare[: max(_LEAST_SURVIVORS - len(kept), 0)]
    return Screened(kept, worrying, worrying[_MOST_WORRYING:])


def one_for_each(
    rates: Mapping[Cue, float], worries: Mapping[Cue, float], search: SearchData
) -> list[Cue]:
    """The most worrying first, less those that a family or a shorter phrase stands for."""
    ranked, alive = sorted(worries, key=lambda cue: (-worries[cue], -rates[cue])), list[Cue]()
    for cue in sorted(ranked, key=lambda cue: not cue.is_family):
        covering = [other for other in alive if _stands_for(other, cue, rates, worries, search)]
        # A family has one label, so another label's leak within it is still told once.
        is_untold = worries[cue] >= SHORTCUT and not any(
            other.target == cue.target and worries[other] >= SHORTCUT for other in alive
        )
        if not covering or (is_untold and not cue.is_family and _marks_most(cue, search)):
            alive.append(cue)
    return [c for c in ranked if c in alive and not any(_owes(c, part, rates) for part in alive)]


def by_turns(cues: Sequence[Cue]) -> list[Cue]:
    """Each label's first cue, then each label's second, and so on."""
    seen, turns = Counter[int | None](), {}
    for cue in cues:
        turns[cue] = seen[cue.target]
        seen[cue.target] += 1
    return sorted(turns, key=turns.__getitem__)


def _owes(whole: Cue, part: Cue, rates: Mapping[Cue, float]) -> bool:
    """Whether a phrase owes its pull to a shorter one inside it, as "kindly who" to "kindly"."""
    return whole.contains(part) and rates[part] >= rates[whole] - _AS_WELL


def _stands_for(
    family: Cue,
    cue: Cue,
    rates: Mapping[Cue, float],
    worries: Mapping[Cue, float],
    search: SearchData,
) -> bool:
    """Whether a finding about the family says all that one about the cue would."""
    if same_cue(family, cue):
        return True
    if not family.is_family or family.field != cue.field:
        return False
    if worries[cue] > 0 and (
        worries[family] < min(worries[cue], 1) or rates[family] < min(rates[cue], 0.6) - _AS_WELL
    ):
        return False
    texts = search.corpora[cue.field].texts
    own = np.flatnonzero(search.mined.classes == cue.target)
    parts = np.array_split(own, 1 + len(own) // _ROWS_AT_ONCE)
    holders = (row for part in parts for row in part[cue.holds(search.mined.take(part).inputs)])
    rows = islice(holders, _COMPARED_ROWS)
    inside = [
        any(a < end and start < b for a, b in family.spans(texts[row]))
        for row in rows
        for start, end in cue.spans(texts[row])[:1]
    ]
    return bool(inside) and bool(np.mean(inside) >= _WITHIN)


def _marks_most(cue: Cue, search: SearchData) -> bool:
    inside, own, *_ = tally(cue, search.mined)
    return 2 * inside > own


def _without(cue: Cue, search: SearchData, rows: Ints) -> Ints:
    data = search.evaluation.take(rows)
    usable: Ints = rows[
        (data.classes != cue.target) & ~cue.holds(data.inputs) & cue.takes(data.inputs)
    ]
    return usable
