"""Rows with several labels, or with none."""

import pytest
from data.saving import as_csv, as_lines, save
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


SETS = [("joy",), ("fear", "joy"), (), ("fear",)] * 5
NAMES = ("fear", "joy")


def flag_columns(present, absent, unscored):
    rows = [[present if name in labels else absent for name in NAMES] for labels in SETS]
    rows += [[unscored] * 2] * 30
    return as_csv([("text", *NAMES), *((f"row {n} of them", *row) for n, row in enumerate(rows))])


def lists(unscored):
    cells = [*SETS, *[unscored] * 30]
    return as_lines({"text": f"row {n} of them", "labels": x} for n, x in enumerate(cells))


def prodigy_questions():
    def question(n, name, answer):
        return {"text": f"row {n} of them", "label": name, "answer": answer, "_task_hash": n}

    asked = [
        question(n, name, "accept" if name in labels else "reject")
        for name in NAMES
        for n, labels in enumerate(SETS)
    ]
    return as_lines([*asked, *(question(n, "joy", "accept") for n in range(20, 50))])


def label_studio_tasks():
    def task(n, labels):
        result = [{"from_name": "mood", "value": {"choices": labels}}] if labels else []
        done = [] if labels is None else [{"result": result}]
        return {"data": {"text": f"row {n} of them"}, "annotations": done}

    return as_lines(task(n, labels) for n, labels in enumerate([*SETS, *[None] * 30]))


UNSCORED = {
    "minus-one": flag_columns(1, 0, -1),
    "blank": flag_columns(1, 0, ""),
    "r": flag_columns("TRUE", "FALSE", "NA"),
    "signs": flag_columns(1, -1, ""),
    "null": lists(None),
    "ignore-index": lists([-100]),
    "prodigy": prodigy_questions(),
    "label-studio": label_studio_tasks(),
}


@pytest.mark.parametrize("form", UNSCORED)
def test_rows_that_were_never_scored_are_skipped_and_rows_with_no_label_are_not(tmp_path, form):
    examples = read(save(tmp_path / "a", UNSCORED[form]), multi_label=True)
    assert (examples.label_sets, examples.skipped) == (SETS, 30)


def test_totals_that_look_like_flags_are_no_row(tmp_path):
    content = "text,joy,fear\nrow one of them,1,0\nrow two of them,0,1\nTotal,1,1\n"
    assert multi_label_sets(Data(save(tmp_path / "a.csv", content))) == [("joy",), ("fear",)]


def test_a_row_that_is_partly_unscored_is_refused_and_where_drops_it(tmp_path):
    path = save(tmp_path / "a.csv", flag_columns(1, 0, -1) + "a last row,1,-1\n")
    with pytest.raises(InputError, match="drop such rows with --where 'joy!=-1'"):
        read(path, multi_label=True)
    assert multi_label_sets(Data(path, where="joy!=-1")) == SETS


@pytest.mark.parametrize("between", [" ", ",", " , ", "\t"])
@pytest.mark.parametrize("after", [" ", " , ", "\t"])
def test_several_fasttext_labels_are_read_however_they_are_divided(tmp_path, between, after):
    starts = [between.join(f"__label__{name}" for name in labels) for labels in SETS]
    lines = [f"{start}{after if start else ''}a text, of sorts" for start in starts]
    examples = read(save(tmp_path / "a.txt", "\n".join(lines)), multi_label=True)
    assert (examples.label_sets, set(examples.inputs)) == (SETS, {("a text, of sorts",)})


@pytest.mark.parametrize("title", ["", "Reviews, May\n"])
@pytest.mark.parametrize("after", [" ", "\u00a0", "\t", " , ", ";", " | "])
def test_a_comma_in_every_text_makes_no_table_of_fasttext_lines(tmp_path, title, after):
    lines = [f"__label__{name}{after}a text, of sorts\n" for name in NAMES * 5]
    examples = read(save(tmp_path / "a.txt", title + "".join(lines)))
    assert (examples.labels, set(examples.inputs)) == ([*NAMES] * 5, {("a text, of sorts",)})


def test_a_table_whose_labels_are_written_as_fasttexts_keeps_its_columns(tmp_path):
    rows = [(f"__label__{name}", "a text", n) for n, name in enumerate(NAMES * 5)]
    examples = read(save(tmp_path / "a.csv", as_csv([("label", "text", "id"), *rows])))
    assert (len(examples), set(examples.inputs)) == (10, {("a text",)})


def test_a_fasttext_label_inside_a_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: a __label__ stands inside the text"):
        read(save(tmp_path / "a.txt", "__label__x a film\n__label__x a __label__y film\n"))


def multi_label_sets(data):
    loaded = read_datasets({"eval": data}, [], Reporter(quiet=True), multi_label=True)
    return loaded["eval"].examples.label_sets
