"""What every reader owes: each class kept apart, no label in a text, and skipped rows counted."""

import inspect
import io
import json
import pkgutil
import sys
from contextlib import chdir
from importlib import import_module

import datasets
import openpyxl
import pandas as pd
import pytest
from data.saving import as_csv, as_lines, copy_with, pairs, read, save

from cuetrace import Data
from cuetrace.core.progress import Reporter
from cuetrace.data import formats
from cuetrace.data.datasets import read_datasets
from cuetrace.data.labels import exports

CLASSES = {
    "words": ["bad", "fair", "good"],
    "from-one": ["1", "2", "3"],
    "reversed": ["2", "1", "0"],
    "scale": ["-2", "-1", "0", "1"],
    "two-signs": ["-1", "1"],
    "plus-minus": ["+", "-"],
    "grades": ["A", "A+", "A-"],
    "none": ["none", "spam", "scam"],
}
SUBJECTS = ["plot", "cast", "music", "ending", "pace", "script", "light", "sound"]


def rows_of(classes):
    """The label None is no final answer. Each writer shows that in its format's own way."""
    labels = [*classes * 12, None, None]
    labels.insert(5, labels.pop())
    return [(f"the {SUBJECTS[n % 8]} of film {n}x was so", label) for n, label in enumerate(labels)]


def records(rows):
    return [{"text": text, "label": label} for text, label in rows]


def classes_in(rows):
    return list(dict.fromkeys(label for _, label in rows if label is not None))


def delimited(name, **dialect):
    return lambda rows, at: save(at / name, as_csv([("text", "label"), *rows], **dialect))


def workbook(rows, at):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for row in [("text", "label"), *rows]:
        book.active.append(row)
    book.save(sink)
    return save(at / "a.xlsx", sink.getvalue())


def coded(rows):
    names = classes_in(rows)
    numbered = [(text, -1 if label is None else names.index(label)) for text, label in rows]
    dataset = datasets.Dataset.from_list(records(numbered))
    return dataset.cast_column("label", datasets.ClassLabel(names=names))


def coded_parquet(rows, at):
    coded(rows).to_parquet(at / "a.parquet")
    return at / "a.parquet"


def saved_dataset(rows, at):
    coded(rows).save_to_disk(at / "saved")
    return at / "saved"


def hub_dataset(rows, at):
    # load_dataset takes a folder laid out like a hub repository where it takes a hub name.
    save(at / "owner" / "films" / "test.jsonl", as_lines(records(rows)))
    table = formats.arrow.read_hub_dataset("owner/films:default:test")
    return dict(zip(table.columns, table.cells, strict=True))


def class_folders(rows, at):
    for number, (text, label) in enumerate(rows):
        save(at / "films" / (label or "unsup") / f"{number}.txt", text)
    return at / "films"


def fasttext(form):
    def write(rows, at):
        lines = (text if x is None else form.format(label=x, text=text) for text, x in rows)
        return save(at / "a.txt", "\n".join(lines))

    return write


def export(record):
    """`record` is given a text, a label and whether that answer is final."""

    def write(rows, at):
        made = [record(text, x or rows[0][1], x is not None) for text, x in rows]
        return save(at / "a.jsonl", as_lines(made))

    return write


def status(final, otherwise="draft"):
    return "submitted" if final else otherwise


def label_studio(**unfinished):
    def record(text, label, final):
        result = [{"from_name": "mood", "value": {"choices": [label]}}]
        answer = {"result": result} | ({} if final else unfinished)
        return {"data": {"text": text}, "annotations": [answer]}

    return export(record)


def prodigy_row_per_label(rows, at):
    def answer(asked, label):
        return "ignore" if label is None else "accept" if asked == label else "reject"

    questions = [
        {"text": text, "label": asked, "answer": answer(asked, label), "_view_id": "classification"}
        for asked in classes_in(rows)
        for text, label in rows
    ]
    return save(at / "a.jsonl", as_lines(questions))


def spacy(rows, at):
    names = classes_in(rows)
    made = [{"text": t, "cats": {n: int(n == x) for n in names if x}} for t, x in rows]
    return save(at / "a.jsonl", as_lines(made))


