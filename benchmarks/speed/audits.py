"""Audits of a transformer."""

import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.speed.timing import audit, beside_answers, command
from cuetrace.core.run import RUN_FILE
from cuetrace.models.transformers.runs import TRAINER_STATE, saved_checkpoints

# The search for cues costs the same for any number of checkpoints, and would flatter the ratio.
SCALING_FLAGS = ("--only", "drift,layers", "--eval-rows", "100", "--cue", "dull")

_TIMED_ROWS, _BATCH_ROWS = 256, 32


def _files(data: Path) -> tuple[object, ...]:
    files = "--eval", data / "sst2/dev.tsv", "--train", data / "sst2/train.tsv.gz"
    return *files, "--label-names", "negative,positive"


def _answering(checkpoint: Path, texts: list[str]) -> float:
    """By transformers, in batches of rows of like length. It is worked out from a sample."""
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint)
    words = AutoTokenizer.from_pretrained(checkpoint)
    some = sorted(random.Random(0).sample(texts, _TIMED_ROWS), key=len)
    start = time.process_time()
    with torch.no_grad():
        for at in range(0, len(some), _BATCH_ROWS):
            batch = some[at : at + _BATCH_ROWS]
            model(**words(batch, padding=True, truncation=True, return_tensors="pt"))
    return (time.process_time() - start) * len(texts) / len(some)


def one_model(data: Path, run: Path) -> Iterator[str]:
    last = saved_checkpoints(run)[-1]
    yield from beside_answers("The last checkpoint", partial(_answering, last), last, *_files(data))


def whole_run(data: Path, run: Path) -> Iterator[str]:
    *earlier, last = saved_checkpoints(run)
    name = f"{len(earlier) + 1} checkpoints"
    yield from beside_answers(name, partial(_answering, last), run, *_files(data))


def scaling(data: Path, run: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as longer:
        _stretch(run, Path(longer), 10)
        for own in (run, Path(longer)):
            cost, summary, _ = audit(own, *_files(data), *SCALING_FLAGS)
            yield f"{len(summary['checkpoints'])} checkpoints, {' '.join(SCALING_FLAGS)}: {cost}"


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
    yield f"cuetrace --help: {np.median([command('--help').seconds for _ in range(7)]):.2f} s"
