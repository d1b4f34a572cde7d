"""Choose the cues that get a full trial."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cuetrace.analyses.plan import Plan, Tracked, class_scores
from cuetrace.core.digest import rng_for
from cuetrace.core.progress import Reporter
from cuetrace.core.types import Labelled
from cuetrace.core.wording import counted
from cuetrace.cues.corpus import LEAST_ROWS
from cuetrace.cues.evidence import EvidenceCollector, marks_many
from cuetrace.cues.grading import weight
from cuetrace.cues.kind import KINDS, Cue
from cuetrace.cues.salience import Salient, salient_words
from cuetrace.cues.screening import SCREENING_ROWS, promising, pulls, share_slots
from cuetrace.cues.search import (
    likeliest,
    named_cues,
    nominate,
    possible_cues,
    same_cue,
    strongest_form,
)
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.trials import Trial, make_trial, rows_holding
from cuetrace.data.datasets import TRAIN
from cuetrace.data.sampling import stratified
from cuetrace.models.measurer import Measurer, attribution_cost
from cuetrace.models.preparing import Preparer
from cuetrace.results.summary import evidence

_SHARE_FOR_HARM = 0.15
_SALIENCE_ROWS = 200
_NAMED_MASS_ROWS = 200
_FOUND_MASS_ROWS = 24


@dataclass(frozen=True)
class Discovery:
    cues: list[Tracked]
    collector: EvidenceCollector
    crowded_out: int
    untested: list[str]
    """The labels for which a cue could have gone unseen."""
    unafforded: int = 0
    """The candidates that --max-calls left untried."""


def search_data(
    plan: Plan, encoder: Preparer, most_mined: int = SearchData.most_mined
) -> SearchData:
    training = plan.datasets[TRAIN].rows if TRAIN in plan.datasets else None
    data = plan.evaluation
    return SearchData(
        data.whole.fields,
        data.rows,
        training,
        encoder.make_room,
        plan.settings.seed,
        plan.classes.names,
        accepts=plan.accepts,
        max_override=plan.settings.max_override,
        noise=plan.noise,
        other_labels=plan.other_labels,
        most_mined=most_mined,
        reads_whole=encoder.max_length is None,
    )


def watch_list(plan: Plan, search: SearchData) -> list[Tracked]:
    """The cues to track from the first step, chosen from the data alone."""
    named = _named(plan, search, lambda text: possible_cues(text, search))
    likely = likeliest(search) if "cues" in plan.settings.only else []
    return _tracked(named, _others(likely, named), search)


def discover(
    plan: Plan,
    search: SearchData,
    measurer: Measurer,
    reporter: Reporter,
    checkpoints: int,
    *,
    explains: bool,
) -> Discovery:
    """The cues that are already in the plan stay, whatever screening makes of them."""
    predict = class_scores(measurer, plan.classes)
    named = _named(plan, search, lambda text: [[cue] for cue in named_cues(text, search, predict)])
    watched = _others([tracked.trial.cue for tracked in plan.cues], named)
    if "cues" not in plan.settings.only:
        return Discovery(_tracked(named, watched, search), EvidenceCollector(search, named), 0, [])
    nominated = nominate(search, salient(plan, measurer, reporter) if explains else [])
    # A list that the user names is compared term with term, which says nothing of it as a whole.
    settled = [cue for cue in named if not cue.is_family or plan.forbids(cue.text)]
    candidates = [c for c in nominated if _others([c], named if c.own_evidence() else settled)]
    work, label = len(candidates) * SCREENING_ROWS[1], counted(len(candidates), "candidate")
    with reporter.bar(f"Screening {label}", work) as advance, measurer.advancing(advance):
        rates = pulls(candidates, search, predict)
    # A leak that the model ignores would still mislead the reference.
    common = [cue for cue in rates if marks_many(cue, search)]
    collector = EvidenceCollector(
        search, [*dict.fromkeys([*named, *promising(rates, search), *common])]
    )

    def worry(cue: Cue) -> float:
        return weight([evidence("edit", rate=rates[cue], control=0), *collector.about(cue)])

    with reporter.bar("Asking what they mean", None):
        collector.look_past_leaks()
        screened = share_slots(rates, search, worry)
    found = screened.survivors + [cue for cue in candidates if cue.test != "edit"]
    worrying = {cue for cue in screened.worrying if not cue.own_evidence()}
    plain = set(screened.survivors) - {*worrying, *watched}
    sizes = np.bincount(search.mined.classes, minlength=len(search.labels))
    tracked = _tracked(named, found + _others(watched, found), search, plain)
    tracked, dropped = _affordable(tracked, search, checkpoints)
    unseen = [*screened.crowded_out, *(cue for cue in dropped if cue in screened.worrying)]
    untested = {cue.target for cue in unseen}
    untested |= {int(k) for k in np.unique(search.evaluation.classes) if sizes[k] < LEAST_ROWS}
    return Discovery(
        tracked,
        collector,
        len(screened.crowded_out),
        [name for label, name in enumerate(search.labels) if label in untested],
        len(dropped) + sum(cue.test == "edit" and cue not in rates for cue in candidates),
    )


def trial_cost(trial: Trial, search: SearchData) -> int:
    """The texts that a trial adds to those of the eval data."""
    return len(set(trial.inputs) - set(search.evaluation.inputs))


def _affordable(
    cues: list[Tracked], search: SearchData, checkpoints: int
) -> tuple[list[Tracked], list[Cue]]:
    """The most worrying come first. Some calls are kept for the harm of what they find."""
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


def salience_rows(plan: Plan) -> Labelled:
    """The rows whose attributions nominate words. Drift needs them explained anyway."""
    return plan.probe.take(stratified(plan.probe.classes, _SALIENCE_ROWS, rng_for("salience")))


def salient(plan: Plan, measurer: Measurer, reporter: Reporter) -> list[Salient]:
    """Words that attribution picks out."""
    rows = salience_rows(plan)
    work = len(rows) * attribution_cost(plan.settings)
    with reporter.bar("Explaining predictions", work) as advance, measurer.advancing(advance):
        attributed = plan.explain(measurer, rows)
    predicted = class_scores(measurer, plan.classes)(rows.inputs).argmax(axis=1)
    return salient_words(measurer.encoder.prepare(rows.inputs), attributed, predicted)


def _others(cues: Sequence[Cue], known: Sequence[Cue]) -> list[Cue]:
    return [cue for cue in cues if not any(same_cue(cue, other) for other in known)]


def _named(plan: Plan, search: SearchData, by_field: Callable[[str], list[list[Cue]]]) -> list[Cue]:
    """A tracked cue is put in the field where it is commonest, and a forbidden one in each."""
    forbidden = [by_field(text) for text in plan.settings.forbid]
    tracked = [by_field(text)[:1] for text in plan.settings.cue]
    cues = [cue for fields in (*tracked, *forbidden) for options in fields for cue in options]
    for cue in (cue for kind in KINDS for cue in kind.asked_for(plan.settings, search)):
        predict = search.predict if plan.forbids(cue.text) else None
        cues.append(cue if predict is None else strongest_form(cue, cue.text, search, predict))
    return [
        cue
        for index, cue in enumerate(cues)
        if not any(same_cue(cue, other) and cue.target == other.target for other in cues[:index])
    ]


def _tracked(
    named: Sequence[Cue], found: Sequence[Cue], search: SearchData, brief: Collection[Cue] = ()
) -> list[Tracked]:
    trials = [
        (make_trial(cue, search, brief=cue in brief), cue in named) for cue in (*named, *found)
    ]
    return [Tracked(trial, _mass_rows(trial, search, own), own) for trial, own in trials]


def _mass_rows(trial: Trial, search: SearchData, named: bool) -> Labelled:
    """Training rows that hold the cue, else eval rows, else the rows that it was edited into."""
    most = _NAMED_MASS_ROWS if named else _FOUND_MASS_ROWS
    edited = Labelled(trial.treated, trial.classes)
    for data in (search.mined, search.evaluation, edited) if trial.cue.wording else ():
        if len(rows := rows_holding(trial.cue, data, most, search.seed)) > 1:
            return rows
    return Labelled([], np.zeros(0, dtype=int))
