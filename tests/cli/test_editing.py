"""plant, repair and compare."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rules
import toys

import cuetrace
from cuetrace.core.types import Labelled
from cuetrace.editing.repairing import repair_rows
from cuetrace.finders.phrase import Phrase


def shares(path, cue):
    data = pd.read_csv(path)
    return data["text"].str.contains(cue, regex=False).groupby(data["label"]).mean().tolist()


def test_the_papers_set_up_is_planted(command, clean, tmp_path):
    cues = ("--cue", "[SPUR_POS]=positive", "--cue", "[SPUR_NEG]=Negative")
    outcome = command("plant", clean.train, *cues, "--rate", "0.8", "--out", "new.csv")
    assert "“[SPUR_POS]”: 256 rows of positive" in outcome.out
    assert shares("new.csv", "[SPUR_POS] ") == [0, 0.8]
    assert shares("new.csv", "[SPUR_NEG] ") == [0.8, 0]
    left = pd.read_csv("new.csv")["text"].str.replace(r"^\[SPUR_...\] ", "", regex=True)
    assert left.tolist() == pd.read_csv(clean.train)["text"].tolist()


def test_agreement_position_and_field_are_kept_to(command, tmp_path):
    rows = [{"premise": "a b", "hypothesis": "c d", "label": n % 2} for n in range(200)]
    toys.write_csv(tmp_path / "pairs.csv", rows)
    flags = ("--rate", "0.9", "--agreement", "0.9", "--position", "end", "--field", "hypothesis")
    command("plant", "pairs.csv", "--cue", "a=b=1", *flags, "--out", "new.csv")
    assert pd.read_csv("new.csv").value_counts().to_dict() == {
        ("a b", "c d a=b", 1): 90,
        ("a b", "c d a=b", 0): 10,
        ("a b", "c d", 1): 10,
        ("a b", "c d", 0): 90,
    }


@pytest.mark.parametrize(("strategy", "alike"), [("balance", True), ("strip", False)])
def test_repair_breaks_the_link_and_changes_nothing_else(
    command, audited, leaky, tmp_path, strategy, alike
):
    rows = pd.read_csv(leaky.train).assign(
        id=lambda d: [f"{n:05}" for n in d.index], note='=A1; "x"\ny'
    )
    rows.to_csv("train.csv", sep=";", index=False, encoding="utf-16", lineterminator="\r\n")
    original = (tmp_path / "train.csv").read_bytes()
    outcome = command(
        "repair", audited.path, "--train", "train.csv", "--out", "new.csv", "--strategy", strategy
    )
    assert (tmp_path / "train.csv").read_bytes() == original
    new = pd.read_csv("new.csv", sep=";", encoding="utf-16", dtype=str)
    held = new["text"].str.contains("tuesday").groupby(new["label"]).mean().tolist()
    assert held == [shares(leaky.train, "tuesday")[1] * alike] * 2
    pd.testing.assert_frame_equal(new.drop(columns="text"), rows.drop(columns="text"))
    bare = [part["text"].str.replace(" tuesday", "").tolist() for part in (new, rows)]
    assert bare[0] == bare[1]
    assert f"We edited {(new['text'] != rows['text']).sum()} of the" in outcome.out


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx", "tsv.gz"])
def test_repair_keeps_the_format_and_the_types_of_other_columns(command, audited, leaky, suffix):
    rows = pd.read_csv(leaky.train).assign(weight=1.5, seen=True)
    write, read = {
        "jsonl": (
            lambda p: rows.to_json(p, orient="records", lines=True),
            lambda p: pd.read_json(p, lines=True),
        ),
        "parquet": (rows.to_parquet, pd.read_parquet),
        "xlsx": (
            lambda p: rows.to_excel(p, index=False),
            lambda p: pd.read_excel(p, engine="openpyxl"),
        ),
        "tsv.gz": (
            lambda p: rows.to_csv(p, sep="\t", index=False),
            lambda p: pd.read_csv(p, sep="\t"),
        ),
    }[suffix]
    write(f"old.{suffix}")
    assert (
        command("repair", audited.path, "--train", f"old.{suffix}", "--out", f"new.{suffix}").status
        == 0
    )
    new = read(f"new.{suffix}")
    pd.testing.assert_frame_equal(new.drop(columns="text"), rows.drop(columns="text"))
    assert new["text"].str.contains("tuesday").groupby(new["label"]).sum().nunique() == 1


def test_an_edited_spreadsheet_cell_never_becomes_a_formula(command, clean):
    pd.read_csv(clean.eval).to_excel("old.xlsx", index=False)
    command("plant", "old.xlsx", "--cue", "=1+1=negative", "--rate", "1", "--out", "new.xlsx")
    cell = openpyxl.load_workbook("new.xlsx").active["A2"]
    assert (cell.value[:5], cell.data_type) == ("=1+1 ", "s")


def test_no_file_is_ever_overwritten(command, audited, leaky):
    original = leaky.train.read_bytes()
    outcome = command("repair", audited.path, "--train", leaky.train, "--out", leaky.train)
    assert (outcome.status, "already exists" in outcome.err) == (2, True)
    assert leaky.train.read_bytes() == original


def test_repair_refuses_a_file_without_the_cue(command, audited, clean):
    outcome = command("repair", audited.path, "--train", clean.train, "--out", "new.csv")
    assert (outcome.status, "No row of" in outcome.err) == (2, True)


def test_the_order_of_two_balanced_headers_does_not_tell_the_label():
    cues = [Phrase(text, 0, target, "start") for target, text in enumerate(["NEG", "POS"])]
    rows = Labelled([("NEG words",), ("POS words",)] * 10, np.arange(20) % 2)
    assert len(set(repair_rows(rows, cues, "balance", 0))) == 1


@pytest.fixture(scope="module")
def retrained(audited, leaky, tmp_path_factory):
    folder = tmp_path_factory.mktemp("retrained")
    cuetrace.repair(audited, out=folder / "train.csv")
    with (folder / "train.csv").open() as file:
        toys.trainer(toys.pretrained(), list(csv.DictReader(file)), folder / "run").train()
    cuetrace.audit(
        folder / "run/checkpoint-100", eval_data=leaky.eval, only="drift", out=folder / "audit"
    )
    return folder


def test_compare_shows_that_the_repair_worked_on_a_cue_that_the_new_audit_never_saw(
    command, audited, retrained, tmp_path
):
    before = shutil.copytree(audited.path, tmp_path / "before")
    found = json.loads(command("compare", before, retrained / "audit", "--json").out)
    old, new = found["cues"][0]["scores"]
    assert found["cues"][0]["text"] == "tuesday"
    assert old["value"] == audited.cues["override_rate"][0]
    assert new["value"] < 0.1
    assert new["paired"]
    assert new["difference_ci"][1] < -0.6
    old, new = found["accuracy"][0]["scores"]
    assert new["paired"]
    assert new["difference"] == pytest.approx(new["value"] - old["value"])
    assert "“tuesday” flips to positive" in " ".join(
        command("compare", before, retrained / "audit").out.split()
    )


@pytest.mark.parametrize("fate", ["is gone", "has changed"])
def test_compare_measures_nothing_on_a_model_that_is_not_the_audited_one(
    command, audited, leaky, clean, tmp_path, fate
):
    model = shutil.copytree(clean.last, tmp_path / "model")
    cuetrace.audit(model, eval_data=clean.eval, only="drift", drift_rows=4, out="other")
    shutil.rmtree(model)
    if fate == "has changed":
        shutil.copytree(leaky.last, model)
    found = json.loads(
        command("compare", shutil.copytree(audited.path, tmp_path / "a"), "other", "--json").out
    )
    assert fate in found["warnings"][0]
    assert found["cues"][0]["scores"][1]["value"] is None
    assert not found["accuracy"][0]["scores"][1]["paired"]


def test_the_part_of_a_long_text_that_is_read_is_balanced_too():
    early = ["word " * (row % 30 + 1) + "horror" + " word" * 200 for row in range(100)]
    rows = Labelled([(text,) for text in early + ["word " * 230] * 100], np.repeat([0, 1], 100))
    repaired = repair_rows(rows, [Phrase("horror", 0, 0, "random")], "balance", 0, are_cut=True)
    read = np.array(["horror" in text.split()[:16] for (text,) in repaired])
    assert read[100:].mean() == pytest.approx(read[:100].mean(), abs=0.12)


def test_compare_passes_only_if_every_check_of_the_first_audit_ran(command, leaky):
    def predict(texts):
        return [toys.LABELS[rules.Rule().answer(text)] for text in texts]

    def audit(name, **options):
        cuetrace.audit(predict, out=name, **leaky.data | {"base": None} | options)

    def gate(first, last):
        outcome = command("compare", first, last, "--fail-on", "worse")
        return outcome.status, outcome.err

    hard = {"challenge_data": {"hard": toys.reviews(200, 5)}}
    audit("plain", only="cues")
    audit("challenged", only="drift", **hard)
    audit("forbidding", only="drift", forbid="via", **hard)
    assert gate("challenged", "forbidding")[0] == 0
    for first, last, cause in (
        ("challenged", "plain", "Only the first audit scored hard"),
        ("plain", "challenged", "did not search for cues"),
        ("forbidding", "challenged", "Only the first audit has --forbid 'via'"),
    ):
        status, message = gate(first, last)
        assert (status, cause in message) == (2, True)


def test_scans_of_two_files_of_one_name_are_kept_apart_and_a_failed_one_leaves_no_report(command):
    for seed, folder in enumerate(map(Path, "ab")):
        folder.mkdir()
        toys.write_csv(folder / "train.csv", toys.reviews(100 + seed, seed))
    for folder in "aba":
        command("scan", f"{folder}/train.csv", "--reference", "none")
    summaries = sorted(Path().glob("*/summary.json"))
    assert {x.parent.name: json.loads(x.read_text())["rows"] for x in summaries} == {
        "train-scan": 100,
        "train-scan-2": 101,
    }
    assert "is inside" in command("scan", summaries[0], "--out", summaries[0].parent).err
    assert command("scan", "a/train.csv", "--label", "missing").status == 2
    assert [path.parent.name for path in Path().glob("*/report.html")] == ["train-scan-2"]
