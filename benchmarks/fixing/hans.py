"""Word overlap in an NLI model. `fix` sees only MNLI, and HANS judges."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.fixing.common import audited, fixed

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
"""Trained on MNLI and SNLI. One that a CPU trains from the start stays at chance on HANS."""
_MAX_LENGTH, _BATCH = 96, 32
_AUDITED = {"train": ("mnli/train.sample.tsv.gz", None), "eval": ("mnli/dev_matched.tsv", 1600)}
_SCORED = {"hans/heuristics_evaluation_set.sample.txt": 3000, "mnli/dev_mismatched.tsv": 4000}


def read(file: Path, size: int | None) -> pd.DataFrame:
    rows = pd.read_csv(file, sep="\t", quoting=3, dtype=str)
    rows = rows[["sentence1", "sentence2", "gold_label"]].dropna().query("gold_label != '-'")
    return rows.rename(columns={"gold_label": "label"}).sample(size or len(rows), random_state=0)


@torch.no_grad()
def right(models: Sequence[torch.nn.Module], rows: pd.DataFrame) -> np.ndarray:
    """[models, rows]. Two models that differ only in their heads share one pass."""
    tokenizer, said = AutoTokenizer.from_pretrained(MODEL), [[], []]
    old, new = (model.base_model.state_dict() for model in models)
    is_shared = old.keys() == new.keys() and all(torch.equal(old[key], new[key]) for key in old)
    rows = rows.iloc[np.argsort((rows["sentence1"] + rows["sentence2"]).str.len())]
    for start in range(0, len(rows), _BATCH):
        texts = (rows[name][start : start + _BATCH].tolist() for name in ("sentence1", "sentence2"))
        batch = tokenizer(
            *texts, padding=True, truncation=True, max_length=_MAX_LENGTH, return_tensors="pt"
        )
        states = None
        for model, own in zip(models, said, strict=True):
            states = states if is_shared and states is not None else model.base_model(**batch)[0]
            own += [model.config.id2label[k] for k in model.classifier(states).argmax(1).tolist()]
    gold, said = rows["label"].to_numpy(), np.array(said)
    return np.where(gold == "non-entailment", said != "entailment", said == gold)


def measure(_name: str, data: Path, folder: Path, method: str | None) -> None:
    if not (folder / "audit").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for part, (file, size) in _AUDITED.items():
            read(data / file, size).to_json(folder / f"{part}.jsonl", orient="records", lines=True)
    audit = audited(MODEL, folder, only="cues", max_length=_MAX_LENGTH)
    # On MNLI alone the audit tests this cue and does not flag it.
    done, line = fixed(audit, folder, method, cue="high word overlap")
    print(line, done.summary["training"], flush=True)
    models = [AutoModelForSequenceClassification.from_pretrained(x) for x in (MODEL, done.model)]
    for file, size in _SCORED.items():
        before, after = right(models, read(data / file, size)).astype(float)
        error = 1.96 * (after - before).std() / np.sqrt(size)
        print(
            f"{file}, {size} rows: {before.mean():.3f} to {after.mean():.3f}, "
            f"{100 * (after - before).mean():+.1f} ± {100 * error:.1f} points",
            flush=True,
        )
