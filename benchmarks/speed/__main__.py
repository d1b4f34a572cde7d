import argparse
import platform
from pathlib import Path

import torch

from benchmarks import speed
from benchmarks.speed import audits, growth, rivals, screening

PARTS = {
    "attribution": rivals.attribution,
    "integrated": rivals.integrated_gradients,
    "screening": screening.screening,
    "audit": audits.default_audit,
    "scaling": audits.scaling,
    "growth": growth.growth,
    "start": audits.start_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("run", type=Path, help="five epochs of cuetrace train on SST-2")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    print(
        f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}, "
        f"{torch.get_num_threads()} threads, PyTorch {torch.__version__}"
    )
    for part in arguments.only:
        for line in PARTS[part](arguments.data, arguments.run):
            print(line, flush=True)


if __name__ == "__main__":
    main()
