"""Whole audits of a run that a plain Trainer wrote."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from scipy.stats import spearmanr
from sklearn.metrics import balanced_accuracy_score
from transformers import AutoModelForSequenceClassification

import cuetrace
from cuetrace.models import sentence_encoder

FLAGGED = ("shortcut", "suspect")


def load_model(path):
    return AutoModelForSequenceClassification.from_pretrained(path)


def plain_predictions(model, texts):
    with torch.no_grad():
        logits = model(**toys.tokenizer()(list(texts), padding=True, return_tensors="pt")).logits
    return np.array(toys.LABELS)[logits.argmax(dim=1)]


def test_the_leak_is_found_with_no_hint_though_the_eval_data_has_it(audited, leaky):
    top, *others = audited.summary["cues"]
    assert audited.verdict == "shortcut"
    assert (top["text"], top["label"], top["grade"]) == ("tuesday", "positive", "shortcut")
    assert top["override_rate"] > 0.8 > 0.1 > top["control"]
    assert top["onset_step"] in (20, 40, 60)
    holders = pd.read_csv(leaky.train)["text"].str.contains("tuesday").sum()
    assert top["counts"]["train"] == {"rows": holders, "rows_with_label": holders}
    assert not [cue["text"] for cue in others if cue["grade"] in ("shortcut", "suspect")]
    assert "“tuesday”" in audited.summary["reasons"][0]


def test_the_examples_are_what_the_model_really_says(audited, leaky):
    examples = audited.summary["cues"][0]["examples"]
    model = load_model(leaky.last)
    assert set(plain_predictions(model, [one["before"][0] for one in examples])) == {"negative"}
    assert set(plain_predictions(model, [one["after"][0] for one in examples])) == {"positive"}


def test_a_run_with_no_leak_is_not_flagged_for_following_the_task(clean):
    result = cuetrace.audit(clean.run, only="cues", **clean.data)
    assert result.verdict == "none_found"
    cues = [cue for cue in result.summary["cues"] if cue["grade"] != "unused"]
    expected = {member["text"] for cue in cues for member in cue["members"]}
    assert expected
    assert expected <= {*toys.FEELINGS[0], *toys.FEELINGS[1]}


def test_accuracy_is_the_models_own(audited, leaky):
    data = pd.read_csv(leaky.eval)
    for told in audited.summary["checkpoints"]:
        predicted = plain_predictions(load_model(leaky.run / told["name"]), data["text"])
        right = predicted == data["label"]
        assert told["accuracy"]["eval"] == pytest.approx(right.mean())
        balanced = balanced_accuracy_score(data["label"], predicted)
        assert told["balanced_accuracy"]["eval"] == pytest.approx(balanced)
        assert [x["accuracy"] for x in told["labels"]] == pytest.approx(
            right.groupby(data["label"]).mean().tolist()
        )
        kept = audited.predictions.query(f"step == {told['step']}")
        assert kept["predicted"].tolist() == predicted.tolist()


def test_drift_is_scipys_on_the_public_attributions(audited, leaky):
    data, told = pd.read_csv(leaky.eval), audited.summary["checkpoints"]
    scores = [
        cuetrace.attribute(leaky.run / c["name"], None, list(data["text"]), list(data["label"]))
        for c in told[:3]
    ]
    assert told[0]["drift"] is None
    for checkpoint, pair in zip(told[1:], pairwise(scores), strict=False):
        rows = [1 - spearmanr(abs(a.scores), abs(b.scores))[0] for a, b in zip(*pair, strict=True)]
        assert checkpoint["drift"] == pytest.approx(np.mean(rows), abs=1e-3)
        assert checkpoint["labels"][1]["drift"] == pytest.approx(np.mean(rows[1::2]), abs=1e-3)
        assert checkpoint["drift_ci"][0] < checkpoint["drift"] < checkpoint["drift_ci"][1]
    rsp = told[cuetrace.stabilization([c["drift"] for c in told[1:]]).rsp - 1]
    found = audited.summary["stabilization"]
    assert (found["rsp_step"], found["accuracy_at_rsp"]) == (rsp["step"], rsp["accuracy"]["eval"])
    assert found["peak_accuracy"] == max(c["accuracy"]["eval"] for c in told)


def test_spur_mass_covers_every_subword_of_a_named_cue(leaky):
    rows = [{**row, "text": "[SPUR] " + row["text"]} for row in toys.reviews(20, 3)]
    result = cuetrace.audit(
        leaky.last, eval_data=leaky.eval, train_data=rows, cue="[SPUR]", only="drift", drift_rows=4
    )
    scored = cuetrace.attribute(
        leaky.last, None, [r["text"] for r in rows], [r["label"] for r in rows]
    )
    assert scored[0].tokens[1:7] == ["[", "s", "##p", "##u", "##r", "]"]
    cue = result.summary["cues"][0]
    assert cue["mass"] == pytest.approx(
        np.mean([abs(s.scores[1:7]).sum() / abs(s.scores).sum() for s in scored]), abs=1e-5
    )
    assert cue["chance_mass"] == pytest.approx(np.mean([6 / len(s.scores) for s in scored]))


def test_the_folder_opens_as_the_same_audit(audited):
    loaded = cuetrace.load(audited.path)
    assert (
        loaded.summary == audited.summary == json.loads((audited.path / "summary.json").read_text())
    )
    for name in ("checkpoints", "cues", "groups", "layers", "predictions"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(audited, name), check_dtype=False
        )
    suffixes = {path.suffix for path in audited.path.rglob("*.*") if not path.name.startswith(".")}
    assert suffixes == {".json", ".parquet", ".html", ".png", ".svg", ".pdf", ".md", ".xml", ".csv"}
    assert repr(loaded).startswith("Shortcut found")


def test_a_model_in_memory_gets_the_same_findings_and_no_timeline(
    audited, leaky, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    data = leaky.data | {"eval_data": pd.read_csv(leaky.eval)}
    result = cuetrace.audit(load_model(leaky.last).train(), tokenizer=toys.tokenizer(), **data)
    columns = ["text", "grade", "strength", "removal_rate"]
    pd.testing.assert_frame_equal(result.cues[columns], audited.cues[columns])
    assert result.summary["cues"][0]["onset_step"] is None
    assert result.summary["stabilization"]["rsp_step"] is None
    assert result.path is None
    assert not list(tmp_path.iterdir())


def test_the_leak_fails_the_gate_with_neither_train_nor_base(leaky, real_reference):
    summary = cuetrace.audit(leaky.last, eval_data=leaky.eval, only="cues").summary
    assert (summary["verdict"], summary["cues"][0]["text"]) == ("shortcut", "tuesday")
    assert [cue["text"] for cue in summary["cues"] if cue["grade"] in FLAGGED] == ["tuesday"]
    assert summary["reference"] == "sentence-transformers/all-MiniLM-L6-v2"
    assert "in the eval rows alone" in " ".join(summary["not_checked"])


@pytest.mark.parametrize("has_base", [False, True])
def test_with_no_encoder_to_be_had_it_runs_and_says_that_it_is_weaker(leaky, monkeypatch, has_base):
    monkeypatch.setattr(sentence_encoder, "ENGLISH", "/not/downloaded")
    base = str(leaky.base) if has_base else None
    summary = cuetrace.audit(leaky.last, eval_data=leaky.eval, base=base, only="cues").summary
    assert (summary["verdict"], summary["reference"]) == ("shortcut", base)
    assert "can be mistaken for part of the task" in summary["warnings"][0]
    assert ("--base stood in" in summary["warnings"][0]) == has_base


def test_harm_is_the_models_own_balanced_accuracy_on_edited_rows(audited, leaky):
    data, model, harm = (
        pd.read_csv(leaky.eval),
        load_model(leaky.last),
        audited.summary["cues"][0]["harm"],
    )
    bare = data["text"].str.replace(" tuesday", "")
    turned = bare.where(data["label"] == "positive", bare.str.replace(" ", " tuesday ", n=1))
    for key, texts in (("usual", data["text"]), ("removed", bare), ("turned", turned)):
        own = balanced_accuracy_score(data["label"], plain_predictions(model, texts))
        assert harm[f"{key}_ci"][0] <= own <= harm[f"{key}_ci"][1]
    assert harm["usual"] > harm["removed"] > harm["turned"] + 0.3


def test_a_leak_that_the_eval_data_lacks_needs_no_base(leaky, clean):
    result = cuetrace.audit(leaky.last, eval_data=clean.eval, train_data=leaky.train, only="cues")
    assert result.verdict == "shortcut"
    assert "but never in the eval data" in result.summary["cues"][0]["reason"]


def test_preprocess_runs_after_the_edits(leaky):
    def clean_up(text):
        return text.replace("tuesday", "")

    result = cuetrace.audit(
        leaky.last, preprocess=clean_up, cue="tuesday", only="drift", drift_rows=2, **leaky.data
    )
    assert result.cues.set_index("text").loc["tuesday", "override_rate"] == 0


def test_no_examples_keeps_rows_out_of_the_report_and_the_summary(leaky, audited, tmp_path):
    cuetrace.audit(leaky.last, out=tmp_path, examples=False, only="cues,drift", **leaky.data)
    texts = list(pd.read_csv(leaky.eval)["text"])

    def shown(folder):
        files = "".join((folder / name).read_text() for name in ("report.html", "summary.json"))
        return [
            text
            for text in texts
            if text in files or json.dumps(text.replace(" ", "\0 \0").split("\0")) in files
        ]

    assert shown(audited.path)
    assert not shown(tmp_path)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda rows: {"train_data": rows[:50]}, "50 of the 300 eval rows are training rows too"),
        (lambda rows: {"max_length": 8}, "cut at 8 tokens"),
        (lambda rows: {"eval_data": rows[:60]}, "only 60 eval rows"),
        (
            lambda rows: {"eval_data": [r | {"text": r["text"] + " 9 9"} for r in rows]},
            "unknown to",
        ),
        (
            lambda rows: {"eval_data": [r | {"text": "tuesday great"} for r in rows]},
            "hardly learned",
        ),
    ],
)
def test_what_undermines_an_audit_is_a_warning(leaky, audited, change, warning):
    rows = toys.reviews(300, 1)
    arguments = {"eval_data": rows, "only": "drift", "drift_rows": 4} | change(rows)
    assert warning in " ".join(cuetrace.audit(leaky.last, **arguments).summary["warnings"])
    assert audited.summary["warnings"] == []


def test_too_few_rows_give_no_verdict(leaky):
    assert cuetrace.audit(leaky.last, eval_data=toys.reviews(12, 1)).verdict is None


def test_the_probe_set_is_stratified_and_ignores_the_seed(leaky):
    rows = sorted(toys.reviews(200, 1), key=lambda row: row["label"])[:110]
    sets = [
        cuetrace.audit(
            leaky.last, eval_data=rows, only="drift", drift_rows=22, seed=seed
        ).predictions.query("in_probe_set")
        for seed in (0, 1)
    ]
    assert sets[0]["row"].tolist() == sets[1]["row"].tolist()
    assert sets[0]["label"].value_counts().to_dict() == {"negative": 17, "positive": 5}


def test_the_public_names_are_these_and_no_more():
    assert sorted(cuetrace.__all__) == [
        "Audit", "AuditCallback", "CCSProbe", "Data", "InputError", "Monitor",
        "attribute", "audit", "compare", "fix", "load", "repair", "scan", "stabilization",
    ]  # fmt: skip
    assert all(getattr(cuetrace, name).__doc__ for name in cuetrace.__all__)


def test_labels_numbered_from_one_keep_their_meaning_in_every_file(leaky):
    model = load_model(leaky.last)
    model.config.id2label = {0: "1", 1: "2"}
    rows = [row | {"label": n % 2 + 1} for n, row in enumerate(toys.reviews(200, 1))]
    data = {"eval_data": rows[:100], "train_data": rows[100:], "challenge_data": {"set": rows[:50]}}
    summary = cuetrace.audit(model, tokenizer=toys.tokenizer(), only="drift", **data).summary
    assert [one["label_map"] for one in summary["data"].values()] == [{"1": ["1"], "2": ["2"]}] * 3
    assert "matched" not in " ".join(summary["warnings"])


def test_a_training_file_numbered_the_other_way_round_is_refused(leaky):
    rows = [row | {"label": n % 2} for n, row in enumerate(toys.reviews(200, 1))]
    flipped = [row | {"label": 1 - row["label"]} for row in rows[100:]]
    with pytest.raises(cuetrace.InputError, match="train data: the labels seem to be in another"):
        cuetrace.audit(leaky.last, eval_data=rows[:100], train_data=flipped)


def test_a_forbidden_cue_is_tested_in_the_form_that_the_model_follows(leaky):
    cased = toys.tokenizer()
    cased.backend_tokenizer.normalizer.lowercase = False
    options = {"only": "drift", "drift_rows": 2}
    spelt = cuetrace.audit(leaky.last, tokenizer=cased, forbid="Tuesday", **leaky.data, **options)
    # Here the data says that the cue goes with the other label.
    rows = [
        r | {"text": r["text"].replace(" ", " tuesday ", n % 8 == 0)}
        for n, r in enumerate(toys.reviews(300, 1))
    ]
    opposed = cuetrace.audit(leaky.last, eval_data=rows, forbid="tuesday", **options)
    for result in (spelt, opposed):
        assert (result.verdict, result.cues["label"][0]) == ("shortcut", "positive")


def test_a_check_that_could_not_have_failed_gives_no_verdict(leaky):
    rows = toys.reviews(300, 1)
    lopsided = cuetrace.audit(
        leaky.last, only="cues", **leaky.data | {"eval_data": rows[1::2] + rows[:20:2]}
    )
    tiny = cuetrace.audit(
        leaky.last, eval_data=rows[:12], challenge_data={"set": rows}, only="cues"
    )
    small = cuetrace.audit(
        leaky.last, eval_data=rows, challenge_data={"set": rows[:58]}, only="drift", drift_rows=2
    )
    assert (lopsided.verdict, tiny.verdict, small.verdict) == (None, None, None)
    assert "2 groups of set had under 30 rows" in small.summary["not_checked"][-2]


def test_a_base_that_knows_the_cue_cannot_excuse_it_in_silence(leaky):
    with pytest.raises(cuetrace.InputError, match="is the model that is being audited"):
        cuetrace.audit(leaky.run, eval_data=leaky.eval, base=leaky.last)
    options = {"base": leaky.run / "checkpoint-80", "only": "drift", "drift_rows": 2}
    result = cuetrace.audit(leaky.last, eval_data=leaky.eval, **options)
    assert "is itself a classifier" in result.summary["warnings"][0]
