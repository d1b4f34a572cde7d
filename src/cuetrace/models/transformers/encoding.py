"""Texts to token ids, cut as they were in training."""

import copy
import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from transformers import PreTrainedTokenizerBase

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.types import Bools, Input, Ints, Layout
from cuetrace.models.preparing import Preparer
from cuetrace.models.transformers.aligning import locate_tokens
from cuetrace.models.transformers.layouts import Joiner, possible_layouts
from cuetrace.models.transformers.lengths import Length, saved_truncation
from cuetrace.models.transformers.loading import quiet_transformers

_EVEN_CUT = "longest_first"
_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Encoded:
    source: Input
    features: dict[str, list[int]]
    fields: Ints
    spans: Ints

    def __len__(self) -> int:
        return len(self.fields)


class Encoder(Preparer):
    max_length: int
    _joiner: Joiner | None = None

    def __init__(
        self,
        tokenizer: Any,
        length: int | Length,
        preprocess: Callable[[str], str] | None = None,
        pair_cut: str = _EVEN_CUT,
    ) -> None:
        """`pair_cut` is the tokenizer's strategy for a pair that is too long."""
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise InputError(
                f"{type(tokenizer).__name__} is no transformers tokenizer. Pass what "
                "AutoTokenizer.from_pretrained returns, or its folder."
            )
        self.tokenizer: Any = _private_copy(tokenizer)
        self.has_offsets, self.pair_cut = bool(tokenizer.is_fast), pair_cut
        length = length if isinstance(length, Length) else Length(length)
        self.max_length, self.length_origin, self._rivals = length
        self.length_is_guess = self._rivals is not None
        super().__init__(preprocess)

    @classmethod
    def as_trained(
        cls, tokenizer: Any, length: Length, preprocess: Callable[[str], str] | None
    ) -> "Encoder":
        return cls(
            tokenizer, length, preprocess, saved_truncation(tokenizer).get("strategy", _EVEN_CUT)
        )

    def lay_out(self, layout: Layout, like: "Encoder | None" = None) -> None:
        """Read a prompt and an answer so. TRL cuts no text, so the length is no guess."""
        if layout != "pair" and not self.has_offsets:
            raise InputError(
                f"{type(self.tokenizer).__name__} does not say which characters a token covers, so "
                "the answer cannot be told from the prompt. Pass a fast tokenizer, or a function."
            )
        self._joiner = None if layout == "pair" else Joiner((like or self).tokenizer, layout)
        self.layout, self.length_is_guess = layout, False
        vars(self).pop("fingerprint", None)

    @cached_property
    def fingerprint(self) -> str:
        rules = _rules(self.tokenizer)
        rules |= {"truncation": self.tokenizer.truncation_side, "padding": None}
        rules |= {} if self.pair_cut == _EVEN_CUT else {"pair_cut": self.pair_cut}
        rules |= {"joined": self._joiner.rules} if self._joiner else {}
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
            encoded += self._encode(inputs[start : start + _CHUNK_ROWS], self.max_length - spare)
        return encoded

    def _encode(self, inputs: Sequence[Input], max_length: int) -> list[Encoded]:
        if self._joiner and len(inputs[0]) == 2:
            rows = self._joiner.encode(self.tokenizer, inputs, max_length)
            return [Encoded(item, *row) for item, row in zip(inputs, rows, strict=True)]
        if len(inputs[0]) == 1 or self.pair_cut == _EVEN_CUT:
            return self._cut(inputs, max_length, _EVEN_CUT)
        # Where the text that is to stay whole leaves no room for the other, both must be cut.
        whole = int(self.pair_cut == "only_first")
        sizes = map(len, self._uncut([item[whole : whole + 1] for item in inputs]))
        special = self.tokenizer.num_special_tokens_to_add
        room = max_length - special(pair=True) + special(pair=False)
        return [
            self._cut([item], max_length, self.pair_cut if size < room else _EVEN_CUT)[0]
            for item, size in zip(inputs, sizes, strict=True)
        ]

    def _cut(self, inputs: Sequence[Input], max_length: int, strategy: str) -> list[Encoded]:
        batch = self._call(
            inputs,
            truncation=strategy,
            max_length=max_length,
            return_attention_mask=True,
            return_special_tokens_mask=not self.has_offsets,
        )
        encoded = []
        for row, item in enumerate(inputs):
            features = {name: values[row] for name, values in batch.items()}
            if self.has_offsets:
                tokens = batch.encodings[row]
                fields: Ints = np.array(
                    [-1 if x is None else x for x in tokens.sequence_ids], np.int8
                )
                spans: Ints = np.array(tokens.offsets, dtype=np.int32).reshape(-1, 2)
            else:
                special = features.pop("special_tokens_mask")
                fields, spans = locate_tokens(self.tokenizer, item, special)
            encoded.append(Encoded(item, features, fields, spans))
        return encoded

    def rival_lengths(self, inputs: Sequence[Input]) -> dict[int, Bools]:
        sizes = np.array([len(ids) for ids in self._uncut(inputs)])
        rivals = [one for one in self._rivals or () if one < sizes.max()]
        rivals += [one for one in self._rivals or () if one >= sizes.max()][:1]
        changed = {one: sizes > min(one, self.max_length) for one in rivals}
        return {one: rows for one, rows in changed.items() if rows.any()}

    def rival_layouts(self) -> list[Self]:
        rivals = []
        for layout in possible_layouts(self.tokenizer) if self.layout_is_guess else ():
            if layout != self.layout and self.has_offsets:
                rivals.append(self.cutting_at(self.max_length))
                rivals[-1].lay_out(layout)
        return rivals

    def fits(self, text: str) -> bool:
        return len(self._uncut([(text,)])[0]) <= self.max_length

    def count_losses(
        self, inputs: Sequence[Input], advance: Advance = lambda _: None
    ) -> tuple[int, float]:
        cut = unknown = total = 0
        unknown_id = self.tokenizer.unk_token_id
        for start in range(0, len(inputs), _CHUNK_ROWS):
            chunk = self.prepare(inputs[start : start + _CHUNK_ROWS])
            special = self.tokenizer.num_special_tokens_to_add(len(chunk[0]) > 1)
            for ids in self._uncut(chunk):
                cut += len(ids) > self.max_length
                unknown += ids.count(unknown_id)
                total += len(ids) - special
            advance(len(chunk))
        # GPT-2's "unknown" is its end of text, and byte-level vocabularies know everything.
        shared = unknown_id == self.tokenizer.eos_token_id
        return cut, 0.0 if shared else unknown / max(total, 1)

    def make_room(self, inputs: Sequence[Input], addition: str) -> list[Input]:
        if not inputs:
            return []
        needed = len(self.tokenizer.encode(f" {addition}", add_special_tokens=False)) + 1
        spare = min(needed, self.max_length // 2)
        roomy = []
        read = [*map(self.view, inputs)] if self.view else inputs
        for item, encoded in zip(inputs, self.encode(read, spare=spare), strict=True):
            if len(encoded) >= self.max_length - spare:
                kept = [encoded.spans[encoded.fields == field] for field in range(len(item))]
                kept[0] = kept[0][:0] if self.view else kept[0]  # the rival has that prompt too
                item = tuple(
                    text[spans.min() : spans.max()] if len(spans) else text
                    for text, spans in zip(item, kept, strict=True)
                )
            roomy.append(item)
        return roomy

    def _uncut(self, inputs: Sequence[Input]) -> list[list[int]]:
        """The ids alone. Masks take nearly as long again to build."""
        if self._joiner and len(inputs[0]) == 2:
            return [row[0]["input_ids"] for row in self._joiner.encode(self.tokenizer, inputs)]
        bare = {"return_attention_mask": False, "return_token_type_ids": False}
        ids: list[list[int]] = self._call(inputs, truncation=False, **bare)["input_ids"]
        return ids

    def _call(self, inputs: Sequence[Input], **options: Any) -> Any:
        columns = [list(column) for column in zip(*inputs, strict=True)]
        # A slow tokenizer logs a line for every pair that it cuts.
        with nullcontext() if self.has_offsets else quiet_transformers():
            return self.tokenizer(*columns, verbose=False, **options)


def _private_copy(tokenizer: Any) -> Any:
    """Calling a tokenizer changes its saved truncation."""
    with suppress(Exception):  # one with a step written in Python, as RoFormer's, may not copy
        return copy.deepcopy(tokenizer)
    return tokenizer


def _rules(tokenizer: Any) -> dict[str, Any]:
    """All that decides its ids. Only a tokenizer that is wholly in Rust can state that."""
    with suppress(Exception):
        stated: dict[str, Any] = json.loads(tokenizer.backend_tokenizer.to_str())
        return stated
    options = {k: v for k, v in tokenizer.init_kwargs.items() if isinstance(v, bool | int | str)}
    return {"class": type(tokenizer).__name__, "vocabulary": tokenizer.get_vocab(), "with": options}
