"""Choose the cues that get a full trial."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from cuetrace.core.progress import Reporter
from cuetrace.core.types import Labelled
from cuetrace.cues.corpus import LEAST_ROWS
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import finders_for
from cuetrace.cues.nominating import at_dose
from cuetrace.cues.policy import Policy
from cuetrace.cues.search_data import SearchData
from cuetrace.grading.collecting import EvidenceCollector, marks_many
from cuetrace.search.candidates import (
    likeliest,
    named_cues,
    nominate,
    possible_cues,
    same_cue,
    strongest_form,
    survey,
)
from cuetrace.search.coverage import Reach, reach
from cuetrace.search.salience import Salient
from cuetrace.search.screening import LEAST_SCREENED, promising, share_slots
from cuetrace.search.sides import with_best_test
from cuetrace.trials.designs import make_trial
from cuetrace.trials.edit import rows_holding
from cuetrace.trials.trial import Trial

_SHARE_FOR_HARM = 0.15
_NAMED_MASS_ROWS = 200
_FOUND_MASS_ROWS = 24


Cause = Literal["few_rows", "cap", "crowded"]


@dataclass(frozen=True)
class Chosen:
    trial: Trial
    named: bool
    mass_rows: Labelled
    """The rows on which its share of attribution is measured."""


@dataclass(frozen=True)
class Shortfall:
    """What the search left untried."""

    crowded_out: int = 0
    unafforded: int = 0
    """The candidates that --max-calls could not pay for."""
    untested: dict[str, Cause] = field(default_factory=dict)
    """The labels for which a cue could have gone unseen, and why."""
    reach: dict[tuple[str, int], Reach] = field(default_factory=dict)
    """By kind and class, if that was searched."""
    screened: int = 0
    """The candidates that were tried on a few rows."""


@dataclass(frozen=True)
class Discovery:
    cues: list[Chosen]
    collector: EvidenceCollector
    shortfall: Shortfall = field(default_factory=Shortfall)


def watch_list(search: SearchData, policy: Policy) -> Discovery:
    """The cues to track from the first step, chosen from the data alone."""
    named = _named(search, policy, lambda text: possible_cues(text, search))
    likely = likeliest(search) if "cues" in policy.settings.only else []
    return Discovery(_chosen(named, _others(likely, named), search), EvidenceCollector(search, []))


def discover(
    search: SearchData,
    policy: Policy,
    watched: Sequence[Cue],
    salient: Sequence[Salient],
    screen: Callable[[Sequence[Cue]], dict[Cue, float]],
    checkpoints: int,
    reporter: Reporter,
) -> Discovery:
    """`screen` gives each candidate's flip rate. The `watched` stay, whatever it makes of them."""
    predict = search.predict
    assert predict is not None
    named = _named(search, policy, lambda text: [[x] for x in named_cues(text, search, predict)])
    watched = _others(watched, named)
    if "cues" not in policy.settings.only:
        return Discovery(_chosen(named, watched, search), EvidenceCollector(search, named))
    # A list that the user names is compared term with term, which says nothing of it as a whole.
    settled = [cue for cue in named if not cue.is_family or policy.forbids(cue.text)]
    surveyed = survey(search, reporter)
    nominated = nominate(search, salient, surveyed)
    candidates = [cue for cue in nominated if _others([cue], named if cue.score_gap else settled)]
    rates = screen(candidates)
    # A leak that the model ignores would still mislead the reference.
    followed = [*named, *promising(rates, search)]
    common = [cue for cue in rates if marks_many(cue, search)]
    weighed = dict.fromkeys([*followed, *common])
    collector = EvidenceCollector(search, list(weighed))
    with reporter.bar("Asking what they mean", len(weighed) + len(followed)) as advance:

        def score(cue: Cue) -> float:
            advance(1)
            return collector.shortcut_score(cue, rates[cue])

        collector.look_past_leaks([*followed, *watched], advance)
        screened = share_slots(rates, search, score)
    always = [cue for cue in candidates if cue.adds_nothing]
    unedited = [with_best_test(cue, search) for cue in candidates if not cue.intervention]
    found = [*always, *screened.survivors, *unedited]
    found = list(dict.fromkeys(found))
    suspicious = {cue for cue in screened.suspicious if not cue.score_gap}
    plain = set(screened.survivors) - {*suspicious, *watched, *always}
    chosen = _chosen(named, found + _others(watched, found), search, plain)
    chosen, dropped = _affordable(chosen, search, checkpoints)
    unscreened = [cue for cue in candidates if cue.intervention and cue not in rates]
    unseen = [cue for cue in dropped if cue in screened.suspicious or cue in always]
    if len(rates) < LEAST_SCREENED * (len(rates) + len(unscreened)):
        unseen += unscreened
    causes: dict[Cause, set[int | None]] = {
        "crowded": {cue.target for cue in screened.crowded_out},
        "cap": {cue.target for cue in unseen},
        "few_rows": {*_too_small_to_mine(search)},
    }
    untested = {
        x: why for why, labels in causes.items() for k, x in enumerate(search.labels) if k in labels
    }
    lost = {cue.target for cue in (*screened.crowded_out, *dropped) if cue in screened.suspicious}
    reached = reach(search, surveyed, unscreened, lost)
    unafforded = len(dropped) + len(unscreened)
    shortfall = Shortfall(len(screened.crowded_out), unafforded, untested, reached, len(rates))
    return Discovery(chosen, collector, shortfall)


