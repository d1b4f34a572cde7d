"""A study's audits as long tables, and their means over seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cuetrace.results.folder import AuditFolder
from cuetrace.results.summary import Summary
from cuetrace.studies.folder import Entry, StudyFolder

SETTING = ["model", "dataset", "train_rows", "mix", "plant", "schedule", "pooling"]

_Row = dict[str, Any]


@dataclass(frozen=True)
class StudyResults:
    first_model: str
    """The first in the study file, whether or not its cells finished."""
    runs: pd.DataFrame
    curves: pd.DataFrame
    """One row per run and epoch."""
    layers: pd.DataFrame
    """One row per run, dataset, layer, probe and repeat, at the last checkpoint."""

    @classmethod
    def gather(cls, folder: StudyFolder, entries: Sequence[Entry]) -> "StudyResults":
        done = [
            (e, AuditFolder(folder.path / e.audit).read_summary())
            for e in entries
            if e.fault is None
        ]

        def table(rows_of: Any) -> pd.DataFrame:
            return pd.DataFrame([e.axes | row for e, summary in done for row in rows_of(summary)])

        runs = table(_run)
        runs["audit"] = [entry.audit for entry, _ in done]
        return cls(entries[0].axes["model"], runs, table(_curve), table(_layers))


def mean_and_sd(table: pd.DataFrame, by: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    """The sample standard deviation. `n` counts the rows; a mean passes over missing values."""
    groups = table.astype(dict.fromkeys(values, float)).groupby(list(by), sort=False, dropna=False)
    columns = {"n": groups.size()}
    for value in values:
        columns |= {value: groups[value].mean(), f"{value}_sd": groups[value].std()}
    return pd.DataFrame(columns).reset_index()


def _run(summary: Summary) -> Iterator[_Row]:
    found, epochs = summary.stabilization, {c.step: c.epoch for c in summary.checkpoints if c.step}
    named = [cue for cue in summary.cues if cue.named]
    at_rsp = [p.strength for cue in named for p in cue.timeline if p.step == found.rsp_step]
    yield {
        "verdict": summary.verdict,
        **{f"accuracy_{name}": value for name, value in summary.checkpoints[-1].accuracy.items()},
        "peak_accuracy": found.peak_accuracy,
        "rsp_epoch": epochs.get(found.rsp_step or 0),
        "accuracy_at_rsp": found.accuracy_at_rsp,
        "settled_epoch": epochs.get(found.settled_step or 0),
        "override_rate": _mean([cue.override_rate for cue in named]),
        "override_rate_at_rsp": None if found.rsp_step is None else _mean(at_rsp),
    }


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _curve(summary: Summary) -> Iterator[_Row]:
    """Mass and override rate are averaged over the named cues, which are the planted ones."""
    named = [cue for cue in summary.cues if cue.named]
    for index, checkpoint in enumerate(c for c in summary.checkpoints if c.epoch is not None):
        points = pd.DataFrame(
            [cue.timeline[index].as_json() for cue in named], columns=["mass", "strength"]
        )
        means = points.astype(float).mean()
        yield {
            "epoch": checkpoint.epoch,
            "accuracy": checkpoint.accuracy["eval"],
            "drift": checkpoint.drift,
            "spur_mass": means["mass"],
            "override_rate": means["strength"],
        }


def _layers(summary: Summary) -> Iterator[_Row]:
    final = [
        one for one in summary.layers if one.step == summary.checkpoints[-1].step and not one.cue
    ]
    contrast = any(one.contrast for one in final)
    depth = max((one.layer or 0 for one in final), default=0)
    for one in final:
        for repeat, accuracy in enumerate(one.repeats if one.contrast == contrast else (), 1):
            yield {
                "scored_on": one.dataset,
                "layer": one.layer,
                "depth": depth,
                "probe": one.probe,
                "control": one.control or "none",
                "repeat": repeat,
                "accuracy": accuracy,
            }
