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
from cuetrace.cues.kinds.overlap import Overlap
from cuetrace.cues.repairing import row_weights
from cuetrace.cues.search_data import SearchData
from cuetrace.data.reading import read_examples
from cuetrace.data.sampling import stratified
from cuetrace.models.preparing import Preparer
from cuetrace.models.runs import saved_checkpoints
from cuetrace.training.finetune import finetune

BASE = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reweighting", description=__doc__)
    parser.add_argument("train", help="MNLI training rows")
    parser.add_argument("dev", help="MNLI dev rows")
    parser.add_argument("hans", help="HANS evaluation rows")
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/reweighting"))
    arguments = parser.parse_args()
    examples = read_examples(cuetrace.Data(arguments.train), "train")
    examples = examples.take(stratified(examples.labels, arguments.rows, rng_for("reweighting")))
    rows = Labelled(examples.inputs, np.unique(examples.labels, return_inverse=True)[1])
    search = SearchData(examples.fields, rows, rows, Preparer().make_room)
    high = next(iter(Overlap.nominate(search))).cue
    for seed in arguments.seeds:
        settings = TrainSettings(
            epochs=1, learning_rate=1e-4, batch_size=16, max_length=64, seed=seed
        )
        for name, weights in (("plain", None), ("weighted", row_weights(rows, [high]).tolist())):
            out = arguments.out / f"{name}-{seed}"
            finetune(
                BASE,
                replace(examples, label_names=()),
                out,
                settings,
                reporter=Reporter(quiet=True),
                weights=weights,
            )
            result = cuetrace.audit(
                saved_checkpoints(out)[-1],
                eval_data=arguments.dev,
                challenge_data={"hans": arguments.hans},
                only="drift",
                drift_rows=2,
                eval_rows=1500,
                quiet=True,
            )
            scores = result.summary["checkpoints"][0]["accuracy"]
            print(
                f"{name}, seed {seed}: MNLI {scores['eval']:.3f}, HANS {scores['hans']:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
