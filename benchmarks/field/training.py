"""Train a run and measure which of its leaks it has learned, in plain transformers code."""

import json
import random
import zlib
from pathlib import Path
from typing import Any

import torch
from sklearn.metrics import balanced_accuracy_score
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

from benchmarks.field.corpora import CORPORA, Row
from benchmarks.field.runs import Run

_EVAL_ROWS = 700
BATCH_ROWS = 16
_BATCHES_SORTED_TOGETHER = 12


def prepare(run: Run, data: Path, folder: Path) -> dict[str, Any]:
    """Leaves the rows, the model and truth.json in the folder, unless they are there."""
    done = folder / "truth.json"
    if not done.exists():
        folder.mkdir(parents=True, exist_ok=True)
        train, scored = make_rows(run, data)
        for name, rows in (("train", train), ("eval", scored)):
            _write(rows, folder / f"{name}.jsonl")
        model, tokenizer = trained(run, train)
        model.save_pretrained(folder / "model")
        tokenizer.save_pretrained(folder / "model")
        usual = balanced_accuracy(run, model, tokenizer, scored)
        turned = [
            balanced_accuracy(run, model, tokenizer, x.turned(scored, data)) for x in run.leaks
        ]
        done.write_text(json.dumps({"usual": usual, "turned": turned}))
    return json.loads(done.read_text())


def make_rows(run: Run, data: Path) -> tuple[list[Row], list[Row]]:
    rng = random.Random(zlib.crc32(run.name.encode()))
    train, scored = CORPORA[run.corpus][1](data)
    train = rng.sample(train, min(run.rows, len(train)))
    known = {row.label for row in train}
    scored = [row for row in scored if row.label in known]
    scored = rng.sample(scored, min(_EVAL_ROWS, len(scored)))
    for leak in (leak for leak in run.leaks if leak.rate):
        train = leak.planted(train, rng)
        scored = leak.planted(scored, rng) if leak.in_eval else scored
    return train, scored


def _write(rows: list[Row], path: Path) -> None:
    records = (
        {"text": row.text} if row.first is None else {"text_a": row.first, "text_b": row.text}
        for row in rows
    )
    lines = (json.dumps(r | {"label": row.label}) for r, row in zip(records, rows, strict=True))
    path.write_text("\n".join(lines) + "\n")


def _encode(run: Run, tokenizer: Any, rows: list[Row]) -> Any:
    columns = [[row.first for row in rows]] * (rows[0].first is not None)
    return tokenizer(
        *columns,
        [row.text for row in rows],
        truncation=True,
        max_length=run.max_length,
        padding=True,
        return_tensors="pt",
    )


def _size(row: Row) -> int:
    return len(row.text) + len(row.first or "")


def trained(run: Run, rows: list[Row]) -> tuple[Any, Any]:
    torch.manual_seed(0)
    labels, rng = sorted({row.label for row in rows}), random.Random(0)
    numbers = {label: number for number, label in enumerate(labels)}
    tokenizer = AutoTokenizer.from_pretrained(run.base)
    model = AutoModelForSequenceClassification.from_pretrained(
        run.base, id2label=dict(enumerate(labels)), label2id=numbers
    )
    batches = []
    for _ in range(run.epochs):
        order, together = rng.sample(rows, len(rows)), BATCH_ROWS * _BATCHES_SORTED_TOGETHER
        for start in range(0, len(order), together):
            part = sorted(order[start : start + together], key=_size)
            alike = [part[at : at + BATCH_ROWS] for at in range(0, len(part), BATCH_ROWS)]
            batches += rng.sample(alike, len(alike))
    optimizer = torch.optim.AdamW(model.parameters(), lr=run.learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    model.train()
    for batch in batches:
        gold = torch.tensor([numbers[row.label] for row in batch])
        model(**_encode(run, tokenizer, batch), labels=gold).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.eval(), tokenizer


@torch.no_grad()
def balanced_accuracy(run: Run, model: Any, tokenizer: Any, rows: list[Row]) -> float:
    rows, answers = sorted(rows, key=_size), []
    for start in range(0, len(rows), 32):
        logits = model(**_encode(run, tokenizer, rows[start : start + 32])).logits
        answers += [model.config.id2label[number] for number in logits.argmax(dim=1).tolist()]
    return float(balanced_accuracy_score([row.label for row in rows], answers))
