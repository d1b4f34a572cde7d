"""Train, audit and tabulate. It resumes, and --only lets several processes share the work."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.detection.extras import REPAIR_SEEDS, score_nli, score_repair
from benchmarks.detection.runs import HELD_OUT, TUNING
from benchmarks.detection.scoring import score_run
from benchmarks.detection.tables import detection_tables, nli_table, repair_table
from cuetrace.core.files import write_atomic


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detection", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("--out", type=Path, default=Path("runs/detection"))
    parser.add_argument("--only", nargs="+", metavar="JOB", help="run these, and print no tables")
    arguments = parser.parse_args()
    data, out = arguments.data, arguments.out
    jobs: dict[str, Callable[[], dict[str, Any]]] = {
        **{s.name: partial(score_run, s, data, out / s.name) for s in (*TUNING, *HELD_OUT)},
        **{f"repair-{seed}": partial(score_repair, seed, data, out) for seed in REPAIR_SEEDS},
        "nli": partial(score_nli, data, out),
    }
    results = {}
    for name in arguments.only or jobs:
        path = out / "results" / f"{name}.json"
        if not path.exists():
            write_atomic(path, json.dumps(jobs[name](), indent=1))
        results[name] = json.loads(path.read_text())
    if not arguments.only:
        repairs = [results[f"repair-{seed}"] for seed in REPAIR_SEEDS]
        print(
            detection_tables(results), repair_table(repairs), nli_table(results["nli"]), sep="\n\n"
        )


if __name__ == "__main__":
    main()
