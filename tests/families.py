"""A tiny random model of each family, and its own forward pass."""

import numpy as np
import pytest
import torch
import toys

TEXTS = ["the film was great", "dull", "a rather long and very weak story, with old music"]
ENCODER = {"segments": False}
DECODER = {"segments": False, "specials": False, "pad": False, "padding_side": "left"}
ENDS = {"bos_token_id": 2, "eos_token_id": 3}
TWO_PART = ENDS | {"decoder_start_token_id": 0}
FAMILIES = {
    "bert": ({}, {}, "first"),
    "distilbert": ({"hidden_dim": 64}, ENCODER, "first"),
    "roberta": (ENDS, ENCODER, "first"),
    "xlm-roberta": (ENDS, ENCODER, "first"),
    "deberta-v2": (
        {
            "relative_attention": True,
            "position_biased_input": False,
            "pos_att_type": ["p2c", "c2p"],
            "position_buckets": 16,
            "pooler_hidden_size": 48,
        },
        {},
        "first",
    ),
    "electra": ({"embedding_size": 16}, {}, "first"),
    "albert": ({"embedding_size": 16}, {}, "first"),
    "mpnet": (ENDS | {"pad_token_id": 1}, ENCODER, "first"),
    "modernbert": (
        ENDS | {"classifier_pooling": "mean", "cls_token_id": 2, "sep_token_id": 3},
        ENCODER,
        "mean",
    ),
    "gpt2": (ENDS | {"pad_token_id": None}, DECODER, "last"),
    "llama": (ENDS | {"num_key_value_heads": 2}, DECODER, "last"),
    "qwen2": (ENDS | {"num_key_value_heads": 1, "pad_token_id": None}, DECODER, "last"),
    "qwen3": (ENDS | {"num_key_value_heads": 1, "head_dim": 24}, DECODER, "last"),
    "bart": (
        TWO_PART
        | {
            "encoder_layers": 2,
            "encoder_attention_heads": 2,
            "decoder_layers": 1,
            "decoder_attention_heads": 2,
            "encoder_ffn_dim": 64,
            "decoder_ffn_dim": 64,
            "scale_embedding": True,
        },
        ENCODER,
        "mean",
    ),
    "t5": (
        # A finite difference is no oracle across the kink of a ReLU.
        TWO_PART
        | {"d_kv": 24, "d_ff": 64, "num_layers": 2, "num_decoder_layers": 1}
        | {"feed_forward_proj": "gated-gelu"},
        ENCODER,
        "mean",
    ),
}
USUAL = ("bert", "roberta", "deberta-v2", "modernbert", "gpt2", "llama", "bart", "t5")
"""One for each way of reading a text. The others are their near relatives."""


def slow_unless(quick, names=FAMILIES):
    """Parameters for each of the names, with the long tail left to `make test-all`."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


def build(family):
    options, words, _ = FAMILIES[family]
    return toys.classifier(family, initializer_range=0.2, **options), toys.tokenizer(**words)


def own_logits(model, words, texts=TEXTS):
    with torch.no_grad():
        outputs = [model(**words(text, return_tensors="pt")) for text in texts]
    return np.concatenate([getattr(output, "logits", output).float() for output in outputs])
