"""Train, audit and fix each run that is named. Its model and first audit are kept."""

import argparse
import sys
import warnings
from pathlib import Path

from benchmarks.fixing import guard, hans, leaks, reward

MEASURES = {
    **dict.fromkeys(leaks.NAMES, leaks.measure),
    **dict.fromkeys(guard.RUNS, guard.measure),
    "reward": reward.measure,
    "hans": hans.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fixing", description=__doc__)
    parser.add_argument("names", nargs="+", choices=MEASURES, metavar="RUN")
    parser.add_argument("--method", choices=("data", "head"))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/fixing"))
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "y_pred contains classes|A single label")
    for name in given.names:
        print(f"\n{name}", flush=True)
        MEASURES[name](name, given.data, given.out / name, given.method)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
