"""Texts to token ids, cut as they were in training."""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.core.types import Input, Ints
from cuetrace.models.preparing import Preparer

_FALLBACK_LENGTH = 512
_NO_LIMIT = 10**7
_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Encoded:
    source: Input
    features: dict[str, list[int]]
    fields: Ints
    spans: Ints

    def __len__(self) -> int:
        return len(self.fields)


def find_config(model: nn.Module) -> Any:
    """The Hugging Face config of a model, or of the backbone that it wraps."""
    for module in model.modules():
        if hasattr(getattr(module, "config", None), "model_type"):
            return module.config
    raise InputError(
        f"{type(model).__name__} holds no Hugging Face model. Pass a transformers classifier, "
        "or an nn.Module that wraps one and returns logits."
    )


def _stated_limit(model: nn.Module) -> int:
    return getattr(find_config(model), "max_position_embeddings", None) or _NO_LIMIT


def hard_limit(model: nn.Module) -> int:
    """Only a learned table of positions sets one. RoBERTa's starts after the padding id."""
    tables = [
        m.num_embeddings - (0 if m.padding_idx is None else m.padding_idx + 1)
        for name, m in model.named_modules()
        if isinstance(m, nn.Embedding) and ("position" in name or name.endswith("wpe"))
    ]
    return min(_stated_limit(model), *tables) if tables else _NO_LIMIT


def choose_max_length(model: nn.Module, tokenizer: Any, asked: int | None) -> tuple[int, str]:
    """The length to cut at, and where it came from."""
    stated, hard = _stated_limit(model), hard_limit(model)
    if asked is not None:
        if asked > hard:
            raise InputError(
                f"--max-length {asked} is over this model's limit. Use {hard} or less."
            )
        return asked, "as asked"
    if saved := getattr(getattr(tokenizer, "backend_tokenizer", None), "truncation", None):
        return min(saved["max_length"], hard), "saved with the tokenizer"
    limit = min(hard, stated, tokenizer.model_max_length)
    return int(limit) if limit < _NO_LIMIT else _FALLBACK_LENGTH, "the model's limit"


class Encoder(Preparer):
    max_length: int

    def __init__(
        self,
        tokenizer: Any,
        max_length: int,
        preprocess: Callable[[str], str] | None = None,
        length_origin: str = "as asked",
    ) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise InputError(
                f"{type(tokenizer).__name__} gives no character offsets, which cuetrace needs to "
                "find cues. Pass a fast tokenizer, as AutoTokenizer.from_pretrained returns."
            )
        # Calling a tokenizer changes its saved truncation, so work on a copy.
        self.tokenizer = copy.deepcopy(tokenizer)
        self.max_length, self.length_origin = max_length, length_origin
        super().__init__(preprocess)

    @cached_property
    def fingerprint(self) -> str:
        rules = json.loads(self.tokenizer.backend_tokenizer.to_str())
        rules |= {"truncation": self.tokenizer.truncation_side, "padding": None}
        return digest(rules, self.tokenizer.model_input_names, self.max_length)

    def identify(self, weights: list[str]) -> str:
        """The fingerprint of those weights when they read texts this way."""
        return digest(weights, self.fingerprint)

    @property
    def baseline_id(self) -> int:
        """The token that stands for "nothing here" in integrated gradients."""
        ids = (
            getattr(self.tokenizer, f"{kind}_token_id") for kind in ("pad", "mask", "unk", "eos")
        )
        return next((found for found in ids if found is not None), 0)

    def encode(self, inputs: Sequence[Input], *, spare: int = 0) -> list[Encoded]:
        encoded = []
        for start in range(0, len(inputs), _CHUNK_ROWS):
            batch = self._call(inputs[start : start + _CHUNK_ROWS], self.max_length - spare)
            for row, encoding in enumerate(batch.encodings):
                fields = [-1 if field is None else field for field in encoding.sequence_ids]
                encoded.append(
                    Encoded(
                        inputs[start + row],
                        {name: values[row] for name, values in batch.items()},
                        np.array(fields, dtype=np.int8),
                        np.array(encoding.offsets, dtype=np.int32).reshape(-1, 2),
                    )
                )
        return encoded

    def fits(self, text: str) -> bool:
        return len(self._call([(text,)], None)["input_ids"][0]) <= self.max_length

    def count_losses(self, inputs: Sequence[Input]) -> tuple[int, float]:
        cut = unknown = total = 0
        unknown_id = self.tokenizer.unk_token_id
        for start in range(0, len(inputs), _CHUNK_ROWS):
            chunk = self.prepare(inputs[start : start + _CHUNK_ROWS])
            special = self.tokenizer.num_special_tokens_to_add(len(chunk[0]) > 1)
            for ids in self._call(chunk, None)["input_ids"]:
                cut += len(ids) > self.max_length
                unknown += ids.count(unknown_id)
                total += len(ids) - special
        # GPT-2's "unknown" is its end of text, and byte-level vocabularies know everything.
        shared = unknown_id == self.tokenizer.eos_token_id
        return cut, 0.0 if shared else unknown / max(total, 1)

    def make_room(self, inputs: Sequence[Input], addition: str) -> list[Input]:
        if not inputs:
            return []
        needed = len(self.tokenizer.tokenize(f" {addition}", add_special_tokens=False)) + 1
        spare = min(needed, self.max_length // 2)
        roomy = []
        for item, encoded in zip(inputs, self.encode(inputs, spare=spare), strict=True):
            if len(encoded) >= self.max_length - spare:
                kept = [encoded.spans[encoded.fields == field] for field in range(len(item))]
                item = tuple(
                    text[spans.min() : spans.max()] if len(spans) else text
                    for text, spans in zip(item, kept, strict=True)
                )
            roomy.append(item)
        return roomy

    def _call(self, inputs: Sequence[Input], max_length: int | None) -> Any:
        columns = [list(column) for column in zip(*inputs, strict=True)]
        return self.tokenizer(
            *columns,
            truncation=max_length is not None,
            max_length=max_length,
            return_attention_mask=True,
            verbose=False,
        )
