"""The rows that a run trains on and is judged on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import write_atomic
from cuetrace.core.types import Examples, Position
from cuetrace.data.datasets import EVAL, MIX, TRAIN, LoadedDataset
from cuetrace.data.labels.cells import label_key, names_by_key
from cuetrace.data.labels.matching import LabelMap, match_labels
from cuetrace.data.sampling import hold_out, stratified
from cuetrace.data.source import Data
from cuetrace.editing.planting import Plant, plant_cues
from cuetrace.training.finetune import class_names


@dataclass(frozen=True)
class Planting:
    """The arguments of `plant_cues`."""

    plants: tuple[Plant, ...]
    rate: float
    agreement: float
    position: Position
    field: str | None


@dataclass(frozen=True)
class Recipe:
    """How the run's rows are drawn from the datasets."""

    holdout: float | None = None
    train_rows: int | None = None
    mix_rows: int | None = None
    drop_label: Sequence[str] = ()
    group: Sequence[str] = ()
    planting: Planting | None = None


@dataclass(frozen=True)
class Rows:
    training: Examples
    scored: dict[str, LoadedDataset]
    maps: dict[str, LabelMap]
    """Each dataset's labels to those that the model will have."""


def choose_rows(read: Mapping[str, LoadedDataset], recipe: Recipe, seed: int) -> Rows:
    given = _without_labels(read, recipe.drop_label)
    training = _renamed(given[TRAIN])
    if recipe.holdout is not None:
        kept, held = hold_out(training, recipe.holdout, seed)
        given[EVAL] = LoadedDataset(replace(training.take(held), name=EVAL), None)
        training = training.take(kept)
    training = _limited(training, recipe.train_rows, seed)
    labels = class_names(training)
    if MIX in given:
        extra = _limited(given[MIX].examples, recipe.mix_rows, seed)
        training = _mixed(training, extra, labels, given[MIX])
    if recipe.planting is not None:
        planted = plant_cues(training, **vars(recipe.planting), seed=seed)
        training = replace(training, inputs=planted.inputs)
    scored = {name: one for name, one in given.items() if name not in (TRAIN, MIX)}
    maps = {name: _match(one, training, labels) for name, one in scored.items()}
    maps[TRAIN] = {label: (number,) for number, label in enumerate(labels)}
    return Rows(training, scored, maps)


def _match(one: LoadedDataset, training: Examples, labels: Sequence[str]) -> LabelMap:
    match = match_labels(one.examples, labels, one.label_map, None)
    if match.by_number and not training.label_names:  # the model's order is just the alphabet's
        raise InputError(
            f"{one.examples.origin} has the labels {listed(match.to_model)}, and {training.origin} "
            f"has {listed(labels)}. Say which is which with --label-map "
            f"{one.examples.name}:FILE_LABEL=TRAINING_LABEL,..."
        )
    return match.to_model


def _without_labels(
    given: Mapping[str, LoadedDataset], dropped: Sequence[str]
) -> dict[str, LoadedDataset]:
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


def _renamed(one: LoadedDataset) -> Examples:
    """With no model yet, a label map on the training data gives the model's labels."""
    names = {label_key(old): new for old, new in (one.label_map or {}).items()}
    classes = names_by_key(one.examples.label_names, names)
    names = {label_key(classes.get(key, key)): new for key, new in names.items()}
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


def _limited(examples: Examples, rows: int | None, seed: int) -> Examples:
    if rows is None or rows == len(examples):
        return examples
    if rows > len(examples):
        raise InputError(
            f"{rows:,} rows were asked for, and {examples.origin} has {len(examples):,} to give. "
            f"Lower --{examples.name}-rows."
        )
    return examples.take(stratified(examples.labels, rows, rng_for("training rows", seed)))


def _mixed(
    training: Examples, extra: Examples, labels: Sequence[str], given: LoadedDataset
) -> Examples:
    """Add another dataset's rows, under the training data's labels."""
    to_model = _match(replace(given, examples=extra), training, labels)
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
        metadata={},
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
