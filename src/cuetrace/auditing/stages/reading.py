"""Measure one checkpoint, whether it is saved, live or on Ray."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuetrace.auditing.early_stopping.accuracy import Standard, on_rows, rows_to_score
from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.accuracy import with_accuracy
from cuetrace.auditing.stages.groups import Cures, measure_cures
from cuetrace.auditing.stages.searching import CueSearch
from cuetrace.core.pairs import mirrored
from cuetrace.core.run import Checkpoint
from cuetrace.core.types import Floats, Ints
from cuetrace.cues.cue import Cue
from cuetrace.data.datasets import EVAL
from cuetrace.explain.drift import Drift, measure_drift, with_drift
from cuetrace.explain.mass import measure_mass
from cuetrace.models.measurer import Measurer
from cuetrace.results.summary import CheckpointSummary
from cuetrace.tasks.question import Answers, Question
from cuetrace.trials.trial import Effect


@dataclass(frozen=True)
class CueReading:
    """What one checkpoint makes of one question's cues."""

    effects: dict[Cue, Effect]
    masses: dict[Cue, Floats]
    cures: Cures


@dataclass(frozen=True)
class Reading:
    checkpoint: Checkpoint
    summary: CheckpointSummary
    answers: Sequence[Answers] = ()
    cues: Sequence[CueReading] = ()
    """Both have one entry for each of the task's questions, or none if the model has no head."""
    drift: Drift = Drift()  # noqa: RUF009 (it is frozen)
    scores: Mapping[str, dict[str, Floats]] = field(default_factory=dict)
    """By dataset, and then by their column in `predictions`."""
    eval_rows: Ints | None = None
    """Those that were scored, if not all. The others have -1 for an answer and NaN for a score."""


def announce(setup: Setup, searches: Sequence[CueSearch], measurer: Measurer) -> None:
    """Say what will be asked of each row, so that one pass answers it all."""
    tracked = [one for search in searches for one in search.at(last=False)]
    if setup.explains_probe_set:
        setup.probe.announce(measurer)
    for rows in filter(None, (one.mass_rows for one in tracked)):
        rows.announce(measurer)
    if setup.layers:
        setup.layers.announce(measurer, [one.cue for one in tracked])


def reading_cost(setup: Setup, searches: Sequence[CueSearch], *, last: bool) -> int:
    """In forward passes of one row."""
    cost = sum(len(data.rows) for data in setup.task.scored.values())
    cost += cue_cost(searches, last=last)
    return cost + (setup.probe.cost if setup.explains_probe_set else 0)


def cue_cost(searches: Sequence[CueSearch], *, last: bool) -> int:
    tracked = [one for search in searches for one in search.at(last=last)]
    return sum(len(x.trial.inputs) + (x.mass_rows.cost if x.mass_rows else 0) for x in tracked)


def read_checkpoint(
    setup: Setup,
    searches: Sequence[CueSearch],
    measurer: Measurer,
    before: Measurer | None,
    *,
    last: bool = False,
    standard: Standard | None = None,
) -> Reading:
    """With a `standard`, it may be scored on only some of the eval rows."""
    checkpoint, task, drift = measurer.checkpoint, setup.task, Drift()
    summary = CheckpointSummary(**{k: x for k, x in asdict(checkpoint).items() if k != "path"})
    if not setup.has_head:
        return Reading(checkpoint, summary)
    announce(setup, searches, measurer)
    eval_rows = rows_to_score(setup, standard, measurer) if standard and not last else None
    if eval_rows is not None:
        task = on_rows(task, eval_rows)
        summary = summary.model_copy(update={"eval_rows": len(eval_rows)})
    logits = {name: measurer.logits(data.rows.inputs) for name, data in task.scored.items()}
    read = task.questions[0].read(measurer.logits)
    of_rows = {name: read(data.rows.inputs) for name, data in task.scored.items()}
    answers = [{name: q.answers(x) for name, x in of_rows.items()} for q in task.questions]
    summary = with_accuracy(summary, task, answers).model_copy(update=task.figures(measurer.logits))
    if setup.explains_probe_set:
        drift = measure_drift(setup.probe, measurer, before)
        by_label = (one for q in setup.task.questions for one in q.label_rows.items())
        summary = with_drift(summary, drift, {k: rows[setup.probe_rows] for k, rows in by_label})
    each = zip(task.questions, searches, answers, strict=True)
    cues = [_read_cues(*one, measurer, last=last) for one in each]
    scores = {name: task.scores(found, name) for name, found in logits.items()}
    if eval_rows is not None:
        spread = partial(_spread, eval_rows, len(setup.task.datasets[EVAL].rows))
        answers[0][EVAL] = spread(answers[0][EVAL], -1)
        scores[EVAL] = {column: spread(values, np.nan) for column, values in scores[EVAL].items()}
    return Reading(checkpoint, summary, answers, cues, drift, scores, eval_rows)


def _spread(rows: Ints, size: int, values: NDArray[Any], blank: float) -> NDArray[Any]:
    whole = np.full(size, blank, dtype=values.dtype)
    whole[rows] = values
    return whole


def with_cues(
    reading: Reading, setup: Setup, searches: Sequence[CueSearch], measurer: Measurer
) -> Reading:
    """For an earlier checkpoint whose cues were passed over at first."""
    announce(setup, searches, measurer)
    each = zip(setup.task.questions, searches, reading.answers, strict=True)
    return replace(reading, cues=[_read_cues(*one, measurer, last=False) for one in each])


def _read_cues(
    question: Question, search: CueSearch, answers: Answers, measurer: Measurer, *, last: bool
) -> CueReading:
    tracked, predict = search.at(last=last), question.predictor(measurer.logits)
    masses = {x.cue: measure_mass(x.cue, x.mass_rows, measurer) for x in tracked if x.mass_rows}
    cures = measure_cures(question, answers, [x.cue for x in tracked], predict) if last else {}
    predict([item for one in tracked for item in one.trial.inputs])  # in tighter batches
    effects = {one.cue: one.trial.measure(predict) for one in tracked}
    if last and question.shape in ("score", "preference"):
        for trial in (one.trial for one in tracked if one.cue.test == "edit" and one.trial.before):
            rivals = [mirrored(trial.before)] if question.shape == "preference" else []
            numbers = [measurer.logits(x)[:, 1] for x in (trial.before, trial.treated, *rivals)]
            effects[trial.cue] = replace(effects[trial.cue], outputs=np.stack(numbers, axis=1))
    return CueReading(effects, masses, cures)
