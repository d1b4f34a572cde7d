"""Data and options for a new model, under the labels and settings of the first audit."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from cuetrace.api.repaired import RepairedRows, TrainingData
from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import write_atomic, writing_to
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Examples, Floats
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.files.converting import CONVERSIONS
from cuetrace.data.files.layout import TABLE_SUFFIXES
from cuetrace.data.formats.packing import format_suffix
from cuetrace.data.labels.multi_label import label_matrix
from cuetrace.data.source import Data, recorded_data
from cuetrace.results.folder import Results

_PATH_OPTIONS = ("accept_file", "base", "reference", "tokenizer")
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


def training_rows(repair: RepairedRows, results: Results) -> Examples:
    """Under the audit's classes, which the new model gets as its labels."""
    revision, label_map = repair.revision, repair.training.source.label_map
    examples = replace(repair.examples.take(revision.sources), inputs=revision.inputs)
    if results.manifest.get("multi_label"):
        labels = tuple(results.manifest["model_labels"])
        sets = [tuple(compress(labels, row)) for row in label_matrix(examples, label_map, labels)]
        return replace(examples, label_sets=sets, label_names=labels)
    names = _training_labels(results)
    names |= {x: [x] for x in results.manifest["data"][EVAL]["classes"] if x not in names}
    _refuse_unknown(examples, names)
    return replace(
        examples,
        labels=[names[label][0] for label in examples.labels],
        label_names=tuple(results.manifest["data"][EVAL]["classes"]),
    )


def model_targets(results: Results, training: TrainingData) -> Floats:
    """[rows, the model's labels]: 1 for each that is right. For scores, just the numbers."""
    examples, labels = training.original.examples, results.manifest["model_labels"]
    if results.summary.task == "score":
        return np.array(examples.labels, dtype=float)
    if results.summary.task == "preference":
        return np.tile([0.0, 1.0], (len(examples), 1))
    if results.manifest.get("multi_label"):
        return label_matrix(examples, training.source.label_map, labels).astype(float)
    names = {label: [label] for label in labels}
    for dataset in (name for name in (EVAL, TRAIN) if name in results.summary.data):
        names |= results.summary.data[dataset].label_map
    _refuse_unknown(examples, names)
    marks = {label: np.isin(labels, own) for label, own in names.items()}
    return np.array([marks[label] for label in examples.labels], dtype=float)


def _refuse_unknown(examples: Examples, known: Collection[str]) -> None:
    if unknown := sorted(set(examples.labels).difference(known)):
        raise InputError(
            f"{examples.origin} has the labels {listed(unknown)}, which the audit never saw. Audit "
            "again with this file as --train."
        )


def recorded_paths(results: Results) -> list[str | None]:
    """What the first audit read, which the fix reads again."""
    summary = results.summary
    sources = summary.settings.files.values() if summary.settings else ()
    return [
        results.manifest["checkpoints"][-1]["path"],
        *(path for source in sources for path in source.paths),
        *map(summary.option, _PATH_OPTIONS),
    ]


def write_repaired(repair: RepairedRows, out: Path) -> list[str]:
    table, is_longer = (
        repair.training.original.table,
        len(repair.revision.inputs) > len(repair.examples),
    )
    suffix = format_suffix(Path(table.origin))
    is_copy = table.rewrite is not None and suffix in (*TABLE_SUFFIXES, ".txt") and not is_longer
    file = out / f"repaired{suffix if is_copy or suffix in CONVERSIONS else '.jsonl'}"
    with writing_to(out):
        for stale in out.glob("repaired.*"):
            stale.unlink()
    repair.write(file)
    return [repair.written()]


def as_repaired(repair: RepairedRows) -> Data:
    """The file that was written, to be read as the original was."""
    data, table, examples = (
        repair.training.source,
        repair.training.original.table,
        repair.examples,
    )
    is_same = repair.path and repair.path.suffix == format_suffix(Path(table.origin))
    if table.rewrite is not None and is_same and len(repair.revision.inputs) == len(examples):
        return replace(data, source=repair.path)
    columns: dict[str, Any] = {}
    if not repair.plan.has_pairs:
        text, pair, *_ = *examples.fields, None
        columns = {"text": text, "pair": pair, "label": examples.label_column}
    return replace(data, source=repair.path, encoding=None, **columns)


def audit_arguments(
    audit: AuditedModel, training: Data | None, out: Path, *, relabel: bool
) -> dict[str, Any]:
    """The first audit's data and options. With `relabel`, its classes are the model's labels."""
    results, found = audit.results, {} if training is None else {TRAIN: training}
    settings, is_single = results.summary.settings, not results.manifest.get("multi_label")
    for number, name in enumerate(n for n in results.summary.data if n != TRAIN):
        if settings and settings.files[name].paths:
            found[name] = recorded_data(settings.files[name])
        elif audit.sources:
            found[name] = audit.sources[name]
        else:
            found[name] = _stored_rows(results, name, out / f"rows-{number}.jsonl")
    for name, data in found.items() if relabel and is_single else ():
        names = _training_labels(results) if name == TRAIN else _class_names(results, name)
        found[name] = replace(data, label_map=names)
    data_arguments = {"eval_data": found.pop(EVAL), "train_data": found.pop(TRAIN, None)}
    return data_arguments | {"challenge_data": found} | _options(results, bool(audit.sources))


def _stored_rows(results: Results, name: str, file: Path) -> Data:
    rows, saved = results.rows[results.rows["dataset"] == name], results.manifest["data"][name]
    if results.summary.is_ranking:
        raise InputError(
            f"The audit's {name} rows were in memory. Pass what cuetrace.audit returned in place "
            "of its folder, or audit again from files."
        )
    if results.manifest.get("multi_label"):
        labels = rows["label"].map(lambda joined: joined.split(",") if joined else [])
    else:
        labels = rows["label"].map({saved["classes"][k]: x for x, k in saved["of_file"].items()})
    texts = dict(zip(("text", "pair"), results.summary.data[name].text, strict=False))
    kept = rows[[*texts]].rename(columns=texts).assign(label=labels)
    write_atomic(file, kept.to_json(orient="records", lines=True))
    label_map = results.summary.data[name].label_map or None
    return Data(
        file, text=texts["text"], pair=texts.get("pair"), label="label", label_map=label_map
    )


def _options(results: Results, has_sources: bool) -> dict[str, Any]:
    options = {
        k: x for k, x in results.manifest["settings"].items() if k in AuditSettings.model_fields
    }
    options = {k: x for k, x in options.items() if k not in _NOT_CARRIED and x != "custom"}
    accepted = results.summary.option("accept") or [
        c.text for c in results.summary.cues if c.accepted
    ]
    files = results.summary.settings.files if results.summary.settings else {}
    has_columns = has_sources or all(
        source.paths for name, source in files.items() if name != TRAIN
    )
    return options | {
        "accept": accepted,
        "group": results.summary.option("group") if has_columns else (),
    }
