"""The commands that write an edited copy of a dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cuetrace.cli import options as o
from cuetrace.cli.options import flag, flags
from cuetrace.cli.sources import DataFlags, build_sources, split_assignment
from cuetrace.core.errors import InputError
from cuetrace.core.masking import mask
from cuetrace.core.progress import printable

_COLUMNS = ("text", "pair", "label", "where", "label_map", "encoding")


@flags(DataFlags, *_COLUMNS)
def repair(
    audit: o.AuditPath,
    train_data: o.RowsToRepair = None,
    out: Annotated[
        Path | None, flag("--out", "FILE", "The file to write. It must not exist.")
    ] = None,
    preview: o.Preview = False,
    strategy: Annotated[
        Literal["balance", "strip", "weigh"],
        flag(
            "--strategy",
            "NAME",
            "balance gives every label the cue alike; strip takes it out; weigh changes no text.",
        ),
    ] = "balance",
    cue: o.CuesToRepair = None,
    seed: o.Seed = 0,
    **options: Any,
) -> None:
    """Write a training file in which an audit's cues no longer predict the label."""
    from cuetrace.api.repair import repaired_rows
    from cuetrace.report.fix import preview_text

    if out is None and not preview:
        raise InputError("Pass --out FILE for the repaired rows, or --preview to see them first.")
    data, out = build_sources({"train": train_data}, options).get("train"), None if preview else out
    repaired = repaired_rows(audit, data, out, cue or (), strategy, seed)
    if preview:
        typer.echo(preview_text(repaired.preview()))
    else:
        _print([*repaired.preview().lines, repaired.written()])


@flags(DataFlags, *_COLUMNS, "label_names")
def plant(
    data: Annotated[str, typer.Argument(metavar="DATA", help="The rows to copy.")],
    rate: Annotated[float, flag("--rate", "P", "The share of the label's rows that get the cue.")],
    out: o.NewFile,
    cue: Annotated[o.Many, flag("--cue", "TEXT=LABEL", "A phrase to add. Can be repeated.")] = None,
    case: Annotated[
        o.Many, flag("--case", "STYLE=LABEL", "Rewrite rows in upper, lower or title case.")
    ] = None,
    pattern: Annotated[
        o.Many, flag("--pattern", "SHAPE=LABEL", "Add this, with a random digit for each #.")
    ] = None,
    slot: Annotated[
        o.Many, flag("--slot", "'FRAME {A,B,...}=LABEL'", "Add the frame with one of the fillers.")
    ] = None,
    word_set: Annotated[
        o.Many, flag("--set", "A,B,...=LABEL", "Add one of these words to each row.")
    ] = None,
    typing: Annotated[
        o.Many, flag("--format", "NAME=LABEL", "Type rows with, say, 'double spaces'.")
    ] = None,
    terms: Annotated[
        o.Many, flag("--terms", "FILE|LIST=LABEL", "Add one term of a file or a built-in list.")
    ] = None,
    agreement: Annotated[
        float, flag("--agreement", "P", "The share of rows with the cue that have its label.")
    ] = 1.0,
    position: Annotated[
        Literal["start", "end", "random"], flag("--position", "PLACE", "start, end or random.")
    ] = "start",
    field: Annotated[
        str | None, flag("--field", "COL", "The text column to edit. Default: the first.")
    ] = None,
    seed: o.Seed = 0,
    **options: Any,
) -> None:
    """Write a copy of a dataset with a known shortcut in it."""
    from cuetrace.api.plant import plant
    from cuetrace.editing.planting import Plant

    asked = {"case": case, "pattern": pattern, "slot": slot, "set": word_set, "format": typing}
    plants = [Plant(*split_assignment(value, "--cue", "TEXT=LABEL")) for value in cue or ()]
    plants += [
        Plant(*split_assignment(value, f"--{kind}", "WHAT=LABEL"), kind)
        for kind, values in (asked | {"terms": terms}).items()
        for value in values or ()
    ]
    source = build_sources({"data": data}, options)["data"]
    _print(
        plant(
            source,
            plants,
            out,
            rate=rate,
            agreement=agreement,
            position=position,
            field=field,
            seed=seed,
        )
    )


def _print(lines: Sequence[str]) -> None:
    for line in lines:
        typer.echo(printable(mask(line)))
