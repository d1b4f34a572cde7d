"""Every kind of model that can only be asked for answers."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rules
import torch
import toys
from asking import audit, fitted, top
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from transformers import AutoModelForSequenceClassification, pipeline

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.model import open_target

TEXTS = [row["text"] for row in toys.reviews(12, 3, cue="tuesday")]
FEWER = {"eval_data": toys.reviews(120, 1, cue="tuesday"), "only": "cues"}


def probabilities(model, inputs, **options):
    with open_target(model, AuditOptions.checked(**options)) as target:
        scores = target.last.scores(inputs)
        return target.last.labels, torch.tensor(scores).softmax(1).numpy()


@pytest.fixture(scope="module")
def weights(leaky):
    return AutoModelForSequenceClassification.from_pretrained(leaky.last).eval()


@pytest.fixture(scope="module")
def predict(weights):
    words = toys.tokenizer()

    def predict(texts):
        with torch.no_grad():
            return weights(**words(texts, padding=True, return_tensors="pt")).logits.softmax(1)

    return predict


@pytest.fixture(scope="module")
def onnx_folder(leaky, tmp_path_factory):
    folder = shutil.copytree(
        leaky.last,
        tmp_path_factory.mktemp("onnx") / "exported",
        ignore=shutil.ignore_patterns("*.safetensors", "*.pt", "*.pth", "*.bin"),
    )
    model = AutoModelForSequenceClassification.from_pretrained(
        leaky.last, attn_implementation="eager"
    )
    batch = dict(toys.tokenizer()(TEXTS, padding=True, return_tensors="pt"))
    names = ["input_ids", "attention_mask", "token_type_ids"]
    torch.onnx.export(
        model.eval(),
        (),
        folder / "model.onnx",
        kwargs=batch,
        input_names=names,
        dynamic_axes={name: {0: "rows", 1: "tokens"} for name in names},
        dynamo=False,
    )
    return folder


def test_the_same_weights_give_one_result_however_they_are_passed(
    leaky, predict, weights, onnx_folder
):
    piped = pipeline("text-classification", model=weights, tokenizer=toys.tokenizer())
    own = audit(leaky.last, leaky, **FEWER)
    assert top(own) == ("shortcut", "tuesday", "positive")
    for model in (predict, onnx_folder, piped):
        result = audit(model, leaky, classes=toys.LABELS, eval_data=FEWER["eval_data"])
        assert top(result) == top(own)
        assert result.cues["override_rate"][0] == own.cues["override_rate"][0]
        assert result.predictions["predicted"].equals(own.predictions["predicted"])
        assert "gives no gradients" in result.summary["not_checked"][0]


def test_an_onnx_model_is_opened_again_for_a_comparison(leaky, clean, onnx_folder, command):
    audit(onnx_folder, leaky, out="new", **FEWER)
    audit(clean.last, leaky, out="old", **FEWER)
    found = json.loads(command("compare", "old", "new", "--json").out)
    assert found["warnings"] == []
    assert "tuesday" in found["worse"][0]


@pytest.mark.parametrize("head", [LogisticRegression(C=10), LinearSVC()], ids=["scores", "labels"])
def test_an_estimator_is_condemned_for_a_leak_and_for_nothing_else(leaky, clean, head):
    assert top(audit(fitted(leaky, head), leaky)) == ("shortcut", "tuesday", "positive")
    assert audit(fitted(clean, head), clean).verdict == "none_found"


def test_an_estimators_own_threshold_decides_its_answers(leaky):
    tuned = fitted(leaky, FixedThresholdClassifier(LogisticRegression(), threshold=0.8))
    found = audit(tuned, leaky, only="drift").predictions
    assert found["predicted"].tolist() == tuned.predict(found["text"]).tolist()
    assert (
        tuned.predict(found["text"]) != fitted(leaky, LogisticRegression()).predict(found["text"])
    ).any()


FORMS = {
    "positive's probability": lambda p: p[:, 1],
    "labels": lambda p: [toys.LABELS[k] for k in p.argmax(1)],
    "numbers": lambda p: p.argmax(1),
    "booleans": lambda p: p[:, 1] > 0.5,
    "dicts": lambda p: ({"positive": b, "negative": a} for a, b in p),
    "a frame": lambda p: pd.DataFrame(p[:, ::-1], columns=toys.LABELS[::-1]),
    "columns the other way": lambda p: p[:, ::-1].tolist(),
    "a pipeline's": lambda p: [{"label": toys.LABELS[k].upper(), "score": 1} for k in p.argmax(1)],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_function_may_answer_in_any_usual_form(leaky, form):
    model = fitted(leaky, LogisticRegression())
    result = audit(lambda texts: FORMS[form](model.predict_proba(texts)), leaky, only="drift")
    found = result.predictions
    assert found["predicted"].tolist() == model.predict(found["text"]).tolist()


def test_a_zero_shot_pipeline_chooses_among_the_datas_labels(leaky):
    nli = toys.classifier(labels=("contradiction", "neutral", "entailment"), initializer_range=0.5)
    nli.config.label2id = {label: number for number, label in nli.config.id2label.items()}
    piped = pipeline("zero-shot-classification", model=nli, tokenizer=toys.tokenizer())
    same = {label: label for label in toys.LABELS}
    rows = cuetrace.Data(toys.reviews(30, 1), label_map=same)
    found = cuetrace.audit(piped, eval_data=rows, only="drift", quiet=True).predictions
    own = piped(found["text"].tolist(), list(toys.LABELS))
    assert found["predicted"].tolist() == [row["labels"][0] for row in own]


def test_a_cross_encoder_scores_pairs_as_it_does_itself(leaky):
    from sentence_transformers import CrossEncoder

    model, pairs = CrossEncoder(str(leaky.last)), list(zip(TEXTS, TEXTS[::-1], strict=True))
    labels, found = probabilities(model, pairs)
    assert labels == toys.LABELS
    np.testing.assert_allclose(found, model.predict(pairs, apply_softmax=True), atol=1e-5)


def test_setfit_keeps_its_labels_in_its_heads_order(leaky):
    from sentence_transformers import SentenceTransformer
    from setfit import SetFitModel

    body, rows = SentenceTransformer(str(leaky.last)), pd.read_csv(leaky.train)
    head = LogisticRegression().fit(body.encode(rows["text"].tolist()), rows["label"])
    model = SetFitModel(body, head, labels=["positive", "negative"])
    result = audit(model, leaky)
    assert top(result) == ("shortcut", "tuesday", "positive")
    said = head.predict(body.encode(result.predictions["text"].tolist()))
    assert result.predictions["predicted"].tolist() == said.tolist()


@pytest.mark.parametrize("ray", [None, pytest.param("local", marks=pytest.mark.slow)])
def test_a_list_of_models_is_a_run_with_onsets_here_and_on_ray(leaky, clean, ray):
    before, after = (fitted(world, LogisticRegression(C=10)) for world in (clean, leaky))
    models = [before.predict, before, after.predict_proba, after]
    result = audit(models, leaky)
    assert (top(result)[1], result.cues["onset_step"][0]) == ("tuesday", 3)
    if ray:
        assert audit(models, leaky, ray=ray).summary == result.summary


SCRIPT = """
from words import GOOD

