"""Take a cue out of rows; or, as the control of that, leave it in and take out as much else."""

from collections.abc import Sequence

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Input
from cuetrace.cues.cue import Cue
from cuetrace.cues.sides import SideCue
from cuetrace.data.text import is_word, join_tokens, remove_spans, token_spans, tokens, with_field

_NEAR_WORDS = 40


def without_cue(cue: Cue, rows: Sequence[Input], donors: Sequence[Input]) -> dict[int, Input]:
    """By their places, the rows that hold the cue, can lose it and still have a text."""
    if cue.intervention and not cue.intervention.keeps_meaning:
        return {}
    places = np.flatnonzero(cue.holds(rows)).tolist()
    lenders = [donors[int(rng_for("donor", rows[at]).integers(len(donors)))] for at in places]
    bare = cue.ablate([rows[at] for at in places], lenders)
    each = zip(places, bare, cue.holds(bare), strict=False)  # some cues cannot be ablated
    return {at: item for at, item, held in each if not held and item[cue.field].strip()}


def control(cue: Cue, row: Input, bare: Input, turn: int, seed: int) -> Input:
    """The row with the cue left in, and changed as much as `bare` is without it."""
    if cue.intervention is None and not cue.is_in_sentences:
        return _with_shared_words(row, bare)
    text = row[cue.field]
    marked = cue.passages(text) if isinstance(cue, SideCue) else cue.spans(text)
    spans = token_spans(text)
    free = [(a, b) for a, b in spans if not any(a < end and start < b for start, end in marked)]
    # A change of case or spacing deletes nothing, and is held against the loss of one word.
    count = max(len(spans) - len(tokens(bare[cue.field])), 1)
    words = [(a, b) for a, b in free if is_word(text[a:b])]
    pool = words if len(words) >= count else free
    # Far from the cue, a word may lie past the end of what the model reads.
    pool.sort(key=lambda span: abs(span[0] - (marked[0][0] if marked else 0)))
    pool = pool[: max(_NEAR_WORDS, 2 * count)]
    order = np.roll(rng_for("other text", seed, row).permutation(len(pool)), -turn * count)
    return with_field(row, cue.field, remove_spans(text, sorted(pool[at] for at in order[:count])))


def _with_shared_words(row: Input, bare: Input) -> Input:
    """Where a text was swapped for another row's, it gets back what it shared with its pair."""
    kept = {word for old, new in zip(row, bare, strict=True) if old == new for word in tokens(old)}
    return tuple(
        new if old == new else join_tokens([new, *(word for word in tokens(old) if word in kept)])
        for old, new in zip(row, bare, strict=True)
    )
