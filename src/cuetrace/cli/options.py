"""Flags: those made from the declared options, and the few that only a command has."""

import json
from collections.abc import Callable
from functools import wraps
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from cuetrace.core.options import Flag, Options, with_parameters
from cuetrace.core.settings import OUTPUT

Command = Callable[..., None]
Many = list[str] | None


def flag(name: str, metavar: str | None, text: str, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, **more)


def flags(options: type[Options], *names: str) -> Callable[[Command], Command]:
    """Give a command's `**options` a flag for each option, or for those named."""
    parameters, negated = [], set()
    for name, field in options.model_fields.items():
        shape = next((one for one in field.metadata if isinstance(one, Flag)), None)
        if shape is None or (names and name not in names):
            continue
        spelled, text, default = name.replace("_", "-"), str(field.description), field.default
        kind = shape.typed or (list[str] if default == () else field.annotation)
        if default is True:
            negated.add(name)
            spelled, text = f"no-{spelled}", f"Do not {text[0].lower()}{text[1:]}"
        elif default == ():
            text += " Can be repeated."
        elif default is not None and default is not False:
            text += f" Default: {','.join(default) if isinstance(default, tuple) else default}."
        typed = Annotated[kind | None, flag(f"--{spelled}", shape.metavar, text, shape.panel)]  # type: ignore[valid-type]
        unset = False if isinstance(default, bool) else None
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=unset, annotation=typed))

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            command(**values | {name: not values[name] for name in negated})

        return with_parameters(run, parameters)

    return decorate


def as_json_text(result: Any) -> str:
    """What --json prints."""
    from cuetrace.results.masking import masked

    return json.dumps(masked(result).as_json(), indent=1)


Challenge = Annotated[
    Many,
    flag(
        "--challenge",
        "[NAME=]DATA",
        "Labelled rows that a shortcut would get wrong. Can be repeated.",
    ),
]
Seed = Annotated[int, flag("--seed", "N", "Seeds every random choice.")]
Json = Annotated[bool, flag("--json", None, "Print JSON alone on stdout.", OUTPUT)]
CuesToRepair = Annotated[
    Many, flag("--cue", "TEXT", "Repair this cue too, whatever its grade. Can be repeated.")
]
RowsToRepair = Annotated[
    Many,
    flag("--train", "DATA", "The training rows, which are never edited. Default: the audit's."),
]
Preview = Annotated[bool, flag("--preview", None, "Show the repairs, and write nothing.")]
AuditPath = Annotated[Path, typer.Argument(metavar="AUDIT", help="An audit folder.")]
NewFile = Annotated[Path, flag("--out", "FILE", "The file to write. It must not exist.")]
