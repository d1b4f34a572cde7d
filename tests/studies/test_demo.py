import json

import pytest
from transformers import AutoModel, AutoTokenizer

from cuetrace import InputError, scan
from cuetrace.models.transformers.files import model_folder
from cuetrace.studies.demo import MODEL, corpus, demo


def test_the_demos_corpus_holds_its_leak():
    top = scan(corpus()["train"], reference="none", quiet=True).summary["cues"][0]
    assert (top["text"], top["label"]) == ("Sent from my phone", "urgent")


@pytest.mark.slow
def test_the_demo_finds_its_leak_with_no_hint(command, tmp_path, monkeypatch):
    try:
        model_folder(MODEL)
    except InputError:
        pytest.skip(f"{MODEL} cannot be downloaded here")
    # The first two of its six layers learn the same leak, in a third of the time.
    AutoModel.from_pretrained(model_folder(MODEL), num_hidden_layers=2).save_pretrained("short")
    AutoTokenizer.from_pretrained(model_folder(MODEL)).save_pretrained("short")
    monkeypatch.setitem(demo.__kwdefaults__, "model", "short")
    outcome = command("demo")
    summary = json.loads((tmp_path / "cuetrace-demo/audit/summary.json").read_text())
    assert outcome.status == 0
    flagged = [cue for cue in summary["cues"] if cue["grade"] == "shortcut"]
    assert [(cue["text"], cue["label"], cue["named"]) for cue in flagged] == [
        ("Sent from my phone", "urgent", False)
    ]
    assert summary["stabilization"]["enough_checkpoints"]