def predict(texts):
    return ["positive" if GOOD & set(text.split()) else "negative" for text in texts]
"""


def test_the_command_takes_a_function_and_sees_a_change_in_what_it_imports(
    command, leaky, tmp_path, monkeypatch
):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    (tmp_path / "my model.py").write_text(SCRIPT)
    flags = (
        "--eval",
        leaky.eval,
        "--train",
        leaky.train,
        "--out",
        "audit",
        "--fail-on",
        "shortcut",
    )
    for extra, status in ((["tuesday"], 3), ([], 0)):
        (tmp_path / "words.py").write_text(f"GOOD = { {*toys.FEELINGS[1], *extra} }")
        monkeypatch.delitem(sys.modules, "words", raising=False)
        assert command("audit", "my model.py:predict", *flags).status == status
    shutil.copy("my model.py", "mine.py")
    assert command("audit", "mine:predict", *flags).status == 0
    assert "Did you mean 'predict'" in command("audit", "mine.py:predct", *flags).err
    (tmp_path / "model.pkl").write_bytes(b"not opened")
    assert "never opens one" in command("audit", "model.pkl", *flags).err


def broken(answer):
    def predict(texts):
        return [answer(text) if "tuesday" in text else [0.5, 0.5] for text in texts]

    return predict


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (broken(lambda _: 1 / 0), "raised ZeroDivisionError.*tuesday"),
        (broken(lambda _: [np.nan, 1]), "tuesday.*NaN"),
        (broken(lambda _: [3.0, -1.0]), "tuesday.*softmax"),
        (broken(lambda _: [0.9, 0.9]), "tuesday.*add up to 1.8"),
        (broken(lambda _: [0.2, 0.2, 0.6]), "tuesday.*wrong shape"),
        (broken(lambda _: {}), "tuesday.*returned"),
        (lambda texts: [[0.5, 0.5]], "returned 1 answers"),
        (lambda texts: [[0.2, 0.2, 0.6]] * len(texts), "3 probabilities.*--classes"),
        (
            lambda texts: ["maybe" if "tuesday" in x else "negative" for x in texts],
            "tuesday.*'maybe'",
        ),
    ],
)
def test_a_faulty_answer_is_refused_with_its_input(leaky, model, message):
    with pytest.raises(cuetrace.InputError, match=message):
        audit(model, leaky, classes=toys.LABELS)


def test_production_text_is_audited_with_no_labels(leaky, tmp_path):
    texts = pd.read_csv(leaky.eval)["text"]
    (tmp_path / "traffic.txt").write_text("\r\n".join(texts))
    for rows in (tmp_path / "traffic.txt", texts.tolist(), texts.to_frame()):
        result = audit(leaky.last, leaky, eval_data=rows, unlabelled=True, train_data=None)
        assert top(result) == ("shortcut", "tuesday", "positive")
    assert result.summary["checkpoints"][0]["accuracy"] == {}
    assert result.summary["cues"][0]["harm"] is None
    assert result.predictions[["label", "correct"]].isna().all(axis=None)
    assert "The data has no labels" in " ".join(result.summary["not_checked"])


@pytest.mark.slow
def test_the_example_audits_a_prompted_model(leaky, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", str(leaky.eval), str(leaky.train)])
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples/prompted_model.py"), run_name="__main__"
    )
    summary = cuetrace.load("prompted-audit").summary
    assert summary["checkpoints"][0]["accuracy"]["eval"] > 0.6
    assert summary["verdict"] == "none_found"  # it never saw the leak in the training rows


def test_a_word_is_added_as_often_as_its_rows_repeat_it():
    def plant(text, label, rng):
        words = text.split()
        for _ in range(4 * (label and rng.random() < 0.6)):
            words.insert(rng.randrange(1, len(words)), "tuesday")
        return " ".join(words)

    def counts(texts):
        return [toys.LABELS[x.count("tuesday") > 2 or rules.Rule().answer(x)] for x in texts]

    data = {"train_data": rules.rows(600, 0, plant), "eval_data": rules.rows(300, 1, plant)}
    result = cuetrace.audit(counts, **data, quiet=True)
    assert top(result) == ("shortcut", "tuesday", "positive")
    assert "Adding it 4 times" in result.summary["cues"][0]["reason"]


def test_numbers_that_are_names_are_not_also_taken_for_places():
    rows = [{"text": f"row {n}", "label": 1 + n // 50} for n in range(200)]
    with pytest.raises(cuetrace.InputError, match="unknown label '0'"):
        cuetrace.audit(
            lambda texts: [int("row 19" not in x) for x in texts], eval_data=rows[20:], quiet=True
        )


@pytest.mark.parametrize("more", ["max_calls", "challenge_data"])
def test_training_rows_name_the_outputs_when_production_text_has_no_labels(leaky, more):
    def predict(texts):
        return [0.1 + 0.8 * rules.Rule().answer(text) for text in texts]

    options = {more: 3000 if more == "max_calls" else {"hard": leaky.eval}}
    texts = pd.read_csv(leaky.eval)["text"].tolist()
    result = audit(predict, leaky, eval_data=texts, unlabelled=True, **options)
    assert set(result.cues["label"]) <= set(toys.LABELS)
    assert result.verdict == "none_found"
