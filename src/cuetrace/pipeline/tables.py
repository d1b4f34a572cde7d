"""The row-level results that are kept beside the summary."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pandas as pd

from cuetrace.core.cue import Cue
from cuetrace.core.summary import Highlight
from cuetrace.core.types import Attributed, Floats, Input, Ints
from cuetrace.cues.trials import Trial
from cuetrace.data.edits import holds
from cuetrace.data.text import token_spans
from cuetrace.measures.drift import normalise
from cuetrace.models.encoding import Encoder
from cuetrace.pipeline.datasets import EVAL
from cuetrace.pipeline.plan import Plan, Reading

_HIGHLIGHTS = 12
_WITH_CUE = 4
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
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def predictions_table(plan: Plan, readings: Sequence[Reading], drifts: Floats) -> pd.DataFrame:
    frames = []
    for reading, probe_drifts in zip(readings, drifts, strict=True):
        for name, data in plan.scored.items():
            predicted, drift = reading.predicted(data), np.full(len(data.rows), np.nan)
            if name == EVAL:
                drift[plan.probe_rows] = probe_drifts
            columns = {
                "step": pd.array([reading.checkpoint.step] * len(drift), dtype="Int64"),
                "dataset": name,
                "row": data.examples.rows,
                "predicted": np.array(data.classes.names)[predicted],
                "correct": predicted == data.rows.classes,
                "drift": drift,
            }
            frames.append(pd.DataFrame(columns))
    names = ["step", "dataset", "row", "predicted", "correct", "drift"]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=names)


def trials_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Every cue's test rows, so that `compare` can put them to another model."""
    records = []
    for number, trial in enumerate(trials):
        for part in _TRIAL_PARTS:
            for index, item in enumerate(getattr(trial, part)):
                source = int(trial.classes[index]) if part == "before" else -1
                records.append((number, part, source, item[0], item[1] if item[1:] else None))
    return pd.DataFrame(records, columns=["cue", "part", "class", "text", "pair"])


def describe_trials(trials: Sequence[Trial]) -> list[dict[str, object]]:
    return [asdict(trial.cue) for trial in trials]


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


def highlights(
    plan: Plan,
    readings: Sequence[Reading],
    drifts: Floats,
    flagged: Sequence[Cue],
    encoder: Encoder,
) -> list[Highlight]:
    if not plan.settings.examples or not readings[-1].probe:
        return []
    probe, names = plan.probe, plan.classes.names
    moved = np.nan_to_num(drifts).sum(axis=0) / np.maximum((~np.isnan(drifts)).sum(axis=0), 1)
    found = []
    for row in _telling_rows(probe.inputs, moved, flagged):
        attributed = [reading.probe[row] for reading in readings]
        texts = encoder.prepare([probe.inputs[row]])[0]
        cuts = [_cuts(text, attributed[-1], field) for field, text in enumerate(texts)]
        found.append(
            Highlight(
                label=names[probe.classes[row]],
                drift=None if np.isnan(drifts[:, row]).all() else float(moved[row]),
                fields=[[t[a:b] for a, b in pairwise(c)] for t, c in zip(texts, cuts, strict=True)],
                shares=[[_shares(one, f, c) for f, c in enumerate(cuts)] for one in attributed],
                predicted=[
                    names[r.predicted(plan.evaluation)[plan.probe_rows[row]]] for r in readings
                ],
            )
        )
    return found


def _telling_rows(inputs: Sequence[Input], moved: Floats, flagged: Sequence[Cue]) -> list[int]:
    """A few rows with a flagged cue, then rows from the most to the least drift."""
    held = [
        np.flatnonzero(holds(cue, inputs))[:_WITH_CUE] for cue in flagged if cue.kind == "phrase"
    ]
    rows = [int(row) for part in held for row in part][: 2 * _WITH_CUE]
    by_drift = np.argsort(-moved, kind="stable")
    spread = np.linspace(0, len(inputs) - 1, _HIGHLIGHTS - len(rows)).astype(int)
    return list(dict.fromkeys([*rows, *by_drift[spread].tolist()]))


def _cuts(text: str, row: Attributed, field: int) -> Ints:
    """Where words begin and end, as far as the model read."""
    spans = row.spans[row.fields == field]
    end = int(spans.max()) if len(spans) else 0
    return np.unique([0, end, *(at for span in token_spans(text[:end]) for at in span)])


def _shares(row: Attributed, field: int, cuts: Ints) -> list[float]:
    """Each token's share goes to the piece with its last character, past any leading space."""
    own = row.fields == field
    pieces = np.clip(np.searchsorted(cuts, row.spans[own, 1]) - 1, 0, max(len(cuts) - 2, 0))
    shares = np.bincount(pieces, normalise(row.scores)[own], minlength=len(cuts) - 1)
    return [round(float(share), 4) for share in shares[: len(cuts) - 1]]
