"""The default audit of one model, and the same with ten times the rows, cues or labels."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.speed.audits import command
from cuetrace.models.transformers.runs import saved_checkpoints

BASE = "sentence-transformers/all-MiniLM-L6-v2"

_TIMES = (1, 10)
_TRAINING_ROWS, _EVAL_ROWS, _CUES, _LABELS = 6_000, 700, 3, 7
_TRAINED_ROWS_A_LABEL = 40
_NAMED = (  # noqa: SIM905
    "dull bad funny great worst beautiful boring best mess fun lacks moving stupid heart flat "
    "powerful tired love pointless charming silly smart awful warm bland rich poor sweet weak solid"
).split()


def growth(data: Path, run: Path) -> Iterator[str]:
    model = saved_checkpoints(run)[-1]
    reviews = pd.read_csv(data / "sst2/train.tsv.gz", sep="\t", quoting=3, keep_default_na=False)
    reviews = reviews.sample(frac=1, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        for times in _TIMES:
            train, scored = reviews[: times * _TRAINING_ROWS], reviews[-times * _EVAL_ROWS :]
            files = _save(Path(folder, f"rows-{times}"), train, scored)
            flags = (*files, "--label-names", "negative,positive", "--eval-rows", len(scored))
            yield f"{len(train):,} + {len(scored):,} rows: {_audit(model, *flags)}"
            for named in _TIMES if times == 1 else ():
                cues = [word for cue in _NAMED[: named * _CUES] for word in ("--cue", cue)]
                yield f"{named * _CUES} named cues: {_audit(model, *flags, *cues)}"
        for times in _TIMES:
            yield _intents(data, times * _LABELS, Path(folder, f"labels-{times}"))


def _intents(data: Path, count: int, folder: Path) -> str:
    """Each label brings its own rows."""
    train, scored = (
        pd.read_csv(data / f"banking77/{name}.csv").rename(columns={"category": "label"})
        for name in ("train", "test")
    )
    labels = train["label"].unique()[:count]
    train, scored = (rows[rows["label"].isin(labels)] for rows in (train, scored))
    files, run = _save(folder, train, scored), folder / "run"
    recipe = ("--epochs", 3, "--learning-rate", 3e-4, "--batch-size", 16)
    trained = ("--train-rows", count * _TRAINED_ROWS_A_LABEL)
    command("train", BASE, *files, *recipe, *trained, "--no-audit", "--quiet", "--out", run)
    told = _audit(saved_checkpoints(run)[-1], *files)
    return f"{count} labels, {len(train):,} + {len(scored):,} rows: {told}"


def _save(folder: Path, train: pd.DataFrame, scored: pd.DataFrame) -> tuple[object, ...]:
    folder.mkdir()
    train.to_csv(folder / "train.csv", index=False)
    scored.to_csv(folder / "eval.csv", index=False)
    return "--train", folder / "train.csv", "--eval", folder / "eval.csv"


def _audit(model: Path, *flags: object) -> str:
    with tempfile.TemporaryDirectory() as out:
        seconds, peak = command("audit", model, *flags, "--out", out, "--quiet")
        tested = len(json.loads(Path(out, "summary.json").read_text())["cues"])
    return f"{seconds:.0f} s, {peak:,.0f} MB, {tested} cues tested"
