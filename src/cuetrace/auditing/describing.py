"""What an audit was made from, for the summary and the manifest."""

import os
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cuetrace.auditing.setup import Setup
from cuetrace.core.progress import Reporter
from cuetrace.core.version import __version__
from cuetrace.data.datasets import TRAIN
from cuetrace.models.preparing import Preparer
from cuetrace.models.target import AuditTarget
from cuetrace.models.transformers.files import ADAPTER_CONFIG
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import DataSummary, SettingsSummary, SourceSummary
from cuetrace.tasks.task import Loaded, Task

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "scikit-learn")
MANY_TRUNCATED = 0.1
_SLOW_TO_TOKENISE = 2000
_MANY_UNKNOWN = 0.05
_MANY_SKIPPED = 0.05


def describe_data(
    task: Task, seen: Mapping[str, int], encoder: Preparer, reporter: Reporter
) -> tuple[dict[str, DataSummary], list[Note]]:
    summaries, notes = {}, list[Note]()
    for name, data in task.datasets.items():
        is_slow = encoder.max_length and len(data.rows) >= _SLOW_TO_TOKENISE
        bar = (reporter if is_slow else Reporter(quiet=True)).bar
        with bar(f"Counting the tokens of {name}", len(data.rows)) as advance:
            truncated, unknown = encoder.count_losses(data.rows.inputs, advance)
        step = task.questions[0].step
        summaries[name] = DataSummary(
            rows=len(data.whole) // step + seen.get(name, 0),
            seen_in_training=seen.get(name, 0),
            skipped=data.whole.skipped,
            truncated=truncated,
            used=len(data.rows) // step,
            text=list(data.whole.fields),
            label=data.whole.label_column,
            label_map=data.label_map,
            **task.described(),
        )
        notes += [note("from_reader", text=text) for text in data.notes]
        if name != TRAIN and (cut := truncated / len(data.rows)) >= MANY_TRUNCATED:
            origin = encoder.length_origin if encoder.length_is_guess else None
            code = "truncated_by_guess" if origin else "truncated"
            notes.append(
                note(code, share=cut, dataset=name, length=encoder.max_length, origin=origin)
            )
        if unknown >= _MANY_UNKNOWN:
            notes.append(note("unknown_tokens", share=unknown, dataset=name))
        if data.whole.skipped >= _MANY_SKIPPED * (len(data.whole) // step + data.whole.skipped):
            notes.append(note("skipped", rows=data.whole.skipped, dataset=name))
        if name in seen:
            rows = summaries[name].rows
            notes.append(note("seen_in_training", seen=seen[name], rows=rows, dataset=name))
    return summaries, notes


def _file(value: object) -> str | None:
    is_there = isinstance(value, str | os.PathLike) and os.path.exists(value)  # noqa: PTH110
    return str(Path(str(value)).resolve()) if is_there else None


def describe_settings(
    setup: Setup, target: AuditTarget, loaded: Loaded, reference: str | None
) -> SettingsSummary:
    """What made the result. Where the work ran, and where it is kept, did not."""
    options = setup.settings.as_json() | {
        "max_length": target.encoder.max_length,
        "base": target.base,
        "accept": list(setup.policy.accepted),
        "accept_file": _file(target.options.accept),
        "tokenizer": _file(target.options.tokenizer),
        "classes": list(target.options.classes),
        "group": list(target.options.group),
        "multi_label": bool(target.last.multi_label),
    }
    for_server = {"api": target.options.api, "served_model": target.options.served_model}
    for_server |= {"prompt": _file(target.options.prompt)}
    options |= {name: value for name, value in for_server.items() if value}
    return SettingsSummary(
        model=target.place or target.run.name,
        files={name: one.source or SourceSummary(paths=[]) for name, one in loaded.items()},
        options=options,
        reference=reference,
        versions=versions(),
        trainable=_is_fixable(describe_setup(setup, target), target),
    )


@cache
def versions() -> dict[str, str]:
    found = {"cuetrace": __version__, "python": platform.python_version()}
    return found | {name: version(name) for name in _LIBRARIES}


def describe_setup(setup: Setup, target: AuditTarget) -> dict[str, Any]:
    return {
        "settings": setup.settings.as_json() | {"max_length": target.encoder.max_length},
        "libraries": {name: versions()[name] for name in _LIBRARIES},
        "device": target.last.device,
        "data": {
            name: {
                "fingerprint": data.whole.fingerprint,
                "classes": data.classes.names,
                "of_model": data.classes.of_model,
                "of_file": data.classes.of_file,
            }
            for name, data in setup.task.datasets.items()
        },
        "multi_label": bool(target.last.multi_label),
        "task": setup.task.shape,
        "layout": target.encoder.layout,
        "adapter": type(target.last).__name__,
        "base": target.base,
        "tokenizer": target.tokenizer_path,
        "preprocess": target.options.preprocess is not None,
        "model_labels": target.last.labels,
        "checkpoints": [
            {"name": c.name, "path": c.path and str(c.path), "fingerprint": target.fingerprint(c)}
            for c in target.run.checkpoints
        ],
    }


def _is_fixable(manifest: dict[str, Any], target: AuditTarget) -> bool:
    """Whether the command `fix` can make a new model, by any method."""
    if manifest["settings"].get("unlabelled") or manifest["task"] == "judge":
        return False
    is_named = target.place is not None and not manifest["preprocess"]
    return (is_named and target.last.refits is not None) or why_untrainable(manifest, None) is None


def why_untrainable(manifest: dict[str, Any], base: str | None) -> str | None:
    """A code for the reason, if cuetrace cannot train such a model again."""
    path = manifest["checkpoints"][-1]["path"]
    reasons = {
        "ranking": manifest.get("task", "classes") != "classes",
        "not_transformers": manifest.get("adapter", "HuggingFace") != "HuggingFace",
        "unlabelled": manifest["settings"].get("unlabelled"),
        "preprocess": manifest["preprocess"],
        "adapter": path and (Path(path) / ADAPTER_CONFIG).is_file(),
        "no_weights": not (base or manifest["base"] or (path and Path(path).is_dir())),
    }
    return next((code for code, applies in reasons.items() if applies), None)
