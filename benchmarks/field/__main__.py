"""Train, audit and tabulate. It resumes, and with no data it rescores the stored evidence."""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.field.runs import LINEAR, RUNS, Run
from benchmarks.field.tables import tables

STORED = Path(__file__).parent / "results"
PARTS = ("seed 0", "with base", "signals", "seed 1", "seed 2", "scan")


def measure(run: Run, part: str, data: Path, folder: Path) -> Any:
    from benchmarks.field import auditing

    others = {"signals": auditing.one_signal, "scan": auditing.scan}
    if part in others:
        return others[part](run, folder, data)
    more = {"base": run.base} if part == "with base" else {"seed": int(part.split()[1])}
    return auditing.audit(run, folder, data, **more)


def applies(part: str, run: Run) -> bool:
    """The tuning runs set the rule, so they cannot test it and get no more than that takes."""
    if part == "scan":
        return bool(run.leaks)
    if part in ("with base", "signals"):
        return run.base != LINEAR and (run.held_out or part == "signals")
    return run.held_out or part == "seed 0"


def stored(name: str) -> dict[str, Any]:
    path = STORED / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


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
            found = json.loads(done.read_text(), parse_float=lambda text: round(float(text), 4))
            STORED.mkdir(exist_ok=True)
            result = stored(name) | {"truth": truth, part: found}
            (STORED / f"{name}.json").write_text(json.dumps(result, sort_keys=True) + "\n")
    print(*tables({name: stored(name) for name in RUNS if stored(name)}), sep="\n\n")


if __name__ == "__main__":
    main()
