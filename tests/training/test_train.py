import json
from collections import Counter

import pandas as pd
import pytest
import torch
import toys
from safetensors.torch import load_file
from transformers import AutoTokenizer

from cuetrace.training import finetune

pytestmark = pytest.mark.usefixtures("no_report")

FAST = ("--learning-rate", "2e-3", "--max-length", "32")


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_run_with_a_holdout_is_audited_and_can_be_audited_again(command, leaky, tmp_path):
    outcome = command(
        "train", leaky.base, "--train", leaky.train, "--holdout", "0.3", "--out", "run", *FAST
    )
    assert outcome.out.strip().startswith("Shortcut found")
    kept, held = (records(tmp_path / "run" / name) for name in ("train.jsonl", "eval.jsonl"))
    assert (len(kept), len(held)) == (448, 192)
    assert not {row["text"] for row in kept} & {row["text"] for row in held}
    again = command(
        "audit",
        "run",
        "--eval",
        "run/eval.jsonl",
        "--train",
        "run/train.jsonl",
        *("--only", "drift", "--drift-rows", "4", "--forbid", "tuesday", "--json"),
    )
    assert json.loads(again.out)["verdict"] == "shortcut"
    assert "cut at 32 tokens (from cuetrace-run.json)" in again.err


def test_a_resumed_run_ends_with_the_same_weights(command, leaky, tmp_path, monkeypatch):
    arguments = (
        "train",
        leaky.base,
        "--train",
        leaky.train,
        "--eval",
        leaky.eval,
        "--no-audit",
        *FAST,
    )
    command(*arguments, "--out", "whole")

    def stop(_self, _args, state, *_rest, **_more):
        if state.global_step == 30:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(finetune._Housekeeping, "on_step_end", stop)
        assert command(*arguments, "--out", "broken").status == 130
    (tmp_path / "broken/checkpoint-40").mkdir()  # as a kill in the middle of a save leaves it
    assert "Resuming from broken/checkpoint-20" in command(*arguments, "--out", "broken").err
    whole, resumed = (
        load_file(f"{name}/checkpoint-60/model.safetensors") for name in ("whole", "broken")
    )
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    assert "already finished" in command(*arguments, "--out", "broken").err
    assert "differs in 'epochs'" in command(*arguments, "--out", "broken", "--epochs", "4").err


def test_rows_can_be_limited_mixed_and_dropped(command, leaky, tmp_path):
    rows = toys.reviews(200, 0)
    toys.write_csv(tmp_path / "three.csv", rows + [row | {"label": "neutral"} for row in rows[:50]])
    extra = [
        {"sentence": "via app " + r["text"], "class": r["label"][:3]} for r in toys.reviews(90, 7)
    ]
    toys.write_csv(tmp_path / "extra.csv", extra)
    mix = ("--mix", "extra.csv", "--mix-rows", "40", "--label-map", "mix:neg=negative,pos=positive")
    data = (
        "--train",
        "three.csv",
        "--eval",
        "three.csv",
        "--drop-label",
        "neutral",
        "--train-rows",
        "60",
    )
    outcome = command(
        "train",
        leaky.base,
        *data,
        *mix,
        "--add-token",
        "[SPUR]",
        "--epochs",
        "1",
        "--no-audit",
        "--out",
        "run",
        *FAST,
    )
    assert outcome.status == 0
    trained = Counter(
        (r["label"], r["text"].startswith("via app")) for r in records(tmp_path / "run/train.jsonl")
    )
    assert trained == {
        (label, mixed): 20 if mixed else 30 for label in toys.LABELS for mixed in (True, False)
    }
    assert len(records(tmp_path / "run/eval.jsonl")) == 200
    assert len(AutoTokenizer.from_pretrained("run/checkpoint-4").tokenize("[SPUR] film")) == 2


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ((), "either --eval DATA or --holdout"),
        (("--eval", "numbers.csv"), "Say which is which"),
        (("--holdout", "20"), "not a fraction"),
        (("--eval", "odd.csv"), "cannot match the labels 'odd'"),
        (("--holdout", "0.2", "--train-rows", "9999"), "Lower --train-rows"),
        (("--holdout", "0.2", "--drop-label", "neutral"), "no label of the data"),
        (("--holdout", "0.2", "--drop-label", "negative"), "only the label"),
        (("--holdout", "0.2", "--epochs", "0"), "--epochs"),
    ],
)
def test_bad_settings_stop_before_training(command, leaky, tmp_path, extra, message):
    pd.read_csv(leaky.eval).replace({"negative": "0", "positive": "1"}).to_csv(
        "numbers.csv", index=False
    )
    pd.read_csv(leaky.eval).replace("negative", "odd").to_csv("odd.csv", index=False)
    outcome = command("train", leaky.base, "--train", leaky.train, "--out", "run", *extra)
    assert (outcome.status, message in outcome.err) == (2, True)
    assert not (tmp_path / "run").exists()


def test_labels_numbered_from_one_are_trained_and_scored_as_themselves(command, leaky, tmp_path):
    pd.read_csv(leaky.train).replace({"negative": "1", "positive": "2"}).to_csv(
        "stars.csv", index=False
    )
    data = ("--train", "stars.csv", "--holdout", "0.2")
    command("train", leaky.base, *data, "--out", "run", *FAST)
    summary = json.loads((tmp_path / "run/audit/summary.json").read_text())
    assert summary["checkpoints"][-1]["accuracy"]["eval"] > 0.8
