"""A cell that holds a list or an object is understood, or refused by name."""

import json
import re

import datasets
import numpy as np
import pandas as pd
import pytest
from data.saving import as_csv, as_lines, copy_with, pairs, read, save

from cuetrace import InputError

ROWS = [("a dull film", "bad"), (" a fine  one", "good"), ('it\'s "so" slow', "bad")]
NUMBERED = [(text, str(int(label == "good"))) for text, label in ROWS]


def said(role, content):
    return {"role": role, "content": content}


def choice(*labels, control="mood"):
    return {"from_name": control, "type": "choices", "value": {"choices": list(labels)}}


def task(text, *annotations):
    return {"data": {"text": text}, "annotations": list(annotations), "project": 1}


SHAPES = {
    "doccano": lambda text, label: {"text": text, "label": [label], "Comments": []},
    "spacy": lambda text, label: {
        "text": text,
        "cats": {name: float(name == label) for name in ("bad", "good")},
    },
    "openai": lambda text, label: {"messages": [said("user", text)], "label": label},
    "fine-tuning": lambda text, label: {
        "messages": [said("system", "Classify."), said("user", text), said("assistant", label)]
    },
    "json-reply": lambda text, label: {
        "messages": [said("user", text), said("assistant", json.dumps({"mood": label}))]
    },
    "completion": lambda text, label: {
        "prompt": [said("user", text)],
        "completion": [said("assistant", label)],
    },
    "sharegpt": lambda text, label: {
        "conversations": [{"from": "human", "value": text}, {"from": "gpt", "value": label}]
    },
    "parts": lambda text, label: {
        "messages": [said("user", [{"type": "text", "text": text}])],
        "label": label,
    },
    "gemini": lambda text, label: {
        "contents": [{"role": "user", "parts": [{"text": text}]}],
        "label": label,
    },
    "label-studio": lambda text, label: task(text, {"result": [choice(label)]}),
    "label-studio-min": lambda text, label: {
        "text": text,
        "mood": label,
        "annotator": len(label),
        "annotation_id": len(text),
    },
    "prodigy-choice": lambda text, label: {
        "text": text,
        "accept": [label],
        "options": [{"id": "bad", "text": "Bad"}, {"id": "good", "text": "Good"}],
        "answer": "accept",
        "_view_id": "choice",
    },
}


def json_in_csv(records):
    cells = ([v if isinstance(v, str) else json.dumps(v) for v in r.values()] for r in records)
    return as_csv([list(records[0]), *cells])


