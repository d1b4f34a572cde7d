"""The rows that a run trains on and is judged on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import write_atomic
from cuetrace.core.types import Examples
from cuetrace.data.labels import match_labels
from cuetrace.data.reading import label_key
from cuetrace.data.sampling import stratified
from cuetrace.data.source import Data
from cuetrace.pipeline.datasets import Given


def without_labels(given: Mapping[str, Given], dropped: Sequence[str]) -> dict[str, Given]:
    keys = {label_key(label) for label in dropped}
    known = {label for one in given.values() for label in set(one.examples.labels)}
    if unknown := keys - set(map(label_key, known)):
        raise InputError(
            f"--drop-label {listed(sorted(unknown))} is no label of the data. Use one of "
            f"{listed(sorted(known))}."
        )
    kept = {}
    for name, one in given.items():
        gone = {label for label in set(one.examples.labels) if label_key(label) in keys}
        rows = np.flatnonzero([label not in gone for label in one.examples.labels])
        if not len(rows):
            raise InputError(f"--drop-label leaves no row of {one.examples.origin}. Drop fewer.")
        kept[name] = replace(one, examples=one.examples.take(rows)) if gone else one
    return kept


def renamed(one: Given) -> Examples:
    """With no model yet, a label map on the training data gives the model's labels."""
    names = {label_key(old): new for old, new in (one.label_map or {}).items()}
    names |= {
        label_key(name): names[str(number)]
        for number, name in enumerate(one.examples.label_names)
        if str(number) in names
    }
    if not names:
        return one.examples
    if any(isinstance(new, list | tuple) and len(new) > 1 for new in names.values()):
        raise InputError(
            f"--label-map gives a label of {one.examples.origin} several model labels, and a "
            "training row needs one. Name a single one, as in --label-map train:OLD=NEW."
        )

    def rename(label: str) -> str:
        new = names.get(label_key(label), label)
        return str(new[0] if isinstance(new, list | tuple) else new)

    order = tuple(dict.fromkeys(map(rename, one.examples.label_names)))
    return replace(one.examples, labels=[*map(rename, one.examples.labels)], label_names=order)


def limited(examples: Examples, rows: int | None, seed: int) -> Examples:
    if rows is None or rows == len(examples):
        return examples
    if rows > len(examples):
        raise InputError(
            f"{rows:,} rows were asked for, and {examples.origin} has {len(examples):,} to give. "
            f"Lower --{examples.name}-rows."
        )
    return examples.take(stratified(examples.labels, rows, rng_for("training rows", seed)))


def mixed(training: Examples, extra: Examples, labels: Sequence[str], given: Given) -> Examples:
    """Add another dataset's rows, under the training data's labels."""
    to_model = match_labels(extra, labels, given.label_map, None).to_model
    if unclear := [name for name, own in to_model.items() if len(own) > 1]:
        raise InputError(
            f"{extra.origin}: the label {unclear[0]!r} could be any of "
            f"{listed(labels[i] for i in to_model[unclear[0]])}. Choose one with --label-map "
            f"mix:{unclear[0]}=LABEL."
        )
    return replace(
        training,
        inputs=training.inputs + extra.inputs,
        labels=training.labels + [labels[to_model[name][0]] for name in extra.labels],
        rows=list(range(len(training) + len(extra))),
        groups={},
    )


def save_rows(examples: Examples, path: Path) -> Data:
    """Keep rows that are in no file of the user's, so that the run can be audited again."""
    names = ("text", "text_pair")[: len(examples.fields)]
    if not set(examples.fields) & {"label"} and not any(f.isdecimal() for f in examples.fields):
        names = examples.fields
    groups = {
        name: cells for name, cells in examples.groups.items() if name not in (*names, "label")
    }
    records = (
        dict(zip(names, item, strict=True))
        | {"label": label}
        | {g: c[row] for g, c in groups.items()}
        for row, (item, label) in enumerate(zip(examples.inputs, examples.labels, strict=True))
    )
    write_atomic(path, "".join(json.dumps(record) + "\n" for record in records))
    pair = names[1] if len(names) == 2 else None
    return Data(path, text=names[0], pair=pair, label="label", group=list(groups))
