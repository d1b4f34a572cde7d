"""Run `fix` with no hint, and judge its model by the benchmark's own truth."""

import re
from pathlib import Path
from typing import Any

from transformers import AutoModelForSequenceClassification, AutoTokenizer

import cuetrace
from benchmarks.field.corpora import Row
from benchmarks.field.encoders import BATCH_ROWS, balanced_accuracy
from benchmarks.field.runs import Run
from benchmarks.field.truth import make_rows
from cuetrace.training.fixing import fix


def fix_and_judge(run: Run, folder: Path, data: Path) -> dict[str, Any]:
    files = {"eval_data": folder / "eval.jsonl", "train_data": folder / "train.jsonl"}
    options = {"only": "cues", "max_length": run.max_length, "base": run.base, "quiet": True}
    cuetrace.audit(folder / "model", out=folder / "audit", **files, **options)
    # These runs were not made by a Trainer, so nothing records their settings.
    recipe = {"epochs": run.epochs, "learning_rate": run.learning_rate, "batch_size": BATCH_ROWS}
    done = fix(
        folder / "audit", folder / "fix", None, named=(), base=None, training=recipe, quiet=True
    )
    scored, found = make_rows(run, data)[1], {"outcome": done.outcome}
    for name, path in (("before", folder / "model"), ("after", done.model)):
        model = AutoModelForSequenceClassification.from_pretrained(path).eval()
        tokenizer = AutoTokenizer.from_pretrained(path)
        sets = [_without(run, scored), *(leak.turned(scored, data) for leak in run.leaks)]
        without, *turned = (balanced_accuracy(run, model, tokenizer, rows) for rows in sets)
        found[name] = {"without": without, "turned": turned}
    return found


def _without(run: Run, rows: list[Row]) -> list[Row]:
    pattern = re.compile("|".join(f"(?:{leak.pattern})" for leak in run.leaks), re.IGNORECASE)
    return [row._replace(text=pattern.sub("", row.text).strip() or ".") for row in rows]
