"""What watching a run costs in time and in memory. See docs/performance.md."""

import argparse
import math
import resource
import tempfile
import time
from pathlib import Path

import torch
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

import cuetrace
from cuetrace.data.reading import read_examples

BASE = "distilbert-base-uncased"
EPOCHS, BATCH_SIZE, OBSERVATIONS = 5, 32, 10
WARM_UP, SLICE = 2, 12


class Stopwatch(TrainerCallback):
    def __init__(self):
        self.times = []

    def on_step_end(self, args, state, control, **kwargs):
        self.times.append(time.perf_counter())


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def overhead(data: Path, checkpoint: Path, out: Path) -> None:
    """Times a slice of training, and each part of an audit, from a fine-tuned DistilBERT."""
    files = {"train_data": data / "sst2/train.tsv.gz", "eval_data": data / "sst2/dev.tsv"}
    examples = read_examples(cuetrace.Data(files["train_data"]), "train")
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint)
    tokenizer, stopwatch = AutoTokenizer.from_pretrained(checkpoint), Stopwatch()
    encoded = tokenizer([item[0] for item in examples.inputs])["input_ids"]
    rows = [
        {"input_ids": ids, "labels": int(y)}
        for ids, y in zip(encoded, examples.labels, strict=True)
    ]
    arguments = TrainingArguments(
        str(out / "run"),
        max_steps=WARM_UP + SLICE,
        per_device_train_batch_size=BATCH_SIZE,
        learning_rate=1e-6,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    Trainer(
        model, arguments, train_dataset=rows, processing_class=tokenizer, callbacks=[stopwatch]
    ).train()
    step = (stopwatch.times[-1] - stopwatch.times[WARM_UP - 1]) / SLICE
    training = step * EPOCHS * math.ceil(len(rows) / BATCH_SIZE)
    monitor, start = timed(
        lambda: cuetrace.Monitor(model, tokenizer, base=BASE, out=out / "audit", **files)
    )
    _, observation = timed(lambda: monitor.observe(1))
    result, finish = timed(monitor.finish)
    assert result is not None
    watching = start + OBSERVATIONS * observation + finish
    print(f"training: {step:.2f} s a step, {training:.0f} s in all")
    print(f"start {start:.0f} s, observation {observation:.0f} s, finish {finish:.0f} s")
    print(f"overhead: {watching:.0f} s, or {watching / training:.1%}")


def memory(data: Path, out: Path) -> None:
    """A very small model, so that anything kept from each observation would show."""
    config = AutoConfig.from_pretrained(BASE, dim=16, hidden_dim=16, n_layers=1, n_heads=1)
    model = AutoModelForSequenceClassification.from_config(config)
    files = {"train_data": data / "sst2/stsa.binary.train", "eval_data": data / "sst2/dev.tsv"}
    monitor = cuetrace.Monitor(
        model, AutoTokenizer.from_pretrained(BASE), out=out, quiet=True, **files
    )
    for step in range(1, 201):
        model.classifier.weight.data += 1e-3 * torch.randn_like(model.classifier.weight)
        assert monitor.observe(step)
        if step in (10, 50, 100, 200):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"after {step} observations: peak {peak:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("--time", type=Path, metavar="CHECKPOINT", help="time this DistilBERT")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        if arguments.time:
            overhead(arguments.data, arguments.time, Path(out))
        else:
            memory(arguments.data, Path(out))


if __name__ == "__main__":
    main()
