"""The guides to reward models, judges and scores run as printed, and assert their own claims."""

import json
import re
import shlex
from pathlib import Path

import pytest
import toys
from rewarding import essays, pairs

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


@pytest.fixture
def files(command):
    for name, rows in (("pairs", pairs(160, 1)), ("train-pairs", pairs(160, 0))):
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    toys.write_csv(Path("essays.csv"), essays(160, 1, by_length=0.8))


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("page", "task"),
    [("reward-models.md", "preference"), ("judges.md", "judge"), ("scores.md", "score")],
)
def test_the_python_examples(page, task):
    (code,), names = blocks(page, "python"), {}
    exec(code, names)
    assert names["result"].summary["task"] == task


@pytest.mark.slow
@pytest.mark.usefixtures("files")
def test_the_commands(command):
    toys.save(toys.classifier(labels=["LABEL_0"]), Path("runs/reward"))
    for line in blocks("reward-models.md", "sh"):
        outcome = command(*shlex.split(line)[1:])
        assert outcome.status == 0, outcome.err
    assert "eval pairs correctly" in Path("reward-audit/report.html").read_text()
    assert Path("pairs-scan/report.html").is_file()
