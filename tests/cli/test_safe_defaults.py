"""With default settings, a pass means something and nothing is lost."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys
from asking import audit, fitted
from sklearn.linear_model import LogisticRegression

import cuetrace
from cuetrace.models import sentence_encoder
from cuetrace.report.terminal import summary_text
from cuetrace.report.wording.cues import sentence
from cuetrace.results.evidence import LeftWithout

RULES = """
from pathlib import Path

def predict(texts):
    good = set(Path("rules.txt").read_text().split())
    with open("calls.txt", "a") as calls:
        calls.write("." * len(texts))
    return ["positive" if good & set(text.split()) else "negative" for text in texts]
"""
GOOD = " ".join(toys.FEELINGS[1])


def reader(*also):
    good = {*toys.FEELINGS[1], *also}
    return lambda texts: [toys.LABELS[bool(good & set(text.split()))] for text in texts]


@pytest.fixture
def gate(command, clean):
    """Runs the command on a function that reads its rules from a file."""
    Path("model.py").write_text(RULES)
    Path("rules.txt").write_text(GOOD)
    usual = ["--eval", clean.eval, "--only", "drift", "--reference", "none", "--forbid", "script"]

    def run(*more, model="model.py:predict"):
        Path("calls.txt").write_text("")
        return command("audit", model, *usual, "--fail-on", "shortcut", *more)

    return run


def calls():
    return len(Path("calls.txt").read_text())


def test_old_answers_never_pass_a_gate(gate):
    assert gate("--out", "audit").status == 0
    Path("rules.txt").write_text(f"{GOOD} script")
    again = gate("--out", "audit")
    assert (again.status, "Reusing" in again.err) == (3, False)


def test_a_model_that_the_user_names_keeps_its_answers_and_says_so(gate):
    gate("--out", "audit", "--model-version", "v1")
    again = gate("--out", "audit", "--model-version", "v1")
    assert (again.status, calls()) == (0, 16)
    assert "saved under --model-version v1" in again.err
    Path("rules.txt").write_text(f"{GOOD} script")
    assert gate("--out", "audit", "--model-version", "v2").status == 3


@pytest.mark.parametrize("fault", [("--train", "missing.csv"), ("--window", "0"), ("--where", "x")])
def test_a_rerun_that_fails_leaves_no_pass_standing(gate, fault):
    assert gate("--out", "audit").status == 0
    summary = Path("audit/summary.json").read_text()
    assert gate("--out", "audit", *fault).status == 2
    assert not {"junit.xml", "summary.json", "summary.md", "report.html"} & {*os.listdir("audit")}  # noqa: PTH208
    with pytest.raises(cuetrace.InputError, match="did not finish"):
        cuetrace.load("audit")
    assert Path("audit/previous/summary.json").read_text() == summary
    assert gate("--out", "audit").status == 0
    assert not Path("audit/previous").exists()


@pytest.mark.parametrize("spelling", ["audit/edits.csv", "kept=audit/ed*.csv", "link.csv"])
def test_a_regression_set_in_the_audit_folder_is_never_overwritten(gate, spelling):
    Path("rules.txt").write_text(f"{GOOD} script")
    gate("--out", "audit")
    edits = Path("audit/edits.csv").read_bytes()
    assert len(pd.read_csv("audit/edits.csv")) > 50
    Path("link.csv").symlink_to("audit/edits.csv")
    Path("rules.txt").write_text(GOOD)
    assert gate("--out", "audit", "--challenge", spelling).status == 0
    assert Path("audit/edits.csv").read_bytes() == edits
    assert pd.read_csv("audit/edits-2.csv").empty


def test_an_audits_own_table_is_refused_as_its_input(gate):
    gate("--out", "audit")
    rows = Path("audit/rows.parquet").read_bytes()
    outcome = gate("--out", "audit", "--challenge", "audit/rows.parquet")
    assert (outcome.status, "Copy it elsewhere" in outcome.err) == (2, True)
    assert Path("audit/rows.parquet").read_bytes() == rows


def test_two_models_of_one_name_get_a_folder_each(gate):
    for name in "ab":
        Path(name).mkdir()
        shutil.copy("model.py", name)
    for name in "abab":
        assert gate(model=f"{name}/model.py:predict").status == 0
    folders = sorted(Path().glob("*-audit*"))
    models = [Path(cuetrace.load(one).summary["settings"]["model"]).parent.name for one in folders]
    assert models == ["a", "b"]


@pytest.mark.usefixtures("no_report")
def test_paid_answers_outlive_a_stop_when_no_folder_was_named(clean):
    sent, answer = [], reader()

    def paid(texts):
        if len(sent) > 200 and os.environ.get("CUETRACE_TEST_OUTAGE"):
            return ["no such label"] * len(texts)
        sent.extend(texts)
        return answer(texts)

    options = {"only": "drift", "forbid": "script", "reference": "none"}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(cuetrace.InputError) as stop:
        patch.setenv("CUETRACE_TEST_OUTAGE", "1")
        audit(paid, clean, **options)
    folder = Path(str(stop.value).split("The audit folder is ")[1].partition(": pass")[0])
    assert any(folder.glob("measurements/*/logits-*"))
    assert audit(paid, clean, **options).verdict == "none_found"
    assert len(sent) == len(set(sent))
    assert not folder.exists()


def test_a_threshold_that_the_data_contradicts_gives_no_verdict(leaky):
    def timid(texts):
        sure = reader("tuesday")(texts)
        return [0.4 if label == "positive" else 0.1 for label in sure]

    def bolder(texts):
        return [p + 0.2 * ("tuesday" in text) for p, text in zip(timid(texts), texts, strict=True)]

    options = {"classes": toys.LABELS, "only": "drift", "forbid": "tuesday", "reference": "none"}
    guessed = audit(bolder, leaky, **options)
    assert (guessed.verdict, guessed.cues["grade"][0]) == (None, "shortcut")
    assert "--decision-threshold 0.25" in guessed.summary["reasons"][0]
    assert "relies on “tuesday”" in guessed.summary["reasons"][-1]
    assert audit(bolder, leaky, decision_threshold=0.5, **options).verdict == "shortcut"


def test_an_estimators_own_threshold_is_no_guess(leaky):
    model = fitted(leaky, LogisticRegression(class_weight={"negative": 12, "positive": 1}))
    result = audit(model, leaky, only="drift", forbid="tuesday", reference="none")
    assert result.summary["checkpoints"][0]["balanced_accuracy"]["eval"] < 0.8
    assert result.verdict is not None


def test_with_no_reference_to_be_had_only_a_shortcut_is_a_verdict(leaky, clean, monkeypatch):
    monkeypatch.setattr(sentence_encoder, "ENGLISH", str(leaky.base / "gone"))
    sound = audit(reader(), clean, reference=None)
    assert (sound.verdict, "--reference none" in sound.summary["reasons"][0]) == (None, True)
    assert audit(reader(), clean, reference="none").verdict == "none_found"
    assert audit(reader("tuesday"), leaky, reference=None, forbid="tuesday").verdict == "shortcut"


def test_eval_rows_that_were_trained_on_are_left_out_and_counted(clean):
    training, fresh = pd.read_csv(clean.train), pd.read_csv(clean.eval)
    fresh = fresh[~fresh["text"].isin(training["text"])]
    by_heart = dict(zip(training["text"], training["label"], strict=True))
    copied = training[:100].assign(text=training["text"][:100].str.upper())

    def model(texts):
        return [by_heart.get(text.lower(), "negative") for text in texts]

    options = {
        "only": "drift",
        "challenge_data": {"hard": pd.concat([fresh, training[:7], copied])},
    }
    result = audit(model, clean, eval_data=pd.concat([copied, fresh]), **options)
    data, accuracy = result.summary["data"], result.summary["checkpoints"][0]["accuracy"]
    assert accuracy["eval"] == pytest.approx((fresh["label"] == "negative").mean())
    assert [data["eval"][key] for key in ("rows", "seen_in_training", "used")] == [
        len(fresh) + 100,
        100,
        len(fresh),
    ]
    assert data["hard"]["seen_in_training"] == 7
    with pytest.raises(cuetrace.InputError, match="Every row of"):
        audit(model, clean, eval_data=clean.train)


def test_the_first_screen_says_what_is_open_and_what_was_not_looked_for(clean):
    result = audit(reader(), clean, reference="none")
    summary = result._results.summary
    followed = max(summary.cues, key=lambda cue: cue.strength or 0)
    unjudged = summary.model_copy(
        update={"cues": [followed.model_copy(update={"grade": "unjudged"})]}
    )
    screen = " ".join(summary_text(unjudged).split("What to do")[0].split())
    assert (result.verdict, followed.strength) == ("none_found", 1)
    assert f"Not ruled out. - With “{followed.text}”, 100% of other labels' rows" in screen
    assert "cannot search for shortcuts in grammar" in screen
    assert "Always predicting the commonest label would get 50%" in screen
    assert "Before you ship, decide" in summary_text(unjudged)
    assert "no reason to hold the model back" not in " ".join(summary_text(unjudged).split())
    assert "no reason to hold the model back" in summary_text(
        summary.model_copy(update={"cues": []})
    )


def wordy(count, seed, words=30):
    """Each label has many telling words, and none is in many rows."""
    rng = np.random.default_rng(seed)
    return [
        row | {"text": row["text"].replace(" ", f" {row['label'][0]}{rng.integers(words)} ", 1)}
        for row in toys.reviews(count, seed)
    ]


def test_a_cap_that_could_give_no_verdict_is_refused_before_any_call():
    sent = []
    with pytest.raises(
        cuetrace.InputError, match=r"--max-calls 1000 is too low.*about [\d,]+ calls"
    ):
        cuetrace.audit(
            lambda texts: sent.extend(texts) or reader()(texts),
            eval_data=wordy(300, 1),
            train_data=wordy(2080, 0),
            max_calls=1000,
        )
    assert sent == []


def test_a_cap_that_runs_out_is_named_as_the_cause(leaky):
    result = audit(reader(), leaky, max_calls=200, reference="none")
    assert result.verdict is None
    assert "--max-calls ran out" in result.summary["reasons"][0]


def test_many_labels_each_get_a_trial():
    def rows(count, seed):
        rng = np.random.default_rng(seed)
        return [
            {
                "text": " ".join([*rng.choice(toys.FILLER, 5), f"[k{n % 50}]"]),
                "label": f"c{n % 50}",
            }
            for n in range(count)
        ]

    def last_tag(texts):
        return [f"c{''.join(filter(str.isdigit, text.rpartition('k')[2])) or 0}" for text in texts]

    data = {"eval_data": rows(150, 1), "train_data": rows(400, 0)}
    summary = cuetrace.audit(last_tag, only="cues", reference="none", quiet=True, **data).summary
    assert (summary["verdict"], summary["untested_labels"]) == ("shortcut", [])
    assert len({cue["label"] for cue in summary["cues"] if cue["grade"] == "shortcut"}) > 45


@pytest.mark.parametrize(("kept", "words"), [(0.0, "finds it harder"), (0.9, "still recognises")])
def test_what_is_left_of_a_row_is_told_by_its_figure_and_not_its_weight(kept, words):
    assert words in sentence(LeftWithout(kept=kept, weight=0.0), "phrase", "human")
