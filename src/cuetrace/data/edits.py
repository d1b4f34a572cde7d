"""Find a cue of any kind in inputs, add it, and take it out."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from cuetrace.core.cue import Cue
from cuetrace.core.types import Bools, Floats, Input
from cuetrace.data import text as words
from cuetrace.data.text import Case, with_field


def lengths(inputs: Sequence[Input], field: int) -> Floats:
    return np.array([len(words.tokens(item[field])) for item in inputs], dtype=np.float64)


def overlaps(inputs: Sequence[Input]) -> Floats:
    """The share of the shorter text's words that the other text has too."""
    shares = []
    for item in inputs:
        first, second = ({w for w in words.tokens(text) if words.is_word(w)} for text in item)
        shares.append(len(first & second) / max(min(len(first), len(second)), 1))
    return np.array(shares)


def holds(cue: Cue, inputs: Sequence[Input]) -> Bools:
    if cue.kind == "phrase":
        return np.array(words.holders([item[cue.field] for item in inputs], cue.text), dtype=bool)
    if cue.kind == "case":
        return np.array(
            [words.case_of(item[cue.field]) == cue.style for item in inputs], dtype=bool
        )
    if cue.kind == "field":
        return np.ones(len(inputs), dtype=bool)
    values = overlaps(inputs) if cue.kind == "overlap" else lengths(inputs, cue.field)
    return values >= cue.threshold if cue.style == "high" else values <= cue.threshold


def add(cue: Cue, item: Input, draw: float) -> Input:
    """The input with an editable cue in it. `draw` in [0, 1) picks a random position."""
    text = item[cue.field]
    if cue.kind == "phrase":
        text = words.insert(text, cue.text, cue.position, draw)
    elif cue.kind == "case":
        text = words.recase(text, cast(Case, cue.style))
    else:
        # Saying the same thing again adds length and no meaning.
        copies = int(np.ceil(cue.threshold / max(len(words.tokens(text)), 1)))
        text = words.join_tokens([text.strip()] * max(copies, 1))
    return with_field(item, cue.field, text)


def strip(cue: Cue, item: Input) -> Input:
    """The input without an editable cue."""
    text = item[cue.field]
    if cue.kind == "phrase":
        text = words.remove(text, cue.text)
    elif cue.kind == "case":
        text = words.recase(text, None) if words.case_of(text) == cue.style else text
    elif len(spans := words.token_spans(text)) >= cue.threshold:
        text = text[: spans[max(int(cue.threshold) - 2, 0)][1]]
    return with_field(item, cue.field, text)


def strip_unless_emptied(cue: Cue, item: Input) -> Input:
    """A text that is the cue and no more is left as it is."""
    bare = strip(cue, item)
    return bare if bare[cue.field].strip() else item
