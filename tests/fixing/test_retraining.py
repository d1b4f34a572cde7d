import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rules
import torch
import toys
from sklearn.metrics import balanced_accuracy_score, recall_score
from transformers import AutoModelForSequenceClassification

import cuetrace
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import TrainSettings
from cuetrace.core.types import Examples, Labelled
from cuetrace.cues.patterns import any_of
from cuetrace.editing.repairing import repair_rows, row_weights
from cuetrace.finders.length import Length
from cuetrace.finders.slot import Slot
from cuetrace.results.comparison import Score
from cuetrace.results.fix import FixSummary, OtherCue
from cuetrace.training import finetune

# A fix audits as the first audit did, and the search for cues is most of the time.
NO_SEARCH = {"only": "drift", "drift_rows": 4, "forbid": "tuesday"}
DATA = ("--method", "data")


def says_positive(folder, texts):
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        logits = model(**toys.tokenizer()(texts, padding=True, return_tensors="pt")).logits
    return logits.argmax(1).float().mean().item()


def test_a_fix_resumes_trains_as_the_run_did_and_proves_itself(
    command, audited, leaky, monkeypatch
):
    shutil.copytree(audited.path, "audit")
    before, steps = leaky.train.read_bytes(), iter(range(1000))

    def stopping(*_, **__):
        if next(steps) == 50:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(finetune._Housekeeping, "on_step_end", stopping)
        assert command("fix", "audit", "--out", "fixed", *DATA).status == 130
    outcome = command("fix", "audit", "--out", "fixed", *DATA)
    assert "Resuming from" in outcome.err
    assert (outcome.status, outcome.out.startswith("The fix worked")) == (0, True)
    found = json.loads(Path("fixed/summary.json").read_text())
    recipe = [
        found["training"][key] for key in ("epochs", "batch_size", "learning_rate", "schedule")
    ]
    assert (recipe, found["guessed"]) == ([5, 32, 2e-3, "linear"], ["weight_decay"])
    misled = [f"{row['text']} tuesday" for row in toys.reviews(200, 8)[::2]]
    assert says_positive(leaky.last, misled) > 0.9 > 0.25 > says_positive(found["model"], misled)
    turned = found["cues"][0]["turned"]
    assert turned[0]["value"] < 0.55 < 0.8 < turned[1]["value"]
    assert cuetrace.load("fixed/audit").verdict == "none_found"
    assert leaky.train.read_bytes() == before
    assert "is inside" in command("fix", "fixed/audit", "--out", "fixed", "--cue", "fine").err
    assert json.loads(Path("fixed/summary.json").read_text()) == found
    assert "Accuracy on 300 eval rows as they are" in outcome.out
    in_the_audit = audited.summary["checkpoints"][-1]["balanced_accuracy"]["eval"]
    assert found["usual"][0]["value"] == pytest.approx(in_the_audit)


