"""Audit a run with no hint, and keep what scoring needs: each finding and its evidence."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import cuetrace
from benchmarks.field import linear
from benchmarks.field.runs import LINEAR, Run
from benchmarks.field.task_words import is_task_word
from cuetrace.auditing.saved import run_audit
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions, AuditSettings
from cuetrace.core.types import Labelled
from cuetrace.cues.policy import Policy
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import TRAIN, name_sources, read_datasets
from cuetrace.models.context import Context
from cuetrace.models.model import open_target
from cuetrace.models.preparing import Preparer
from cuetrace.results.folder import AuditFolder
from cuetrace.search.candidates import nominees

TOP = 3

_MEMBERS = 10
_HABITS = {"style", "topic"}


def audit(run: Run, folder: Path, data: Path, **more: Any) -> dict[str, Any]:
    """As `cuetrace.audit`, less the drawing. Every audit of a run shares its saved answers."""
    is_linear = run.base == LINEAR
    model = linear.load(folder) if is_linear else folder / "model"
    options = AuditOptions(only="cues", max_length=None if is_linear else run.max_length, **more)
    quiet, kept = Reporter(quiet=True), AuditFolder(folder / "audit")
    with open_target(model, options) as target, kept.claimed():
        context, settings = Context(target, kept, quiet), AuditSettings.among(options)
        summary = run_audit(context, _loaded(folder), Policy(settings)).summary
    return _kept(summary.as_json(), run, data)


def correlation(run: Run, folder: Path, data: Path) -> list[dict[str, Any]]:
    """The candidates that go most strongly with a label. No model is asked."""
    examples = _loaded(folder)[TRAIN].examples
    rows = Labelled(examples.inputs, np.unique(examples.labels, return_inverse=True)[1])
    search = SearchData(examples.fields, rows, None, Preparer().make_room)
    best = sorted(nominees(search), key=lambda nominee: -nominee.z)[:TOP]
    return [_what(x.cue.text, x.cue.spellings, run, data, x.cue.kind) | {"z": x.z} for x in best]


def scan(run: Run, folder: Path, data: Path) -> list[dict[str, Any]]:
    """The top of a scan of the training rows alone."""
    cues = cuetrace.scan(folder / "train.jsonl", quiet=True).summary["cues"][:TOP]
    return [_what(cue["text"], _members(cue), run, data, cue["kind"]) for cue in cues]


def _members(cue: dict[str, Any]) -> list[str]:
    return [one["text"] for one in cue.get("members", []) if one["label"] == cue["label"]]


def _loaded(folder: Path) -> Any:
    sources = name_sources(cuetrace.Data(folder / "eval.jsonl"), folder / "train.jsonl", None)
    return read_datasets(sources, [], Reporter(quiet=True))


def _kept(summary: dict[str, Any], run: Run, data: Path) -> dict[str, Any]:
    """Members are left out, since they are the datasets' own text."""
    cues = []
    for cue in (cue for cue in summary["cues"] if cue["grade"] != "unused"):
        harm = cue["harm"] or {}
        cues.append(
            _what(cue["text"], _members(cue), run, data, cue["kind"])
            | {key: cue[key] for key in ("kind", "label", "grade", "evidence")}
            | {"cost": harm["usual"] - harm["turned"] if harm.get("turned") is not None else 0.0}
        )
    return {"verdict": summary["verdict"], "cues": cues}


def _what(
    text: str, members: Sequence[str], run: Run, data: Path, kind: str = ""
) -> dict[str, Any]:
    """A family is what half or more of its commonest members are.

    A style or a topic has no string to match, so a finding of either kind names it.
    """
    spellings = members[:_MEMBERS] or [text]

    def mostly(test: Any) -> bool:
        return 2 * sum(map(test, spellings)) >= len(spellings)

    leaks = [
        leak.name
        for leak in run.leaks
        if leak.is_named_by(text) or mostly(leak.is_named_by) or {kind, leak.kind} <= _HABITS
    ]
    task = not leaks and mostly(lambda spelt: is_task_word(spelt, run.dataset, data))
    return {"text": text, "leaks": leaks, "task": task}
