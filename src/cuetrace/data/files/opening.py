"""Open any source as a table, choosing the reader by content rather than by name."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from cuetrace.core.errors import InputError, did_you_mean
from cuetrace.data.chats import with_chats_read
from cuetrace.data.files.joining import join_tables
from cuetrace.data.files.layout import Layout, find_layout, natural_order, partition, shard_notes
from cuetrace.data.files.limits import Tally, check_row_count
from cuetrace.data.files.locating import exists, files_matching, files_under, split_part
from cuetrace.data.files.spreadsheets import with_edits_read
from cuetrace.data.formats import arrow
from cuetrace.data.formats.class_folders import read_class_folders, tally_text_file
from cuetrace.data.formats.delimited import read_delimited
from cuetrace.data.formats.encoding import EncodingError, decode
from cuetrace.data.formats.label_first import is_fasttext, read_label_first
from cuetrace.data.formats.packing import File, archived_files, format_suffix, peek
from cuetrace.data.formats.records import looks_like_json, read_json, records_to_table
from cuetrace.data.formats.workbook import read_workbook
from cuetrace.data.labels.exports import with_annotations_read
from cuetrace.data.source import Data
from cuetrace.data.table import Edits, NoRowsError, Record, Table

_HUB_DATASET = re.compile(r"\w[\w-]+(/[\w.-]+)?(:[\w.-]+)?:[\w.\[\]%-]+")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_START = b"PAR1"


def open_table(data: Data, name: str) -> Table:
    if specs := list(dict.fromkeys(data.paths)):
        with with_encoding_advice(name):
            table = _open_paths(specs, data, name)
    else:
        table = _open_object(data.source, f"the {name} data")
    if table.holds_pairs(data):
        return table
    return with_edits_read(with_chats_read(with_annotations_read(table, data)))


@contextmanager
def with_encoding_advice(name: str) -> Iterator[None]:
    """The flag is given for this dataset alone, since it would garble the others."""
    try:
        yield
    except EncodingError as error:
        raise InputError(
            f"{error} Or name its encoding: for a CSV from Excel on Western Windows, pass "
            f"--encoding {name}:cp1252, or in Python Data(..., encoding='cp1252')."
        ) from error


def _open_object(source: Any, origin: str) -> Table:
    if isinstance(source, pd.DataFrame):
        return arrow.frame_to_table(source, origin)
    if type(source).__name__ in ("Dataset", "DatasetDict") and hasattr(source, "column_names"):
        return arrow.dataset_to_table(source, origin)
    if isinstance(source, Mapping):
        columns = list(source.values())
        lists = [one for one in columns if hasattr(one, "__len__") and not isinstance(one, str)]
        if len(lists) == len(columns) and len({len(one) for one in lists}) == 1:
            rows = zip(*columns, strict=True)
            return records_to_table([dict(zip(source, row, strict=True)) for row in rows], origin)
    elif hasattr(source, "__len__") and hasattr(source, "__getitem__"):
        check_row_count(len(source), origin)
        indexed = getattr(source, "iloc", source)
        return records_to_table([indexed[row] for row in range(len(source))], origin)
    raise InputError(
        f"Cannot read {origin} from a {type(source).__name__}. Pass a path, a list of paths, a "
        "DataFrame, a datasets.Dataset, a list of dicts or a dict of lists of one length."
    )


def _open_paths(specs: list[str], data: Data, name: str) -> Table:
    are_sentences = all(len(spec.split()) > 2 and not Path(spec).suffix for spec in specs)
    if len(specs) > 1 and are_sentences and not exists(split_part(specs[0])[0]):
        raise InputError(
            f"The {name} data is a list of strings that name no file. For texts, pass a list of "
            'dicts such as {"text": "...", "label": "..."}.'
        )
    origin = " + ".join(specs)
    with ExitStack() as archives:
        tally = Tally(origin)
        readers = [_checked_reader(spec, data, tally, archives) for spec in specs]
        table = join_tables([read() for read in readers], origin)
    return replace(table, notes=(*table.notes, *shard_notes(tally.files)))


def _checked_reader(
    spec: str, data: Data, tally: Tally, archives: ExitStack
) -> Callable[[], Table]:
    """Find a path's files and hold them to the limits. Nothing is loaded until all have passed."""
    path, part = split_part(spec)
    if not exists(path):
        if not (files := files_matching(path)):
            return _hub_reader(spec, path)
        layout = find_layout(files, spec, None, is_pattern=True)
    elif not path.is_dir():
        file = File.at(path)
        archived = archives.enter_context(archived_files(file))
        if archived is None:
            tally_file(file, tally)
            return partial(read_file, file, data, part)
        layout = find_layout(archived, file.origin, part, is_pattern=False)
    elif arrow.is_saved_dataset(path):
        return partial(arrow.read_saved_dataset, path, part, spec)
    else:
        layout = find_layout(files_under(path), str(path), part, is_pattern=False)
    for file in layout.files:
        (tally_text_file if layout.by_class else tally_file)(file, tally)
    return partial(_read_layout, layout, spec, data)


