import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rules
import torch
import toys
from transformers import AutoModelForSequenceClassification

import cuetrace
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import TrainSettings
from cuetrace.core.types import Examples, Labelled
from cuetrace.cues.family import any_of
from cuetrace.cues.kinds.length import Length
from cuetrace.cues.kinds.slot import Slot
from cuetrace.cues.repairing import repair_rows, row_weights
from cuetrace.training import finetune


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
        assert command("fix", "audit", "--out", "fixed").status == 130
    outcome = command("fix", "audit", "--out", "fixed")
    assert "Resuming from" in outcome.err
    assert outcome.out.startswith("The fix worked")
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
    assert (
        "other cues, data or settings"
        in command("fix", "audit", "--out", "fixed", "--epochs", 2).err
    )
    assert "is inside" in command("fix", "fixed/audit", "--out", "fixed", "--cue", "fine").err
    assert json.loads(Path("fixed/summary.json").read_text()) == found


def test_a_fix_that_did_not_work_says_so(command, leaky):
    data = leaky.data | {"base": None, "eval_data": pd.read_csv(leaky.eval), "train_data": None}
    cuetrace.audit(leaky.last, out="audit", only="cues", **data)
    assert "Pass --train" in command("fix", "audit", "--out", "fixed").err
    flags = ("--train", leaky.train, "--epochs", 1, "--learning-rate", 1e-9)
    outcome = command("fix", "audit", "--out", "fixed", *flags)
    assert outcome.out.startswith("The fix failed")
    assert "still follows “tuesday”" in Path("fixed/report.html").read_text()
    assert "went on from the audited weights" in Path("fixed/summary.md").read_text()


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
    cuetrace.audit("three", out="audit", only="cues", **leaky.data)
    outcome = command("fix", "audit", "--out", "fixed", "--epochs", 5, "--learning-rate", 2e-3)
    assert outcome.out.startswith("The fix worked")


SCRIPT = """
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

rows = pd.read_csv({data!r})
model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(rows["text"], rows["label"])
"""


def test_another_kind_of_model_gets_its_data_and_commands_that_run(command, leaky, tmp_path):
    script = tmp_path / "my model.py"
    script.write_text(SCRIPT.format(data=str(leaky.train)))
    files = ("--eval", leaky.eval, "--train", leaky.train, "--label-map", "eval:negative=negative")
    Path("accepted.txt").write_text("great")
    private = ("--no-examples", "--accept", "accepted.txt")
    command("audit", f"{script}:model", *files, *private, "--out", "the audit")
    outcome = command("fix", "the audit", "--out", "the fix")
    assert "cuetrace trains only transformers models" in outcome.out
    script.write_text(SCRIPT.format(data="the fix/repaired.csv"))
    lines = [line.strip() for line in outcome.out.splitlines() if line.startswith("  cuetrace ")]
    assert [command(*shlex.split(line)[1:]).status for line in lines] == [0, 0]
    assert cuetrace.load("the fix/audit").verdict == "none_found"
    again = cuetrace.load("the fix/audit").summary["settings"]["options"]
    assert (again["examples"], again["accept"]) == (False, ["great"])
    assert all(line in Path("the fix/summary.md").read_text() for line in lines)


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


def test_a_cue_that_cannot_be_edited_gets_a_file_of_weights(command):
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
