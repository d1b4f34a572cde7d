"""Parquet files, DataFrames and `datasets`."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cuetrace.core.errors import InputError, first_line, listed, needs_extra
from cuetrace.core.files import parquet_bytes
from cuetrace.data.cells import Keys, cell_text, edited
from cuetrace.data.files.limits import Tally, check_cell_length, check_row_count
from cuetrace.data.formats.records import records_to_table
from cuetrace.data.table import Edits, Table


def tally_parquet(stream: IO[bytes], origin: str, tally: Tally) -> None:
    try:
        metadata = pq.read_metadata(stream)
        groups = range(metadata.num_row_groups)
        stored = sum(metadata.row_group(group).total_byte_size for group in groups)
        tally.add(stored, metadata.num_rows)
        tally.add(max(0, _text_size(stream, metadata, origin) - stored))
    except (pa.ArrowException, OSError) as error:
        raise _not_parquet(origin, error) from error


def _text_size(stream: IO[bytes], metadata: Any, origin: str) -> int:
    """The file stores a repeated text once, but reading makes a copy of it for each row."""
    schema, size = metadata.schema.to_arrow_schema(), 0
    kinds = (pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string()))
    texts = [field.name for field in schema if field.type in kinds]
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts)
    for group in range(metadata.num_row_groups):
        columns = file.read_row_group(group, texts, use_threads=False).columns
        for chunk in (c for one in columns for c in one.chunks if pa.types.is_dictionary(c.type)):
            lengths = pc.utf8_length(chunk.dictionary).cast(pa.int64())
            check_cell_length(pc.max(lengths).as_py() or 0, origin)
            size += pc.sum(lengths.take(chunk.indices), min_count=0).as_py()
    return size


def read_parquet(raw: bytes, origin: str) -> Table:
    try:
        arrow = pq.ParquetFile(io.BytesIO(raw)).read()
        table = _arrow_to_table(arrow, origin)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise _not_parquet(origin, error) from error
    return replace(table, rewrite=lambda edits: parquet_bytes(_edited(arrow, edits)))


def _not_parquet(origin: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot read {origin} as Parquet: {first_line(error)}. Check that it is whole."
    )


def _arrow_to_table(arrow: Any, origin: str) -> Table:
    leaves = list(_leaves(arrow))
    # Files written by `datasets` keep their class names in the schema.
    described = json.loads((arrow.schema.metadata or {}).get(b"huggingface", b"{}"))
    features = described.get("info", {}).get("features") or {}
    items = {k: v.get("feature", v) for k, v in features.items() if isinstance(v, dict)}
    return Table(
        origin,
        [".".join((arrow.column_names[number], *keys)) for number, keys, _ in leaves],
        [[cell_text(value) for value in column.to_pylist()] for _, _, column in leaves],
        class_names={
            name: tuple(item["names"])
            for name, item in items.items()
            if isinstance(item, dict) and item.get("_type") == "ClassLabel"
        },
        typed_records=lambda edits: list(_edited(arrow, edits).to_pylist()),
        schema=arrow.schema,
    )


def _leaves(arrow: Any) -> Iterator[tuple[int, Keys, Any]]:
    """Each column, or each field of a struct, with the column's number and the way inside it."""
    pending: list[tuple[int, Keys, Any]] = [(j, (), one) for j, one in enumerate(arrow.columns)]
    while pending:
        number, keys, column = pending.pop(0)
        if pa.types.is_struct(column.type):
            fields = zip(column.type, column.flatten(), strict=True)
            pending[:0] = [(number, (*keys, field.name), inner) for field, inner in fields]
        else:
            yield number, keys, column


def _edited(arrow: Any, edits: Edits) -> Any:
    for leaf, (number, above, _) in enumerate(list(_leaves(arrow))):
        column_edits = {row: changes[leaf] for row, changes in edits.items() if leaf in changes}
        if not column_edits:
            continue
        values, field = arrow.column(number).to_pylist(), arrow.schema.field(number)
        for row, edit in column_edits.items():
            values[row] = edited(values[row], {(*above, *k): text for k, text in edit.items()})
        try:
            arrow = arrow.set_column(number, field, pa.array(values, field.type))
        except pa.ArrowException as error:
            raise InputError(
                f"The column {field.name!r} is of type {field.type} and cannot hold the new text. "
                "Name a column of text with --text."
            ) from error
    return arrow


def frame_to_table(frame: pd.DataFrame, origin: str) -> Table:
    check_row_count(len(frame), origin)
    plain = frame.astype(object).where(frame.notna(), None)
    names, columns = [str(name) for name in frame.columns], [c.tolist() for _, c in plain.items()]
    if any(issubclass(kind, Mapping) for column in columns for kind in set(map(type, column))):
        rows = zip(*columns, strict=True)
        return records_to_table([dict(zip(names, row, strict=True)) for row in rows], origin)
    return Table(origin, names, [[cell_text(value) for value in column] for column in columns])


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
    items = {name: getattr(one, "feature", one) for name, one in dataset.features.items()}
    names = {k: tuple(v.names) for k, v in items.items() if hasattr(v, "names")}
    return replace(_arrow_to_table(dataset.with_format("arrow")[:], origin), class_names=names)


def is_saved_dataset(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("state.json", "dataset_dict.json"))


def read_saved_dataset(folder: Path, split: str | None, origin: str) -> Table:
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
