"""Parquet files, DataFrames and `datasets`."""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cuetrace.core.errors import InputError, first_line, listed, needs_extra
from cuetrace.core.files import parquet_bytes
from cuetrace.data.formats.encoding import MAX_BYTES
from cuetrace.data.table import Edits, Table, cell_text, check_row_count


def read_parquet(raw: bytes, origin: str) -> Table:
    try:
        file = pq.ParquetFile(io.BytesIO(raw))
        check_row_count(file.metadata.num_rows, origin)
        groups = range(file.metadata.num_row_groups)
        if sum(file.metadata.row_group(i).total_byte_size for i in groups) > MAX_BYTES:
            raise InputError(
                f"{origin} is over the limit of {MAX_BYTES:,} bytes, unpacked. Pass a sample of it."
            )
        arrow = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {origin} as Parquet: {first_line(error)}. Check that it is whole."
        ) from error

    def rewrite(edits: Edits) -> bytes:
        edited = arrow
        for column in {column for changes in edits.values() for column in changes}:
            values = [
                edits.get(row, {}).get(column, value)
                for row, value in enumerate(arrow.column(column).to_pylist())
            ]
            field = arrow.schema.field(column)
            edited = edited.set_column(column, field, pa.array(values).cast(field.type))
        return parquet_bytes(edited)

    return replace(_arrow_to_table(arrow, origin), rewrite=rewrite)


def _arrow_to_table(arrow: Any, origin: str) -> Table:
    cells = [[cell_text(value) for value in column.to_pylist()] for column in arrow.columns]
    # Files written by `datasets` keep their class names in the schema.
    described = json.loads((arrow.schema.metadata or {}).get(b"huggingface", b"{}"))
    features = described.get("info", {}).get("features") or {}
    class_names = {
        name: tuple(feature["names"])
        for name, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    return Table(origin, list(arrow.column_names), cells, class_names=class_names)


def frame_to_table(frame: pd.DataFrame, origin: str) -> Table:
    plain = frame.astype(object).where(frame.notna(), None)
    cells = [[cell_text(value) for value in column] for _, column in plain.items()]
    return Table(origin, [str(name) for name in frame.columns], cells)


def dataset_to_table(dataset: Any, origin: str, split: str | None = None) -> Table:
    if isinstance(dataset, dict):
        if split is None and len(dataset) == 1:
            split = next(iter(dataset))
        if split not in dataset:
            raise InputError(
                f"{origin} has the splits {listed(dataset)}. Choose one, as in "
                f"PATH:{next(iter(dataset))} or dataset[{next(iter(dataset))!r}]."
            )
        dataset = dataset[split]
    check_row_count(len(dataset), origin)
    names = {k: tuple(v.names) for k, v in dataset.features.items() if hasattr(v, "names")}
    return replace(_arrow_to_table(dataset.with_format("arrow")[:], origin), class_names=names)


def read_saved_dataset(folder: Path, split: str | None, origin: str) -> Table:
    if not any((folder / name).is_file() for name in ("state.json", "dataset_dict.json")):
        raise InputError(
            f"{folder} is a folder, and not one written by save_to_disk. Name a file in it: "
            f"{listed(sorted(path.name for path in folder.iterdir())) or 'it is empty'}."
        )
    with needs_extra("datasets", f"Reading {folder}"):
        import datasets
    return dataset_to_table(datasets.load_from_disk(str(folder)), origin, split)


def read_hub_dataset(spec: str) -> Table:
    """`spec` is NAME:SPLIT or NAME:CONFIG:SPLIT."""
    name, *config, split = spec.split(":")
    with needs_extra("datasets", f"There is no file {spec}, and reading it as a hub dataset"):
        import datasets
    try:
        dataset = datasets.load_dataset(name, *config, split=split)
    except Exception as error:
        raise InputError(
            f"There is no file {spec}, and it does not load as a hub dataset: "
            f"{first_line(error)}. Check the path, or write NAME:SPLIT or NAME:CONFIG:SPLIT."
        ) from error
    return dataset_to_table(dataset, spec)
