"""Audit an Accelerate loop. Every process makes the same calls, and the first gets the audit."""

import torch
from accelerate import Accelerator

import cuetrace


def train(model, tokenizer, batches, eval_data, train_data, out, epochs=3, every=10):
    accelerator = Accelerator(mixed_precision="bf16")
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    model, optimizer, batches = accelerator.prepare(model, optimizer, batches)
    monitor = cuetrace.Monitor(
        model, tokenizer, eval_data=eval_data, train_data=train_data, out=out
    )
    model.train()
    step = 0
    for _ in range(epochs):
        for batch in batches:
            accelerator.backward(model(**batch).loss)
            optimizer.step()
            optimizer.zero_grad()
            step += 1
            if step % every == 0:
                accelerator.log(monitor.observe(step), step=step)
    monitor.observe(step)
    return monitor.finish()