def _hub_reader(spec: str, path: Path) -> Callable[[], Table]:
    if _HUB_DATASET.fullmatch(spec):
        return partial(arrow.read_hub_dataset, spec)
    is_folder = exists(path.parent) and path.parent.is_dir()
    beside = [entry.name for entry in path.parent.iterdir()] if is_folder else []
    raise InputError(
        f"There is no file {spec}.{did_you_mean(path.name, beside)} Check the path; a hub "
        "dataset is written NAME:SPLIT."
    )


def _read_layout(layout: Layout, origin: str, data: Data) -> Table:
    if layout.by_class:
        table = read_class_folders(layout.files, origin, data.encoding)
    else:
        tables = {}
        for file in layout.files:
            try:
                tables[file.name] = _with_partition(read_file(file, data), partition(file.name))
            except NoRowsError:
                if not tables and file is layout.files[-1]:
                    raise
        table = join_tables([tables[name] for name in sorted(tables, key=natural_order)], origin)
    return replace(table, notes=(*table.notes, *layout.notes))


def _with_partition(table: Table, values: dict[str, str]) -> Table:
    new = {key: unquote(value) for key, value in values.items() if key not in table.columns}
    if not new:
        return table
    new = {key: "" if one == "__HIVE_DEFAULT_PARTITION__" else one for key, one in new.items()}

    def typed_records(edits: Edits) -> list[Record]:
        return [record | new for record in table.records(edits)]

    wider = table.with_columns({key: [value] * len(table) for key, value in new.items()})
    return replace(wider, typed_records=typed_records, schema=None, rewrite=None)


def tally_file(file: File, tally: Tally) -> None:
    tally.files.append(file.origin)
    with file.unpacked() as (stream, packed):
        head = peek(stream)
        if head.startswith(_PARQUET_START):
            arrow.tally_parquet(stream, file.origin, tally)
        elif head.startswith(_WORKBOOK_STARTS):
            tally.add_stream(stream)
        else:
            tally.add_text(stream, file.origin, packed, file.size)


def read_file(file: File, data: Data, part: str | None = None) -> Table:
    """One file's table, with lists and objects as they are. The caller has checked its size."""
    raw, origin, suffix = file.read(), file.origin, format_suffix(file.name)
    named = [str(name) for name in (data.text, data.pair, data.label) if name is not None]
    if raw.startswith(b"version https://git-lfs"):
        raise InputError(f"{origin} is only a Git LFS pointer. Run `git lfs pull` in its clone.")
    if raw.startswith(_WORKBOOK_STARTS):
        return read_workbook(raw, origin, part, named)
    if raw.startswith(_PARQUET_START):
        table = arrow.read_parquet(raw, origin)
    else:
        decoded = decode(raw, origin, data.encoding)
        del raw
        if decoded.text.count("\0", 0, 4096) > max(min(len(decoded.text), 4096) / 50, 1):
            raise InputError(
                f"{origin} is not a text file. Pass CSV, TSV, JSON, JSON Lines, Parquet or xlsx; "
                "if it is UTF-16, pass --encoding utf-16-le or utf-16-be."
            )
        if suffix in (".json", ".jsonl", ".ndjson") or looks_like_json(decoded.text):
            return read_json(decoded, origin, part)
        found = (
            None if is_fasttext(decoded.text) else read_delimited(decoded, origin, suffix, named)
        )
        table = found or read_label_first(decoded, origin)
    if part is not None:
        raise InputError(f"{origin} has no sheets or splits. Leave out ':{part}'.")
    return table
