"""Does reweighting MNLI by word overlap help on HANS? See docs/detection.md."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import cuetrace
from cuetrace.core.digest import rng_for
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import TrainSettings
from cuetrace.core.types import Labelled
from cuetrace.cues.search_data import SearchData
from cuetrace.data.reading import read_examples
from cuetrace.editing.repairing import row_weights
from cuetrace.finders.overlap import OverlapFinder
from cuetrace.models.preparing import Preparer
from cuetrace.models.transformers.runs import saved_checkpoints
from cuetrace.training.finetune import finetune

BASE = "cross-encoder/nli-MiniLM2-L6-H768"
"""Trained on MNLI and SNLI. One that a CPU trains from the start stays at chance on HANS."""


def scores(model: Path | str, dev: str, hans: str) -> str:
    data = {"eval_data": dev, "challenge_data": {"hans": hans}, "eval_rows": 1000}
    result = cuetrace.audit(model, only="drift", drift_rows=2, quiet=True, **data)
    found = result.summary["checkpoints"][0]["accuracy"]
    return f"MNLI {found['eval']:.3f}, HANS {found['hans']:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reweighting", description=__doc__)
    parser.add_argument("train", help="MNLI training rows")
    parser.add_argument("dev", help="MNLI dev rows")
    parser.add_argument("hans", help="HANS evaluation rows")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--ways", nargs="+", default=["untouched", "weighted", "plain"])
    parser.add_argument("--power", type=float, default=1, help="raise each weight to this")
    parser.add_argument("--out", type=Path, default=Path("runs/reweighting"))
    arguments = parser.parse_args()
    examples = replace(read_examples(cuetrace.Data(arguments.train), "train"), label_names=())
    rows = Labelled(examples.inputs, np.unique(examples.labels, return_inverse=True)[1])
    search = SearchData(examples.fields, rows, rows, Preparer().make_room)
    weights = (
        row_weights(rows, [next(iter(OverlapFinder(search).nominate())).cue]) ** arguments.power
    )
    quiet, files = Reporter(quiet=True), (arguments.dev, arguments.hans)
    for way in arguments.ways:
        if way == "untouched":
            print(f"{way}: {scores(BASE, *files)}", flush=True)
            continue
        for seed in arguments.seeds:
            settings = TrainSettings(
                epochs=1, learning_rate=2e-5, batch_size=16, max_length=128, seed=seed
            )
            # Drawing by weight has the weighted loss as its mean, and sees more of the rare rows.
            chances = weights / weights.sum() if way == "weighted" else None
            drawn = rng_for("reweighting", seed).choice(len(rows), arguments.rows, p=chances)
            out = arguments.out / f"{way}-{seed}"
            finetune(BASE, examples.take(drawn), out, settings, reporter=quiet)
            print(f"{way}, seed {seed}: {scores(saved_checkpoints(out)[-1], *files)}", flush=True)


if __name__ == "__main__":
    main()
