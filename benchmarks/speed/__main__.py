import argparse
import platform
from pathlib import Path

import torch

from benchmarks import speed
from benchmarks.speed import audits, linear, rivals, screening, timing

PARTS = {
    "attribution": rivals.attribution,
    "integrated": rivals.integrated_gradients,
    "screening": screening.screening,
    "model": audits.one_model,
    "run": audits.whole_run,
    "scaling": audits.scaling,
    "linear": linear.default_audit,
    "growth": linear.growth,
    "scan": linear.scan,
    "start": audits.start_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("run", type=Path, nargs="?", help="a run of cuetrace train on SST-2")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--against", type=Path, nargs="+", default=[], help="other checkouts to time side by side"
    )
    arguments = parser.parse_args()
    if arguments.run is None and not {*arguments.only} <= {"linear", "growth", "scan", "start"}:
        parser.error("only the parts linear, growth, scan and start need no run")
    timing.AGAINST.extend(arguments.against)
    print(
        f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}, "
        f"{torch.get_num_threads()} threads, PyTorch {torch.__version__}"
    )
    for part in arguments.only:
        for line in PARTS[part](arguments.data, arguments.run):
            print(line, flush=True)


if __name__ == "__main__":
    main()
