"""What explains linear models' errors, checked by plain deletions. See docs/methods.md."""

import argparse
import random
import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import cuetrace
from cuetrace.core.types import FLAGGED_GRADES

LEAKY = ("guard_harmful", "edos", "hans", "wiki_toxic")
SOUND = ("sst2", "imdb_counterfactual", "cebab", "medical", "stackoverflow")
_SEEDS = 20
_NOISE = 0.1
_PLANTED, _PLANTED_ROWS = "tuesday", (10, 20, 40, 80)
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
    if name == "imdb_counterfactual":
        files = {"train": "orig/train.tsv", "eval": "orig/test.tsv", "challenge": "new/test.tsv"}
        columns = {"Text": "text", "Sentiment": "label"}
        return {
            part: pd.read_csv(folder / name / file, sep="\t").rename(columns=columns)
            for part, file in files.items()
        }
    if name == "wiki_toxic":
        return read_comments(folder / name)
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


def read_comments(folder: Path) -> dict[str, pd.DataFrame]:
    real = pd.read_csv(folder / "toxicity_nonfuzzed_testset.csv").sample(frac=1, random_state=0)
    real = pd.DataFrame(
        {"text": real["comment"], "label": np.where(real["toxic"], "toxic", "nontoxic")}
    )
    made = pd.read_csv(folder / "en_sentence_templates.csv.gz").sample(1000, random_state=0)
    made = pd.DataFrame({"text": made["phrase"], "label": made["toxicity"]})
    return {"train": real[:1000], "eval": real[1000:], "challenge": made}


def fit(rows: pd.DataFrame) -> Any:
    if "text_pair" in rows:
        return OverlapModel(rows)
    head = LogisticRegression(C=10, max_iter=500, class_weight="balanced")
    return make_pipeline(TfidfVectorizer(sublinear_tf=True), head).fit(rows["text"], rows["label"])


def answers(model: Any, rows: Sequence[Any], labels: set[str]) -> Any:
    found = model.labels(rows) if isinstance(model, OverlapModel) else model.predict(rows)
    is_lumped = "non-entailment" in labels
    return np.where(found == "entailment", found, "non-entailment") if is_lumped else found


def check(model: Any, frame: pd.DataFrame, entry: dict[str, Any]) -> tuple[set[int], float]:
    """Of all the wrong rows of the kind, those that the deletion cures, and the control's mean."""
    rng, labels = random.Random(0), set(frame["label"])
    fields = frame.filter(["text", "text_pair"]).to_numpy()
    rows = [tuple(row) if len(row) == 2 else row[0] for row in fields]
    is_given = answers(model, rows, labels) == entry["predicted"]
    wrong = np.flatnonzero(is_given & (frame["label"] == entry["label"])).tolist()
    bare: dict[int, Any]
    if entry["kind"] == "overlap":
        premises = {at: rng.choice(rows)[0] for at in wrong}
        bare = {at: (premises[at], rows[at][1]) for at in wrong}
        controls: list[Any] = [(f"{new} {second}", second) for new, second in bare.values()]
    elif entry["kind"] in ("phrase", "set"):
        words = "|".join(map(re.escape, entry["members"] or [entry["cue"]]))
        pattern = re.compile(rf"(?<!\w)(?:{words})(?!\w)", re.IGNORECASE)
        field = frame.filter(["text", "text_pair"]).columns.get_loc(entry["field"])

        def edited(at: int, text: str) -> Any:
            row = [text if n == field else old for n, old in enumerate(fields[at])]
            return tuple(row) if len(row) == 2 else row[0]

        held = {at: fields[at][field] for at in wrong if pattern.search(fields[at][field])}
        bare = {at: edited(at, pattern.sub(" ", text)) for at, text in held.items()}
        controls = [
            edited(at, without_others(text, pattern, rng))
            for at, text in held.items()
            for _ in range(_CONTROLS)
        ]
    else:
        return set(), 0.0
    cured = compress(bare, answers(model, [*bare.values()], labels) == entry["label"])
    return {*cured}, np.mean(answers(model, controls, labels) == entry["label"]) * len(bare)


def without_others(text: str, cue: re.Pattern[str], rng: random.Random) -> str:
    found, rest = cue.findall(text), re.findall(r"\w+", cue.sub(" ", text))
    count = sum(len(one.split()) for one in found)
    return " ".join(found + rng.sample(rest, max(len(rest) - count, 0)))  # order is not read


