"""Saved model outputs, by weights and by row, so that no row is measured twice."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cuetrace.core.digest import digest
from cuetrace.core.files import write_atomic, write_parquet
from cuetrace.core.version import __version__

Row = dict[str, Any]
"""One input's results: a one-dimensional array under each name."""


class Measurements:
    """What one model has given. A file that cannot be read is measured again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rows: dict[str, dict[str, Row]] = {}

    def rows(self, kind: str) -> Mapping[str, Row]:
        if kind not in self._rows:
            self._rows[kind] = {}
            for path in sorted(self._folder.glob(f"{kind}-*.parquet")):
                self._rows[kind] |= _read_rows(path)
        return self._rows[kind]

    def add_rows(self, kind: str, rows: dict[str, Row]) -> None:
        self.rows(kind)
        names = next(iter(rows.values()))
        columns = {name: [row[name] for row in rows.values()] for name in names}
        path = self._folder / f"{kind}-{digest(list(rows))}.parquet"
        write_parquet(path, pa.table({"key": list(rows), **columns}))
        self._rows[kind] |= rows

    def drop(self, prefix: str) -> None:
        """Delete every kind of rows whose name starts so."""
        self._rows = {kind: own for kind, own in self._rows.items() if not kind.startswith(prefix)}
        for path in self._folder.glob(f"{prefix}*.parquet"):
            path.unlink(missing_ok=True)

    def copy_to(self, other: "Measurements") -> None:
        for path in self._folder.glob("*.parquet"):
            write_atomic(other._folder / path.name, path.read_bytes())

    def result(self, kind: str, key: str) -> Any:
        """A measurement that is no row's own, or None if this release has not made it."""
        try:
            return json.loads(self._result_file(kind, key).read_bytes())
        except (OSError, ValueError):
            return None

    def add_result(self, kind: str, key: str, value: object) -> None:
        write_atomic(self._result_file(kind, key), json.dumps(value))

    def _result_file(self, kind: str, key: str) -> Path:
        return self._folder / f"{kind}-{digest(key, __version__)}.json"


def _read_rows(path: Path) -> dict[str, Row]:
    try:
        table = pq.read_table(path)
    except (OSError, pa.ArrowException):
        return {}
    columns = {
        name: table[name].to_numpy(zero_copy_only=False)
        for name in table.column_names
        if name != "key"
    }
    return {
        key: {name: np.array(values[index]) for name, values in columns.items()}
        for index, key in enumerate(table["key"].to_pylist())
    }
