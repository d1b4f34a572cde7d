"""Choose the cues that get a full trial."""

from collections.abc import Callable, Sequence

import numpy as np

from cuetrace.analyses.plan import Plan, Tracked, class_scores
from cuetrace.core.digest import rng_for
from cuetrace.core.progress import Reporter
from cuetrace.core.types import Labelled
from cuetrace.core.wording import counted
from cuetrace.cues.kind import Cue
from cuetrace.cues.salience import Salient, salient_words
from cuetrace.cues.search import (
    SCREENING_ROWS,
    likeliest,
    named_cues,
    nominate,
    possible_cues,
    same_cue,
    screen,
)
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.trials import Trial, make_trial, rows_holding
from cuetrace.data.datasets import TRAIN
from cuetrace.data.sampling import stratified
from cuetrace.models.measurer import Measurer, attribution_cost
from cuetrace.models.preparing import Preparer

_SALIENCE_ROWS = 200
_NAMED_MASS_ROWS = 200
_FOUND_MASS_ROWS = 24


def search_data(plan: Plan, encoder: Preparer) -> SearchData:
    training = plan.datasets[TRAIN].rows if TRAIN in plan.datasets else None
    data = plan.evaluation
    return SearchData(data.whole.fields, data.rows, training, encoder.make_room, plan.settings.seed)


def watch_list(plan: Plan, search: SearchData) -> list[Tracked]:
    """The cues to track from the first step, chosen from the data alone."""
    named = _named(plan, lambda text: possible_cues(text, search))
    likely = likeliest(search) if "cues" in plan.settings.only else []
    return _tracked(named, _others(likely, named), search)


def discover(
    plan: Plan, search: SearchData, measurer: Measurer, reporter: Reporter
) -> tuple[list[Tracked], int]:
    """The cues, and how many were crowded out. Those in the plan stay, whatever screening says."""
    predict = class_scores(measurer, plan.classes)
    named = _named(plan, lambda text: [[cue] for cue in named_cues(text, search, predict)])
    found, crowded_out = [], 0
    if "cues" in plan.settings.only:
        candidates = _others(nominate(search, salient(plan, measurer, reporter)), named)
        work = len(candidates) * sum(SCREENING_ROWS) // 2
        label = f"Screening {counted(len(candidates), 'candidate')}"
        with reporter.bar(label, work) as advance, measurer.advancing(advance):
            screened = screen(candidates, search, predict)
        found, crowded_out = screened.survivors, screened.crowded_out
    found += _others([tracked.trial.cue for tracked in plan.cues], [*named, *found])
    return _tracked(named, found, search), crowded_out


def salience_rows(plan: Plan) -> Labelled:
    """The rows whose attributions nominate words. Drift needs them explained anyway."""
    return plan.probe.take(stratified(plan.probe.classes, _SALIENCE_ROWS, rng_for("salience")))


def salient(plan: Plan, measurer: Measurer, reporter: Reporter) -> list[Salient]:
    """Words that attribution picks out."""
    if "gradients" not in measurer.model.abilities:
        return []
    rows = salience_rows(plan)
    work = len(rows) * attribution_cost(plan.settings)
    with reporter.bar("Explaining predictions", work) as advance, measurer.advancing(advance):
        attributed = plan.explain(measurer, rows)
    predicted = class_scores(measurer, plan.classes)(rows.inputs).argmax(axis=1)
    return salient_words(measurer.encoder.prepare(rows.inputs), attributed, predicted)


def _others(cues: Sequence[Cue], known: Sequence[Cue]) -> list[Cue]:
    return [cue for cue in cues if not any(same_cue(cue, other) for other in known)]


def _named(plan: Plan, by_field: Callable[[str], list[list[Cue]]]) -> list[Cue]:
    """A tracked cue is put in the field where it is commonest, and a forbidden one in each."""
    forbidden = [by_field(text) for text in plan.settings.forbid]
    tracked = [by_field(text)[:1] for text in plan.settings.cue]
    cues = [cue for fields in (*tracked, *forbidden) for options in fields for cue in options]
    return [
        cue
        for index, cue in enumerate(cues)
        if not any(same_cue(cue, other) and cue.target == other.target for other in cues[:index])
    ]


def _tracked(named: Sequence[Cue], found: Sequence[Cue], search: SearchData) -> list[Tracked]:
    trials = [(make_trial(cue, search), cue in named) for cue in (*named, *found)]
    return [Tracked(trial, _mass_rows(trial, search, own), own) for trial, own in trials]


def _mass_rows(trial: Trial, search: SearchData, named: bool) -> Labelled:
    """Training rows that hold the cue, else eval rows, else the rows that it was edited into."""
    most = _NAMED_MASS_ROWS if named else _FOUND_MASS_ROWS
    edited = Labelled(trial.treated, trial.classes)
    for data in (search.mined, search.evaluation, edited) if trial.cue.wording else ():
        if len(rows := rows_holding(trial.cue, data, most, search.seed)) > 1:
            return rows
    return Labelled([], np.zeros(0, dtype=int))
