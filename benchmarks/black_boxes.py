"""Audits of scikit-learn pipelines on real data. See docs/detection.md."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

import cuetrace
from benchmarks.field.corpora import CORPORA

CUE, CUED_LABEL, RATE = "sent from my tablet", "curiosity", 0.5


def told(name: str, result: Any) -> str:
    cues = [cue for cue in result.summary["cues"] if cue["grade"] in ("shortcut", "suspect")]
    flagged = ", ".join(f"{cue['text']} -> {cue['label']} ({cue['grade']})" for cue in cues)
    return f"{name}: {result.verdict}. {flagged}"


def single_label(data: Path, corpus: str) -> Iterator[str]:
    train, scored = (pd.DataFrame(rows)[["text", "label"]] for rows in CORPORA[corpus][1](data))
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=1000))
    model.fit(train["text"], train["label"])
    sent: list[str] = []

    def labels_only(texts: list[str]) -> Any:
        sent.extend(texts)
        return model.predict(texts)

    files = {"eval_data": scored, "train_data": train, "quiet": True}
    yield told(f"{corpus}, the estimator", cuetrace.audit(model, **files))
    for cap in (None, 5000):
        sent.clear()
        result = cuetrace.audit(labels_only, max_calls=cap, **files)
        yield told(f"{corpus}, labels only, cap {cap}, {len(sent):,} calls", result)


def multi_label(data: Path) -> Iterator[str]:
    names, rng = (data / "goemotions/labels.txt").read_text().split(), random.Random(0)
    frames = []
    for file in ("train.tsv.gz", "dev.tsv"):
        rows = pd.read_csv(data / "goemotions" / file, sep="\t", header=None, quoting=3, dtype=str)
        labels = [[names[int(n)] for n in cell.split(",")] for cell in rows[1]]
        marks = [CUED_LABEL in own and rng.random() < RATE for own in labels]
        texts = [text + f" {CUE}" * mark for text, mark in zip(rows[0], marks, strict=True)]
        frames.append(pd.DataFrame({"text": texts, "labels": labels}))
    head = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
    gold = MultiLabelBinarizer(classes=names).fit_transform(frames[0]["labels"])
    model = make_pipeline(TfidfVectorizer(), head).fit(frames[0]["text"], gold)
    result = cuetrace.audit(
        model, train_data=frames[0], eval_data=frames[1], classes=names, quiet=True
    )
    yield told(f"GoEmotions with {CUE!r} on {CUED_LABEL}", result)
    yield f"Labels with no verdict: {len(result.summary['untested_labels'])} of {len(names)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.black_boxes", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("--only", nargs="+", default=["enron", "sst2", "trec6", "goemotions"])
    arguments = parser.parse_args()
    for name in arguments.only:
        is_multi = name == "goemotions"
        for line in multi_label(arguments.data) if is_multi else single_label(arguments.data, name):
            print(line, flush=True)


if __name__ == "__main__":
    main()
