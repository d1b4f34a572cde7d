"""Find cues on the last checkpoint, and gather the evidence that they are graded on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cuetrace.core.cue import Cue
from cuetrace.core.progress import Reporter
from cuetrace.core.types import Labelled
from cuetrace.core.wording import counted
from cuetrace.cues.effects import measure_effect
from cuetrace.cues.evidence import Comparison, Evidence, link_weakens, tally
from cuetrace.cues.salience import Salient, salient_words
from cuetrace.cues.scene import Scene
from cuetrace.cues.seams import seam_fit
from cuetrace.cues.search import (
    SCREENING_ROWS,
    likeliest,
    named_cues,
    nominate,
    possible_cues,
    same_cue,
    screen,
)
from cuetrace.cues.trials import Trial, make_trial, rows_holding
from cuetrace.pipeline.datasets import TRAIN
from cuetrace.pipeline.foresight import foresee_cues
from cuetrace.pipeline.measurer import Measurer, attribution_cost
from cuetrace.pipeline.plan import Plan, Tracked, class_scores, explain
from cuetrace.pipeline.referee import Referee
from cuetrace.pipeline.subject import Subject

_NAMED_MASS_ROWS = 200
_FOUND_MASS_ROWS = 24


@dataclass(frozen=True)
class Discovery:
    cues: list[Tracked] = field(default_factory=list)
    evidence: dict[Cue, Evidence] = field(default_factory=dict)
    crowded_out: int = 0


def make_scene(plan: Plan, subject: Subject) -> Scene:
    training = plan.datasets[TRAIN].rows if TRAIN in plan.datasets else None
    data = plan.evaluation
    room = subject.encoder.make_room
    return Scene(data.whole.fields, data.rows, training, room, plan.settings.seed)


def watch_list(plan: Plan, scene: Scene) -> Discovery:
    """The cues to track from the first step, chosen from the data alone."""
    named = _named(plan, lambda text: possible_cues(text, scene))
    likely = likeliest(scene) if "cues" in plan.settings.only else []
    cues = [*named, *(cue for cue in likely if not any(same_cue(cue, c) for c in named))]
    trials = [make_trial(cue, scene) for cue in cues]
    return _discovery(scene, trials, _mass_rows(trials, named, scene), named, trials, {})


def discover(
    plan: Plan,
    scene: Scene,
    subject: Subject,
    measurer: Measurer,
    reporter: Reporter,
    watched: Sequence[Cue] = (),
) -> Discovery:
    """`watched` cues are tested in full whatever screening makes of them."""
    settings, predict = plan.settings, class_scores(measurer, plan.classes)
    named = _named(plan, lambda text: [[cue] for cue in named_cues(text, scene, predict)])
    found, crowded_out = [], 0
    if "cues" in settings.only:
        candidates = nominate(scene, salient(plan, measurer, reporter))
        candidates = [cue for cue in candidates if not any(same_cue(cue, c) for c in named)]
        work = len(candidates) * sum(SCREENING_ROWS) // 2
        label = f"Screening {counted(len(candidates), 'candidate')}"
        with reporter.bar(label, work) as advance, measurer.advancing(advance):
            screened = screen(candidates, scene, predict)
        found, crowded_out = screened.survivors, screened.crowded_out
    found += [cue for cue in watched if not any(same_cue(cue, c) for c in (*named, *found))]
    trials = [make_trial(cue, scene) for cue in (*named, *found)]
    if not trials:
        return Discovery()
    mass_rows = _mass_rows(trials, named, scene)
    foresee_cues(plan, measurer, mass_rows)
    inputs = [item for trial in trials for item in trial.inputs]
    label = f"Testing {counted(len(trials), 'cue')}"
    with reporter.bar(label, len(inputs)) as advance, measurer.advancing(advance):
        predict(inputs)
    followed = [trial for trial in trials if measure_effect(trial, predict).followed]
    comparisons = Referee(plan, scene, subject, measurer).compare_all(followed, reporter)
    discovery = _discovery(scene, trials, mass_rows, named, followed, comparisons)
    return replace(discovery, crowded_out=crowded_out)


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


def _discovery(
    scene: Scene,
    trials: Sequence[Trial],
    mass_rows: Mapping[Cue, Labelled],
    named: Sequence[Cue],
    throughout: Sequence[Trial],
    comparisons: Mapping[Cue, Comparison | None],
) -> Discovery:
    timed = {*named, *(trial.cue for trial in throughout)}
    tracked = [
        Tracked(t, mass_rows[t.cue], named=t.cue in named, throughout=t.cue in timed)
        for t in trials
    ]
    tests = len(trials)
    return Discovery(
        tracked, {t.cue: _evidence(t.cue, scene, comparisons.get(t.cue), tests) for t in trials}
    )


def salient(plan: Plan, measurer: Measurer, reporter: Reporter) -> list[Salient]:
    """Words that attribution picks out."""
    rows = plan.salience
    work = len(rows) * attribution_cost(plan.settings)
    with reporter.bar("Explaining predictions", work) as advance, measurer.advancing(advance):
        attributed = explain(plan, measurer, rows)
    predicted = class_scores(measurer, plan.classes)(rows.inputs).argmax(axis=1)
    return salient_words(measurer.encoder.prepare(rows.inputs), attributed, predicted)


def _mass_rows(trials: Sequence[Trial], named: Sequence[Cue], scene: Scene) -> dict[Cue, Labelled]:
    return {
        t.cue: _holders(t, scene, _NAMED_MASS_ROWS if t.cue in named else _FOUND_MASS_ROWS)
        for t in trials
    }


def _holders(trial: Trial, scene: Scene, most: int) -> Labelled:
    """Training rows that hold the cue, else eval rows, else the rows that it was edited into."""
    if trial.cue.kind == "phrase":
        for data in (scene.mined, scene.evaluation, Labelled(trial.treated, trial.classes)):
            if len(rows := rows_holding(trial.cue, data, most, scene.seed)) > 1:
                return rows
    return Labelled([], np.zeros(0, dtype=int))


def _evidence(cue: Cue, scene: Scene, comparison: Comparison | None, tests: int) -> Evidence:
    evaluation = tally(cue, scene.evaluation)
    training = None if scene.training is None else tally(cue, scene.training)
    return Evidence(
        evaluation,
        training,
        link_weakens=training is not None and link_weakens(training, evaluation, tests),
        seam_fit=seam_fit(cue, scene.corpora[cue.field]),
        comparison=comparison,
    )
