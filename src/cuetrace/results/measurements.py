"""Saved model outputs, by weights and by row, so that no row is measured twice."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cuetrace.core.digest import digest
from cuetrace.core.files import parquet_bytes, write_atomic
from cuetrace.core.version import __version__

Row = dict[str, Any]
"""One input's results: a one-dimensional array under each name."""


class Measurements:
    """What one model has given. A file that fails its checksum is measured again."""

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
        content = parquet_bytes(pa.table({"key": list(rows), **columns}))
        name = f"{kind}-{digest(list(rows))}.{_checksum(content)}.parquet"
        write_atomic(self._folder / name, content)
        self._rows[kind] |= rows

    def drop(self, prefix: str) -> None:
        """Delete every kind of rows whose name starts so."""
        for kind in [kind for kind in self._rows if kind.startswith(prefix)]:
            del self._rows[kind]
        for path in self._folder.glob(f"{prefix}*.parquet"):
            path.unlink(missing_ok=True)

    def copy_to(self, other: "Measurements") -> None:
        for path in self._folder.glob("*.parquet"):
            write_atomic(other._folder / path.name, path.read_bytes())

    def result(self, kind: str, key: str) -> Any:
        """A measurement that is no row's own, or None if this release has not made it."""
        try:
            saved = json.loads(self._result_file(kind, key).read_bytes())
            return saved["value"] if saved["checksum"] == _json_checksum(saved["value"]) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def add_result(self, kind: str, key: str, value: object) -> None:
        saved = {"checksum": _json_checksum(value), "value": value}
        write_atomic(self._result_file(kind, key), json.dumps(saved))

    def _result_file(self, kind: str, key: str) -> Path:
        return self._folder / f"{kind}-{digest(key, __version__)}.json"


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _json_checksum(value: object) -> str:
    return _checksum(json.dumps(value).encode())


def _read_rows(path: Path) -> dict[str, Row]:
    try:
        content = path.read_bytes()
        if path.stem.partition(".")[2] != _checksum(content):
            return {}
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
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
