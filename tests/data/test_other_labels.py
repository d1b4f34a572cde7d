"""Rows with several labels, or with none."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuetrace import Data, InputError
from cuetrace.core.progress import Reporter
from cuetrace.data.datasets import read_datasets
from cuetrace.data.files.spreadsheets import csv_bytes, edits_header


def read(path, **options):
    return read_datasets({"eval": Data(path)}, [], Reporter(quiet=True), **options)["eval"].examples


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text\r\n"one, two"\r\n\r\nthree more\r\n'),
        ("a.csv", "body\none, two\nthree more"),
        ("a.csv", 'id;text\n1;"one, two"\n2;three more'),
        ("A.TXT", "\ufeffone, two\n\nthree more\n"),
    ],
)
def test_texts_with_no_labels_are_read_however_they_were_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read(tmp_path / name, unlabelled=True).inputs == [("one, two",), ("three more",)]


def test_a_mistake_in_a_labels_column_is_refused_and_not_passed_over(tmp_path):
    lines = ["text,joy,fear,anger", *(f"row {n} of them,{n % 2},0,1" for n in range(30))]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    assert read(tmp_path / "a.csv", multi_label=True).label_sets[:2] == [
        ("anger",),
        ("joy", "anger"),
    ]
    (tmp_path / "a.csv").write_text("\n".join([*lines, "a last row,n/a,0,0"]))
    with pytest.raises(InputError, match="line 32: column 'joy' holds 'n/a'"):
        read(tmp_path / "a.csv", multi_label=True)


@given(st.lists(st.text("'=+-@ \",;a", max_size=5), min_size=1, max_size=6))
def test_edits_come_back_as_they_were_written(tmp_path_factory, starts):
    file, texts = tmp_path_factory.mktemp("edits") / "edits.csv", [f"{x}a text" for x in starts]
    file.write_bytes(csv_bytes(edits_header(1), [(text, "+1", "=cue") for text in texts]))
    assert read(file).inputs == [(text,) for text in texts]
