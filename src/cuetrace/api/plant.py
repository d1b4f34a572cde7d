"""Write a copy of a dataset with a known shortcut in it."""

from collections.abc import Sequence
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.core.types import Position
from cuetrace.core.wording import counted
from cuetrace.cues.finder import cue_name
from cuetrace.data.files.writing import Original
from cuetrace.data.source import Data
from cuetrace.editing.planting import Plant, plant_cues


def plant(
    data: Data,
    plants: Sequence[Plant],
    out: Path,
    *,
    rate: float,
    agreement: float,
    position: Position,
    field: str | None,
    seed: int,
) -> list[str]:
    """Returns lines that say what was changed."""
    if not plants:
        raise InputError(
            "There is nothing to plant. Pass --cue TEXT=LABEL, or a flag for another kind."
        )
    original = Original.read(data, "data", out)
    planted = plant_cues(
        original.examples,
        plants,
        rate=rate,
        agreement=agreement,
        position=position,
        field=field,
        seed=seed,
    )
    original.write_edited(planted.inputs, out)
    lines = [
        f"{cue_name(one.cue().text, one.kind)}: "
        + ", ".join(f"{counted(rows, 'row')} of {label}" for label, rows in counts.most_common())
        for one, counts in zip(plants, planted.counts, strict=True)
    ]
    return [*original.examples.notes, *lines, f"Wrote {out}."]