HOLDERS = {
    "jsonl": lambda records, at: save(at / "a.jsonl", as_lines(records)),
    "json": lambda records, at: save(at / "a.json", json.dumps(records, indent=1)),
    "parquet": lambda records, at: save(at / "a.parquet", pd.DataFrame(records).to_parquet()),
    "json-in-csv": lambda records, at: save(at / "a.csv", json_in_csv(records)),
    "pandas-csv": lambda records, at: save(at / "a.csv", pd.DataFrame(records).to_csv(index=False)),
    "frame": lambda records, at: pd.DataFrame(records),
    "frame-of-arrays": lambda records, at: pd.read_parquet(HOLDERS["parquet"](records, at)),
    "dataset": lambda records, at: datasets.Dataset.from_list(records),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_an_export_reads_as_plain_rows_and_so_does_its_edited_copy(tmp_path, shape, holder):
    source = HOLDERS[holder]([SHAPES[shape](*row) for row in ROWS], tmp_path)
    if shape == "label-studio" and holder.endswith("csv"):
        with pytest.raises(InputError, match="column 'data' holds an object"):
            read(source)
        return
    assert pairs(source) == ROWS
    for suffix in {".jsonl", getattr(source, "suffix", ".parquet")}:
        copy = copy_with(source, tmp_path / f"copy{suffix}", {1: "a 'new' one"})
        assert pairs(copy) == [ROWS[0], ("a 'new' one", "good"), ROWS[2]]


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("kind", [int, float, bool, lambda bit: str(float(bit))])
def test_a_one_hot_vector_is_its_class_number(tmp_path, holder, kind):
    records = [{"text": t, "labels": [kind(n == "0"), kind(n == "1")]} for t, n in NUMBERED]
    assert pairs(HOLDERS[holder](records, tmp_path)) == NUMBERED


def test_arrays_as_numpy_prints_them(tmp_path):
    frame = pd.DataFrame([{"text": t, "label": np.eye(2)[int(n)]} for t, n in NUMBERED])
    assert pairs(save(tmp_path / "a.csv", frame.to_csv(index=False))) == NUMBERED
    with pytest.raises(InputError, match="Multi-label"):
        pairs([{"text": "a", "label": "['bad' 'good']"}])


def test_a_list_of_class_numbers_takes_the_datasets_names(tmp_path):
    names = datasets.List(datasets.ClassLabel(names=["bad", "good"]))
    records = [{"text": text, "labels": [int(number)]} for text, number in NUMBERED]
    dataset = datasets.Dataset.from_list(records).cast_column("labels", names)
    dataset.to_parquet(tmp_path / "a.parquet")
    assert pairs(dataset) == pairs(tmp_path / "a.parquet") == ROWS
    assert pairs(copy_with(dataset, tmp_path / "a.jsonl", {})) == ROWS


def test_the_one_bad_vector_is_the_one_named():
    with pytest.raises(InputError, match=r"row 3: .* not a class: \[null, 1\]"):
        read([{"text": "a", "label": vector} for vector in ([1, 0], [0, 1], [None, 1])])


def test_an_empty_list_is_no_label():
    examples = read([{"text": "a", "label": label} for label in (["x"], [], ["y"], [])])
    assert (examples.labels, examples.skipped) == (["x", "y"], 2)


def prodigy(*rows):
    return [
        {"text": f"t{n}", "label": a, "answer": b, "_task_hash": 1} for n, (a, b) in enumerate(rows)
    ]


def test_only_what_was_accepted_in_prodigy_is_gold(tmp_path):
    records = prodigy(("x", "accept"), ("y", "reject"), ("x", "ignore"), ("y", "accept"))
    examples = read(records)
    assert (examples.labels, examples.rows) == (["x", "y"], [0, 3])
    assert examples.skipped == 2
    copy = copy_with(records, tmp_path / "a.jsonl", {1: "b"})
    assert copy.read_text() == as_lines([*records[:3], records[3] | {"text": "b"}])


def test_a_rejection_of_prodigys_only_label_is_the_other_class():
    records = prodigy(("RUDE", "accept"), ("RUDE", "reject"), ("RUDE", "ignore"))
    assert read(records).labels == ["RUDE", "not_RUDE"]


def asked(text, label, answer, by="ann"):
    return {"text": text, "label": label, "answer": answer, "_annotator_id": by}


def test_a_prodigy_text_is_one_row_and_an_edit_reaches_each_of_its_questions(tmp_path):
    answers = [("a", "x", "reject"), ("b", "x", "accept"), ("a", "y", "accept")]
    records = [asked(*answer) for answer in (*answers, ("b", "y", "reject"))]
    examples = read(records)
    assert (examples.labels, examples.skipped) == (["y", "x"], 0)
    assert pairs(records, where="answer=accept") == [("b", "x"), ("a", "y")]
    copy = copy_with(records, tmp_path / "a.jsonl", {0: "new"})
    assert [json.loads(line)["text"] for line in copy.read_text().splitlines()] == ["new", "b"] * 2


def test_prodigy_annotators_who_disagree_give_no_label_unless_one_is_chosen():
    records = [
        asked("a", "x", "accept"),
        asked("a", "x", "reject", "bo"),
        asked("b", "x", "accept"),
    ]
    assert (pairs(records), read(records).skipped) == ([("b", "x")], 1)
    assert pairs(records, where="_annotator_id=bo") == [("a", "not_x")]


def test_a_tickets_own_status_skips_no_row_and_where_overrides_an_answers():
    rows = [{"text": "a", "label": "x", "status": x} for x in ("pending", "rejected", "completed")]
    assert len(read(rows)) == 3
    rows = [{"text": x, "label": "x", "label_status": x} for x in ("draft", "submitted")]
    assert pairs(rows) == [("submitted", "x")]
    assert pairs(rows, where="label_status=draft") == [("draft", "x")]


def test_another_list_with_statuses_is_not_taken_for_the_labels():
    checks = [{"label": "lint", "status": "done"}]
    assert pairs([{"text": "a", "sentiment": "x", "checks": checks}]) == [("a", "x")]
    record = {"text": "a", "label": "x", "mood.responses": ["y"], "mood.responses.status": ["ok"]}
    assert (read([record]).labels, read([record], label="mood.responses").labels) == (["x"], ["y"])


def test_an_ordinary_answer_column_is_not_taken_for_prodigys():
    records = [{"text": "a", "label": n, "answer": a} for n, a in enumerate(["accept", "reject"])]
    assert read(records).labels == ["0", "1"]


def test_label_studio_tasks_count_when_their_annotators_agree():
    x, y = {"result": [choice("x")]}, {"result": [choice("y")]}
    examples = read(
        [
            task("agreed", x, {"result": [choice("x", control="Mood ")]}),
            task("disputed", x, y),
            task("settled", x, y | {"ground_truth": True}),
            task("cancelled", x | {"was_cancelled": True}),
            task("open"),
        ]
    )
    assert (examples.inputs, examples.labels) == ([("agreed",), ("settled",)], ["x", "y"])
    assert "disagree on 1 text" in examples.notes[0]


def test_a_label_studio_form_with_two_questions_needs_a_choice():
    tasks = [task("a", {"result": [choice(n), choice(n * 2, control="tone")]}) for n in "xyxy"]
    with pytest.raises(InputError, match="which of 'mood', 'tone'"):
        read(tasks)
    assert read(tasks, label="tone").labels == ["xx", "yy"] * 2


def test_a_reply_is_left_out_only_as_asked_or_read_as_the_second_text(tmp_path):
    records = [{"messages": [said("user", "hi"), said("assistant", "go away")], "label": "rude"}]
    with pytest.raises(InputError, match=r"--pair messages\.assistant if .* --text messages if"):
        read(records)
    assert pairs(save(tmp_path / "a.jsonl", as_lines(records)), text="messages") == [("hi", "rude")]
    both = read(records, pair="messages.assistant")
    assert (both.inputs, both.notes) == ([("hi", "go away")], ())


def test_a_chat_of_several_turns_is_read_only_as_asked():
    turns = [said("user", "hi"), said("assistant", "yes?"), said("user", "bye")]
    with pytest.raises(InputError, match=r"several turns. Pass --text messages\.user"):
        read([{"messages": turns, "label": "x"}])
    assert pairs([{"messages": turns, "label": "x"}], text="messages.user") == [("bye", "x")]


def test_a_message_of_several_parts_keeps_them_when_edited(tmp_path):
    def record(*texts):
        return {"messages": [said("user", [{"type": "text", "text": t} for t in texts])], "y": 1}

    assert pairs([record("a\nb", "c")]) == [("a\nb\nc", "1")]
    copy = copy_with([record("a\nb", "c")], tmp_path / "a.jsonl", {0: "cue a\nb\nc cue"})
    assert json.loads(copy.read_text()) == record("cue a\nb", "c cue")


@pytest.mark.parametrize("holder", ["jsonl", "parquet", "json-in-csv", "pandas-csv", "frame"])
@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": "a", "label": ["x", "y"]}, "Multi-label"),
        ({"text": "a", "label": [1, 0, 1]}, "Multi-label"),
        (task("a", {"result": [choice("x", "y")]}), "Multi-label"),
        ({"text": "a", "label": [0.2, 0.8]}, "holds scores, spans"),
        ({"text": "a", "label": [{"start": 0, "end": 1, "label": "PER"}]}, "holds scores, spans"),
        ({"text": ["a", "fine", "film"], "label": "x"}, "column 'text' holds a list"),
        ({"text": [101, 7, 102], "label": "x"}, "before tokenising"),
        (
            {"input_ids": [101, 7, 102], "attention_mask": [1, 1, 1], "label": 1},
            "before tokenising",
        ),
        (
            {"messages": [said("user", [{"type": "image_url", "image_url": "a.png"}])], "label": 1},
            "column 'messages' holds a list",
        ),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tmp_path, holder, record, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(HOLDERS[holder]([record] * 2, tmp_path))


def test_an_object_among_plain_cells_is_not_skipped_as_empty():
    plain = {"text": "a", "label": "x"}
    with pytest.raises(InputError, match=r"row 2: .* Multi-label"):
        read([plain, {"text": "b", "label": {"choices": ["x", "y"]}}])
    with pytest.raises(InputError, match="row 2: column 'text' holds an object"):
        read([plain, {"text": {"en": "b"}, "label": "y"}])


def test_a_row_that_where_rules_out_may_hold_anything():
    records = [{"text": "a", "label": x, "n": len(x)} for x in (["x"], ["x", "y"])]
    assert pairs(records, where="n=1") == [("a", "x")]


def test_texts_and_labels_that_only_look_like_lists_stay_as_they_are():
    rows = [("[1]", "[POS]"), ("[deleted]", "[0, 5)"), ("plain", "[POS]")]
    assert pairs([{"text": text, "label": label} for text, label in rows]) == rows
    logs = [{"text": '{"event":  "login"}', "label": "x"}]
    with pytest.raises(InputError, match="pass --text text"):
        read(logs)
    assert "with their brackets" in read(logs, text="text").notes[0]
    assert pairs(logs, text="text") == [('{"event":  "login"}', "x")]


def test_several_fasttext_labels_do_not_leak_into_the_text(tmp_path):
    with pytest.raises(InputError, match=r"line 2: .* Multi-label"):
        read(save(tmp_path / "a.txt", "__label__x a film\n__label__x __label__y a film\n"))


def test_labels_joined_by_commas_draw_a_note():
    assert "'1,2'" in read([{"text": "a", "label": x} for x in ("1", "2", "1,2")]).notes[0]
    assert not read([{"text": "a", "label": x} for x in ("Billing, refunds", "Other")]).notes
