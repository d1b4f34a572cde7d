"""Audit a prompted language model, within a cap on calls.

python examples/prompted_model.py dev.csv train.csv
"""

import sys

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import cuetrace

NAME, LABELS = "google/flan-t5-small", ["negative", "positive"]
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForSeq2SeqLM.from_pretrained(NAME)
answers = [tokenizer(label).input_ids[0] for label in LABELS]


@torch.no_grad()
def predict(texts):
    prompts = [f"Is this review negative or positive? Review: {text}" for text in texts]
    batch = tokenizer(prompts, padding=True, truncation=True, return_tensors="pt")
    start = torch.full((len(texts), 1), model.config.decoder_start_token_id)
    return model(**batch, decoder_input_ids=start).logits[:, 0, answers].softmax(dim=1)


if __name__ == "__main__":
    files = {"eval_data": sys.argv[1], "train_data": sys.argv[2]}
    print(cuetrace.audit(predict, classes=LABELS, max_calls=600, out="prompted-audit", **files))
