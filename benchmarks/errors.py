"""What explains linear models' errors, checked by plain deletions. See docs/methods.md."""

import argparse
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import cuetrace

DATASETS = ("guard_harmful", "edos", "hans", "sst2", "cebab", "medical", "stackoverflow")
_TRAINING_ROWS = 6000
_CONTROLS = 10


class OverlapModel:
    """The hypothesis's words, and the share of them that the premise has."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.words = TfidfVectorizer(min_df=3).fit(rows["text_pair"])
        pairs = list(zip(rows["text"], rows["text_pair"], strict=True))
        self.head = LogisticRegression(max_iter=500).fit(self.features(pairs), rows["label"])

    def features(self, pairs: Sequence[Sequence[str]]) -> Any:
        words = [[set(re.findall(r"\w+", text.lower())) for text in pair] for pair in pairs]
        shared = [[3 * len(first & second) / max(len(second), 1)] for first, second in words]
        return sparse.hstack([self.words.transform([x[1] for x in pairs]), shared])

    def labels(self, pairs: Sequence[Sequence[str]]) -> Any:
        return self.head.predict(self.features(pairs))

    def __call__(self, pairs: Sequence[Sequence[str]]) -> list[dict[str, float]]:
        scores = self.head.predict_proba(self.features(pairs))
        return [dict(zip(self.head.classes_, row, strict=True)) for row in scores]


def read(folder: Path, name: str) -> dict[str, pd.DataFrame]:
    if name == "hans":
        files = {
            "train": "mnli/train.sample.tsv.gz",
            "eval": "mnli/dev_matched.tsv",
            "challenge": "hans/heuristics_evaluation_set.sample.txt",
        }
    elif name == "sst2":
        files = {"train": "sst2/train.tsv.gz", "eval": "sst2/dev.tsv"}
    else:
        found = {x: folder / name / f"{x}.csv.gz" for x in ("train", "eval", "challenge")}
        return {part: pd.read_csv(path) for part, path in found.items() if path.exists()}
    columns = {
        "sentence": "text",
        "sentence1": "text",
        "sentence2": "text_pair",
        "gold_label": "label",
    }
    frames = {}
    for part, file in files.items():
        frame = pd.read_csv(folder / file, sep="\t", quoting=3, dtype=str).rename(columns=columns)
        frame = frame.filter(["text", "text_pair", "label"]).dropna().query("label != '-'")
        size = min(len(frame), _TRAINING_ROWS if part == "train" else 1000)
        frame = frame.sample(size, random_state=0).reset_index(drop=True)
        frames[part] = frame.replace({"label": {"0": "negative", "1": "positive"}})
    return frames


def fit(rows: pd.DataFrame) -> Any:
    if "text_pair" in rows:
        return OverlapModel(rows)
    head = LogisticRegression(C=10, max_iter=500)
    return make_pipeline(TfidfVectorizer(sublinear_tf=True), head).fit(rows["text"], rows["label"])


def answers(model: Any, rows: Sequence[Any], labels: set[str]) -> Any:
    found = model.labels(rows) if isinstance(model, OverlapModel) else model.predict(rows)
    is_lumped = "non-entailment" in labels
    return np.where(found == "entailment", found, "non-entailment") if is_lumped else found


def check(model: Any, frame: pd.DataFrame, entry: dict[str, Any]) -> str:
    """The same deletion from every wrong row of the kind, whatever else explains the row."""
    rng, labels = random.Random(0), set(frame["label"])
    rows = (
        frame[["text", "text_pair"]].to_numpy()
        if "text_pair" in frame
        else frame["text"].to_numpy()
    )
    is_wrong = (answers(model, rows, labels) == entry["predicted"]) & (
        frame["label"] == entry["label"]
    )
    wrong = list(rows[is_wrong])
    if entry["kind"] == "overlap":
        premises = rng.choices(list(frame["text"]), k=len(wrong))
        bare: list[Any] = [(new, second) for new, (_, second) in zip(premises, wrong, strict=True)]
        controls: list[Any] = [(f"{new} {second}", second) for new, second in bare]
    elif entry["kind"] in ("phrase", "set") and "text_pair" not in frame:
        words = "|".join(map(re.escape, entry["members"] or [entry["cue"]]))
        pattern = re.compile(rf"(?<!\w)(?:{words})(?!\w)", re.IGNORECASE)
        held = [text for text in wrong if pattern.search(text)]
        bare = [pattern.sub(" ", text) for text in held]
        controls = [without_others(x, pattern, rng) for x in held for _ in range(_CONTROLS)]
    else:
        return "not checked"
    cured, control = (
        np.mean(answers(model, x, labels) == entry["label"]) for x in (bare, controls)
    )
    return f"plain: {cured * len(bare):.0f} less {control * len(bare):.1f} of {len(wrong)}"


def without_others(text: str, cue: re.Pattern[str], rng: random.Random) -> str:
    found, rest = cue.findall(text), re.findall(r"\w+", cue.sub(" ", text))
    count = sum(len(one.split()) for one in found)
    return " ".join(found + rng.sample(rest, max(len(rest) - count, 0)))  # order is not read


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.errors", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the field benchmark's datasets")
    parser.add_argument("names", nargs="*", default=DATASETS)
    parser.add_argument("--out", type=Path, default=Path("runs/errors"))
    arguments = parser.parse_args()
    for name in arguments.names:
        frames = read(arguments.data, name)
        model = fit(frames["train"])
        summary = cuetrace.audit(
            model,
            train_data=frames["train"],
            eval_data=frames["eval"],
            challenge_data={"challenge": frames["challenge"]} if "challenge" in frames else None,
            out=arguments.out / name,
            quiet=True,
        ).summary
        flagged = {
            cue["text"]: cue["grade"]
            for cue in summary["cues"]
            if cue["grade"] in ("shortcut", "suspect", "overused")
        }
        print(f"{name}: {summary['verdict']} {flagged}")
        for dataset in [part for part in frames if part != "train"]:
            entries = [one for one in summary["errors"] if one["dataset"] == dataset]
            wrong = sum({(x["label"], x["predicted"]): x["rows"] for x in entries}.values())
            print(f"  {dataset}: {sum(x['explained'] for x in entries)} of {wrong} explained")
            for one in (one for one in entries if one["cue"]):
                print(
                    f"    {one['label']} as {one['predicted']}, {one['cue']}: {one['cured']} less "
                    f"{one['control']:.1f} of {one['rows']}; {check(model, frames[dataset], one)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
