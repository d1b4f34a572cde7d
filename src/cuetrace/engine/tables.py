"""The row-level results that are kept beside the summary."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cuetrace.analyses.accuracy import Accuracy, predicted
from cuetrace.analyses.analysis import Reading
from cuetrace.analyses.cues import Cues
from cuetrace.analyses.drift import Drift
from cuetrace.analyses.plan import Plan
from cuetrace.core.types import Examples, Input
from cuetrace.cues.kind import Cue
from cuetrace.cues.trials import Trial
from cuetrace.data.datasets import EVAL
from cuetrace.data.files.spreadsheets import edits_header

_TRIAL_PARTS = ("before", "treated", "control")


def rows_table(plan: Plan) -> pd.DataFrame:
    frames = []
    for name, data in plan.scored.items():
        frame = pd.DataFrame(
            {
                "dataset": name,
                "row": data.examples.rows,
                **_texts(data.rows.inputs),
                "label": np.array(data.classes.names)[data.rows.classes],
                "in_probe_set": False,
            }
        )
        if name == EVAL:
            frame["in_probe_set"] = np.isin(frame.index, plan.probe_rows)
        frames.append(frame.assign(label=None) if _is_bare(plan, name) else frame)
    return pd.concat(frames, ignore_index=True)


def _is_bare(plan: Plan, dataset: str) -> bool:
    return plan.settings.unlabelled and dataset == EVAL


def predictions_table(plan: Plan, readings: Sequence[Reading]) -> pd.DataFrame:
    frames = []
    for reading in (reading for reading in readings if Accuracy in reading.measured):
        for name, data in plan.scored.items():
            given, drift = predicted(reading, data), np.full(len(data.rows), np.nan)
            if name == EVAL and (drifts := reading.get(Drift)) is not None:
                drift[plan.probe_rows] = drifts
            columns = {
                "step": pd.array([reading.checkpoint.step] * len(drift), dtype="Int64"),
                "dataset": name,
                "row": data.examples.rows,
                "predicted": np.array(data.classes.names)[given],
                "correct": None if _is_bare(plan, name) else given == data.rows.classes,
                "drift": drift,
            }
            frames.append(pd.DataFrame(columns))
    names = ["step", "dataset", "row", "predicted", "correct", "drift"]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=names)


def cue_rows_table(datasets: Mapping[str, Examples], flagged: Sequence[Cue]) -> pd.DataFrame:
    records = [
        (cue.text, name, examples.rows[at])
        for cue in flagged
        if cue.target is not None
        for name, examples in datasets.items()
        for at in np.flatnonzero(cue.holds(examples.inputs)).tolist()
    ]
    return pd.DataFrame(records, columns=["cue", "dataset", "row"]).drop_duplicates()


def edits_table(plan: Plan, last: Reading, flagged: Sequence[Trial]) -> pd.DataFrame:
    """The rows on which a flagged cue had its way. `at` is each one's place among the eval rows."""
    data, records = plan.evaluation, []
    for trial in (trial for trial in flagged if trial.cue.target is not None):
        effect = last[Cues][trial.cue]
        for row in np.flatnonzero(effect.counted & (effect.predicted != trial.classes)).tolist():
            at = int(trial.rows[row])
            records.append((*trial.treated[row], data.examples.labels[at], trial.cue.text, at))
    return pd.DataFrame(records, columns=[*edits_header(len(data.whole.fields)), "at"])


def trials_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Every cue's test rows, so that `compare` can put them to another model."""
    records = []
    for number, trial in enumerate(trials):
        for part in _TRIAL_PARTS:
            for index, item in enumerate(getattr(trial, part)):
                source = int(trial.classes[index]) if part == "before" else -1
                records.append((number, part, source, item[0], item[1] if item[1:] else None))
    return pd.DataFrame(records, columns=["cue", "part", "class", "text", "pair"])


def stored_trials(cues: Sequence[Cue], table: pd.DataFrame) -> list[Trial]:
    trials = []
    for number, cue in enumerate(cues):
        parts = [table[(table["cue"] == number) & (table["part"] == p)] for p in _TRIAL_PARTS]
        before, treated, control = map(stored_inputs, parts)
        classes = parts[0]["class"].to_numpy()
        trials.append(
            Trial(cue, np.arange(len(classes)), classes, before, treated, control, [], [])
        )
    return trials


def stored_inputs(table: pd.DataFrame) -> list[Input]:
    pairs = zip(table["text"], table["pair"], strict=True)
    return [(text, pair) if isinstance(pair, str) else (text,) for text, pair in pairs]


def _texts(inputs: Sequence[Input]) -> dict[str, list[str | None]]:
    return {"text": [i[0] for i in inputs], "pair": [i[1] if i[1:] else None for i in inputs]}
