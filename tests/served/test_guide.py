"""The guide runs as printed, with a server of the tests in the place of each one that it names."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import toys
from rewarding import pairs

import cuetrace

GUIDE = (Path(__file__).parents[2] / "docs/served-models.md").read_text()


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("number", [0, 1, 2, pytest.param(3, marks=pytest.mark.slow)])
def test_each_example(server, command, number):
    toys.write_csv(Path("train.csv"), toys.reviews(200, 0, cue="tuesday"))
    toys.write_csv(Path("dev.csv"), toys.reviews(120, 1, cue="tuesday"))
    Path("pairs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in pairs(80, 1)))
    examples = re.findall(r"^```(sh|python)\n(.*?)^```", GUIDE, re.S | re.M)
    assert len(examples) == 4
    language, code = examples[number]
    code = re.sub(r"https?://[^/\s]+", server.url, code).replace("\\\n", "")
    server.batch_limit = 32
    if "judge" in code:
        server.reply = lambda text: "AB"["correct" in text.split("Answer B")[1]]
    if language == "python":
        exec(code, {})
        return
    *setting_up, line = code.splitlines()
    subprocess.run("\n".join(setting_up), shell=True, check=True)
    outcome = command(*shlex.split(line)[1:], "--reference", "none")
    assert outcome.status == 0, outcome.err
    found = cuetrace.load(line.split()[-1])
    expected = "the first position" if "judge" in code else "tuesday"
    assert (found.verdict, found.cues["text"][0]) == ("shortcut", expected)
