"""The frozen encoder behind the reference, and its vectors, which the audit folder keeps."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.core.types import Floats
from cuetrace.data.text import is_word, tokens
from cuetrace.models.passes.small_bert import SmallBert
from cuetrace.models.transformers.files import (
    has_head,
    model_folder,
    read_json,
    weight_shapes,
    weights_fingerprint,
)
from cuetrace.results.measurements import Measurements

if TYPE_CHECKING:
    from cuetrace.models.internals.states import StateReader

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NONE = "none"

_MOST_TOKENS = 128
_MOST_AVERAGED = 512
_CHARACTERS_A_TOKEN = 12
"""More than any text averages, so that a long one can be cut before it is tokenised."""
_ONLY_ENGLISH = frozenset(
    "the and of to that this with you for it my what have are not how be at from".split()  # noqa: SIM905
)
_LEAST_ENGLISH = 0.04
_MOST_FOREIGN_LETTERS = 0.03


def default_for(texts: Sequence[str]) -> str:
    words = [word for text in texts for word in tokens(text[:500]) if is_word(word)]
    letters = "".join(words)
    english = sum(word in _ONLY_ENGLISH for word in words) >= _LEAST_ENGLISH * len(words)
    foreign = sum(not char.isascii() for char in letters) > _MOST_FOREIGN_LETTERS * len(letters)
    return ENGLISH if english and not foreign else MULTILINGUAL


def choose_encoder(
    asked: str | None, texts: Sequence[str], base: str | None
) -> tuple[str | None, str | None]:
    """The encoder to use, and the default if that could not be had.

    The base then stands in, unless it is a classifier, which may have learned the same cues.
    """
    if asked is not None:
        if asked != NONE:
            weight_shapes(model_folder(asked))
        return None if asked == NONE else os.fspath(asked), None
    default = default_for(texts)
    try:
        weight_shapes(model_folder(default))
    except InputError:
        return None if base and has_head(model_folder(base)) else base, default
    return default, None


def _limit(folder: Path) -> int:
    return int(read_json(folder / "config.json").get("max_position_embeddings") or _MOST_TOKENS)


class SentenceEncoder:
    """Texts to mean-pooled states of length 1. It is loaded only for a text that is new."""

    def __init__(
        self,
        name: str,
        saved: Callable[[str], Measurements],
        max_length: int | None = None,
        device: str | None = None,
        *,
        trust_remote_code: bool = False,
    ) -> None:
        self._folder, self._device, self._trust = model_folder(name), device, trust_remote_code
        # It should not know more of a text than the model does.
        self._length = min(max_length or _MOST_TOKENS, _MOST_TOKENS, _limit(self._folder))
        self._saved = saved(digest(weights_fingerprint(self._folder), self._length))
        self._averaged_length = min(max_length or _MOST_AVERAGED, _MOST_AVERAGED)
        self._vectors: dict[str, Floats] = {}
        self._averages: dict[str, Floats] = {}

    @cached_property
    def _reader(self) -> "SmallBert | StateReader":
        if self._device in (None, "cpu") and (small := SmallBert.of(self._folder, self._length)):
            return small
        from cuetrace.models.internals.states import StateReader
        from cuetrace.models.transformers.loading import pick_device

        return StateReader.of_pretrained(
            self._folder, self._length, pick_device(self._device), trust_remote_code=self._trust
        )

    def __call__(self, texts: Sequence[str]) -> Floats:
        known = self._saved.rows("embedding")
        keys = {text: digest(text) for text in texts if text not in self._vectors}
        if new := [text for text, key in keys.items() if key not in known]:
            vectors = _unit(self._reader.embed([text if text.strip() else "." for text in new]))
            rows = {keys[text]: {"vector": one} for text, one in zip(new, vectors, strict=True)}
            self._saved.add_rows("embedding", rows)
        self._vectors |= {text: known[key]["vector"] for text, key in keys.items()}
        return np.array([self._vectors[text] for text in texts])

    def averaged(self, texts: Sequence[str]) -> Floats:
        if (table := self._reader.token_vectors) is None:
            return self(texts)
        if new := [text for text in dict.fromkeys(texts) if text not in self._averages]:
            most = self._averaged_length
            rows = self._reader.token_ids([x[: most * _CHARACTERS_A_TOKEN] for x in new], most)
            sums = np.array([table[ids].sum(axis=0) for ids in rows])
            self._averages.update(zip(new, _unit(sums), strict=True))
        return np.array([self._averages[text] for text in texts])


def _unit(vectors: Floats) -> Floats:
    found: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return found
