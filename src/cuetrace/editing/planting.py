"""Put a known shortcut into a dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Examples, Input, Position
from cuetrace.cues.cue import Cue, edit_of
from cuetrace.cues.finder import FINDERS
from cuetrace.data.labels.cells import label_key
from cuetrace.data.table import name_key


@dataclass(frozen=True)
class Plant:
    """A cue to add to the rows of a label."""

    text: str
    label: str
    kind: str = "phrase"

    def cue(self, field: int = 0, position: Position = "start") -> Cue:
        finder = next(one for one in FINDERS if one.cue.kind == self.kind)
        return finder.to_plant(self.text, field, position)


@dataclass(frozen=True)
class Planted:
    inputs: list[Input]
    counts: list[Counter[str]]
    """For each plant, the rows that got it, by label."""


def plant_cues(
    examples: Examples,
    plants: Sequence[Plant],
    *,
    rate: float,
    agreement: float = 1.0,
    position: Position = "start",
    field: str | None = None,
    seed: int = 0,
) -> Planted:
    """Mark `rate` of each plant's label, and enough other rows to bring it down to `agreement`."""
    if not 0 < rate <= 1 or not 0 < agreement <= 1:
        raise InputError("--rate and --agreement are shares above 0 and up to 1, such as 0.8.")
    index = _field_index(examples, field)
    labels = np.array(examples.labels)
    inputs, counts = list(examples.inputs), []
    for plant in plants:
        cue = plant.cue(index, position)
        label = _spelling(plant.label, examples)
        rng = rng_for("plant", seed, plant.text, plant.label)
        own, others = np.flatnonzero(labels == label), np.flatnonzero(labels != label)
        agreeing = max(1, round(rate * len(own)))
        opposing = round(agreeing * (1 - agreement) / agreement)
        if opposing > len(others):
            raise InputError(
                f"--agreement {agreement} needs {opposing:,} rows of other labels, and "
                f"{examples.origin} has {len(others):,}. Raise it, or lower --rate."
            )
        rows = [*rng.permutation(own)[:agreeing], *rng.permutation(others)[:opposing]]
        planted = edit_of(cue).treat([inputs[row] for row in rows], rng.random(len(rows)).tolist())
        for row, item in zip(rows, planted, strict=True):
            inputs[row] = item
        counts.append(Counter(examples.labels[row] for row in rows))
    return Planted(inputs, counts)


def _spelling(label: str, examples: Examples) -> str:
    known = {str(i): name for i, name in enumerate(examples.label_names)}
    known |= {label_key(name): name for name in examples.labels}
    if known.get(label_key(label)) not in set(examples.labels):
        raise InputError(
            f"{examples.origin} has no row with the label {label!r}. Use one of "
            f"{listed(sorted(set(examples.labels)))}."
        )
    return known[label_key(label)]


def _field_index(examples: Examples, field: str | None) -> int:
    keys = [name_key(name) for name in examples.fields]
    if field is not None and name_key(field) not in keys:
        raise InputError(
            f"--field {field!r} is not a text column of {examples.origin}. Use one of "
            f"{listed(examples.fields)}."
        )
    return 0 if field is None else keys.index(name_key(field))