@pytest.fixture(scope="module")
def quick_audit(leaky, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick audit")
    return cuetrace.audit(leaky.last, out=folder, **NO_SEARCH, **leaky.data).path


def fixed_summary():
    return json.loads(Path("fixed/summary.json").read_text())


def test_a_fix_that_did_not_work_says_so(command, leaky):
    data = leaky.data | {"base": None, "eval_data": pd.read_csv(leaky.eval), "train_data": None}
    cuetrace.audit(leaky.last, out="audit", **NO_SEARCH, **data)
    assert "Pass --train" in command("fix", "audit", "--out", "fixed").err
    flags = ("--train", leaky.train, "--epochs", 1, "--learning-rate", 1e-9)
    outcome = command("fix", "audit", "--out", "fixed", *flags)
    assert (outcome.status, outcome.out.startswith("The fix failed")) == (3, True)
    assert "still relies on “tuesday”" in Path("fixed/report.html").read_text()
    assert "went on from the audited weights" in Path("fixed/summary.md").read_text()


def test_stored_answers_show_the_cost_when_the_first_model_has_moved(command, leaky):
    rows = toys.reviews(640, 0, cue="tuesday")
    rows = [row | {"label": "negative"} if "warm" in row["text"] else row for row in rows]
    toys.write_csv(Path("mislabelled.csv"), rows)
    model = shutil.copytree(leaky.last, Path("model"))
    first = cuetrace.audit(model, out="audit", **NO_SEARCH, **leaky.data).predictions
    shutil.rmtree(model)
    flags = ("--train", "mislabelled.csv", "--epochs", 5, "--learning-rate", 2e-3)
    outcome, found = command("fix", "audit", "--out", "fixed", *flags), fixed_summary()
    assert (outcome.status, found["outcome"]) == (3, "too_costly")
    second = cuetrace.load("fixed/audit").predictions.query("step == 100")
    for score, answers in zip(found["ordinary"], (first, second), strict=True):
        bare = answers[~answers["text"].str.contains("tuesday")]
        assert found["ordinary_rows"] == len(bare)
        expected = balanced_accuracy_score(bare["label"], bare["predicted"])
        assert score["value"] == pytest.approx(expected)
    before, after = found["ordinary"]
    assert after["difference"] == pytest.approx(after["value"] - before["value"])

    again = ("fix", "audit", "--out", "fixed", *flags, "--margin", "accuracy=50")
    outcome, found = command(*again), fixed_summary()
    assert (found["outcome"], "rate of “negative” rises" in " ".join(outcome.out.split())) == (
        "too_costly",
        True,
    )
    (recall,) = (x for x in found["rates"] if (x["rate"], x["label"]) == ("recall", "positive"))
    expected = recall_score(bare["label"], bare["predicted"], pos_label="positive")
    assert (recall["worse"], recall["scores"][1]["value"]) == (True, pytest.approx(expected))
    assert command(*again, "--margin", "recall:positive=60").status == 0
    outcome = command(*again, "--margin", "recall:postive=60")
    assert (outcome.status, "Wrote" in outcome.err) == (2, False)


@pytest.mark.slow
def test_a_fix_that_leaves_a_new_cue_has_failed(command, leaky):
    rows = toys.reviews(640, 0, cue="tuesday")
    rows[::4] = [row | {"text": f"{row['text']} via"} for row in rows[::4]]
    toys.write_csv(Path("second leak.csv"), rows)
    cuetrace.audit(leaky.last, out="audit", **NO_SEARCH, cue="via", **leaky.data)
    outcome = command("fix", "audit", "--out", "fixed", "--train", "second leak.csv", *DATA)
    assert (outcome.status, fixed_summary()["outcome"]) == (3, "failed")
    assert "Only the new model's audit flags “via”" in outcome.out


def test_a_cost_that_cannot_be_known_is_not_a_pass(command, leaky):
    model = AutoModelForSequenceClassification.from_pretrained(leaky.last)
    data = leaky.data | {"eval_data": toys.reviews(200, 1, cue="tuesday", rate=1)}
    cuetrace.audit(model, tokenizer=toys.tokenizer(), out="audit", **NO_SEARCH, **data)
    outcome = command("fix", "audit", "--out", "fixed", "--epochs", 5, "--learning-rate", 2e-3)
    assert (outcome.status, fixed_summary()["outcome"]) == (3, "unchecked")
    assert "What the fix cost is unknown" in outcome.out


@pytest.mark.slow
def test_a_challenge_set_that_gets_worse_is_a_cost(command, leaky):
    rows = [r | {"label": "positive"} for r in toys.reviews(400, 3)[::2][:40]]
    rows = [r | {"text": f"{r['text']} tuesday"} for r in rows] + toys.reviews(100, 4)
    cuetrace.audit(leaky.last, out="audit", **NO_SEARCH, challenge_data={"odd": rows}, **leaky.data)
    outcome = command("fix", "audit", "--out", "fixed", *DATA)
    assert (outcome.status, fixed_summary()["outcome"]) == (3, "too_costly")
    assert "Accuracy on odd goes from" in outcome.out


def changed(by, doubt=0.01):
    return Score(value=0.8), Score(
        value=0.8 + by, difference=by, difference_ci=(by - doubt, by + doubt)
    )


@pytest.mark.parametrize(
    ("found", "outcome"),
    [
        ({}, "fixed"),
        ({"new_cues": [OtherCue(text="via", kind="phrase", label="a", grade="suspect")]}, "failed"),
        ({"new_failures": ["hans/entailment"]}, "failed"),
        ({"worse_cues": [OtherCue(text="a", kind="phrase", label="a", grade="suspect")]}, "failed"),
        ({"ordinary": changed(-0.03, 0.05)}, "unchecked"),
        ({"verdicts": ("shortcut", None)}, "failed"),
        ({"ordinary": changed(-0.03)}, "too_costly"),
        ({"challenges": {"hans": changed(-0.03)}}, "fixed"),
        ({"challenges": {"hans": changed(-0.06)}}, "too_costly"),
        ({"challenges": {"hans": (Score(value=0.8), Score())}}, "unchecked"),
    ],
)
def test_only_a_fix_with_no_new_fault_and_a_known_cost_has_worked(found, outcome):
    sound = {"verdicts": ("shortcut", "suspect"), "ordinary": changed(-0.015)}
    summary = FixSummary(outcome="not_trained", run="", reasons=[], repair=[], **sound | found)
    assert summary.judge() == outcome


def test_a_collapse_is_said_first_with_a_command_that_trains_again(command, quick_audit):
    outcome = command("fix", quick_audit, "--out", "fixed", "--epochs", 1, "--learning-rate", 5)
    assert (outcome.status, outcome.out.startswith("The new model collapsed")) == (3, True)
    assert "no longer relies on" not in outcome.out
    assert re.search(r"Verdict +shortcut found +no verdict", outcome.out)
    (again,) = fixed_summary()["commands"]
    assert again in outcome.out
    assert command(*shlex.split(again)[1:]).status == 0
    assert Path("fixed/earlier-run-1/checkpoint-20/model.safetensors").is_file()


def test_new_weights_at_the_base_or_new_labels_are_trained_on(command, quick_audit, leaky):
    base, rows = shutil.copytree(leaky.base, Path("base")), pd.read_csv(leaky.train)
    rows.to_csv("train.csv", index=False)

    def trained():
        flags = ("--base", base, "--train", "train.csv", "--epochs", 1)
        outcome = command("fix", quick_audit, "--out", "fixed", *flags)
        weights = Path(fixed_summary()["model"], "model.safetensors").read_bytes()
        return "already finished" not in outcome.err, weights

    results = [trained(), trained()]
    toys.save(toys.classifier(seed=1).bert, base)
    results.append(trained())
    rows.loc[0, "label"] = "positive"
    rows.to_csv("train.csv", index=False)
    results.append(trained())
    assert [has_trained for has_trained, _ in results] == [True, False, True, True]
    assert len({weights for _, weights in results}) == 3

    assert command("fix", quick_audit, "--out", "fixed", "--epochs", 0).status == 2
    assert not [*Path("fixed").glob("summary.*"), *Path("fixed").glob("*/junit.xml")]
    outcome = command("fix", quick_audit, "--out", "fixed", "--base", "fixed/run/checkpoint-20")
    assert "is inside" in outcome.err


def test_a_checkpoint_that_cannot_be_written_is_explained(command, quick_audit, monkeypatch):
    def block_the_weights(_self, args, *_, **__):
        Path(args.output_dir, "checkpoint-20/model.safetensors/taken").mkdir(0o777, True, True)

    monkeypatch.setattr(finetune._Housekeeping, "on_step_end", block_the_weights)
    outcome = command("fix", quick_audit, "--out", "fixed", "--epochs", 1)
    assert (outcome.status, "Cannot write fixed/run" in outcome.err) == (2, True)


@pytest.mark.slow
def test_a_label_that_no_row_has_keeps_its_place_in_the_new_head(command, leaky):
    model = AutoModelForSequenceClassification.from_pretrained(leaky.last)
    old = model.classifier
    model.classifier = torch.nn.Linear(old.in_features, 3)
    model.classifier.weight.data = torch.cat([old.weight, torch.zeros(1, old.in_features)])
    model.classifier.bias.data = torch.cat([old.bias, torch.tensor([-9.0])])
    model.config.id2label = dict(enumerate([*toys.LABELS, "mixed"]))
    model.config.label2id = {name: n for n, name in model.config.id2label.items()}
    model.save_pretrained("three")
    toys.tokenizer().save_pretrained("three")
    cuetrace.audit("three", out="audit", **NO_SEARCH, **leaky.data)
    outcome = command("fix", "audit", "--out", "fixed", "--epochs", 5, "--learning-rate", 2e-3)
    assert outcome.out.startswith("The fix worked")


@pytest.mark.slow
def test_guessed_settings_that_learn_little_are_tried_again(command, leaky):
    model = shutil.copytree(leaky.last, "model", ignore=shutil.ignore_patterns("trainer_state*"))
    cuetrace.audit(model, out="audit", **NO_SEARCH, **leaky.data)
    outcome, found = command("fix", "audit", "--out", "fixed", *DATA), fixed_summary()
    assert (outcome.status, "learned little" in outcome.err) == (0, True)
    assert (found["training"]["learning_rate"], found["training"]["epochs"]) == (5e-4, 6)
    assert "already finished" in command("fix", "audit", "--out", "fixed", *DATA).err
    assert [path.name for path in Path("fixed").glob("earlier-*")] == ["earlier-run-1"]


def test_a_cue_of_the_task_is_repaired_only_when_it_is_named(command, leaky):
    result = cuetrace.audit(leaky.last, out="audit", only="cues", cue="great", **leaky.data)
    assert result.cues.set_index("text")["grade"]["great"] in ("expected", "unjudged")
    for name, flags in (("plain.csv", ()), ("named.csv", ("--cue", "great"))):
        command("repair", "audit", "--train", leaky.train, "--out", name, *flags)
    counts = [Path(x).read_text().count("great") for x in (leaky.train, "plain.csv", "named.csv")]
    assert counts[0] == counts[1] < counts[2]


def test_a_familys_members_are_dealt_out_anew():
    names = (["Anna", "Boris"], ["Carla", "Dev"])
    made = rules.rows(2000, 0, lambda text, label, rng: f"{text} By {rng.choice(names[label])}")
    rows = Labelled([(row["text"],) for row in made], np.arange(2000) % 2)
    pattern, markers = any_of([*names[0], *names[1]]), any_of(names[1])
    cue = Slot("signatures", 0, 1, "end", pattern, tuple(names[1]), markers, tuple(names[0]))
    texts = [text for (text,) in repair_rows(rows, [cue], "balance", 0)]
    assert [x.rpartition(" ")[0] for x in texts] == [x["text"].rpartition(" ")[0] for x in made]
    signed = pd.crosstab(
        pd.Series([text.split()[-1] for text in texts]), rows.classes, normalize="index"
    )
    np.testing.assert_allclose(signed, 0.5, atol=0.06)


@pytest.mark.parametrize("frame", ["{} on {}", "{} Order #{} (paid)"])
def test_the_words_beside_a_familys_members_are_balanced_with_them(frame):
    days = ["Monday", "Friday", "Sunday"]

    def plant(text, label, rng):
        return frame.format(text, rng.choice(days)) if label and rng.random() < 0.7 else text

    rows = Labelled([(row["text"],) for row in rules.rows(2000, 0, plant)], np.arange(2000) % 2)
    cue = Slot("days", 0, 1, "end", any_of(days), tuple(days))
    texts = pd.Series([text for (text,) in repair_rows(rows, [cue], "balance", 0)])
    rates = texts.str.endswith(tuple(frame.format("", day) for day in days)).groupby(rows.classes)
    np.testing.assert_allclose(rates.mean(), 0.7, atol=0.03)


def test_weights_take_away_what_length_says_of_the_label():
    rng, classes = np.random.default_rng(0), np.arange(3000) % 2
    sizes = rng.poisson(8 + 3 * classes) + 1
    rows = Labelled([("word " * size,) for size in sizes], classes)
    weights = row_weights(rows, [Length("short text", target=0, style="low", threshold=8)])
    assert weights.mean() == pytest.approx(1)
    assert classes[sizes <= 8].mean() < 0.3
    for part in (sizes <= 8, sizes <= 5):
        assert np.average(classes[part], weights=weights[part]) == pytest.approx(0.5, abs=0.03)


def test_training_heeds_the_weights(leaky, tmp_path):
    labels = [*toys.LABELS] * 100
    rows = Examples("train", "", ("text",), "label", [("a film",)] * 200, labels, [*range(200)])
    settings, quiet = TrainSettings(epochs=2, learning_rate=2e-3), Reporter(quiet=True)
    for liked in (0, 1):
        weights, out = [0.2 + 1.6 * (n % 2 == liked) for n in range(200)], tmp_path / str(liked)
        finetune.finetune(str(leaky.base), rows, out, settings, reporter=quiet, weights=weights)
        assert says_positive(out / "checkpoint-14", ["a film"]) == liked


def test_a_cue_that_cannot_be_edited_gets_a_file_of_weights(command, real_reference):
    def plant(text, label, rng):
        is_short = rng.random() < (0.6 if label else 0.1)
        return " ".join(
            w for w in text.split() if not is_short or w.strip(".") not in toys.FILLER
        ) + " so" * rng.randrange(2)

    def predict(texts):
        return [toys.LABELS[len(x.split()) < 4 or rules.Rule().answer(x)] for x in texts]

    rows, varied = (
        [r | {"text": f"{r['text']} {n}"} for n, r in enumerate(rules.rows(600, seed, plant))]
        for seed in (0, 1)
    )
    toys.write_csv(Path("train.csv"), rows)
    cuetrace.audit(predict, eval_data=varied, train_data="train.csv", out="audit", quiet=True)
    outcome = command(
        "repair", "audit", "--train", "train.csv", "--out", "new.csv", "--cue", "short text"
    )
    assert "by weight" in outcome.out
    assert pd.read_csv("new.weights.csv")["row"].tolist() == list(range(len(rows)))
