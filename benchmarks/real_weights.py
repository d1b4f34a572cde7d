"""Check published models against their own forward pass. See docs/models-and-data.md."""

import sys
import tempfile
import warnings

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.internals.attribution import is_blind_to_scale
from cuetrace.models.internals.states import StateReader, head_pooling
from cuetrace.models.model import open_target

MODELS = ("roberta-base", "answerdotai/ModernBERT-base", "distilgpt2", "facebook/bart-large-mnli")
TEXTS = ["A fine film.", "Dull, and far too long for what it has to say.", "Go."]


def own_slope(model, batch, position: int) -> float:
    """How fast the last logit grows as a token's embedding is stretched, by finite differences."""
    reader = model.base_model.get_encoder() if model.config.is_encoder_decoder else model
    stretch, ends = torch.ones(batch["input_ids"].shape[1], 1), []
    with reader.get_input_embeddings().register_forward_hook(lambda _m, _a, out: out * stretch):
        for stretch[position] in (1.01, 0.99):
            ends.append(model(**batch).logits[0, -1].item())
    return (ends[0] - ends[1]) / 0.02


def check(name: str) -> str:
    torch.manual_seed(
        0
    )  # a model with no head gets a random one, saved so that it counts as its own
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(name)
    batches = [tokenizer(text, return_tensors="pt") for text in TEXTS]
    with torch.no_grad():
        own = [model(**batch, output_hidden_states=True) for batch in batches]
        slopes = np.array([own_slope(model, batches[0], at) for at in (1, 2, 3)])
    layers = [
        torch.cat(o.get("hidden_states") or o["encoder_hidden_states"]).mean(dim=1) for o in own
    ]
    inputs = [(text,) for text in TEXTS]
    rows = [{"text": f"{TEXTS[n % 3]} {n}", "label": n % 2} for n in range(16)]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        with open_target(folder, AuditOptions()) as target:
            # A one-logit head, as distilgpt2 gets, is measured as two logits.
            logits = target.last.logits(inputs)[:, -model.config.num_labels :]
            last = [target.last.labels[-1]] * len(TEXTS)
            states = StateReader.of_classifier(target.last).read(inputs, "mean")
            blind, pooling = is_blind_to_scale(target.last), head_pooling(target.last)
        scores = cuetrace.attribute(model, tokenizer, TEXTS, last)[0].scores[1:4]
        data = cuetrace.Data(rows, label_map={0: 0, 1: 1})
        result = cuetrace.audit(folder, eval_data=data, only="drift,layers", quiet=True)
    errors = (
        np.abs(logits - torch.cat([o.logits for o in own]).numpy()).max(),
        np.abs(states - np.stack(layers)).max() / np.abs(states).max(),
        np.abs(scores - slopes).max(),
        np.abs(slopes).max(),
    )
    told = "logits {:.0e}, states {:.0e}, attribution {:.0e} of {:.0e}".format(*errors)
    probed = result.layers["layer"].nunique()
    return (
        f"{name}: {told}; {pooling} pooling; blind to scale: {blind}; audit probed {probed} layers"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        print(check(name), flush=True)
