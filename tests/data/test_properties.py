"""What holds for any rows, in any format."""

import csv
import io
import json
from contextlib import suppress
from uuid import uuid4

import openpyxl
import pandas as pd
import pytest
from data.saving import as_csv, as_lines, copy_with, pairs, read, save
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cuetrace import InputError
from cuetrace.data.cells import cell_text, edited_json, structure
from cuetrace.data.labels.maps import parse_label_map, write_label_map

LETTERS = st.sampled_from("ab  ,;|\t\"'\n\\=<&{}[]:é猫😀\u200b\u00a0\u2028")
TEXTS = st.builds("{}word{}".format, st.text(LETTERS, max_size=5), st.text(LETTERS, max_size=5))
ROWS = st.lists(TEXTS, min_size=4, max_size=8).map(
    lambda texts: [(text, ("bad", "good")[number % 2]) for number, text in enumerate(texts)]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


def records(rows):
    return [{"text": text, "label": label} for text, label in rows]


def workbook(rows):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for row in [("text", "label"), *rows]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).data_type = "s"
    book.save(sink)
    return sink.getvalue()


WRITERS = {
    "a.csv": lambda rows: as_csv([("text", "label"), *rows]),
    "last.csv": lambda rows: as_csv([("label", "text"), *(row[::-1] for row in rows)]),
    "all.csv": lambda rows: as_csv([("text", "label"), *rows], quoting=csv.QUOTE_ALL),
    "a.tsv": lambda rows: as_csv([("text", "label"), *rows], delimiter="\t"),
    "a.jsonl": lambda rows: as_lines(records(rows)),
    "a.json": lambda rows: json.dumps(records(rows), ensure_ascii=False, indent=2),
    "a.parquet": lambda rows: pd.DataFrame(records(rows)).to_parquet(),
    "a.xlsx": workbook,
}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("properties")
    return lambda name: folder / f"{uuid4()}-{name}"


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(ROWS, TEXTS, st.sampled_from([None, "b.csv", "b.tsv", "b.jsonl", "b.parquet"]))
@example([("word", "bad"), ("word", "good")] * 2, "\t\nword", "b.tsv")
def test_rows_are_read_exactly_and_a_copy_differs_by_its_edit(fresh, name, rows, new, other):
    source = save(fresh(name), WRITERS[name](rows))
    assert pairs(source) == rows
    copy = copy_with(source, fresh(other or name), {1: new})
    assert pairs(copy) == [rows[0], (new, "good"), *rows[2:]]


@settings(max_examples=25)
@given(ROWS, st.integers(1, 3), st.lists(st.sampled_from(list(WRITERS)), min_size=2, max_size=2))
def test_rows_cut_into_files_read_as_the_whole(fresh, rows, cut, names):
    halves = zip(names, (rows[:cut], rows[cut:]), strict=True)
    assert pairs([save(fresh(name), WRITERS[name](half)) for name, half in halves]) == rows


@given(ROWS, st.sampled_from(list(WRITERS)), st.integers(0, 10**4), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(fresh, rows, name, place, junk):
    whole = save(fresh(name), WRITERS[name](rows)).read_bytes()
    place %= len(whole)
    with suppress(InputError):
        examples = read(save(fresh(name), whole[:place] + junk + whole[place + 2 :]))
        assert all(text.strip().encode() for (text,) in examples.inputs)


@given(st.lists(VALUES, max_size=3), st.sampled_from([cell_text, repr]))
def test_a_list_in_a_cell_is_read_back(value, write):
    assert structure(write(value)) == value


@given(VALUES, VALUES, TEXTS, st.sampled_from([None, 1]))
def test_json_is_edited_in_one_place(before, after, text, indent):
    def written(inner):
        return json.dumps([before, {"text": inner}, after], indent=indent)

    old = written("é")
    assert edited_json(old, json.loads(old), {(1, "text"): text}) == written(text)


NAMES = st.text('ab ,=>{"', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.dictionaries(NAMES, st.lists(NAMES, min_size=1, max_size=2), min_size=1, max_size=3))
def test_a_label_map_that_is_suggested_reads_back(mapping):
    assert parse_label_map([write_label_map(mapping)]) == mapping
