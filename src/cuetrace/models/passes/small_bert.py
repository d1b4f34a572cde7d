"""BERT's forward pass in NumPy, for the reference's encoder.

The reference reads a few thousand words. Importing torch and transformers would take longer than
that, and more memory than all the rest of a black box's audit.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from cuetrace.core.progress import Advance
from cuetrace.core.types import Floats, Ints
from cuetrace.models.transformers.files import read_json

_PLAIN = {
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "auto_map": None,
}
_BATCH_TOKENS = 384
_GELU = (7.97507884e-01, 3.70056460e-02, -3.51516789e-04)
"""tanh(ax + bx^3 + cx^5) stands for erf(x / sqrt(2)), which SciPy is slow to work out."""


class SmallBert:
    def __init__(self, folder: Path, max_length: int) -> None:
        self._config = read_json(folder / "config.json")
        self._weights = {
            name.removeprefix("bert."): weight.astype(np.float32, copy=False)
            for name, weight in load_file(folder / "model.safetensors").items()
        }
        self.token_vectors: Floats = self._weights["embeddings.word_embeddings.weight"]
        self._max_length = max_length
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()

    @classmethod
    def of(cls, folder: Path, max_length: int) -> Self | None:
        """None for any other model, or for faulty files, which transformers can tell more of."""
        config = read_json(folder / "config.json")
        is_plain = all(config.get(key, usual) == usual for key, usual in _PLAIN.items())
        if config.get("model_type") != "bert" or not is_plain:
            return None
        try:
            model = cls(folder, max_length)
            return model if np.isfinite(model.embed(["."])).all() else None
        except Exception:  # which is all that tokenizers raises
            return None

    def token_ids(self, texts: Sequence[str], most: int, *, special: bool = False) -> list[Ints]:
        self._tokenizer.enable_truncation(most)
        rows = self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=special)
        return [np.array(row.ids, dtype=np.int64) for row in rows]

    def embed(self, texts: Sequence[str], advance: Advance | None = None) -> Floats:
        """The mean of the last layer's states. A batch's rows are of one length."""
        rows, by_length = self.token_ids(texts, self._max_length, special=True), defaultdict(list)
        for index, ids in enumerate(rows):
            by_length[len(ids)].append(index)
        found = np.empty((len(rows), self.token_vectors.shape[1]), np.float32)
        for length, own in by_length.items():
            for batch in np.array_split(own, min(len(own), 1 + len(own) * length // _BATCH_TOKENS)):
                found[batch] = self._states(np.array([rows[at] for at in batch])).mean(axis=1)
                if advance is not None:
                    advance(len(batch))
        return found

    def _states(self, ids: Ints) -> Floats:
        rows, length = ids.shape
        states = (
            self.token_vectors[ids] + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states += self._weights["embeddings.position_embeddings.weight"][:length]
        states = self._norm(states.reshape(rows * length, -1), "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            mixed = self._attend(states, rows, f"{layer}.attention.self")
            states = self._add(states, mixed, f"{layer}.attention.output")
            wide = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._add(states, wide, f"{layer}.output")
        return states.reshape(rows, length, -1)

    def _attend(self, states: Floats, rows: int, name: str) -> Floats:
        shape = rows, len(states) // rows, self._config["num_attention_heads"], -1
        query, key, value = (
            self._linear(states, f"{name}.{part}").reshape(shape).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) * query.shape[3] ** -0.5
        shares = np.exp(scores - scores.max(axis=3, keepdims=True))
        mixed: Floats = shares / shares.sum(axis=3, keepdims=True) @ value
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _add(self, states: Floats, update: Floats, name: str) -> Floats:
        return self._norm(states + self._linear(update, f"{name}.dense"), name)

    def _linear(self, states: Floats, name: str) -> Floats:
        found: Floats = states @ self._weights[f"{name}.weight"].T
        found += self._weights[f"{name}.bias"]
        return found

    def _norm(self, states: Floats, name: str) -> Floats:
        states -= states.mean(axis=1, keepdims=True)
        variance = np.einsum("ij,ij->i", states, states)[:, None] / states.shape[1]
        states /= np.sqrt(variance + self._config.get("layer_norm_eps", 1e-12))
        states *= self._weights[f"{name}.LayerNorm.weight"]
        states += self._weights[f"{name}.LayerNorm.bias"]
        return states


def _gelu(values: Floats) -> Floats:
    squares = np.minimum(values * values, 36)
    found: Floats = _GELU[2] * squares
    found += _GELU[1]
    found *= squares
    found += _GELU[0]
    found *= values
    np.tanh(found, out=found)
    found += 1
    found *= values
    found *= 0.5
    return found