WRITERS = {
    "csv": delimited("a.csv"),
    "tsv": delimited("a.tsv", delimiter="\t"),
    "jsonl": lambda rows, at: save(at / "a.jsonl", as_lines(records(rows))),
    "json": lambda rows, at: save(at / "a.json", json.dumps(records(rows))),
    "xlsx": workbook,
    "parquet": lambda rows, at: save(at / "a.parquet", pd.DataFrame(records(rows)).to_parquet()),
    "parquet-codes": coded_parquet,
    "records": lambda rows, at: records(rows),
    "frame": lambda rows, at: pd.DataFrame(records(rows)),
    "dataset-codes": lambda rows, at: coded(rows),
    "saved-dataset": saved_dataset,
    "hub-dataset": hub_dataset,
    "class-folders": class_folders,
    "fasttext": fasttext("__label__{label} {text}"),
    "fasttext-tab": fasttext("__label__{label}\t{text}"),
    "fasttext-comma": fasttext("__label__{label},{text}"),
    "fasttext-spaced-comma": fasttext("__label__{label} , {text}"),
    "fasttext-quoted": fasttext('__label__{label},"{text}"'),
    "fasttext-label-last": fasttext("{text} __label__{label}"),
    "doccano": export(lambda text, x, final: {"text": text, "label": [x] if final else []}),
    "spacy": spacy,
    "prodigy-choice": export(
        lambda text, x, final: {
            "text": text,
            "accept": [x],
            "answer": "accept" if final else "reject",
            "_view_id": "choice",
        }
    ),
    "prodigy-row-per-label": prodigy_row_per_label,
    "label-studio-cancelled": label_studio(was_cancelled=True),
    "label-studio-rejected": label_studio(last_action="rejected"),
    "label-studio-reviewed": label_studio(reviews=[{"accepted": False}]),
    "label-studio-min": export(
        lambda text, x, final: (
            {"text": text, "annotator": 1, "annotation_id": 1} | ({"mood": x} if final else {})
        )
    ),
    "argilla-flat": export(
        lambda text, x, final: {
            "text": text,
            "status": "pending",
            "mood.responses": ["withdrawn answer", x],
            "mood.responses.users": ["ann", "bo"],
            "mood.responses.status": ["discarded", status(final)],
            "mood.suggestion": "a guess",
        }
    ),
    "argilla-nested": export(
        lambda text, x, final: {
            "fields": {"text": text},
            "responses": {"mood": [{"value": x, "user_id": "ann"}]},
            "status": "completed" if final else "pending",
        }
    ),
    "argilla-feedback": export(
        lambda text, x, final: {
            "text": text,
            "label": [{"user_id": "ann", "value": x, "status": status(final, "discarded")}],
        }
    ),
    "argilla-1": export(
        lambda text, x, final: {
            "text": text,
            "annotation": x,
            "annotation_agent": "ann",
            "status": "Validated" if final else "Edited",
        }
    ),
    "status-column": export(
        lambda text, x, final: {
            "text": text,
            "label": x,
            "label_status": status(final, "Withdrawn"),
        }
    ),
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    with chdir(tmp_path):
        yield


@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("writer", WRITERS)
def test_each_text_has_its_own_label_and_the_rest_are_counted(tmp_path, writer, classes):
    rows = rows_of(CLASSES[classes])
    source = WRITERS[writer](rows, tmp_path)
    assert sorted(pairs(source)) == sorted(row for row in rows if row[1] is not None)
    assert read(source).skipped == 2


@pytest.mark.parametrize("writer", WRITERS)
def test_a_copy_has_the_same_labels_and_skips(tmp_path, writer):
    source = WRITERS[writer](rows_of(CLASSES["from-one"]), tmp_path)
    (_, label), *rest = pairs(source)
    copy = tmp_path / f"copy{getattr(source, 'suffix', '') or '.jsonl'}"
    assert pairs(copy_with(source, copy, {0: "a new text"})) == [("a new text", label), *rest]
    assert read(copy).skipped == 2


@pytest.mark.parametrize("model", [["-1", "0", "1"], ["LABEL_0", "LABEL_1", "LABEL_2"]])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_rare_minus_one_is_a_class_for_a_model_that_has_it(tmp_path, writer, model):
    rows = [*rows_of(["0", "1"]), ("the one rare film", "-1")]
    sources = {"eval": Data(WRITERS[writer](rows, tmp_path))}
    loaded = read_datasets(sources, [], Reporter(quiet=True), keep_marks=True)["eval"]
    examples = loaded.for_model(model).examples
    assert (examples.labels.count("-1"), len(examples), examples.skipped) == (1, 25, 2)


def test_every_reader_has_a_case(tmp_path):
    names = (f"{formats.__name__}.{one.name}" for one in pkgutil.iter_modules(formats.__path__))
    readers = {
        function.__code__: f"{module.__name__}.{name}"
        for module in (*map(import_module, names), exports)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__
        and "Table" in str(function.__annotations__.get("return"))
    }
    assert len(readers) > 10
    for writer in WRITERS:
        (tmp_path / writer).mkdir()

    def note_use(frame, event, result):
        if event == "return" and result is not None:
            readers.pop(frame.f_code, None)

    sys.setprofile(note_use)
    try:
        for writer in WRITERS:
            with chdir(tmp_path / writer):
                read(WRITERS[writer](rows_of(["x", "y"]), tmp_path / writer))
    finally:
        sys.setprofile(None)
    assert not readers
