"""Caps on calls, saved answers and noise."""

import os
import random

import pandas as pd
import pytest
import toys
from asking import audit, fitted, top
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from transformers import pipeline

import cuetrace

pytestmark = pytest.mark.usefixtures("no_report")

NO_REFERENCE = {"reference": "none"}
NO_SEARCH = {"only": "drift", "forbid": "tuesday"}


class Counting:
    """A rule that keeps what it is sent, and can be stopped."""

    def __init__(self, cue="tuesday", noise=0.0):
        self.good, self.noise, self.sent = {*toys.FEELINGS[1], cue}, noise, []
        self.rng = random.Random(0)

    def __call__(self, texts):
        if len(self.sent) > Counting.stop_after():
            raise KeyboardInterrupt
        self.sent += texts
        said = [bool(self.good & set(text.lower().split())) for text in texts]
        return [toys.LABELS[own != (self.rng.random() < self.noise)] for own in said]

    @staticmethod
    def stop_after():
        return float(os.getenv("STOP_AFTER", "inf"))


@pytest.mark.parametrize("cap", [400, 1000, 3000])
def test_a_cap_on_calls_is_kept_and_no_text_is_sent_twice(leaky, cap):
    model = Counting()
    result = audit(model, leaky, max_calls=cap)
    assert len(set(model.sent)) == len(model.sent) <= cap
    assert top(result) == ("shortcut", "tuesday", "positive")
    assert any("--max-calls ran out before" in line for line in result.summary["not_checked"])


def test_a_cap_that_is_too_low_to_tell_gives_no_verdict(leaky):
    model = Counting(cue="")
    assert audit(model, leaky, max_calls=100).verdict is None
    assert len(model.sent) <= 100


def test_a_cap_covers_every_checkpoint(leaky):
    models = [Counting(cue=""), Counting(), Counting()]
    assert audit(models, leaky, max_calls=2500).cues["onset_step"][0] == 2
    assert sum(len(model.sent) for model in models) <= 2500


def test_an_interrupted_audit_carries_on_with_its_answers(leaky, tmp_path, monkeypatch):
    model = Counting()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("STOP_AFTER", "500")
        audit(model, leaky, out=tmp_path, **NO_REFERENCE)
    resumed = audit(model, leaky, out=tmp_path, **NO_REFERENCE)
    assert len(set(model.sent)) == len(model.sent)
    assert resumed.summary == audit(Counting(), leaky, **NO_REFERENCE).summary


def test_a_function_that_changes_out_of_sight_gets_no_old_answers(leaky, tmp_path):
    file = str(tmp_path / "words.txt")

    def served(texts):
        with open(file) as words:  # noqa: PTH123
            good = set(words.read().split())
        return [0.5 + 0.1 * len(good & set(text.split())) - 0.05 for text in texts]

    for extra, verdict in ((["tuesday"], "shortcut"), ([], "none_found")):
        (tmp_path / "words.txt").write_text(" ".join([*toys.FEELINGS[1], *extra]))
        assert audit(served, leaky, out=tmp_path / "audit", **NO_SEARCH).verdict == verdict


def test_noise_is_measured_and_is_taken_for_no_cue(leaky):
    shouting = [
        row | {"text": row["text"].upper()} if number % 4 == 1 else row
        for number, row in enumerate(toys.reviews(640, 0))
    ]
    noisy = audit(Counting(cue="", noise=0.25), leaky, train_data=shouting, **NO_REFERENCE)
    assert noisy.summary["noise_ci"][0] < 2 * 0.25 * 0.75 < noisy.summary["noise_ci"][1]
    assert noisy.cues.set_index("text")["grade"].get("upper case", "unused") == "unused"
    assert "model is noisy" in " ".join(noisy.summary["warnings"])
    assert top(audit(Counting(noise=0.1), leaky))[1] == "tuesday"
    assert audit(Counting(), leaky, **NO_SEARCH).summary["noise"] == 0


def test_a_cap_counts_every_call_to_an_estimator(leaky):
    sent = []

    def paid(texts):
        sent.extend(texts)
        return texts

    model = make_pipeline(FunctionTransformer(paid), fitted(leaky, LogisticRegression()))
    assert top(audit(model, leaky, max_calls=1000))[1] == "tuesday"
    assert len(sent) <= 1000


def test_a_pipeline_that_is_cut_shorter_gets_no_old_answers(leaky, tmp_path):
    model = pipeline("text-classification", str(leaky.last))
    whole = audit(model, leaky, out=tmp_path, **NO_SEARCH)
    short = audit(model, leaky, out=tmp_path, max_length=4, **NO_SEARCH)
    assert short.summary == audit(model, leaky, max_length=4, **NO_SEARCH).summary
    assert short.checkpoints["accuracy.eval"][0] < whole.checkpoints["accuracy.eval"][0]


def test_each_model_of_a_list_keeps_its_own_answers_and_is_checked(leaky, tmp_path):
    def served(words):
        def predict(texts):
            words.seek(0)
            good = {*toys.FEELINGS[1], words.read()}
            return [toys.LABELS[bool(good & set(text.split()))] for text in texts]

        return predict

    for name, cue in (("first", ""), ("second", "tuesday")):
        (tmp_path / name).write_text(cue)
    with (tmp_path / "first").open() as first, (tmp_path / "second").open() as second:
        models = [served(first), served(second), pipeline("text-classification", str(leaky.last))]
        options = NO_SEARCH | {"out": tmp_path / "audit"}
        assert audit(models, leaky, **options).cues["onset_step"][0] == 2
        (tmp_path / "first").write_text("tuesday")
        assert audit(models, leaky, **options).cues["onset_step"][0] == 1


@pytest.mark.slow
@pytest.mark.usefixtures("real_reference")
def test_a_name_that_moves_few_answers_is_still_caught_under_a_cap(shared_data):
    mail = pd.read_csv(shared_data / "enron/enron1.csv.gz")[["text", "label"]]
    train, held = train_test_split(mail.drop_duplicates("text"), test_size=0.25, random_state=0)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(train.text, train.label)
    data = {"eval_data": held, "train_data": train, "max_calls": 5000, "quiet": True}
    result = cuetrace.audit(lambda texts: [*model.predict(texts)], **data)
    grades = {cue["text"].lower(): cue["grade"] for cue in result.summary["cues"]}
    assert (result.verdict, grades["enron"]) == ("shortcut", "shortcut")
