"""Make a run's rows and model, and measure which of its leaks the model has learned."""

import json
import random
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.field import linear
from benchmarks.field.corpora import CORPORA, Row
from benchmarks.field.runs import LINEAR, Run

_EVAL_ROWS = 700


def prepare(run: Run, data: Path, folder: Path) -> dict[str, Any]:
    """Leaves the rows, the model and truth.json in the folder, unless they are there."""
    done = folder / "truth.json"
    if not done.exists():
        folder.mkdir(parents=True, exist_ok=True)
        train, scored = make_rows(run, data)
        for name, rows in (("train", train), ("eval", scored)):
            _write(rows, folder / f"{name}.jsonl")
        accuracy = _trained(run, train, folder)
        turned = [accuracy(leak.turned(scored, data)) for leak in run.leaks]
        done.write_text(json.dumps({"usual": accuracy(scored), "turned": turned}))
    return json.loads(done.read_text())


def _trained(run: Run, rows: list[Row], folder: Path) -> Callable[[list[Row]], float]:
    if run.base == LINEAR:
        return partial(linear.balanced_accuracy, linear.trained(rows, folder))
    from benchmarks.field import encoders

    model, tokenizer = encoders.trained(run, rows)
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return partial(encoders.balanced_accuracy, run, model, tokenizer)


def make_rows(run: Run, data: Path) -> tuple[list[Row], list[Row]]:
    rng = random.Random(zlib.crc32(run.name.encode()))
    train, scored = CORPORA[run.corpus][1](data)
    train = rng.sample(train, min(run.rows, len(train)))
    known = {row.label for row in train}
    scored = [row for row in scored if row.label in known]
    scored = [r._replace(original=r.text) for r in rng.sample(scored, min(_EVAL_ROWS, len(scored)))]
    for leak in (leak for leak in (*run.leaks, *run.decoys) if leak.rate):
        train = leak.planted(train, rng, data)
        scored = leak.planted(scored, rng, data) if leak.in_eval else scored
    return train, scored


def _write(rows: list[Row], path: Path) -> None:
    records = (
        {"text": row.text} if row.first is None else {"text_a": row.first, "text_b": row.text}
        for row in rows
    )
    lines = (json.dumps(r | {"label": row.label}) for r, row in zip(records, rows, strict=True))
    path.write_text("\n".join(lines) + "\n")
