"""Open any source as a table, choosing the reader by content rather than by name."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cuetrace.core.errors import InputError, did_you_mean
from cuetrace.data.formats import arrow
from cuetrace.data.formats.delimited import read_delimited
from cuetrace.data.formats.encoding import decode, read_bytes
from cuetrace.data.formats.label_first import read_label_first
from cuetrace.data.formats.records import looks_like_json, read_json, records_to_table
from cuetrace.data.formats.workbook import read_workbook
from cuetrace.data.source import Data
from cuetrace.data.table import Table

_HUB_DATASET = re.compile(r"\w[\w-]+(/[\w.-]+)?(:[\w.-]+)?:[\w.\[\]%-]+")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(data: Data, name: str) -> Table:
    if data.path is not None:
        return _open_path(data.path, data)
    source, origin = data.source, f"the {name} data"
    if isinstance(source, pd.DataFrame):
        return arrow.frame_to_table(source, origin)
    if type(source).__name__ in ("Dataset", "DatasetDict") and hasattr(source, "column_names"):
        return arrow.dataset_to_table(source, origin)
    if isinstance(source, Sequence):
        return records_to_table(source, origin)
    raise InputError(
        f"Cannot read {origin} from a {type(source).__name__}. Pass a path, a DataFrame, a "
        "datasets.Dataset or a list of dicts."
    )


def split_part(spec: str) -> tuple[Path, str | None]:
    """The path in PATH or PATH:PART, where the part is a split or a sheet."""
    whole = Path(spec).expanduser()
    head, _, part = str(whole).rpartition(":")
    if head and not whole.exists() and Path(head).exists():
        return Path(head), part
    return whole, None


def format_suffix(path: Path) -> str:
    """The extension that names the format, looking past .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open_path(spec: str, data: Data) -> Table:
    path, part = split_part(spec)
    if path.is_dir():
        return arrow.read_saved_dataset(path, part, spec)
    if not path.exists():
        if _HUB_DATASET.fullmatch(spec):
            return arrow.read_hub_dataset(spec)
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(
            f"There is no file {spec}.{did_you_mean(path.name, beside)} Check the path; a hub "
            "dataset is written NAME:SPLIT."
        )
    raw, origin = read_bytes(path), str(path)
    named = [str(name) for name in (data.text, data.pair, data.label) if name is not None]
    if raw.startswith(_WORKBOOK_STARTS):
        return read_workbook(raw, origin, part, named)
    if part is not None:
        raise InputError(f"{path} has no sheets or splits. Leave out ':{part}'.")
    if raw.startswith(b"PAR1"):
        return arrow.read_parquet(raw, origin)
    decoded, suffix = decode(raw, origin, data.encoding), format_suffix(path)
    del raw
    if suffix in (".json", ".jsonl", ".ndjson") or looks_like_json(decoded.text):
        return read_json(decoded, origin)
    return read_delimited(decoded, origin, suffix, named) or read_label_first(decoded, origin)
