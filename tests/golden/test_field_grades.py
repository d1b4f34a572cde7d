"""The field benchmark stores each cue's evidence, so its grades can be checked with no model."""

import json
from pathlib import Path

import pytest

from cuetrace.grading.weights import grade, weighed
from cuetrace.results.evidence import read_evidence

RESULTS = sorted((Path(__file__).parents[2] / "benchmarks/field/results").glob("*.json"))


def stored_cues(path):
    audits = json.loads(path.read_text())
    names = [name for name in audits if name.startswith("seed") or name == "with base"]
    return [cue for name in names for cue in audits[name]["cues"]]


def test_the_benchmark_holds_every_grade():
    grades = {cue["grade"] for path in RESULTS for cue in stored_cues(path)}
    assert grades == {"shortcut", "suspect", "unjudged", "expected"}


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_stored_evidence_gives_the_stored_grades_and_weights(path):
    for cue in stored_cues(path):
        found = [read_evidence(one) for one in cue["evidence"]]
        assert grade(found) == cue["grade"], cue["text"]
        for stored, now in zip(cue["evidence"], weighed(found), strict=True):
            if "weight" in stored:
                assert now.weight == pytest.approx(stored["weight"], abs=0.02), cue["text"]
