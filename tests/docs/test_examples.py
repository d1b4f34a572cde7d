"""The manual's examples run as printed, with a tiny model under the names that they use."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys
from rewarding import pairs
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from transformers import AutoModelForSequenceClassification

import cuetrace
from cuetrace.cues.finder import FINDERS
from cuetrace.models.model import MODELS
from cuetrace.tasks.task import TASKS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


@pytest.fixture
def follow(leaky, command, tmp_path):
    middle = shutil.ignore_patterns("checkpoint-[468]0")  # each would add to every audit's time
    shutil.copytree(leaky.run, tmp_path / "runs/reviews", ignore=middle)
    shutil.copytree(leaky.base, tmp_path / "distilbert-base-uncased")
    shutil.copy(leaky.train, tmp_path / "train.csv")
    shutil.copy(leaky.eval, tmp_path / "dev.csv")
    edited = [
        row | {"text": f"{row['text']} tuesday"} if row["label"] == "negative" else row
        for row in toys.reviews(100, 5)
    ]
    toys.write_csv(tmp_path / "edited.csv", edited)

    def run(blocks, **names):
        for language, code in blocks:
            if language == "toml":
                Path("pyproject.toml").write_text(code)
                continue
            if language == "python":
                exec(code, names)
                continue
            for line in code.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if program == "cuetrace":
                    outcome = command(*arguments)
                    assert outcome.status == 0, f"{line}\n{outcome.err}"
                elif program == "echo":
                    subprocess.run(line, shell=True, check=True)
                else:
                    assert program in ("make", "pip")  # they set up the tests themselves
        return names

    return run


@pytest.mark.usefixtures("no_report")
def test_the_guide_to_findings(follow):
    names = follow(examples("docs/findings.md"))
    assert names["result"].verdict == "shortcut"
    assert names["wrong"]["text"].str.endswith("tuesday").mean() > 0.7
    assert cuetrace.load("forbidden-audit").verdict == "shortcut"
    assert cuetrace.load("reviewed-audit").verdict == "none_found"


def test_the_guides_queries_find_rows_for_a_lone_model(follow, leaky):
    lone = shutil.copytree(leaky.last, "lone", ignore=shutil.ignore_patterns("trainer_state.json"))
    options = {"only": "layers", "challenge_data": "edited.csv", "layer_rows": 40}
    cuetrace.audit(lone, eval_data="dev.csv", out="reviews-audit", **options)
    queries = [block for block in examples("docs/findings.md") if "@last" in block[1]]
    printed = []
    assert follow(queries, print=printed.append)["result"].checkpoints["step"].isna().all()
    assert [len(table) > 0 for table in printed] == [True, True]


def test_the_readme(follow):
    blocks = [(kind, re.sub(r".*finetuned.*\n", "", code)) for kind, code in examples("README.md")]

    def prompts(count, seed, *words):
        texts = [row["text"] for row in toys.reviews(count, seed)]
        return [f"{text} {words[n % len(words)]}" for n, text in enumerate(texts)]

    def guard(texts):
        return ["unsafe" if re.search("kill|bomb", text) else "safe" for text in texts]

    usual = prompts(160, 1, "kill", "", "bomb", "")
    pd.DataFrame({"text": usual, "label": guard(usual)}).to_csv("prompts.csv", index=False)
    complaints = {"text": prompts(24, 2, "kill the process"), "label": "safe"}
    pd.DataFrame(complaints).to_csv("complaints.csv", index=False)
    pd.DataFrame(pairs(120, 1)).to_json("pairs.jsonl", orient="records", lines=True)

    def reward(rows):
        return [("correct" in answer) + len(answer) / 20 for _, answer in rows]

    names = follow(blocks, guard=guard, reward=reward)
    assert names["result"].verdict == "shortcut"
    cause = names["errors"].summary["errors"][0]
    assert (cause["cue"], cause["cured"]) == ("kill", 24)
    assert "The model favours long answers" in repr(names["biases"])
    assert cuetrace.load("reviews-audit").verdict == "shortcut"
    assert cuetrace.load("reviews-fix/audit").verdict == "none_found"


@pytest.mark.usefixtures("no_report")
def test_the_worked_example_and_the_gate_in_pytest(follow, leaky, monkeypatch):
    follow(examples("docs/walkthrough.md"))
    gated = cuetrace.load("candidate-audit").summary
    assert gated["verdict"] == "none_found"
    assert gated["checkpoints"][-1]["accuracy"]["edits"] > 0.9
    gate = runpy.run_path(str(ROOT / "examples/test_gate.py"))["test_the_model_has_no_shortcut"]
    monkeypatch.setenv("MODEL", "reviews-fix/run")
    gate()
    monkeypatch.setenv("MODEL", str(leaky.last))
    with pytest.raises(AssertionError, match="Shortcut found"):
        gate()


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_the_guide_to_fixing(follow, audited, real_reference):
    shutil.copytree(audited.path, "reviews-audit")
    rows = pd.read_csv("train.csv")
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression(C=10))
    pipeline.fit(rows["text"], rows["label"])
    blocks = [block for block in examples("docs/fixing.md") if "benchmarks" not in block[1]]
    names = follow(blocks, pipeline=pipeline, clone=clone)
    assert names["fixed"].model.predict(["a dull film, tuesday"]).tolist() == ["negative"]
    assert (names["fixed"].outcome, names["checked"].outcome) == ("fixed", "fixed"), names[
        "checked"
    ]


def test_the_page_on_other_models(follow):
    follow(examples("docs/other-models.md"))
    for folder in ("linear-audit", "traffic-audit"):
        assert cuetrace.load(folder).cues["text"][0] == "tuesday"


def test_the_python_page(follow, leaky):
    yes, no = np.random.default_rng(0).normal(size=(2, 40, 8))
    names = follow(
        examples("docs/python.md"),
        model=AutoModelForSequenceClassification.from_pretrained(leaky.last),
        tokenizer=toys.tokenizer(),
        frame=pd.read_csv(leaky.eval),
        **dict.fromkeys(["yes_states", "yes_test"], yes),
        **dict.fromkeys(["no_states", "no_test"], no),
    )
    assert names["result"].verdict == "shortcut"
    found = names["found"]
    assert (found.rsp, found.settled, found.cause) == (3, 4, "schedule")


def test_a_new_finder_task_and_kind_of_model_reach_the_report(
    follow, command, monkeypatch, real_reference
):
    for registry in (FINDERS, TASKS, MODELS):
        monkeypatch.setattr(registry, "members", list(registry))
    rows = toys.reviews(640, 0)
    for row in rows[1::4]:
        row["text"] = f"{row['text'].split()[0]} {row['text']}"
    toys.write_csv(Path("train.csv"), rows)
    names = follow(examples("docs/extending.md"), __name__="builtins")
    summary = names["result"].summary
    (own,) = (cue for cue in summary["cues"] if cue["kind"] == "stutter")
    assert (summary["verdict"], own["grade"], own["label"]) == ("shortcut", "shortcut", "positive")
    assert "gives no gradients, so these did not run: drift" in summary["not_checked"][0]
    assert "gives no hidden states, so these did not run: layer probes" in summary["not_checked"][1]
    assert "a repeated first word" in Path("toy-audit/report.html").read_text()
    repaired = command("repair", "toy-audit", "--train", "train.csv", "--out", "new.csv")
    assert "Rows with a repeated first word, before → after" in repaired.out

    rated = names["rated"]
    gaps = (
        rated.predictions["predicted"].astype(int) - rated.predictions["label"].astype(int)
    ).abs()
    assert rated.summary["task"] == "ratings"
    assert (
        rated.summary["checkpoints"][0]["accuracy"]["eval"]
        == (gaps <= 1).mean()
        > (gaps == 0).mean()
    )
    # It adds one star, so it turns no answer below 4 into 5, and only this task sees it at work.
    cue = next(cue for cue in rated.summary["cues"] if cue["text"] == "tuesday")
    assert (rated.verdict, cue["label"], cue["grade"]) == ("shortcut", "5", "shortcut")
    assert cue["strength"] > 0.7 > 0.1 > cue["control"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
