"""A study file: its schema, and errors that name the line at fault."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from cuetrace.core.errors import InputError, did_you_mean, listed
from cuetrace.core.options import OneOrMany
from cuetrace.core.settings import AuditSettings, Pooling, Schedule, TrainSettings
from cuetrace.core.types import Position

NONE = "none"

Place = Sequence[str | int]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)


class SourceEntry(_Part):
    source: str
    text: str | None = None
    pair: str | None = None
    label: str | None = None
    group: str | list[str] = []
    where: str | list[str] = []
    label_map: dict[str, str | int | list[str | int]] | None = None
    label_names: list[str] | None = None
    encoding: str | None = None


Source = Annotated[
    SourceEntry, BeforeValidator(lambda x: {"source": x} if isinstance(x, str) else x)
]


class DatasetEntry(_Part):
    train: Source
    eval: Source
    challenge: dict[str, Source] = {}
    drop_label: OneOrMany[str] = []


class MixEntry(_Part):
    data: Source
    rows: int | None = Field(default=None, ge=1)


class PlantEntry(_Part):
    cue: dict[str, str] = {}
    case: dict[str, str] = {}
    rate: float = Field(gt=0, le=1)
    agreement: float = Field(default=1.0, gt=0, le=1)
    position: Position = "start"
    field: str | None = None


class Grid(_Part):
    """Every combination of these is a cell."""

    model: Annotated[OneOrMany[str], Field(min_length=1)]
    dataset: OneOrMany[str] = []
    train_rows: OneOrMany[Annotated[int, Field(ge=0)] | Literal["all"]] = ["all"]
    mix: OneOrMany[str] = [NONE]
    plant: OneOrMany[str] = [NONE]
    schedule: OneOrMany[Schedule] = []
    seed: OneOrMany[Annotated[int, Field(ge=0, lt=2**32)]] = []
    pooling: OneOrMany[Pooling] = []


class Definition(_Part):
    paper: Literal["rsp", "probing"] | None = None
    grid: Annotated[OneOrMany[Grid], Field(min_length=1)]
    dataset: dict[str, DatasetEntry] = Field(min_length=1)
    mix: dict[str, MixEntry] = {}
    plant: dict[str, PlantEntry] = {}
    train: TrainSettings = TrainSettings()
    audit: AuditSettings = AuditSettings()


@dataclass(frozen=True)
class Cell:
    model: str
    dataset: str
    train_rows: int | Literal["all"]
    mix: str
    plant: str
    schedule: str
    seed: int


@dataclass(frozen=True)
class StudyFile:
    origin: str
    text: str
    folder: Path
    """What its relative paths start from."""
    definition: Definition

    @classmethod
    def parse(cls, text: str, origin: str, folder: Path) -> "StudyFile":
        try:
            return cls(origin, text, folder, Definition.model_validate(tomllib.loads(text)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{origin} is not valid TOML: {error}. Mend that line.") from None
        except ValidationError as error:
            # A misspelt key is also a missing one, and the misspelling says more.
            problem = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
            raise InputError(
                f"{_where(origin, text, problem['loc'])}: {_explain(problem)}"
            ) from None

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Start any error's message with this place in the file."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{_where(self.origin, self.text, place)}: {error}") from error

    def cells(self) -> dict[Cell, list[Pooling | None]]:
        """Each cell, with the poolings that it is audited under."""
        study, found = self.definition, dict[Cell, list[Pooling | None]]()
        for number, grid in enumerate(study.grid):
            for axis in ("dataset", "mix", "plant"):
                known = [*study.dataset] if axis == "dataset" else [*getattr(study, axis), NONE]
                if unknown := [name for name in getattr(grid, axis) if name not in known]:
                    with self.at("grid", number, axis):
                        raise InputError(
                            f"There is no [{axis}.{unknown[0]}]. Use one of {listed(known)}."
                        )
            datasets, seeds = grid.dataset or [*study.dataset], grid.seed or [study.train.seed]
            schedules = grid.schedule or [study.train.schedule]
            for values in product(
                grid.model, datasets, grid.train_rows, grid.mix, grid.plant, schedules, seeds
            ):
                cell = Cell(*values)
                if cell.train_rows == 0:  # nothing is trained, so the training axes collapse
                    cell = Cell(cell.model, cell.dataset, 0, NONE, NONE, NONE, cell.seed)
                asked: list[Pooling | None] = [*grid.pooling]
                poolings = [*found.get(cell, []), *(asked or [study.audit.pooling])]
                found[cell] = list(dict.fromkeys(poolings))
        return found


def _explain(problem: Any) -> str:
    key = str(problem["loc"][-1])
    if problem["type"] == "missing":
        return f"The key {key!r} is missing. Add it."
    if problem["type"] == "extra_forbidden":
        keys = _keys_at(problem["loc"][:-1])
        return f"There is no key {key!r}.{did_you_mean(key, keys)} Use one of {listed(keys, 30)}."
    return f"It cannot be {problem['input']!r}. {problem['msg'].removeprefix('Value error, ')}."


def _keys_at(place: Place) -> list[str]:
    model: Any = Definition
    for part in place:
        if part in model.model_fields and _model_in(model.model_fields[part].annotation):
            model = _model_in(model.model_fields[part].annotation)
    return list(model.model_fields)


def _model_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _where(origin: str, text: str, place: Place) -> str:
    """TOML readers keep no positions, so follow the keys through the text."""
    at, found = 0, list[str]()
    for part in place:
        if isinstance(part, int):
            heads = list(re.finditer(r"^\s*\[\[grid\]\]", text, re.MULTILINE))
            at = heads[part].end() if found == ["grid"] and part < len(heads) else at
            continue
        key = rf"""["']?{re.escape(part)}["']?\s*"""
        start = r"^[ \t]*\[\[?" if not found else r"(?:^|[.{,])[ \t]*"
        pattern = re.compile(rf"(?:{start}{key}(?=[.\]=])|^{key}(?=[.=]))", re.MULTILINE)
        if match := pattern.search(text, at):
            at, found = match.end(), [*found, part]
    return (
        f"{origin}, line {text.count(chr(10), 0, at) + 1} ({'.'.join(found)})" if found else origin
    )