def _too_small_to_mine(search: SearchData) -> set[int]:
    """The eval rows' classes that have too few rows for any cue to be nominated."""
    sizes = np.bincount(search.mined.classes, minlength=len(search.labels))
    return {k for k in np.unique(search.evaluation.classes).tolist() if sizes[k] < LEAST_ROWS}


def trial_cost(trial: Trial, search: SearchData) -> int:
    """The texts that a trial adds to those of the eval data."""
    return len(set(trial.inputs) - set(search.evaluation.inputs))


def _affordable(
    cues: list[Chosen], search: SearchData, checkpoints: int
) -> tuple[list[Chosen], list[Cue]]:
    """The most suspicious come first. Some calls are kept for the harm of what they find."""
    if (left := search.calls_left() * (1 - _SHARE_FOR_HARM)) == math.inf:
        return cues, []
    kept, dropped = [], []
    for one in cues:
        trials = (one.trial, make_trial(one.trial.cue, search, brief=True))
        trial = next((t for t in trials if checkpoints * trial_cost(t, search) <= left), None)
        if trial is None and not one.named:
            dropped.append(one.trial.cue)
            continue
        kept.append(replace(one, trial=trial or trials[1]))
        left -= checkpoints * trial_cost(kept[-1].trial, search)
    return kept, dropped


def _others(cues: Sequence[Cue], known: Sequence[Cue]) -> list[Cue]:
    return [cue for cue in cues if not any(same_cue(cue, other) for other in known)]


def _named(
    search: SearchData, policy: Policy, by_field: Callable[[str], list[list[Cue]]]
) -> list[Cue]:
    """A tracked cue is put in the field where it is commonest, and a forbidden one in each."""
    settings = policy.settings
    forbidden = [by_field(text) for text in settings.forbid]
    tracked = [by_field(text)[:1] for text in settings.cue]
    cues = [cue for fields in (*tracked, *forbidden) for options in fields for cue in options]
    for cue in (cue for finder in finders_for(search) for cue in finder.asked_for(settings)):
        dosed = at_dose(cue, search)
        predict = search.predict if policy.forbids(cue.text) else None
        cues.append(dosed if predict is None else strongest_form(dosed, cue.text, search, predict))
    return [
        cue
        for index, cue in enumerate(cues)
        if not any(same_cue(cue, other) and cue.target == other.target for other in cues[:index])
    ]


def _chosen(
    named: Sequence[Cue], found: Sequence[Cue], search: SearchData, brief: Collection[Cue] = ()
) -> list[Chosen]:
    trials = [make_trial(cue, search, brief=cue in brief) for cue in (*named, *found)]
    return [Chosen(x, x.cue in named, _mass_rows(x, search, x.cue in named)) for x in trials]


def _mass_rows(trial: Trial, search: SearchData, named: bool) -> Labelled:
    """Training rows that hold the cue, else eval rows, else the rows that it was edited into."""
    most = _NAMED_MASS_ROWS if named else _FOUND_MASS_ROWS
    edited = Labelled(trial.treated, trial.classes)
    for data in (search.mined, search.evaluation, edited) if trial.cue.wording else ():
        if len(rows := rows_holding(trial.cue, data, most, search.seed)) > 1:
            return rows
    return Labelled([], np.zeros(0, dtype=int))
