"""Word overlap in an NLI model: the repair and the head of `fix`, without its two audits.

No HANS row is trained on. The strength of the head's penalty was set on HANS's training split.
"""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Labelled
from cuetrace.editing.repairing import row_weights
from cuetrace.finders.overlap import Overlap
from cuetrace.fixing.heads.readout import Readout
from cuetrace.fixing.heads.solving import Problem
from cuetrace.models.model import open_target
from cuetrace.results.measurements import Measurements

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
"""Trained on MNLI and SNLI. One that a CPU trains from the start stays at chance on HANS."""
_REAL, _MADE = 900, 400
_HEADS = (("weights alone", 0, 10), ("with made rows", 1, 10))
_SCORED = {"hans/heuristics_evaluation_set.sample.txt": 1000, "mnli/dev_mismatched.tsv": 600}


def read(file: Path) -> pd.DataFrame:
    rows = pd.read_csv(file, sep="\t", quoting=3, dtype=str)
    return rows.dropna(subset=["sentence1", "sentence2", "gold_label"]).query("gold_label != '-'")


def pairs(rows: pd.DataFrame) -> list[tuple[str, str]]:
    return [*zip(rows["sentence1"], rows["sentence2"], strict=True)]


def measure(_name: str, data: Path, folder: Path, _method: str | None) -> None:
    training = read(data / "mnli/train.sample.tsv.gz")
    with open_target(MODEL, AuditOptions(max_length=96)) as target:
        labels, readout = target.last.labels, Readout(target.last, Measurements(folder), [4, 5])
        rows = Labelled(pairs(training), np.array([*map(labels.index, training["gold_label"])]))
        cue = Overlap("high word overlap", 1, labels.index("entailment"), threshold=0.8)
        weights = row_weights(rows, [cue])
        priorities = weights / np.random.default_rng(0).random(len(rows))
        *real, first_left = np.argsort(-priorities)[: _REAL + 1]
        weights = np.maximum(weights[real], priorities[first_left])
        made = [*islice(cue.counter_rows(rows, np.random.default_rng(0)), _MADE)]
        inputs = [*rows.take(real).inputs, *(item for item, _ in made)]
        states = readout.states(inputs, readout.depth)
        targets = np.eye(len(labels))[[*rows.classes[real], *(label for _, label in made)]]
        heads = {"as it is": readout.current}
        for name, each, closeness in _HEADS:
            every = np.append(weights / weights.mean(), np.full(_MADE, each))
            problem = Problem(states, targets, every, "classes", [], fits_bias=True)
            heads[name] = problem.solve(readout.current, closeness, 0.0)
        for file, size in _SCORED.items():
            scored = read(data / file).sample(size, random_state=0)
            states, gold = readout.states(pairs(scored), readout.depth), scored["gold_label"]
            for name, head in heads.items():
                said = np.array(labels)[(states @ head.weight.T + head.bias).argmax(axis=1)]
                right = np.where(gold == "non-entailment", said != "entailment", said == gold)
                print(f"{file}, {size} rows, {name}: {right.mean():.3f}", flush=True)
