"""Match the data's labels to a model whose files leave its head in doubt."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Predict, top_class
from cuetrace.data.datasets import EVAL, Dataset, LoadedDataset, match_datasets
from cuetrace.data.labels.cells import is_generic, label_key
from cuetrace.models.model import Model

_MARKED_ROWS = 30


def match_to_model(
    loaded: Mapping[str, LoadedDataset],
    model: Model,
    labels: Sequence[str],
    logits: Predict | None,
    settings: AuditSettings,
) -> dict[str, Dataset]:
    """Names that are only a guess give way, if the predictions fit the data in another order."""
    for one in loaded.values():
        _check_guessed_marks(one, labels, logits)
    try:
        return match_datasets(loaded, labels, logits, settings)
    except InputError as error:
        _refuse_regression(loaded[EVAL], model)
        if model.labels_are_guess:
            unnamed = tuple(f"LABEL_{index}" for index in range(len(labels)))
            with suppress(InputError):
                datasets = match_datasets(loaded, unnamed, logits, settings)
                model.labels, model.labels_are_guess = unnamed, False
                return datasets
        if model.head_is_guess and len(labels) > len(set(loaded[EVAL].examples.labels)):
            raise InputError(
                f"{error} The model has more labels than the data, and may have a multi-label "
                "head. If so, pass --multi-label."
            ) from None
        raise


def as_answered(
    one: LoadedDataset, labels: Sequence[str], logits: Predict, settings: AuditSettings
) -> LoadedDataset:
    """Unlabelled rows, with the model's own answers for labels."""
    rows = np.sort(rng_for("scored rows").permutation(len(one.examples))[: settings.eval_rows])
    examples = one.examples.take(rows)
    # Numbers give way to the training data's names for the labels.
    names = [str(n) for n in range(len(labels))] if is_generic(labels) else labels
    answers = [names[number] for number in logits(examples.inputs).argmax(axis=1)]
    label_map = {name: number for number, name in enumerate(names)}
    return replace(one, examples=replace(examples, labels=answers), label_map=label_map)


def _check_guessed_marks(one: LoadedDataset, labels: Sequence[str], logits: Predict | None) -> None:
    """A function's labels may be the data's own, so only its answers show that it has -1."""
    examples, keys = one.examples, list(map(label_key, labels))
    for mark in sorted(mark for mark in one.guessed_marks if label_key(mark) in keys):
        rows = list(compress(examples.inputs, (label == mark for label in examples.labels)))
        column = keys.index(label_key(mark))
        if not rows or (logits and column not in top_class(logits(rows[:_MARKED_ROWS]))):
            raise InputError(
                f"{examples.origin}: the label {mark} may be a class or may mean unlabelled, and "
                "the model does not list its labels. Name them all, in order, with --classes."
            )


def _refuse_regression(data: LoadedDataset, model: Model) -> None:
    values = set(data.examples.labels)
    if model.one_logit and len(values) > 2 and not data.label_map:
        raise InputError(
            f"{model.name} has one output, and {data.examples.origin} has {len(values):,} "
            "different labels, which are not scores. If it is a classifier, turn the labels into 0 "
            "and 1 with --label-map. If it gives scores, name a column of numbers with --label."
        ) from None
