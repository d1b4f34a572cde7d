"""Leave out the scored rows that the model was trained on, since it may know them by heart."""

from dataclasses import replace

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.types import Input
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.tasks.task import Loaded


def held_out(loaded: Loaded) -> tuple[Loaded, dict[str, int]]:
    """The datasets without those rows, and how many each one lost."""
    if TRAIN not in loaded:
        return loaded, {}
    training, kept, seen = loaded[TRAIN].examples, dict(loaded), {}
    for name, one in loaded.items():
        if name == TRAIN:
            continue
        # A challenge set may differ from training rows in case or spacing on purpose.
        key = plain_form if name == EVAL else tuple
        trained = set(map(key, training.inputs))
        rows = np.flatnonzero([key(item) not in trained for item in one.examples.inputs])
        if not len(rows):
            raise InputError(
                f"Every row of {one.examples.origin} is in {training.origin} too. Pass {name} rows "
                "that the model was not trained on or, if these are such rows, leave --train out."
            )
        if len(rows) < len(one.examples):
            kept[name] = replace(one, examples=one.examples.take(rows))
            seen[name] = len(one.examples) - len(rows)
    return kept, seen


def plain_form(item: Input) -> Input:
    """With letter case and spacing set aside."""
    return tuple("".join(text.casefold().split()) for text in item)
