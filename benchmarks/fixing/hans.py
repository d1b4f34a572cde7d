"""Word overlap in an NLI model. HANS is a challenge set, which `fix` never trains or chooses on."""

from pathlib import Path

import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.fixing.common import audited, fixed

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
"""Trained on MNLI and SNLI. One that a CPU trains from the start stays at chance on HANS."""


def prepare(data: Path, folder: Path):
    return audited(
        MODEL,
        folder,
        eval_data=data / "mnli/dev_matched.tsv",
        train_data=data / "mnli/train.sample.tsv.gz",
        challenge_data={"hans": data / "hans/heuristics_evaluation_set.sample.txt"},
        eval_rows=400,
        max_calls=1600,
        only="cues",
        reference="none",
    )


def accuracy(name: str | Path, file: Path, size: int) -> float:
    model = AutoModelForSequenceClassification.from_pretrained(name).eval()
    tokenizer, right = AutoTokenizer.from_pretrained(name), 0
    rows = pd.read_csv(file, sep="\t", quoting=3, usecols=["sentence1", "sentence2", "gold_label"])
    rows = rows.dropna().query("gold_label != '-'").sample(size, random_state=0)
    rows = rows.iloc[(rows["sentence1"] + rows["sentence2"]).str.len().argsort()]
    for part in (rows[at : at + 20] for at in range(0, size, 20)):
        texts = [*part["sentence1"]], [*part["sentence2"]]
        with torch.no_grad():
            logits = model(**tokenizer(*texts, padding=True, return_tensors="pt")).logits
        for number, gold in zip(logits.argmax(dim=1).tolist(), part["gold_label"], strict=True):
            said = model.config.id2label[number]
            right += said != "entailment" if gold == "non-entailment" else said == gold
    return right / size


def measure(_name: str, data: Path, folder: Path, method: str | None) -> None:
    done, line = fixed(prepare(data, folder), folder, method or "head")
    print(line, flush=True)
    for file, size in (
        ("hans/heuristics_evaluation_set.sample.txt", 600),
        ("mnli/dev_mismatched.tsv", 400),
    ):
        before, after = (accuracy(model, data / file, size) for model in (MODEL, done.model))
        print(f"{file}, {size} rows: {before:.3f} to {after:.3f}", flush=True)
