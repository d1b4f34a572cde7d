"""Samples that keep a dataset's mix of labels."""

from collections.abc import Sequence

import numpy as np

from cuetrace.core.classes import rank_in_class
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.types import Examples, Ints

_LEAST_PER_LABEL = 5


def stratified(labels: Sequence[str] | Ints, size: int, rng: np.random.Generator) -> Ints:
    """Sorted indices of `size` rows, in proportion to the labels but with a few of each."""
    if size >= len(labels):
        return np.arange(len(labels))
    # Number the labels by first appearance, so that renaming them leaves the sample as it is.
    numbers: dict[object, int] = {}
    classes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
    order = rng.permutation(len(classes))
    rank, sizes = rank_in_class(classes[order]), np.bincount(classes)[classes[order]]
    priority = np.where(rank < _LEAST_PER_LABEL, rank - _LEAST_PER_LABEL, (rank + 0.5) / sizes)
    return np.sort(order[np.argsort(priority, kind="stable")[:size]])


def hold_out(examples: Examples, fraction: float, seed: int) -> tuple[Ints, Ints]:
    """Indices to train on and to hold out. Rows that share their first text stay together."""
    if not 0 < fraction < 1:
        raise InputError(f"--holdout {fraction} is not a fraction. Give one such as 0.2.")
    first = {item[0]: index for index, item in reversed(list(enumerate(examples.inputs)))}
    first_rows = np.array(sorted(first.values()))
    labels = np.array([examples.labels[i] for i in first_rows])
    rng, held = rng_for("holdout", seed), set()
    for label in dict.fromkeys(labels):
        members = rng.permutation(first_rows[labels == label])
        held.update(members[: min(round(fraction * len(members)), len(members) - 1)].tolist())
    is_held = np.array([first[item[0]] in held for item in examples.inputs])
    if not is_held.any():
        raise InputError(
            f"--holdout {fraction} of {examples.origin} is no rows. Hold out more, or pass --eval."
        )
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
