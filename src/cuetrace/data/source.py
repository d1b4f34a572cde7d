"""What a user says about a dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any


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


def as_list(value: str | Sequence[str]) -> list[str]:
    """A lone string is one item, not a sequence of letters."""
    return [value] if isinstance(value, str) else list(value)
