"""A study's cells as jobs, with every file and label checked before any training."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cuetrace.core.digest import digest
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings, Pooling, TrainSettings
from cuetrace.core.version import __version__
from cuetrace.data.datasets import EVAL, MIX, TRAIN, LoadedDataset, read_datasets
from cuetrace.data.files.locating import split_part
from cuetrace.data.source import Data, check_challenge_name
from cuetrace.editing.planting import Plant
from cuetrace.models.transformers.files import model_config, weights_fingerprint
from cuetrace.studies.builtin import local_copy
from cuetrace.studies.definition import NONE, Cell, SourceEntry, StudyFile
from cuetrace.training.preparing import Planting, Recipe, Rows, choose_rows


@dataclass(frozen=True)
class Job:
    """One cell: a training run, and an audit of it under each pooling."""

    cell: Cell
    model: str
    sources: dict[str, Data]
    settings: TrainSettings
    recipe: Recipe
    audits: dict[str, AuditSettings]
    """By the name of their folder, which changes whenever their result could."""
    name: str
    config: dict[str, Any]
    rows: int
    words: dict[str, tuple[int, float]]
    """For each dataset, its rows and their mean length."""


class Planner:
    def __init__(self, study: StudyFile, data: Path | None) -> None:
        self._study, self._data = study, data
        self._read: dict[tuple[str | int, ...], tuple[Data, LoadedDataset]] = {}
        self._models: dict[str, tuple[str, dict[str, Any], str | None]] = {}

    def jobs(self) -> list[Job]:
        for number, grid in enumerate(self._study.definition.grid):
            with self._study.at("grid", number, "model"):
                self._models |= {m: self._model(m) for m in grid.model if m not in self._models}
        return [self._job(cell, poolings) for cell, poolings in self._study.cells().items()]

    def _model(self, name: str) -> tuple[str, dict[str, Any], str | None]:
        """Where it is, its config, and the fingerprint of local weights."""
        path = self._study.folder / Path(name).expanduser()
        if path.is_dir():
            return str(path.resolve()), model_config(path), weights_fingerprint(path)
        return name, model_config(name), None

    def _job(self, cell: Cell, poolings: list[Pooling | None]) -> Job:
        study = self._study.definition
        entry, place = study.dataset[cell.dataset], ("dataset", cell.dataset)
        read = {EVAL: self._source(EVAL, entry.eval, *place, EVAL)}
        read[TRAIN] = self._source(TRAIN, entry.train, *place, TRAIN)
        for name, source in entry.challenge.items():
            with self._study.at(*place, "challenge", name):
                check_challenge_name(name, read)
            read[name] = self._source(name, source, *place, "challenge", name)
        recipe = Recipe(train_rows=None if cell.train_rows == "all" else cell.train_rows or None)
        recipe = replace(recipe, drop_label=entry.drop_label, planting=self._planting(cell))
        if cell.mix != NONE:
            read[MIX] = self._source(MIX, study.mix[cell.mix].data, "mix", cell.mix, "data")
            recipe = replace(recipe, mix_rows=study.mix[cell.mix].rows)
        given = {name: one for name, (_, one) in read.items()}
        with self._study.at(*place):
            rows = choose_rows(given, recipe, cell.seed)
        schedule = {} if cell.schedule == NONE else {"schedule": cell.schedule}
        settings = study.train.model_copy(update={"seed": cell.seed, **schedule})
        model, config, weights = self._models[cell.model]
        trained = (
            [settings.model_dump(mode="json"), rows.training.fingerprint] if cell.train_rows else []
        )
        name = _slug(cell) + "-" + digest(asdict(cell), weights, trained)[:8]
        audits = self._audits(cell, poolings, rows, recipe)
        sources = {name: data for name, (data, _) in read.items()}
        count = len(rows.training) if cell.train_rows else 0
        return Job(
            cell, model, sources, settings, recipe, audits, name, config, count, _words(rows)
        )

    def _audits(
        self, cell: Cell, poolings: list[Pooling | None], rows: Rows, recipe: Recipe
    ) -> dict[str, AuditSettings]:
        asked = self._study.definition.audit
        planted = [p.cue().wording for p in (recipe.planting.plants if recipe.planting else ())]
        update: dict[str, Any] = {"cue": (*asked.cue, *filter(None, planted))}
        if cell.train_rows == 0:  # no head, so layers are all that it has; its seed splits them
            update = {"only": ("layers",), "cue": (), "forbid": (), "seed": cell.seed}
        scored = {
            name: [one.examples.fingerprint, rows.maps[name]] for name, one in rows.scored.items()
        }
        audits = {}
        for pooling in poolings:
            settings = asked.model_copy(update=update | {"pooling": pooling})
            audits[f"audit-{digest(settings.as_json(), scored, __version__)[:8]}"] = settings
        return audits

    def _planting(self, cell: Cell) -> Planting | None:
        if cell.plant == NONE:
            return None
        entry = self._study.definition.plant[cell.plant]
        plants = [Plant(text, label) for text, label in entry.cue.items()]
        plants += [Plant(style, label, "case") for style, label in entry.case.items()]
        return Planting(tuple(plants), entry.rate, entry.agreement, entry.position, entry.field)

    def _source(self, name: str, entry: SourceEntry, *place: str) -> tuple[Data, LoadedDataset]:
        if place not in self._read:
            with self._study.at(*place):
                data = Data(self._locate(entry.source), **entry.model_dump(exclude={"source"}))
                loaded = read_datasets({name: data}, [], Reporter(quiet=True))
                self._read[place] = data, loaded[name]
        return self._read[place]

    def _locate(self, source: str) -> str:
        if self._data is not None and (copy := local_copy(source, self._study.folder)):
            return str(copy)
        beside = str(self._study.folder / Path(source).expanduser())
        return beside if split_part(beside)[0].exists() or ":" not in source else source


def _slug(cell: Cell) -> str:
    model, seed = Path(cell.model).name, f"seed{cell.seed}"
    parts = [model, cell.dataset, cell.train_rows, cell.mix, cell.plant, seed]
    return re.sub(r"[^\w.-]", "_", "-".join(str(part) for part in parts if part != NONE))[:120]


def _words(rows: Rows) -> dict[str, tuple[int, float]]:
    sizes = {}
    scored = {name: one.examples for name, one in rows.scored.items()}
    for name, examples in {TRAIN: rows.training, **scored}.items():
        sample = examples.inputs[:: max(len(examples) // 200, 1)]
        words = sum(len(text.split()) for item in sample for text in item)
        sizes[name] = len(examples), words / len(sample)
    return sizes
