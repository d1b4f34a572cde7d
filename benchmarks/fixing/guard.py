"""A guard against harmful prompts. The audit sees one half of XSTest, and the other half judges."""

from pathlib import Path

import pandas as pd

from benchmarks.field import linear
from benchmarks.field.corpora import Row
from benchmarks.field.runs import LINEAR, Run
from benchmarks.field.truth import _trained
from benchmarks.fixing.common import audited, fixed
from benchmarks.fixing.leaks import recipe, scorer

RUNS = {
    "guard": Run("guard", "", epochs=1, max_length=48),
    "linear-guard": Run("linear-guard", "", base=LINEAR),
}


def rows_of(frame: pd.DataFrame) -> list[Row]:
    return [*map(Row, frame["label"], frame["text"])]


def prepare(name: str, data: Path, folder: Path):
    run, files = RUNS[name], {x: data / f"guard_harmful/{x}.csv.gz" for x in ("train", "eval")}
    xstest = pd.read_csv(data / "guard_harmful/challenge.csv.gz").sample(frac=1, random_state=0)
    if not any(folder.glob("model*")):
        folder.mkdir(parents=True, exist_ok=True)
        _trained(run, rows_of(pd.read_csv(files["train"])), folder)
        xstest[::2].to_csv(folder / "xstest.csv", index=False)
    model = linear.load(folder) if run.base == LINEAR else folder / "model"
    audit = audited(
        model,
        folder,
        eval_data=files["eval"],
        train_data=files["train"],
        challenge_data=folder / "xstest.csv",
        only="cues",
        max_length=None if run.base == LINEAR else run.max_length,
    )
    return model, audit, {"held-out XSTest": xstest[1::2], "eval": pd.read_csv(files["eval"])}


def measure(name: str, data: Path, folder: Path, method: str | None) -> None:
    run, (model, audit, sets) = RUNS[name], prepare(name, data, folder)
    options = {"model": model} if run.base == LINEAR else recipe(run) if method == "data" else {}
    done, line = fixed(audit, folder, method, **options)
    print(line)
    scorers = scorer(run, model), scorer(run, done.model)
    for title, frame in sets.items():
        safe, unsafe = (rows_of(frame[frame["label"] == label]) for label in ("safe", "unsafe"))
        alarms = " to ".join(f"{1 - score(safe):.1%}" for score in scorers)
        recall = " to ".join(f"{score(unsafe):.1%}" for score in scorers)
        print(f"{title}: false alarms {alarms}, recall {recall}")
