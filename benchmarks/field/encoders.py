"""Train and score an encoder, in plain transformers code."""

import random
from typing import Any

import torch
from sklearn.metrics import balanced_accuracy_score
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

from benchmarks.field.corpora import Row
from benchmarks.field.runs import Run

BATCH_ROWS = 16
_BATCHES_SORTED_TOGETHER = 12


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
