"""What a user says about a dataset."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from cuetrace.core.errors import InputError


@dataclass(frozen=True)
class Data:
    """A dataset, with whatever cuetrace should not work out for itself.

    Args:
        source: A path, a hub dataset as `"name:split"`, a DataFrame, a `datasets.Dataset`
            or a list of dicts.
        text: The text column, by name or by number from 1.
        pair: The second text column of a pair task.
        label: The label column.
        group: Columns to break accuracy down by.
        where: Conditions that a row must meet, each `"COL=VALUE"` or `"COL!=VALUE"`.
        label_map: File labels to model labels. A value may list several model labels.
        label_names: Names for the labels 0, 1, 2 and so on.
        encoding: The character encoding of a text file.
    """

    source: Any
    _: KW_ONLY
    text: str | None = None
    pair: str | None = None
    label: str | None = None
    group: str | Sequence[str] = ()
    where: str | Sequence[str] = ()
    label_map: Mapping[Any, Any] | None = None
    label_names: Sequence[str] | None = None
    encoding: str | None = None

    @property
    def path(self) -> str | None:
        """The source as it would be typed, or None for data in memory."""
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None


def as_data(source: object) -> Data:
    return source if isinstance(source, Data) else Data(source)


def challenge_name(source: object) -> str:
    """A set that was given no name is called after its file."""
    path = as_data(source).path
    return "challenge" if path is None else re.split(r"[.:]", Path(path).name)[0] or "challenge"


def check_challenge_name(name: str, taken: Collection[str]) -> None:
    if name in ("eval", "train", "mix", *taken):
        raise InputError(
            f"The dataset name {name!r} is taken. Give each challenge set a name of its own, as "
            "in --challenge NAME=DATA."
        )


def as_list(value: str | Sequence[str]) -> list[str]:
    """A lone string is one item, not a sequence of letters."""
    return [value] if isinstance(value, str) else list(value)
