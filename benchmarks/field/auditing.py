"""Audit a run with no hint, and keep what scoring needs: each finding and its evidence."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cuetrace
from benchmarks.field import linear
from benchmarks.field.runs import LINEAR, Run
from benchmarks.field.task_words import is_task_word
from cuetrace.auditing.saved import run_audit
from cuetrace.auditing.setup import Setup
from cuetrace.core.digest import rng_for
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions, AuditSettings
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import name_sources, read_datasets
from cuetrace.data.sampling import stratified
from cuetrace.explain.attribution import ExplainedRows
from cuetrace.models.context import Context
from cuetrace.models.model import open_target
from cuetrace.results.folder import AuditFolder
from cuetrace.search.candidates import nominees
from cuetrace.search.salience import salient_words
from cuetrace.tasks.classes import Classification

TOP = 3

_EXPLAINED_ROWS = 100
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


def one_signal(run: Run, folder: Path, data: Path) -> dict[str, Any]:
    """The best few by label correlation alone, and by attribution alone. Neither edits a row."""
    settings, quiet = AuditSettings(), Reporter(quiet=True)
    with open_target(folder / "model", AuditOptions(max_length=run.max_length)) as target:
        context = Context(target, AuditFolder(folder / "audit"), quiet)
        setup = Setup.of(
            Classification.pose(target.last, _loaded(folder), settings, None),
            Policy(settings),
            target,
            live=False,
        )
        (question,) = setup.task.questions
        search = setup.search_data(question, target.encoder)
        # Training rows, since a cue that is only there would be hidden from eval attributions.
        rows = search.mined.take(stratified(search.mined.classes, _EXPLAINED_ROWS, rng_for("mass")))
        explained = ExplainedRows.of(rows, question.classes, settings).attributions(
            context.measurer(target.run.checkpoints[-1])
        )
    by_label = sorted(nominees(search), key=lambda nominee: -nominee.z)[:TOP]
    return {
        "correlation": [
            _what(one.cue.text, one.cue.spellings, run, data) | {"score": one.z} for one in by_label
        ],
        "attribution": [
            _what(one.word, [], run, data) | {"score": one.lift}
            for one in salient_words(rows.inputs, explained, rows.classes)[:TOP]
        ],
    }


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
