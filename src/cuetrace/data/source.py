"""What a user says about a dataset."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from cuetrace.core.errors import InputError
from cuetrace.data.labels.maps import as_label_map
from cuetrace.results.summary import SourceSummary


@dataclass(frozen=True)
class Data:
    """A dataset, with whatever cuetrace should not work out for itself.

    Args:
        source: A path to a file, a folder or an archive; a pattern such as `"test-*.parquet"`;
            a hub dataset as `"name:split"`; a list of those, read as one dataset; a DataFrame,
            a `datasets.Dataset` or a list of dicts.
        text: The text column, by name or by number from 1.
        pair: The second text column of a pair task.
        label: The label column.
        group: Columns to break accuracy down by.
        where: Conditions that a row must meet, each `"COL=VALUE"` or `"COL!=VALUE"`.
        label_map: File labels to model labels, as a dict or as `"a=b,c=d"`. A dict's value may
            list several model labels.
        label_names: Names for the labels 0, 1, 2 and so on.
        encoding: The character encoding of a text file.
    """

    source: Any
    _: KW_ONLY
    text: str | None = None
    pair: str | None = None
    label: str | None = None
    group: str | Sequence[str] | None = ()
    where: str | Sequence[str] | None = ()
    label_map: Mapping[Any, Any] | None = None
    label_names: Sequence[str] | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "label_map", as_label_map(self.label_map))
        if isinstance(names := self.label_names, str):
            object.__setattr__(self, "label_names", [name.strip() for name in names.split(",")])

    @property
    def where_columns(self) -> list[str]:
        return [text.partition("=")[0].removesuffix("!") for text in as_list(self.where)]

    @property
    def paths(self) -> list[str]:
        """The sources as they would be typed. Data in memory has none."""
        sources = self.source if isinstance(self.source, list | tuple) else [self.source]
        are_paths = all(isinstance(source, str | os.PathLike) for source in sources)
        return [os.fspath(source) for source in sources] if are_paths else []


def describe_source(data: Data) -> SourceSummary:
    """With whole paths, so that a later command finds the files from any folder."""
    paths = [
        str(Path(path).expanduser().absolute())
        if re.search(r"[*?]", path) or os.path.lexists(Path(path.partition(":")[0]).expanduser())
        else path
        for path in data.paths
    ]
    label_map = {
        str(key): [x if type(x) is int else str(x) for x in targets]
        for key, value in (data.label_map or {}).items()
        for targets in [value if isinstance(value, list | tuple | set) else [value]]
    }
    named = {key: getattr(data, key) for key in ("text", "pair", "label", "encoding")}
    return SourceSummary(
        paths=paths,
        where=as_list(data.where),
        label_map=label_map or None,
        label_names=[*map(str, as_list(data.label_names))] or None,
        **{key: str(value) for key, value in named.items() if value is not None},
    )


def recorded_data(source: SourceSummary) -> Data:
    paths = source.paths if source.paths[1:] else source.paths[0]
    return Data(paths, **source.model_dump(exclude={"paths"}))


def as_data(source: object) -> Data:
    return source if isinstance(source, Data) else Data(source)


def challenge_name(source: object) -> str:
    """A set that was given no name is called after its file."""
    paths = as_data(source).paths
    name = re.split(r"[.:*?]", Path(paths[0]).name)[0].rstrip("-_") if paths else ""
    return name or "challenge"


def check_challenge_name(name: str, taken: Collection[str]) -> None:
    if name in ("eval", "train", "mix", *taken):
        raise InputError(
            f"The dataset name {name!r} is taken. Give each challenge set a name of its own, as "
            "in --challenge NAME=DATA."
        )


def as_list(value: str | Sequence[str] | None) -> list[str]:
    """A lone string is one item, not a sequence of letters."""
    return [] if value is None else [value] if isinstance(value, str) else list(value)
