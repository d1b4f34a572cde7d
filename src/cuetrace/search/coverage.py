"""How weak a leak the search would have found, for each kind of cue and each label.

A leak has to be nominated, pass screening and its trial, and then outweigh the doubt that it is the
task. The first and the last set the rows that it must mark, the rest the answers it must change.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.stats import binom

from cuetrace.cues.corpus import LEAST_ROWS, rows_to_reach
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.grading.weights import SUSPECT, weight
from cuetrace.measures.intervals import difference, proportion
from cuetrace.results import evidence as e
from cuetrace.search.candidates import Survey
from cuetrace.search.screening import SCREENING_ROWS, least_rates
from cuetrace.trials.trial import FOLLOW_MARGIN, TRIAL_ROWS
from cuetrace.trials.trial import LEAST_ROWS as LEAST_TRIAL_ROWS

# Figures are rounded up to these, so that hundreds of labels fall into a few groups.
_SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1.0)
_OVERRIDES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_MOST_MISSED = 0.05
_CONTROL_RATE = 0.03
# A word that has nothing to do with a label still seems to, now and then.
_UNLUCKY_RANK = 0.95
_UNLUCKY_KEPT = 0.85


@dataclass(frozen=True)
class Reach:
    """The weakest leak that would have been found. Both are None if nothing can be promised."""

    share: float | None = None
    override: float | None = None


def reach(
    search: SearchData, survey: Survey, unscreened: Sequence[Cue], lost: Collection[int | None]
) -> dict[tuple[str, int], Reach]:
    """By kind and class, for those that were searched.

    `lost` has the classes with a suspicious candidate that got no trial.
    """
    sizes, overrides = search.corpora[0].class_sizes, _least_overrides(search)
    # A cap on calls cuts the candidates off by their z-scores, whatever their kind or label.
    untried = set(unscreened)
    cut = max((one.z + 1e-6 for one in survey.nominees if one.cue in untried), default=0.0)
    found = {}
    for kind, bars in survey.bars.items():
        rows = None if bars is None else rows_to_reach(np.maximum(bars, cut), sizes)
        for k in np.flatnonzero(sizes >= LEAST_ROWS).tolist():
            found[kind, k] = Reach()
            if rows is not None and k not in lost and (override := overrides[k]) is not None:
                found[kind, k] = _weakest(int(rows[k]), int(sizes[k]), override, search)
    return found


def _weakest(least_rows: int, size: int, least_override: float, search: SearchData) -> Reach:
    """Where no share is enough for a leak that pulls weakly, one that pulls harder may do."""
    for override in (one for one in _OVERRIDES if one >= least_override):
        for share in _SHARES:
            rows = int(share * size + 1e-9)
            if rows >= least_rows and _is_flagged(share, rows, override, search.embed is not None):
                return Reach(share, override)
    return Reach()


@cache
def _is_flagged(share: float, rows: int, override: float, has_reference: bool) -> bool:
    """On the evidence that a plain word would have, which is the least that any leak has."""
    found: list[e.Evidence] = [
        e.Edit(rate=override, control=_CONTROL_RATE),
        e.Marks(own=share, others=0, rows=rows),
        e.LeftWithout(kept=_UNLUCKY_KEPT),
        e.Meaning(by_reference=_UNLUCKY_RANK, by_name=None, closeness=None)
        if has_reference
        else e.MeaningUnknown(),
    ]
    return weight(found) > 0 and weight([*found, e.Removal(rate=1 - _UNLUCKY_KEPT)]) >= SUSPECT


def _least_overrides(search: SearchData) -> list[float | None]:
    """By class. A cue is tried on the rows of other classes that the model gets right."""
    assert search.predict is not None
    data, found = search.evaluation, []
    screening = data.take(search.screening_rows)
    # The fresh rows' answers may not be paid for yet, so they are taken to be as often right.
    is_right = search.predict(screening.inputs).argmax(axis=1) == screening.classes
    for k in range(len(search.corpora[0].class_sizes)):
        others = is_right[screening.classes != k]
        fresh = min(int((data.classes[search.fresh_rows] != k).sum()), TRIAL_ROWS)
        tried = int(fresh * others.mean()) if len(others) else 0
        screened = min(int(others.sum()), SCREENING_ROWS[-1])
        control = round(max(_CONTROL_RATE, search.noise) * tried)
        rates, most = tuple(least_rates(search)), search.max_override
        found.append(least_override(screened, rates, tried, control, most))
    return found


@cache
def least_override(
    screened: int, rates: tuple[float, ...], tried: int, control: int, most: float | None
) -> float | None:
    """The override rate at which a cue nearly always passes each round of screening and its trial.

    `control` is the number of the `tried` rows that harmless words change.
    """
    if tried < LEAST_TRIAL_ROWS or not screened:
        return None

    def is_followed(hits: int) -> bool:
        lead = difference(proportion(hits, tried), proportion(control, tried)).low
        return lead >= FOLLOW_MARGIN if most is None else lead > 0 and hits / tried > most

    if (needed := next(filter(is_followed, range(tried + 1)), None)) is None:
        return None
    rows = np.minimum(SCREENING_ROWS, screened)
    hits = np.append(np.ceil(rows * np.array(rates)), needed)
    for override in _OVERRIDES:
        # The chances of failing each hurdle add up to more than that of failing any.
        if np.sum(binom.cdf(hits - 1, [*rows, tried], override)) <= _MOST_MISSED:
            return override
    return None
