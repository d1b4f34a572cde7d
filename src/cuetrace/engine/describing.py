"""What an audit was made from, for the summary and the manifest."""

import os
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cuetrace.analyses.plan import Plan
from cuetrace.core.types import Input
from cuetrace.core.version import __version__
from cuetrace.data.datasets import TRAIN, LoadedDataset
from cuetrace.models.preparing import Preparer
from cuetrace.models.target import AuditTarget
from cuetrace.models.transformers.files import ADAPTER_CONFIG
from cuetrace.report.wording.caveats import warning
from cuetrace.results.summary import DataSummary, SettingsSummary, SourceSummary

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "scikit-learn")
_MANY_TRUNCATED = 0.1
_MANY_UNKNOWN = 0.05
_MANY_SKIPPED = 0.05


def describe_data(plan: Plan, encoder: Preparer) -> tuple[dict[str, DataSummary], list[str]]:
    summaries, warnings = {}, list[str]()
    for name, data in plan.datasets.items():
        truncated, unknown = encoder.count_losses(data.rows.inputs)
        summaries[name] = DataSummary(
            rows=len(data.whole),
            skipped=data.whole.skipped,
            truncated=truncated,
            used=len(data.rows),
            text=list(data.whole.fields),
            label=data.whole.label_column,
            label_map=data.label_map,
        )
        warnings += data.notes
        # One warning about the limit is enough.
        if name != TRAIN and (cut := truncated / len(data.rows)) >= _MANY_TRUNCATED:
            limit = encoder.max_length
            told = warning("truncated", share=cut, dataset=name, max_length=limit)
            guessed = warning("guessed_length", origin=encoder.length_origin)
            warnings.append(f"{told} {guessed}" if encoder.length_is_guess else told)
        if unknown >= _MANY_UNKNOWN:
            warnings.append(warning("unknown_tokens", share=unknown, dataset=name))
        if data.whole.skipped >= _MANY_SKIPPED * (len(data.whole) + data.whole.skipped):
            warnings.append(warning("skipped", rows=data.whole.skipped, dataset=name))
    trained = set(map(_plain, plan.datasets[TRAIN].rows.inputs)) if TRAIN in plan.datasets else ()
    for name, data in plan.scored.items():
        if seen := sum(_plain(item) in trained for item in data.rows.inputs):
            warnings.append(
                warning("seen_in_training", seen=seen, rows=len(data.rows), dataset=name)
            )
    return summaries, warnings


def _plain(item: Input) -> int:
    return hash(tuple("".join(text.casefold().split()) for text in item))


def _file(given: object) -> str | None:
    is_there = isinstance(given, str | os.PathLike) and os.path.exists(given)  # noqa: PTH110
    return str(Path(str(given)).resolve()) if is_there else None


def describe_settings(
    plan: Plan, target: AuditTarget, given: Mapping[str, LoadedDataset], reference: str | None
) -> SettingsSummary:
    """What made the result. Where the work ran, and where it is kept, did not."""
    options = plan.settings.as_json() | {
        "max_length": target.encoder.max_length,
        "base": target.base,
        "accept": list(plan.accept),
        "accept_file": _file(target.options.accept),
        "tokenizer": _file(target.options.tokenizer),
        "classes": list(target.options.classes),
        "group": list(target.options.group),
        "multi_label": target.column is not None,
    }
    return SettingsSummary(
        model=target.place or target.run.name,
        files={name: one.source or SourceSummary(paths=[]) for name, one in given.items()},
        options=options,
        reference=reference,
        versions=versions(),
        trainable=why_untrainable(describe_setup(plan, target), None) is None,
    )


@cache
def versions() -> dict[str, str]:
    own = {"cuetrace": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def describe_setup(plan: Plan, target: AuditTarget) -> dict[str, Any]:
    return {
        "settings": plan.settings.as_json() | {"max_length": target.encoder.max_length},
        "libraries": {name: versions()[name] for name in _LIBRARIES},
        "device": target.last.device,
        "data": {
            name: {
                "fingerprint": data.whole.fingerprint,
                "classes": data.classes.names,
                "of_model": data.classes.of_model,
                "of_file": data.classes.of_file,
            }
            for name, data in plan.datasets.items()
        },
        "multi_label": target.column is not None,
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


def why_untrainable(manifest: dict[str, Any], base: str | None) -> str | None:
    """A code for the reason, if cuetrace cannot train such a model again."""
    path = manifest["checkpoints"][-1]["path"]
    reasons = {
        "not_transformers": manifest.get("adapter", "HuggingFace") != "HuggingFace",
        "multi_label": manifest.get("multi_label"),
        "unlabelled": manifest["settings"].get("unlabelled"),
        "preprocess": manifest["preprocess"],
        "adapter": path and (Path(path) / ADAPTER_CONFIG).is_file(),
        "no_weights": not (base or manifest["base"] or (path and Path(path).is_dir())),
    }
    return next((code for code, applies in reasons.items() if applies), None)
