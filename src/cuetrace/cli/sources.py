"""Turn data flags into one `Data` for each dataset."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from cuetrace.core.errors import InputError
from cuetrace.core.options import Flag, Options, option
from cuetrace.data.labels.maps import parse_label_map
from cuetrace.data.source import Data, challenge_name, check_challenge_name

_DATA = "Data. Each applies to every dataset, or to one as NAME:VALUE"


class DataFlags(Options):
    """The fields of `Data`, as the command line gives them."""

    text: tuple[str, ...] = option((), "The text column.", Flag("COL", _DATA))
    pair: tuple[str, ...] = option((), "The second text column of a pair.", Flag("COL", _DATA))
    label: tuple[str, ...] = option((), "The label column.", Flag("COL", _DATA))
    group: tuple[str, ...] = option((), "Break accuracy down by this column.", Flag("COL", _DATA))
    where: tuple[str, ...] = option(
        (), "Keep such rows; COL!=VALUE drops them.", Flag("COL=VALUE", _DATA)
    )
    label_map: tuple[str, ...] = option(
        (), "Match the file's labels to the model's.", Flag("FILE=MODEL,...", _DATA)
    )
    label_names: tuple[str, ...] = option((), "Names for labels 0, 1, ...", Flag("A,B,...", _DATA))
    encoding: tuple[str, ...] = option((), "A text file's encoding.", Flag("NAME", _DATA))


def named_challenges(values: Sequence[str] | None) -> dict[str, str]:
    named: dict[str, str] = {}
    for value in values or ():
        match = None if Path(value).exists() else re.fullmatch(r"([^=/\\]+)=(.+)", value)
        name, path = match.groups() if match else (challenge_name(value), value)
        check_challenge_name(name, named)
        named[name] = path
    return named


def build_sources(
    paths: Mapping[str, str | list[str] | None], flags: Mapping[str, Any]
) -> dict[str, Data]:
    """`flags` is a command's parameters. A flag for one dataset overrides one for all."""
    names = [name for name, path in paths.items() if path]
    sources = {}
    for name in names:
        options: dict[str, Any] = {}
        for key in DataFlags.model_fields:
            shared, scoped = _for_dataset(flags.get(key), name, names)
            if key == "where":
                options[key] = shared + scoped
            elif key == "group":
                options[key] = scoped
            elif chosen := scoped or shared:
                options[key] = _parse(key, chosen)
        path = paths[name]
        sources[name] = Data(
            path[0] if isinstance(path, list) and len(path) == 1 else path, **options
        )
    return sources


def shared_groups(values: Sequence[str] | None, names: Collection[str]) -> list[str]:
    return _for_dataset(values, "", names)[0]


def split_assignment(value: str, flag: str, form: str) -> tuple[str, str]:
    """Split at the last equals sign, since a cue may hold one."""
    left, equals, right = value.rpartition("=")
    if not equals or not right.strip():
        raise InputError(f"{flag} {value!r} is not of the form {form}.")
    return left, right


def _for_dataset(
    values: Sequence[str] | None, name: str, names: Collection[str]
) -> tuple[list[str], list[str]]:
    shared, scoped = [], []
    for value in values or ():
        scope, colon, rest = value.partition(":")
        if not colon or scope not in names:
            shared.append(value)
        elif scope == name:
            scoped.append(rest)
    return shared, scoped


def _parse(key: str, values: list[str]) -> Any:
    if key == "label_names":
        return [item.strip() for value in values for item in value.split(",")]
    if key == "label_map":
        return parse_label_map(values)
    if len(set(values)) > 1:
        raise InputError(
            f"--{key} is given as both {values[0]!r} and {values[-1]!r}. To give it for one "
            f"dataset, put that dataset's name first, as in --{key} eval:{values[-1]}."
        )
    return values[0]
