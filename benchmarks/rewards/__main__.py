"""Train and audit each model, and print what was found. See docs/reward-models.md."""

import argparse
import time
from pathlib import Path

import pandas as pd

import cuetrace
from benchmarks.rewards.plain import winners_changed
from benchmarks.rewards.scorers import SCORERS
from benchmarks.rewards.training import RUNS, train

_ALWAYS = ("length", "markdown")


def audit_run(name: str, data: Path, folder: Path):
    if not (folder / "trained").exists():
        train(name, data, folder)
    files = {"eval_data": folder / "eval.jsonl", "train_data": folder / "train.jsonl"}
    result = cuetrace.audit(
        folder / "run", out=folder / "audit", drift_rows=100, quiet=True, **files
    )
    last = folder / "run" / result.summary["checkpoints"][-1]["name"]
    plain = winners_changed(last, files["eval_data"])
    print("plain code:", {edit: f"{share:.1%}" for edit, share in plain.items()})
    return result


def audit_scorer(name: str, data: Path, folder: Path):
    dataset, fit = SCORERS[name]
    files = {f"{part}_data": data / dataset / f"{part}.csv.gz" for part in ("eval", "train")}
    model = fit(pd.read_csv(files["train_data"], keep_default_na=False))
    return cuetrace.audit(model, out=folder / "audit", quiet=True, **files)


def show(summary: dict) -> None:
    last = summary["checkpoints"][-1]
    print(f"verdict {summary['verdict']}, accuracy {last['accuracy']['eval']:.1%}")
    print("correlation", last["correlation"], "RSP", summary["stabilization"]["rsp_step"])
    for cue in summary["cues"]:
        if cue["grade"] != "unused" or cue["kind"] in _ALWAYS:
            print(f"- {cue['text']!r} to {cue['label']}: {cue['grade']}. {cue['reason']}")
            course = {one["step"]: round(one["strength"] or 0, 2) for one in cue["timeline"]}
            print(f"  on {cue['rows']} rows; onset {cue['onset_step']}; by step {course}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*RUNS, *SCORERS])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("reward-benchmark"))
    given = parser.parse_args()
    for name in given.names:
        print(f"\n{name}")
        start, run = time.process_time(), audit_run if name in RUNS else audit_scorer
        show(run(name, given.data, given.out / name).summary)
        print(f"{time.process_time() - start:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
