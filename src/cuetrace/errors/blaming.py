"""Test the candidates for a mistake, and give each wrong row to one cause at most."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, islice

import numpy as np
from scipy.stats import binom, hypergeom

from cuetrace.core.types import Input
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import tokens
from cuetrace.errors.deleting import control
from cuetrace.errors.mistakes import Mistake
from cuetrace.errors.nominating import Candidate, candidates, signal_words, word_set
from cuetrace.errors.sentiment import is_sentiment
from cuetrace.models.budget import OutOfCallsError

_SCREENING_ROWS = 12
_SCREENING_SHARE = 0.4
_LEAST_CURES = 3
_MOST_TESTED = 8
_RIGHT_ROWS = 150
_CONTROLS, _CONTROL_CALLS = 4, 240
_MOST_NOISE = 0.2
"""The share of wrong labels that a file is allowed, unless the eval data may have more."""
_CLEARLY_MORE = 1.1


@dataclass(frozen=True)
class Cause:
    mistake: Mistake
    candidate: Candidate
    cured: dict[int, bool]
    """For each wrong row that holds the cue, whether it comes right without it."""
    controls: dict[int, list[bool]]
    """And whether it does with each control."""

    @property
    def cue(self) -> Cue:
        return self.candidate.cue

    @property
    def cured_rows(self) -> list[int]:
        return [at for at, cured in self.cured.items() if cured]

    @property
    def explained(self) -> float:
        return float(sum(self.cured.values()) - sum(map(np.mean, self.controls.values())))

    @property
    def p_value(self) -> float:
        """Exact, if the cue's removal is just one more deletion among a row's controls."""
        chances = (np.mean([self.cured[at], *self.controls[at]]) for at in self.cured)
        totals = reduce(np.convolve, (np.array([1 - p, p]) for p in chances), np.ones(1))
        return float(totals[sum(self.cured.values()) :].sum())

    def outside(self, taken: Collection[int]) -> "Cause":
        rest = [at for at in self.cured if at not in taken]
        cured, controls = {x: self.cured[x] for x in rest}, {x: self.controls[x] for x in rest}
        return replace(self, cured=cured, controls=controls)


def find_causes(
    mistake: Mistake, known: Sequence[Cue], search: SearchData, level: float
) -> Iterator[Cause]:
    """`level` is the chance of blaming any cue falsely. Sets of words get half of it.

    If the calls run out, it yields what it has proved and then raises.
    """
    rows, donors = mistake.wrong.inputs, mistake.other_labels
    edits = {one: one.taken_out(rows, donors) for one in candidates(mistake, known, search)}
    edits = {one: bare for one, bare in edits.items() if len(bare) > 1}
    cures = _screen(mistake, edits, search.calls_left())
    # Screening only drops candidates, and the level is shared among them all, so it proves nothing.
    promising = [one for one in cures if sum(cures[one].values()) >= _LEAST_CURES]
    promising.sort(key=lambda one: -len(edits[one]) * np.mean([*cures[one].values()]))
    each_level = level / 2 / max(len(cures), 1)
    tested, unpaid = list[Cause | None](), None
    try:
        for one in promising[:_MOST_TESTED] + [
            x for x in promising[_MOST_TESTED:] if x.cue in known
        ]:
            tested.append(_test(mistake, one, edits[one], each_level, search))
    except OutOfCallsError as error:
        unpaid = error
    yield from (causes := _share_rows([*filter(None, tested)], known, each_level))
    if unpaid:
        raise unpaid
    yield from _sets(mistake, causes, cures, search, level / 2, each_level)
    if len(cures) < len(edits):
        raise OutOfCallsError("--max-calls left some candidates untried.")


def _sets(
    mistake: Mistake,
    causes: Sequence[Cause],
    cures: dict[Candidate, dict[int, bool]],
    search: SearchData,
    level: float,
    noise_level: float,
) -> Iterator[Cause]:
    """Among the rows that are left, words that each cure too few to prove it."""
    rows, blamed = mistake.wrong.inputs, [cause.cue for cause in causes]
    taken = {at for cause in causes for at in cause.cured_rows}
    # On ordinary eval rows, all of a label's words together would be blamed for any error.
    tries_signals = mistake.is_singled_out and search.training is not None

    def proved(words: Candidate) -> list[Cause]:
        bare = words.taken_out(rows, mistake.other_labels)
        bare = {at: item for at, item in bare.items() if at not in taken}
        cause = _test(mistake, words, bare, noise_level, search)
        return [cause] if cause and cause.p_value <= level / (1 + tries_signals) else []

    rest = [item for at, item in enumerate(rows) if at not in taken]
    signals = signal_words(mistake, search, rest, blamed) if tries_signals else None
    for cause in proved(signals) if signals and not is_sentiment(signals.cue, search) else ():
        taken.update(cause.cured_rows)
        yield cause
    left = {
        one: {at: cured for at, cured in cures[one].items() if at not in taken}
        for one in cures
        if not search.accepts(one.cue.text) and one.cue not in blamed
    }
    if words := word_set(left):
        yield from proved(words)


def _screen(
    mistake: Mistake, edits: dict[Candidate, dict[int, Input]], calls: float
) -> dict[Candidate, dict[int, bool]]:
    """Try each candidate on a few rows. Under a cap, those from the labels go first."""
    first = {one: dict(islice(bare.items(), _SCREENING_ROWS)) for one, bare in edits.items()}
    costs = zip(first, accumulate(map(len, first.values())), strict=True)
    afforded = [
        one for one, cost in costs if cost <= max(_SCREENING_SHARE * calls, _SCREENING_ROWS)
    ]
    mistake.predict([item for one in afforded for item in first[one].values()])  # in one batch
    return {one: _cured(mistake, first[one]) for one in afforded}


def _share_rows(tested: Sequence[Cause], known: Sequence[Cue], level: float) -> list[Cause]:
    """The best cause takes the rows that it cures, and the next must be proved on the rest."""
    causes, taken = list[Cause](), set[int]()
    while passed := [x for one in tested if (x := one.outside(taken)).p_value <= level]:
        causes.append(max(passed, key=lambda cause: _rank(cause, known)))
        tested = [one for one in passed if one.cue != causes[-1].cue]
        taken.update(causes[-1].cured_rows)
    return causes


def _rank(cause: Cause, known: Sequence[Cue]) -> tuple[bool, float]:
    """A longer phrase must explain clearly more, and so must a cue that is new to the report.

    A new family goes last, or "the last word" would take the rows of the one word that matters.
    """
    cue = cause.cue
    steps = int(cue not in known) + (1 if cue.is_family else len(tokens(cue.wording)))
    return cue in known or not cue.is_family, cause.explained / _CLEARLY_MORE**steps


def _cured(mistake: Mistake, edited: dict[int, Input]) -> dict[int, bool]:
    right = mistake.is_right(np.array([*edited], dtype=int), [*edited.values()])
    return dict(zip(edited, right.tolist(), strict=True))


def _test(
    mistake: Mistake, candidate: Candidate, bare: dict[int, Input], level: float, search: SearchData
) -> Cause | None:
    """None if wrong labels could account for the rows that it cures."""
    cured = _cured(mistake, bare)
    if _may_be_mislabelled(mistake, candidate, sum(cured.values()), level, search):
        return None
    rows, controls = mistake.wrong.inputs, {at: dict[Input, bool]() for at in bare}
    allowed = min(search.calls_left() / 2, _CONTROL_CALLS) / max(len(bare), 1)
    for turn in range(int(np.clip(allowed, 1, _CONTROLS))):
        edited = {
            at: control(candidate.at(at), rows[at], x, turn, search.seed) for at, x in bare.items()
        }
        for at, is_right in _cured(mistake, edited).items():
            controls[at][edited[at]] = is_right  # a short row has few, and each counts once
    return Cause(mistake, candidate, cured, {at: [*x.values()] for at, x in controls.items()})


def _may_be_mislabelled(
    mistake: Mistake, candidate: Candidate, cured: int, level: float, search: SearchData
) -> bool:
    """A mislabelled row "comes right" without its best evidence, so a control is not enough.

    Mislabelled rows are like those that rightly get the answer. So the cue must decide more of the
    wrong rows than of those, or be wrong too often for any slips in labelling.
    """
    wrong, sample = len(mistake.wrong), mistake.rightly_given[:_RIGHT_ROWS]
    stripped = candidate.taken_out(sample, mistake.other_labels)
    lost = int((mistake.answers([*stripped.values()]) != mistake.predicted).sum())
    if hypergeom.sf(cured - 1, wrong + len(sample), cured + lost, wrong) <= level:
        return False
    decided = cured + round(lost * len(mistake.rightly_given) / max(len(sample), 1))
    if binom.sf(cured - 1, decided, max(_MOST_NOISE, mistake.usual_share)) > level:
        return True
    # "Kill" can be harmless in half of a set's rows. If "great" is, the labels are in doubt.
    return bool(sample) and is_sentiment(candidate.cue, search)
