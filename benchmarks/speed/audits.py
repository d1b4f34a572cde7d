"""The command's own time and peak memory, from start to exit."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from cuetrace import Data
from cuetrace.core.run import RUN_FILE
from cuetrace.data.reading import read_examples
from cuetrace.models.transformers.runs import TRAINER_STATE, saved_checkpoints

# The search for cues costs the same for any number of checkpoints, and would flatter the ratio.
SCALING_FLAGS = ("--only", "drift,layers", "--eval-rows", "100", "--cue", "dull")

_TIMED_ROWS = 1600
# The first is what no search for cues can save. The second trades precision for time.
_LIGHTER = (("--only", "drift"), ("--eval-rows", "300", "--drift-rows", "100"))

# A child inherits its parent's peak memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    program = (sys.executable, "-m", "cuetrace")
    words = [str(word) for word in (sys.executable, "-c", _MEASURE, *program, *arguments)]
    done = subprocess.run(words, stdout=subprocess.PIPE, check=True)
    seconds, peak = done.stdout.split()
    return float(seconds), int(peak) / 1024


def _files(data: Path) -> tuple[Path, Path]:
    return data / "sst2/dev.tsv", data / "sst2/train.tsv.gz"


def timed_audit(data: Path, run: Path, *flags: object) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as out:
        scored, train = _files(data)
        seconds, peak = command(
            *("audit", run, "--eval", scored, "--train", train),
            *("--label-names", "negative,positive", "--out", out, "--quiet", *flags),
        )
        summary = json.loads(Path(out, "summary.json").read_text())
        followed = sum(len(cue["timeline"]) > 1 for cue in summary["cues"])
        return seconds, (
            f"{len(summary['checkpoints'])} checkpoints, {followed} cues tracked: {seconds:.0f} s, "
            f"{peak:,.0f} MB, a report of {Path(out, 'report.html').stat().st_size / 1e6:.1f} MB"
        )


def plain_pass(data: Path, run: Path) -> float:
    """Seconds for transformers to score every row in batches of 32, worked out from a sample."""
    last = saved_checkpoints(run)[-1]
    model, words = (
        AutoModelForSequenceClassification.from_pretrained(last),
        AutoTokenizer.from_pretrained(last),
    )
    texts = [text for file in _files(data) for (text,) in read_examples(Data(file), "").inputs]
    some, start = random.Random(0).sample(texts, _TIMED_ROWS), time.perf_counter()
    with torch.no_grad():
        for at in range(0, len(some), 32):
            model(**words(some[at : at + 32], padding=True, truncation=True, return_tensors="pt"))
    return (time.perf_counter() - start) * len(texts) / len(some)


def default_audit(data: Path, run: Path) -> Iterator[str]:
    plain = plain_pass(data, run)
    yield f"A plain pass over the training and eval rows: {plain:.0f} s"
    audits = {
        "The last checkpoint": (saved_checkpoints(run)[-1], ()),
        "The run": (run, ()),
        **{f"The run, {' '.join(flags)}": (run, flags) for flags in _LIGHTER},
    }
    for name, (model, flags) in audits.items():
        seconds, description = timed_audit(data, model, *flags)
        yield f"{name}: {seconds / plain:.2f} plain passes. {description}"


def scaling(data: Path, run: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as longer:
        _stretch(run, Path(longer), 10)
        for own in (run, Path(longer)):
            yield f"With {' '.join(SCALING_FLAGS)}, {timed_audit(data, own, *SCALING_FLAGS)[1]}"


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
