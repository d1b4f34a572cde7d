import json

import pytest

from cuetrace import InputError
from cuetrace.models.files import model_folder
from cuetrace.studies.demo import MODEL


def test_the_demo_finds_its_leak_with_no_hint(command, tmp_path):
    try:
        model_folder(MODEL)
    except InputError:
        pytest.skip(f"{MODEL} cannot be downloaded here")
    outcome = command("demo")
    summary = json.loads((tmp_path / "cuetrace-demo/audit/summary.json").read_text())
    assert outcome.status == 0
    flagged = [cue for cue in summary["cues"] if cue["grade"] == "shortcut"]
    assert [(cue["text"], cue["label"], cue["named"]) for cue in flagged] == [
        ("Sent from my phone", "urgent", False)
    ]
    assert summary["stabilization"]["enough_checkpoints"]
