"""Nominate the words that attribution picks out, whatever the label statistics say."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuetrace.core.types import Attributed, Input, Ints
from cuetrace.data.text import token_spans
from cuetrace.measures.drift import normalise

_LEAST_ROWS = 3


class Salient(NamedTuple):
    word: str
    field: int
    predicted: int
    """The class most often predicted for rows that hold it."""
    lift: float
    """Its attribution, as a multiple of an average token's."""


def salient_words(
    inputs: Sequence[Input], attributed: Sequence[Attributed], predicted: Ints
) -> list[Salient]:
    """Most salient first."""
    lifts: dict[tuple[str, int], list[float]] = defaultdict(list)
    beside: dict[tuple[str, int], Counter[int]] = defaultdict(Counter)
    for item, row, label in zip(inputs, attributed, predicted, strict=True):
        for key, lift in _word_lifts(item, row).items():
            lifts[key].append(lift)
            beside[key][int(label)] += 1
    # The extra rows at chance level keep a word seen three times from topping the list by luck.
    salience = {
        key: (sum(values) + _LEAST_ROWS) / (len(values) + _LEAST_ROWS)
        for key, values in lifts.items()
        if len(values) >= _LEAST_ROWS
    }
    ranked = sorted(salience, key=lambda key: -salience[key])
    return [
        Salient(*key, beside[key].most_common(1)[0][0], salience[key])
        for key in ranked
        if salience[key] > 1
    ]


def _word_lifts(item: Input, row: Attributed) -> dict[tuple[str, int], float]:
    """Each word's attribution per token, as a multiple of the row's average."""
    is_text = row.fields >= 0
    lifts = normalise(row.scores[is_text]) * is_text.sum()
    fields, spans = row.fields[is_text], row.spans[is_text]
    found: dict[tuple[str, int], float] = {}
    for field, text in enumerate(item):
        words = np.array(token_spans(text)).reshape(-1, 2)
        touching = (spans[:, 0] < words[:, 1:]) & (spans[:, 1] > words[:, :1]) & (fields == field)
        for (start, end), tokens in zip(words, touching, strict=True):
            if tokens.any():
                key = (text[start:end].lower(), field)
                found[key] = max(found.get(key, 0.0), float(lifts[tokens].mean()))
    return found
