"""Take a cue out of rows; or, as the control of that, leave it in and take out as much else."""

from collections.abc import Sequence

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Input
from cuetrace.cues.cue import Cue
from cuetrace.cues.sides import SideCue
from cuetrace.data.text import is_word, remove_spans, token_spans, tokens, with_field

_NEAR_WORDS = 40
_DONORS = 4


def without_cue(cue: Cue, rows: Sequence[Input], donors: Sequence[Input]) -> dict[int, Input]:
    """By their places, the rows that hold the cue, can lose it and still have a text."""
    places, found = np.flatnonzero(cue.holds(rows)).tolist(), dict[int, Input]()
    # A donor's text may bring the cue back.
    for turn in range(1 if cue.intervention else _DONORS):
        draws = (rng_for("donor", turn, rows[at]).integers(len(donors)) for at in places)
        bare = cue.ablate([rows[at] for at in places], [donors[int(draw)] for draw in draws])
        each = zip(places, bare, cue.holds(bare), strict=False)  # some cues cannot be ablated
        found |= {at: item for at, item, held in each if not held and item[cue.field].strip()}
        places = [at for at in places if at not in found]
    return found


def control(cue: Cue, row: Input, bare: Input, turn: int, seed: int) -> Input:
    """The row with the cue left in, and changed as much as `bare` is without it."""
    if own := cue.ablation_control(row, bare):
        return own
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
    rest = remove_spans(text, sorted(pool[at] for at in order[:count]))
    return with_field(row, cue.field, rest) if rest.strip() else row
