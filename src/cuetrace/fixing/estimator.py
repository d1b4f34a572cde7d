"""Fit a clone of an estimator on the repaired rows."""

import pickle
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle

from cuetrace.api.repaired import RepairedRows
from cuetrace.comparing.reopening import reopened
from cuetrace.core.errors import InputError, first_line
from cuetrace.core.files import write_atomic
from cuetrace.editing.repairing import Strategy
from cuetrace.fixing.as_audited import model_targets
from cuetrace.fixing.job import Candidate, Job
from cuetrace.models.adapters.estimator import Estimator

_TIE = 0.01
_HOW: dict[Strategy, str] = {
    "balance": "data in which each cue is equally common under every label",
    "strip": "rows with the cues taken out",
    "weigh": "reweighted rows",
}


def refit(job: Job, balanced: RepairedRows) -> Candidate:
    """Each repair that keeps the texts natural is tried. Of equals, the smallest is kept."""
    assert job.training is not None
    ways = {*balanced.revision.ways.values()}
    repairs: dict[Strategy, RepairedRows] = {"balance": balanced}
    if ways == {"edit"}:
        repairs["strip"] = job.training.revise(job.plan, "strip")
    elif "contradict" in ways and ways <= {"contradict", "weigh"}:  # a bag of words has no order
        repairs["weigh"] = job.training.revise(job.plan, "weigh")
    tried = []
    with job.first_model() as first, job.reporter.bar("Refitting", len(repairs)) as advance:
        choosing, judging, _ = job.versions(first.encoder.make_room)
        before = choosing.accuracies(job.predictors(first))[0]
        for strategy, repair in repairs.items():
            assert isinstance(first.model, Estimator)
            fitted = _fitted(job, first.model, repair)
            with reopened(replace(job.old, given=fitted), **job.shared) as measurer:
                model = job.predictors(measurer)
                candidate = Candidate(
                    "data",
                    f"your estimator, refitted on {_HOW[strategy]}",
                    fitted,
                    repair=repair,
                    accuracies=judging.accuracies(model),
                    was_chosen=len(repairs) > 1,
                    training={"strategy": strategy},
                )
                tried.append((job.merit(choosing.accuracies(model), before), repair, candidate))
            advance(1)
    best = max(merit for merit, *_ in tried)
    return min((x for x in tried if x[0] >= best - _TIE), key=lambda x: len(x[1].changed()))[2]


def _fitted(job: Job, estimator: Estimator, repair: RepairedRows) -> Any:
    assert job.training is not None
    revision, targets = repair.revision, model_targets(job.old.results, job.training)
    inputs = estimator.encoder.prepare(revision.inputs)
    weights = revision.weights if revision.is_weighted else None
    try:
        return estimator.refitted(inputs, targets[revision.sources], weights)
    except Exception as error:
        raise InputError(
            f"A clone of {estimator.name} raised {type(error).__name__} as it was fitted: "
            f"{first_line(error)}. The repaired rows are in {job.out}. Fit on them with your own "
            "code, and pass the result as --new-model, or new_model= in Python."
        ) from error


def save(model: Any, path: Path) -> Path | None:
    """Plain pickle cannot hold a lambda, or a function of a script that was run from its source."""
    for library in (pickle, cloudpickle):
        content = None
        with suppress(Exception):
            content = library.dumps(model)
        if content is not None:
            write_atomic(path, content)
            return path
    return None
