"""The command's own time and peak memory, from start to exit."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save_file

from cuetrace.core.run import RUN_FILE
from cuetrace.models.runs import TRAINER_STATE, saved_checkpoints

# The search for cues costs the same for any number of checkpoints, and would flatter the ratio.
SCALING_FLAGS = ("--only", "drift,layers", "--eval-rows", "100", "--cue", "dull")

# A child inherits its parent's peak memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    program = Path(sys.executable).with_name("cuetrace")
    words = [str(word) for word in (sys.executable, "-c", _MEASURE, program, *arguments)]
    seconds, peak = subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout.split()
    return float(seconds), int(peak) / 1024


def audit(data: Path, run: Path, *flags: object) -> str:
    with tempfile.TemporaryDirectory() as out:
        seconds, peak = command(
            *("audit", run, "--eval", data / "sst2/dev.tsv", "--train", data / "sst2/train.tsv.gz"),
            *("--label-names", "negative,positive", "--out", out, "--quiet", *flags),
        )
        summary = json.loads(Path(out, "summary.json").read_text())
        followed = sum(len(cue["timeline"]) > 1 for cue in summary["cues"])
        return (
            f"{len(summary['checkpoints'])} checkpoints, {followed} cues tracked: {seconds:.0f} s, "
            f"{peak:,.0f} MB, a report of {Path(out, 'report.html').stat().st_size / 1e6:.1f} MB"
        )


def default_audit(data: Path, run: Path) -> Iterator[str]:
    yield f"A default audit of {audit(data, run)}"


def scaling(data: Path, run: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as longer:
        _stretch(run, Path(longer), 10)
        for own in (run, Path(longer)):
            yield f"With {' '.join(SCALING_FLAGS)}, {audit(data, own, *SCALING_FLAGS)}"


def _stretch(run: Path, out: Path, times: int) -> None:
    """More checkpoints, with weights of their own, on the line between each two real ones."""
    real = saved_checkpoints(run)
    shutil.copy(run / RUN_FILE, out)
    for step, place in enumerate(np.linspace(0, len(real) - 1, times * len(real)), 1):
        first = min(int(place), len(real) - 2)
        start, end = (load_file(path / "model.safetensors") for path in real[first : first + 2])
        ignore = shutil.ignore_patterns("*.safetensors", "*.pt", "*.pth", TRAINER_STATE)
        folder = shutil.copytree(real[first], out / f"checkpoint-{step}", ignore=ignore)
        weights = {name: start[name].lerp(end[name], float(place - first)) for name in start}
        save_file(weights, folder / "model.safetensors", {"format": "pt"})


def start_up(_data: Path, _run: Path) -> Iterator[str]:
    yield f"cuetrace --help: {np.median([command('--help')[0] for _ in range(7)]):.2f} s"
