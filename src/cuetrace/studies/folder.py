"""The study folder: one run for each cell, and an index of their audits."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cuetrace.core.errors import InputError, first_line
from cuetrace.core.files import check_ours, claim_folder, write_atomic
from cuetrace.results.folder import check_version, version_header

INDEX = "study.json"


@dataclass(frozen=True)
class Entry:
    axes: dict[str, Any]
    audit: str
    """Its folder, from the study's."""
    fault: str | None


@dataclass(frozen=True)
class Index:
    name: str
    paper: str | None
    entries: list[Entry]


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    def check_writable(self) -> None:
        check_ours(self.path, INDEX, "study")
        if (self.path / INDEX).is_file():
            self._index()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.check_writable()
        with claim_folder(self.path, INDEX, "study"):
            if not (self.path / INDEX).is_file():
                write_atomic(self.path / INDEX, json.dumps(version_header()))
            yield

    def cell(self, name: str) -> Path:
        return self.path / "cells" / name

    def record(self, name: str, text: str, paper: str | None, entries: Sequence[Entry]) -> None:
        content = {
            "name": name,
            "paper": paper,
            "definition": text,
            "cells": [*map(asdict, entries)],
        }
        write_atomic(self.path / INDEX, json.dumps(version_header() | content, indent=1))

    def read(self) -> Index:
        index = self._index()
        if "cells" not in index:
            raise InputError(
                f"The study in {self.path} did not finish. Run the same command again."
            )
        entries = [Entry(cell["axes"], cell["audit"], cell["fault"]) for cell in index["cells"]]
        return Index(index["name"], index["paper"], entries)

    def _index(self) -> dict[str, Any]:
        try:
            index: dict[str, Any] = json.loads((self.path / INDEX).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read {self.path / INDEX}: {first_line(error)}. Restore it, or choose "
                "another --out."
            ) from error
        check_version(index, self.path / INDEX, "study")
        return index
