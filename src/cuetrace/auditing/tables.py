"""The row-level results that are kept beside the summary."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.findings import GradedCue
from cuetrace.auditing.stages.reading import Reading
from cuetrace.core.types import Input, Shape
from cuetrace.cues.cue import Cue
from cuetrace.data.datasets import EVAL
from cuetrace.data.files.spreadsheets import edits_header
from cuetrace.tasks.task import Task
from cuetrace.trials.designs import trial_kind
from cuetrace.trials.trial import Trial

_TEXTS = ("text", "pair", "rival", "side")
_TRIAL_PARTS = ("before", "treated", "control")


def rows_table(setup: Setup) -> pd.DataFrame:
    frames = []
    for name, data in setup.task.scored.items():
        frame = pd.DataFrame(
            {
                "dataset": name,
                "row": data.examples.rows,
                **_texts(data.rows.inputs),
                "label": setup.task.gold_labels(name),
                "in_probe_set": False,
            }
        )
        if name == EVAL:
            frame["in_probe_set"] = np.isin(frame.index, setup.probe_rows)
        frame = frame[:: setup.task.questions[0].step]
        frames.append(frame.assign(label=None) if _is_bare(setup, name) else frame)
    return pd.concat(frames, ignore_index=True)


def _is_bare(setup: Setup, dataset: str) -> bool:
    return setup.settings.unlabelled and dataset == EVAL


def predictions_table(setup: Setup, readings: Sequence[Reading]) -> pd.DataFrame:
    task, frames = setup.task, []
    for reading in (reading for reading in readings if reading.answers):
        for name, data in task.scored.items():
            drift = np.full(len(data.rows), np.nan)
            if name == EVAL and reading.drift.by_row is not None:
                drift[setup.probe_rows] = reading.drift.by_row
            columns = {
                "step": pd.array([reading.checkpoint.step] * len(drift), dtype="Int64"),
                "dataset": name,
                "row": data.examples.rows,
                "predicted": task.predicted_labels(reading.answers, name),
                "correct": None if _is_bare(setup, name) else task.correct(reading.answers, name),
                "drift": drift,
            }
            frame = pd.DataFrame(columns | reading.scores[name])[:: task.questions[0].step]
            rows = reading.eval_rows if name == EVAL else None
            frames.append(frame if rows is None else frame.iloc[rows])
    names = ["step", "dataset", "row", "predicted", "correct", "drift"]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=names)


def cue_rows_table(task: Task, flagged: Sequence[GradedCue]) -> pd.DataFrame:
    records = [
        (cue.text, name, data.whole.rows[at])
        for cue in (one.tracked.cue for one in flagged if one.summary.label is not None)
        for name, data in task.datasets.items()
        for at in np.flatnonzero(cue.holds(data.whole.inputs)).tolist()
    ]
    return pd.DataFrame(records, columns=["cue", "dataset", "row"]).drop_duplicates()


def edits_table(task: Task, flagged: Sequence[GradedCue]) -> pd.DataFrame:
    """The rows on which a flagged cue had its way. `at` is each one's place among the eval rows."""
    labels, records = task.gold_labels(EVAL, as_in_file=True), []
    flagged = flagged if task.shape == "classes" else []  # the file is read back as rows of classes
    for one in (one for one in flagged if one.summary.label is not None):
        trial, effect = one.tracked.trial, one.effects[-1]
        if not trial.keeps_labels:
            continue
        for row in np.flatnonzero(effect.tried & (effect.predicted != trial.classes)).tolist():
            at = int(trial.rows[row])
            records.append((*trial.treated[row], labels[at], trial.cue.text, at))
    fields = len(task.datasets[EVAL].whole.fields)
    return pd.DataFrame(records, columns=[*edits_header(fields), "at"])


def trials_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Every cue's test rows, so that `compare` can put them to another model."""
    records = []
    for number, trial in enumerate(trials):
        for part in _TRIAL_PARTS:
            for index, item in enumerate(getattr(trial, part)):
                source = int(trial.classes[index]) if part == "before" else -1
                records.append((number, part, source, index < trial.near, item))
    table = pd.DataFrame(records, columns=["cue", "part", "class", "near", "item"])
    return table.drop(columns="item").join(pd.DataFrame(_texts([one[-1] for one in records])))


def stored_trials(cues: Sequence[Cue], table: pd.DataFrame, shape: Shape) -> list[Trial]:
    trials = []
    for number, cue in enumerate(cues):
        parts = [table[(table["cue"] == number) & (table["part"] == p)] for p in _TRIAL_PARTS]
        before, treated, control = map(stored_inputs, parts)
        classes = parts[0]["class"].to_numpy()
        rows, near = np.arange(len(classes)), int(np.sum(parts[0].get("near", 0)))
        kind = trial_kind(cue, shape)
        trials.append(kind(cue, rows, classes, before, treated, control, near=near))
    return trials


def stored_inputs(table: pd.DataFrame) -> list[Input]:
    rows = zip(*(table[name] for name in _TEXTS if name in table), strict=True)
    return [tuple(text for text in row if isinstance(text, str)) for row in rows]


def _texts(inputs: Sequence[Input]) -> dict[str, list[str | None]]:
    names = _TEXTS[: max([2, *map(len, inputs[:1])])]
    return {name: [x[at] if x[at:] else None for x in inputs] for at, name in enumerate(names)}
