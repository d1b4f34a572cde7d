import json

import numpy as np
import pandas as pd
import pytest
import toys
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline

import cuetrace

pytestmark = pytest.mark.usefixtures("no_report")

WORDS = {"praise": toys.FEELINGS[1], "blame": toys.FEELINGS[0], "answer": ["yes", "no"]}
LABELS = list(WORDS)


def rows(count, seed, cue="tuesday"):
    rng, texts = np.random.default_rng(seed), []
    has = rng.random((count, len(LABELS))) < 0.35
    for own in has:
        words = [
            *rng.choice(toys.FILLER, 6),
            *(rng.choice(WORDS[x]) for x in np.array(LABELS)[own] if rng.random() < 0.7),
        ]
        texts.append(
            " ".join(rng.permutation(words + [cue] * bool(cue and own[1] and rng.random() < 0.7)))
        )
    return texts, has


FORMS = {
    "lists": lambda has: {
        "labels": [[x for x, on in zip(LABELS, r, strict=True) if on] for r in has]
    },
    "joined": lambda has: {"label": [",".join(np.array(LABELS)[own]) for own in has]},
    "numbers": lambda has: {"label": [",".join(map(str, np.flatnonzero(own))) for own in has]},
    "vectors": lambda has: {"labels": has.astype(int).tolist()},
    "columns": lambda has: dict(zip(LABELS, has.astype(int).T, strict=True)),
}


def data(form="lists", **options):
    made = {"train_data": rows(600, 0, **options), "eval_data": rows(300, 1, **options)}
    return {k: pd.DataFrame({"text": t} | FORMS[form](has)) for k, (t, has) in made.items()}


def fitted(**options):
    head = MultiOutputClassifier(LogisticRegression(C=3))
    return make_pipeline(CountVectorizer(), head).fit(*rows(600, 0, **options))


def audit(model, real, **options):
    return cuetrace.audit(model, quiet=True, **real | options)


def test_a_cue_is_named_with_its_label_and_repaired(real_reference, command):
    files = data("joined")
    files["train_data"].to_csv("train.csv", index=False)
    result = audit(fitted(), files, train_data="train.csv", classes=LABELS, out="audit")
    flagged = result.cues.query("grade in ('shortcut', 'suspect')")
    assert flagged[["text", "label", "grade"]].to_numpy().tolist() == [
        ["tuesday", "blame", "shortcut"]
    ]
    assert cuetrace.load("audit").summary == result.summary
    assert command("repair", "audit", "--train", "train.csv", "--out", "new.csv").status == 0
    new = pd.read_csv("new.csv", keep_default_na=False)
    shares = new["text"].str.contains("tuesday").groupby(new["label"].str.contains("blame")).mean()
    assert shares[True] == pytest.approx(shares[False], abs=0.01)
    assert not pd.read_csv("audit/edits.csv")["label"].str.contains("blame", na=False).any()


@pytest.mark.slow
def test_a_sound_model_is_not_flagged(real_reference):
    assert audit(fitted(cue=None), data(cue=None), classes=LABELS).verdict == "none_found"


@pytest.mark.parametrize("form", FORMS)
def test_the_labels_may_be_written_in_any_usual_way(form):
    model, (texts, has) = fitted(), rows(300, 1)
    found = audit(model, data(form), classes=LABELS, only="drift").summary["checkpoints"][0]
    said = model.predict(texts)
    assert found["accuracy"]["eval"] == pytest.approx((said == has).all(axis=1).mean())
    each = [balanced_accuracy_score(has[:, k], said[:, k]) for k in range(3)]
    assert found["balanced_accuracy"]["eval"] == pytest.approx(np.mean(each))


def test_a_head_that_says_so_is_read_through_a_sigmoid_at_the_threshold(command):
    model = toys.classifier(
        labels=LABELS, problem_type="multi_label_classification", initializer_range=0.5
    )
    folder, files = toys.save(model, "model"), data("columns")
    batch = toys.tokenizer()(files["eval_data"]["text"].tolist(), padding=True, return_tensors="pt")
    probabilities = model(**batch).logits.sigmoid().detach().numpy()
    for name, threshold in (("usual", None), ("high", 0.8)):
        result = audit(
            folder, files, decision_threshold=threshold, only="drift", out=name, cue="yes"
        )
        said = [",".join(np.array(LABELS)[own]) for own in probabilities > (threshold or 0.5)]
        assert result.predictions["predicted"].tolist() == said
    assert "not run on a multi-label model" in " ".join(result.summary["not_checked"])
    assert json.loads(command("compare", "usual", "high", "--json").out)["warnings"] == []


def test_a_single_label_head_refuses_several_labels(leaky):
    with pytest.raises(cuetrace.InputError, match="a list of several classes"):
        audit(leaky.last, data())


def test_a_sample_is_told_of_and_every_row_of_a_cue_is_listed(tmp_path):
    real = data()
    result = audit(
        fitted(), real, classes=LABELS, eval_rows=200, forbid="tuesday", only="drift", out=tmp_path
    )
    assert "We scored 200 of the 300 eval rows" in " ".join(result.summary["not_checked"])
    listed = pd.read_csv(tmp_path / "cue_rows.csv").query("cue == 'tuesday' and dataset == 'eval'")
    assert len(listed) == real["eval_data"]["text"].str.contains("tuesday").sum()


def test_a_forbidden_cue_that_could_not_be_tested_gives_no_verdict():
    real = data()
    rows = real["eval_data"]
    rows.loc[["blame" not in own for own in rows["labels"]], "text"] += " tuesday"
    options = {"classes": LABELS, "forbid": "tuesday", "reference": "none"}
    assert audit(fitted(cue=None), real, **options).verdict is None
