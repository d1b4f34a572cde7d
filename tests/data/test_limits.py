"""Input past a limit is refused before it is loaded, and input at the limit is read."""

import bz2
import gzip
import json
import lzma
import shutil
from functools import partial

import pandas as pd
import pytest
from data.saving import as_csv, as_lines, read, save

from cuetrace import InputError
from cuetrace.data.files import limits
from cuetrace.data.formats.encoding import read_bytes
from cuetrace.data.formats.packing import File

RECORDS = [{"text": 'a "{film\\" \nof} {note', "label": n % 2, "by": {"id": n}} for n in range(40)]
CSV = as_csv([("text", "label"), *((r["text"], r["label"]) for r in RECORDS)])
FILES = {
    "a.csv": CSV,
    "blank-lines.csv": "text,label\r\n\r\n" + "a film,1\r\n\r\n" * 40,
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.jsonl": as_lines(RECORDS),
    "a.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": "1, final", "data": RECORDS, "tags": ["a", "b"]}),
    "columns.json": json.dumps({key: [r[key] for r in RECORDS] for key in ("text", "label")}),
    "a.parquet": pd.DataFrame(RECORDS).to_parquet(),
}


def forbid_loading(monkeypatch):
    monkeypatch.setattr(File, "read", lambda file: pytest.fail(f"{file.origin} was loaded"))


@pytest.mark.parametrize("name", FILES)
def test_rows_are_counted_without_loading_them(tmp_path, monkeypatch, name):
    path = save(tmp_path / name, FILES[name])
    monkeypatch.setattr(limits, "_CHUNK_BYTES", 4096 if "blank" in name else 37)
    monkeypatch.setattr(limits, "MAX_ROWS", 40)
    assert len(read(path)) == 40
    monkeypatch.setattr(limits, "MAX_ROWS", 39)
    forbid_loading(monkeypatch)
    with pytest.raises(InputError, match="over the limit of 39 rows"):
        read(path)


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 79), ("MAX_BYTES", len(CSV) * 2 - 1)])
def test_limits_hold_for_all_the_files_together(tmp_path, monkeypatch, packing, limit, value):
    paths = [save(tmp_path / "data" / f"{n}.csv", CSV) for n in range(2)]
    source = shutil.make_archive(tmp_path / "a", packing, tmp_path / "data") if packing else paths
    monkeypatch.setattr(limits, limit, value)
    forbid_loading(monkeypatch)
    with pytest.raises(InputError, match=f"over the limit of {value:,} "):
        read(source)


def test_what_a_file_unpacks_to_is_its_size(tmp_path, monkeypatch):
    packed = save(tmp_path / "a.csv.gz", gzip.compress(CSV.encode() * 100))
    repeats = pd.DataFrame({"text": ["word " * 100] * 200, "label": 1}).to_parquet()
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    forbid_loading(monkeypatch)
    for attempt in (read, read_bytes):
        with pytest.raises(InputError, match="50,000 bytes, unpacked"):
            attempt(packed)
    with pytest.raises(InputError, match="50,000 bytes, unpacked"):
        read(save(tmp_path / "a.parquet", repeats))


def scanned(file):
    """How much was unpacked, and whether the file was refused."""
    tally = limits.Tally("a")
    with file.unpacked() as (stream, packed):
        try:
            tally.add_text(stream, "a", packed, file.size)
        except InputError as error:
            return tally.size, "unpacked" in str(error)
    return tally.size, False


@pytest.mark.parametrize(
    ("pack", "share"),
    [
        (partial(gzip.compress, compresslevel=1), 0.999),
        (lambda x: gzip.compress(x[:-99], 1) + gzip.compress(x[-99:]), 0.5),
        (partial(bz2.compress, compresslevel=1), 0.5),
        (partial(lzma.compress, preset=0), 0.5),
    ],
)
def test_a_packed_file_past_the_limit_is_not_unpacked_to_it(tmp_path, monkeypatch, pack, share):
    lines = "".join(f"film {hash((n, n)):x},1\n" for n in range(100_000)).encode()
    file = File.at(save(tmp_path / "a", pack(lines)))
    monkeypatch.setattr(limits, "MAX_BYTES", len(lines))
    assert scanned(file) == (len(lines), False)
    monkeypatch.setattr(limits, "MAX_BYTES", int(len(lines) * share))
    size, refused = scanned(file)
    assert (size < 0.9 * limits.MAX_BYTES, refused) == (True, True)


@pytest.mark.parametrize("form", ["text,label\n%s,1\n", '{"text": "%s", "label": 1}\n'])
def test_a_long_cell_is_refused_and_a_huge_one_is_not_loaded(tmp_path, monkeypatch, form):
    monkeypatch.setattr(limits, "MAX_CELL_CHARACTERS", 100)
    assert len(read(save(tmp_path / "a", form % ("x" * 100)))) == 1
    with pytest.raises(InputError, match="column 'text': a cell is over the limit of 100 "):
        read(save(tmp_path / "a", form % ("x" * 101)))
    forbid_loading(monkeypatch)
    with pytest.raises(InputError, match="a cell is over the limit of 100 "):
        read(save(tmp_path / "a", form % ("x" * 10**6)))


def test_a_huge_quoted_cell_is_not_loaded_but_a_stray_quote_opens_none(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELL_CHARACTERS", 100)
    monkeypatch.setattr(limits, "_CHUNK_BYTES", 64)
    for mark, first in ((",", '5" disk'), ("\t", '"open')):
        content = f"text{mark}label\n{first}{mark}0\n" + f"a film{mark}1\n" * 200
        assert len(read(save(tmp_path / "a", content))) == 201
    forbid_loading(monkeypatch)
    with pytest.raises(InputError, match="a cell is over the limit of 100 "):
        read(save(tmp_path / "a", 'text,label\n"' + "word\n" * 200 + '",1\n'))


@pytest.mark.parametrize("depth", [32, 900, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_lists_and_objects_nest_only_so_deep(tmp_path, depth, opening, closing):
    def nested(levels):
        line = f'{{"text": "a", "label": 1, "x": {opening * levels}1{closing * levels}}}\n'
        return save(tmp_path / "a.jsonl", line * 2)

    assert len(read(nested(31))) == 2
    with pytest.raises(InputError, match="line 1: nested over the limit of 32"):
        read(nested(depth))


def test_an_archive_holds_only_so_many_files(tmp_path, monkeypatch):
    for number in range(3):
        save(tmp_path / "data" / f"{number}.csv", CSV)
    monkeypatch.setattr(limits, "MAX_ARCHIVED_FILES", 2)
    for packing in ("zip", "tar"):
        with pytest.raises(InputError, match="over the limit of 2 files"):
            read(shutil.make_archive(tmp_path / "a", packing, tmp_path / "data"))
    assert len(read(tmp_path / "data")) == 120
