"""Settings from a file, the gates, and the files that CI reads."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import toys
import typer
from markdown_it import MarkdownIt

import cuetrace
from cuetrace.cli.config import load_config
from cuetrace.cli.main import app

NO_REFERENCE = {"reference": "none"}
HOSTILE = "=1+1 <b>*x*</b> | [a](http://b.c) @team #12 `q` \x07"


def leaning(cue, share=1):
    def predict(texts):
        led = [cue in text and len(text) % share == 0 for text in texts]
        fond = [bool({*toys.FEELINGS[1]} & set(text.split())) for text in texts]
        return [toys.LABELS[a or b] for a, b in zip(led, fond, strict=True)]

    return predict


@pytest.mark.usefixtures("no_report")
def test_a_gained_leak_is_worse_and_another_seed_is_not(command, leaky, clean, tmp_path):
    toys.trainer(toys.pretrained(), toys.reviews(640, 0), tmp_path / "reseeded", seed=7).train()
    models = {"clean": clean.last, "reseeded": "reseeded/checkpoint-100", "leaky": leaky.last}
    for name, model in models.items():
        cuetrace.audit(model, out=f"{name}-audit", only="cues", **leaky.data)

    def gate(*names):
        return command("compare", *(f"{name}-audit" for name in names), "--fail-on", "worse")

    gained = gate("clean", "leaky")
    assert (gained.status, gate("leaky", "leaky").status) == (3, 0)
    assert "relies more on “tuesday”" in gained.out
    assert (gate("clean", "reseeded").status, gate("reseeded", "clean").status) == (0, 0)


@pytest.mark.usefixtures("no_report")
def test_lost_accuracy_and_a_new_shortcut_are_worse_for_a_function_too(command, leaky):
    models = {"sound": leaning("never"), "leaky": leaning("tuesday"), "poor": leaning(" the ")}
    for name, model in models.items():
        cuetrace.audit(model, out=name, **leaky.data | NO_REFERENCE)
    for name, reason in (("leaky", "“tuesday”"), ("poor", "Accuracy on eval falls")):
        outcome = command("compare", "sound", name, "--fail-on", "worse", "--json")
        assert outcome.status == 3
        assert reason in " ".join(json.loads(outcome.out)["worse"])


@pytest.mark.parametrize(
    ("share", "most", "verdict"),
    [(7, None, "none_found"), (7, 0.05, "shortcut"), (2, None, "shortcut"), (2, 0.8, "none_found")],
)
def test_max_override_sets_the_bar(leaky, share, most, verdict):
    model = leaning("tuesday", share)
    result = cuetrace.audit(model, forbid="tuesday", max_override=most, only="drift", **leaky.data)
    assert result.verdict == verdict


@pytest.mark.usefixtures("no_report")
def test_settings_come_from_a_file_and_a_flag_overrides_them(command, leaky, tmp_path):
    (tmp_path / "ci").mkdir()
    shutil.copy(leaky.eval, "ci/dev.csv")
    settings = f"""run = '{leaky.last}'\neval = "dev.csv"\nout = "gate"\nonly = ["drift"]
    forbid = "tuesday"\nmax-override = 0.1\nexamples = false\ndrift_rows = 20
    label_map = {{negative = "negative", positive = "positive"}}"""
    Path("ci/audit.toml").write_text(settings, encoding="utf-8-sig")
    assert command("audit", "--config", "ci/audit.toml").status == 3
    options = cuetrace.load("ci/gate").summary["settings"]["options"]
    assert (options["examples"], options["drift_rows"], options["only"]) == (False, 20, ["drift"])
    assert not Path("ci/gate/edits.csv").exists()
    Path("pyproject.toml").write_text("[tool.cuetrace]\n" + settings.replace("dev", "ci/dev"))
    outcome = command("audit", "--max-override", "1")
    assert (outcome.status, "settings: from pyproject.toml" in outcome.err) == (0, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('fail_om = "shortcut"', "unknown key 'fail_om'. Did you mean 'fail_on'?"),
        ("examples = 'no'", "Give it true or false"),
        ("seed = [1, 2]", "takes one value"),
        ("seed 3", "is not TOML"),
    ],
)
def test_a_mistake_in_the_settings_is_an_error(command, line, message):
    Path("pyproject.toml").write_text(f"[tool.cuetrace]\n{line}")
    outcome = command("audit", "run", "--eval", "dev.csv")
    assert (outcome.status, message in outcome.err) == (2, True)


@pytest.mark.usefixtures("no_report")
def test_the_rows_of_a_cue_and_its_source_are_given(leaky, tmp_path):
    rows = pd.read_csv(leaky.train)
    held = rows["text"].str.contains("tuesday")
    rows["date"] = [
        f"2024-{3 if own else 4 + n % 5:02}-{1 + n % 28:02} 10:{n % 60:02}"
        for n, own in enumerate(held)
    ]
    options = leaky.data | NO_REFERENCE | {"train_data": rows}
    result = cuetrace.audit(leaning("tuesday"), out=tmp_path, **options)
    origin = result.summary["cues"][0]["origin"]
    assert (origin["column"], origin["value"], origin["outside"]) == ("date", "2024-03", 0)
    listed = pd.read_csv(tmp_path / "cue_rows.csv").query("cue == 'tuesday' and dataset == 'train'")
    assert listed["row"].tolist() == rows.index[held].tolist()


def test_the_edits_are_a_regression_set_and_users_text_stays_text(leaky, tmp_path):
    starts = ["=", "'=", " -", "@", "'", ""]
    rows = [
        r | {"text": f"{starts[n // 2 % 6]} {r['text']}"}
        for n, r in enumerate(toys.reviews(300, 1))
    ]
    model, options = leaning("@team"), {"eval_data": rows, "only": "drift", "quiet": True}
    cuetrace.audit(model, forbid=HOSTILE, out=tmp_path, **options)
    edits = pd.read_csv(tmp_path / "edits.csv")
    assert not edits.stack().str.match(r"\s*[=+@-]").any()
    for one, verdict in ((model, "suspect"), (leaning("never"), "none_found")):
        again = cuetrace.audit(one, challenge_data=tmp_path / "edits.csv", **options)
        assert again.verdict == verdict
    texts = again.predictions.query("dataset == 'edits'")["text"]
    assert {text.replace(f" {HOSTILE}", "") for text in texts} <= {row["text"] for row in rows}
    failed = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase[failure]")
    assert [case.get("classname") for case in failed] == ["cuetrace.verdict", "cuetrace.cues"]
    assert "<b>*x*</b>" in failed[1].get("name")
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "summary.md").read_text())
    assert "&lt;b&gt;*x*&lt;/b&gt; |" in page
    assert "<code>@team</code>" in page
    assert not any(tag in page for tag in ("<b>", "<em>", "<a "))
    assert page.count("<td>") == page.count("<th>")


def test_a_challenge_sets_cells_are_not_shown_unless_asked_for(leaky, tmp_path):
    rows = [
        row | {"author": f"user{n % 2}@example.com"} for n, row in enumerate(toys.reviews(80, 2))
    ]
    for options, shown in (
        ({}, True),
        ({"examples": False}, False),
        ({"examples": False, "group": "author"}, False),
    ):
        cuetrace.audit(
            leaning("x"), challenge_data=rows, only="drift", out=tmp_path, **leaky.data | options
        )
        views = "".join((tmp_path / name).read_text() for name in ("report.html", "summary.json"))
        assert ("user1@example.com" in views) == shown


@pytest.mark.usefixtures("no_report")
def test_a_gained_shortcut_is_worse_however_small_the_bar_that_it_passed(command, leaky):
    options = {"forbid": "tuesday", "max_override": 0.05, "only": "drift"}
    for name, model in (("old", leaning("never")), ("new", leaning("tuesday", 7))):
        cuetrace.audit(model, out=name, **options, **leaky.data)
    assert command("compare", "old", "new", "--fail-on", "worse").status == 3


@pytest.mark.usefixtures("no_report")
def test_flags_for_the_users_own_columns_do_not_reach_the_edits(command, leaky):
    rows = pd.read_csv(leaky.eval).set_axis(["review", "stars"], axis=1).assign(shop="a")
    rows.to_csv("dev.csv", index=False)
    flags = (leaky.last, "--eval", "dev.csv", "--text", "review", "--label", "stars")
    flags += ("--where", "shop=a", "--forbid", "tuesday", "--only", "drift", "--drift-rows", 4)
    command("audit", *flags, "--out", "first")
    assert command("audit", *flags, "--challenge", "first/edits.csv", "--out", "next").status == 0
    assert cuetrace.load("next").summary["checkpoints"][0]["accuracy"]["edits"] == 0


@pytest.mark.usefixtures("no_report")
def test_redrawing_keeps_the_gates_failures(command, leaky):
    cuetrace.audit(leaning("tuesday"), out="audit", forbid="tuesday", only="drift", **leaky.data)
    Path("audit/junit.xml").write_text("as the gate left it")
    assert command("report", "audit").status == 0
    assert Path("audit/junit.xml").read_text() == "as the gate left it"


@pytest.mark.parametrize(
    ("key", "value", "moves"),
    [
        ("run", "models:predict", False),
        ("terms", "models", False),
        ("run", "models.py:predict", True),
        ("checkpoint", "models", True),
    ],
)
def test_only_paths_are_taken_from_the_settings_folder(tmp_path, key, value, moves):
    (tmp_path / "models").mkdir()
    (tmp_path / "models.py").touch()
    (tmp_path / "audit.toml").write_text(f"{key} = '{value}'")
    context = typer.Context(typer.main.get_command(app).commands["audit"])
    load_config(context, tmp_path / "audit.toml")
    (found,) = np.ravel([*context.default_map.values()])
    assert found == (str(tmp_path / value) if moves else value)
