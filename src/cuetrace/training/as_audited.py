"""Data and options for a new model, under the labels and settings of the first audit."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from cuetrace.api.repair import Repaired
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import write_atomic
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Examples
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.labels.multi_label import label_matrix
from cuetrace.data.source import Data, recorded_data
from cuetrace.results.folder import Results

_NOT_CARRIED = ("max_length", "max_calls", "decision_threshold")


def _class_names(results: Results, dataset: str) -> dict[str, list[str]]:
    """Each label of a file, and the audit's classes that it stands for."""
    main, saved = results.manifest["data"][EVAL], results.manifest["data"][dataset]
    return {
        label: [
            main["classes"][k]
            for k in np.unique(np.array(main["of_model"])[np.array(saved["of_model"]) == number])
        ]
        for label, number in saved["of_file"].items()
    }


def _training_labels(results: Results) -> dict[str, list[str]]:
    known = [name for name in (EVAL, TRAIN) if name in results.manifest["data"]]
    return {k: v for name in known for k, v in _class_names(results, name).items()}


def training_rows(
    repaired: Repaired, results: Results, label_map: Mapping[Any, Any] | None
) -> Examples:
    examples = replace(repaired.original.examples, inputs=repaired.inputs)
    if results.manifest.get("multi_label"):
        labels = tuple(results.manifest["model_labels"])
        sets = [tuple(compress(labels, row)) for row in label_matrix(examples, label_map, labels)]
        return replace(examples, label_sets=sets, label_names=labels)
    names = _training_labels(results)
    names |= {x: [x] for x in results.manifest["data"][EVAL]["classes"] if x not in names}
    if unknown := sorted(set(examples.labels) - names.keys()):
        raise InputError(
            f"{examples.origin} has the labels {listed(unknown)}, which the audit never saw. Audit "
            "again with this file as --train."
        )
    return replace(
        examples,
        labels=[names[label][0] for label in examples.labels],
        label_names=tuple(results.manifest["data"][EVAL]["classes"]),
    )


def audit_arguments(results: Results, training: Data, out: Path) -> dict[str, Any]:
    """The first audit's files and options. Rows that were in memory come from its own copy."""
    settings, found = results.summary.settings, {TRAIN: training}
    for number, name in enumerate(n for n in results.summary.data if n != TRAIN):
        if settings and settings.files[name].paths:
            found[name] = recorded_data(settings.files[name])
        else:
            found[name] = _stored_rows(results, name, out / f"rows-{number}.jsonl")
    if not results.manifest.get("multi_label"):  # such a head keeps its labels and their order
        for name, data in found.items():
            names = _training_labels(results) if name == TRAIN else _class_names(results, name)
            found[name] = replace(data, label_map=names)
    data_arguments = {"eval_data": found.pop(EVAL), "train_data": found.pop(TRAIN)}
    return data_arguments | {"challenge_data": found} | _options(results)


def _stored_rows(results: Results, name: str, file: Path) -> Data:
    rows, saved = results.rows[results.rows["dataset"] == name], results.manifest["data"][name]
    if results.manifest.get("multi_label"):
        labels = rows["label"].map(lambda joined: joined.split(",") if joined else [])
    else:
        labels = rows["label"].map({saved["classes"][k]: x for x, k in saved["of_file"].items()})
    texts = dict(zip(("text", "pair"), results.summary.data[name].text, strict=False))
    kept = rows[[*texts]].rename(columns=texts).assign(label=labels)
    write_atomic(file, kept.to_json(orient="records", lines=True))
    return Data(file, text=texts["text"], pair=texts.get("pair"), label="label")


def _options(results: Results) -> dict[str, Any]:
    options = {
        k: x for k, x in results.manifest["settings"].items() if k in AuditSettings.model_fields
    }
    options = {k: x for k, x in options.items() if k not in _NOT_CARRIED and x != "custom"}
    accepted = results.summary.option("accept") or [
        c.text for c in results.summary.cues if c.accepted
    ]
    files = results.summary.settings.files if results.summary.settings else {}
    has_columns = all(source.paths for name, source in files.items() if name != TRAIN)
    return options | {
        "accept": accepted,
        "group": results.summary.option("group") if has_columns else (),
    }
