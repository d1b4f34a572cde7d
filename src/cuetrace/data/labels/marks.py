"""Labels such as -1, which mark unlabelled rows in one dataset and are a class in another."""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Examples
from cuetrace.data.labels.cells import is_generic, label_key

NUMBER_MARKS = frozenset({"-1", "-9", "-99", "-100", "-999", "-9999"})
_BLANK_MARKS = NUMBER_MARKS | {"-", "unlabeled", "unlabelled"}
_NULL_MARKS = frozenset({"?", "nan", "null", "<na>", "#n/a", "\\n"})
MARKS = _BLANK_MARKS | _NULL_MARKS | {"na", "n/a", "none"}

_MOST_LABELS_LISTED = 5


def are_numbers(labels: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?\d+", label) for label in labels)


def find_marks(examples: Examples, classes: Iterable[object]) -> tuple[set[str], set[str]]:
    """The labels that mean "unlabelled", and those that could also be a class.

    This goes by the dataset's other labels. Nothing in `classes` is a mark.
    """
    if examples.label_sets is not None:
        return set(), set()
    labels = {label_key(label): label for label in set(examples.labels)}
    marks = labels.keys() & (MARKS - set(map(label_key, (*classes, *examples.label_names))))
    others = labels.keys() - marks
    if not others:
        unlabelled, unclear = marks, set[str]()
    elif are_numbers(others):
        is_scale = others == {"1"} or any(label.startswith("-") for label in others)
        unlabelled, unclear = marks - {"-1"}, set() if is_scale else marks & {"-1"}
    else:
        is_class = len(others) == 1 or "+" in others
        unlabelled, unclear = set() if is_class else marks & _BLANK_MARKS, marks & _NULL_MARKS
    return {labels[key] for key in unlabelled}, {labels[key] for key in unclear}


def without_marks(examples: Examples, classes: Iterable[object]) -> Examples:
    """Skip the unlabelled rows where there is no model to ask, and refuse to guess."""
    unlabelled, unclear = find_marks(examples, classes)
    for mark in sorted(unclear):
        column, labels = examples.label_column, sorted(set(examples.labels) - unlabelled)
        keep = " ".join(f"--where {shlex.quote(f'{column}={label}')}" for label in labels)
        if len(labels) > _MOST_LABELS_LISTED:
            keep = shlex.quote(f"--label-map={mark}={mark}")
        raise InputError(
            f"{examples.origin}: {examples.labels.count(mark):,} rows have the label {mark}, which "
            f"may be a class or may mean unlabelled. Keep them with {keep}, or drop them with "
            f"--where {shlex.quote(f'{column}!={mark}')}."
        )
    return without_labels(examples, unlabelled)


def without_marks_for(
    examples: Examples, model_labels: Sequence[str], mapped: Iterable[object]
) -> Examples:
    """Skip the rows with a mark, unless the model has that label or has one to spare for it."""
    unlabelled, unclear = find_marks(examples, (*model_labels, *mapped))
    has_spare = len(set(examples.labels) - unlabelled - unclear) < len(model_labels)
    if not has_spare or not set(examples.labels) - unlabelled:
        return without_labels(examples, unlabelled | unclear)
    could_be_spare = {"-", "-1"} if is_generic(model_labels) else set()
    return without_labels(examples, unlabelled - could_be_spare)


def without_labels(examples: Examples, marks: Collection[str]) -> Examples:
    return skip_rows(examples, [label in marks for label in examples.labels]) if marks else examples


def skip_rows(examples: Examples, skipped: Sequence[bool]) -> Examples:
    """Leave out some rows, and count them."""
    if all(skipped):
        raise InputError(
            f"{examples.origin} has no row with both a text and a label (text "
            f"{listed(examples.fields)}, label {examples.label_column!r}). Test splits often hide "
            "their labels; use a labelled split, or name the columns with --text and --label."
        )
    if not any(skipped):
        return examples
    kept = examples.take(np.flatnonzero(np.logical_not(skipped)))
    return replace(kept, skipped=examples.skipped + sum(skipped))