def explain(name: str, frames: dict[str, pd.DataFrame]) -> None:
    model = fit(frames["train"])
    summary = cuetrace.audit(
        model,
        train_data=frames["train"],
        eval_data=frames["eval"],
        challenge_data={"challenge": frames["challenge"]} if "challenge" in frames else None,
        quiet=True,
    ).summary
    flagged = {x["text"]: x["grade"] for x in summary["cues"] if x["grade"] in FLAGGED_GRADES}
    print(f"{name}: {summary['verdict']} {flagged}")
    for dataset in [part for part in frames if part != "train"]:
        entries = [one for one in summary["errors"] if one["dataset"] == dataset]
        wrong = sum({(x["label"], x["predicted"]): x["rows"] for x in entries}.values())
        by_any = set[int]()
        for one in (one for one in entries if one["cue"]):
            cured, control = check(model, frames[dataset], one)
            by_any |= cured
            print(
                f"    {one['label']} as {one['predicted']}, {one['cue']}: {one['cured']} less "
                f"{one['control']:.1f} of {one['rows']}; plain: {len(cured)} less {control:.1f}"
            )
        cured_rows, explained = (sum(x[key] for x in entries) for key in ("cured", "explained"))
        print(
            f"  {dataset}: of {wrong} wrong rows, {explained} are explained and {cured_rows} "
            f"cured; plain code cures {len(by_any)}"
        )


def causes(model: Any, rows: pd.DataFrame, train: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    options: dict[str, Any] = {"reference": "none", "seed": seed, "quiet": True}
    summary = cuetrace.audit(model, eval_data=rows, train_data=train, **options).summary
    return [entry for entry in summary["errors"] if entry["cue"]]


def planted(name: str, frames: dict[str, pd.DataFrame]) -> None:
    """A word that the training data never had turns a known number of right answers."""
    model, within = fit(frames["train"]), 0
    source, target = model.classes_[:2]

    def swayed(texts: list[str]) -> list[str]:
        each = zip(texts, model.predict(texts), strict=True)
        return [target if _PLANTED in text.split() else label for text, label in each]

    for seed in range(_SEEDS):
        rows, rng = frames["eval"].copy(), random.Random(seed)
        right = rows.index[(model.predict(rows["text"]) == source) & (rows["label"] == source)]
        count = _PLANTED_ROWS[seed % len(_PLANTED_ROWS)]
        for row in rng.sample(list(right), count):
            words = str(rows.loc[row, "text"]).split()
            words.insert(rng.randrange(len(words)), _PLANTED)
            rows.loc[row, "text"] = " ".join(words)
        found = [x for x in causes(swayed, rows, frames["train"], seed) if x["cue"] == _PLANTED]
        low, high = found[0]["explained_ci"] if found else (0, 0)
        within += low <= count <= high
        print(f"  planted {count}, explained {sum(x['explained'] for x in found)} ({low}, {high})")
    print(f"{name}: the planted number is within the interval in {within} of {_SEEDS} seeds")


def noise(name: str, frames: dict[str, pd.DataFrame]) -> None:
    """The labels are the model's own answers, so that every error is a label changed at random."""
    model, clean = fit(frames["train"]), 0
    for seed in range(_SEEDS):
        rng, rows = random.Random(seed), frames["eval"].copy()
        rows["label"] = [
            rng.choice([x for x in model.classes_ if x != label])
            if rng.random() < _NOISE
            else label
            for label in model.predict(rows["text"])
        ]
        blamed = [entry["cue"] for entry in causes(model, rows, frames["train"], seed)]
        clean += not blamed
        if blamed:
            print(f"  seed {seed} blames {blamed}")
    print(f"{name}: no cue is blamed in {clean} of {_SEEDS} seeds")


CHECKS = {
    "explain": (explain, LEAKY + SOUND),
    "planted": (planted, ("sst2",)),
    "noise": (noise, ("sst2", "guard_harmful")),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.errors", description=__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("data", type=Path, help="the folder of the field benchmark's datasets")
    parser.add_argument("names", nargs="*", help="datasets; by default, those of the docs")
    arguments = parser.parse_args()
    run, names = CHECKS[arguments.check]
    for name in arguments.names or names:
        run(name, read(arguments.data, name))


if __name__ == "__main__":
    main()
