"""Audit a plain PyTorch loop."""

import torch

import cuetrace


def train(model, tokenizer, batches, eval_data, train_data, out, epochs=3, every=10):
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    monitor = cuetrace.Monitor(
        model, tokenizer, eval_data=eval_data, train_data=train_data, out=out
    )
    model.train()
    step = 0
    for _ in range(epochs):
        for batch in batches:
            model(**batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            step += 1
            if step % every == 0:
                print(step, monitor.observe(step))
    monitor.observe(step)
    return monitor.finish()
