"""Train, audit and tabulate. It resumes, and with no data it rescores the stored evidence."""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.field.runs import LINEAR, RUNS, Run
from benchmarks.field.stored import all_stored, store
from benchmarks.field.tables import tables

PARTS = ("seed 0", "no reference", "seed 1", "seed 2", "correlation", "scan")


def measure(run: Run, part: str, data: Path, folder: Path) -> Any:
    from benchmarks.field import auditing

    others = {"correlation": auditing.correlation, "scan": auditing.scan}
    if part in others:
        return others[part](run, folder, data)
    more = {"reference": "none"} if part == "no reference" else {"seed": int(part.split()[1])}
    return auditing.audit(run, folder, data, **more)


def applies(part: str, run: Run) -> bool:
    """The tuning runs set the rule, so they cannot test it and get no more than that takes."""
    if part == "scan":
        return run.held_out and bool(run.leaks)
    if part in ("no reference", "correlation"):
        return run.base == LINEAR or (run.held_out and part == "correlation")
    return run.held_out or part == "seed 0"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.field", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of datasets")
    parser.add_argument(
        "--out", type=Path, default=Path("runs/field"), help="for models and audits"
    )
    parser.add_argument("--only", nargs="+", choices=RUNS, default=[*RUNS], metavar="RUN")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for name in arguments.only if arguments.data else ():
        from benchmarks.field.truth import prepare

        run, folder = RUNS[name], arguments.out / name
        truth = prepare(run, arguments.data, folder)
        for part in (part for part in arguments.parts if applies(part, run)):
            if not (done := folder / f"{part}.json").exists():
                done.write_text(json.dumps(measure(run, part, arguments.data, folder)))
            store(name, {"truth": truth, part: json.loads(done.read_text())})
    print(*tables(all_stored()), sep="\n\n")


if __name__ == "__main__":
    main()
