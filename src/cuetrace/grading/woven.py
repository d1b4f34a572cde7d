"""Whether a cue keeps to certain neighbours, as a term of art does: "a SWIFT transfer".

Among many labels, some such term is sure to be new to the reference, and so to look like a leak.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Labelled
from cuetrace.cues.corpus import LEAST_ROWS
from cuetrace.cues.cue import Cue
from cuetrace.data.text import is_word, tokens

_MOST_ROWS = 300
_MOST_PLACES = 40
_MOST_SHARE = 2 / 3
_SHUFFLES = 100
_MARGIN = 1.3  # other rows may be too short to have the place

Gap = tuple[Sequence[str], int]
"""A row's tokens, and the number of them that come before a place."""


def is_woven_in(cue: Cue, of_label: Labelled) -> bool:
    """Whether its neighbours repeat more than those of the same places in the label's other rows.

    Places are counted from the start and from the end, since a leak may be put in either way.
    """
    rng, rows, gaps = rng_for("woven"), [], list[Gap]()
    for item in of_label.take(rng.permutation(len(of_label))[:_MOST_ROWS]).inputs:
        text = item[cue.field]
        start, end = next(iter(spans := cue.spans(text)), (0, 0))
        before = tokens(text[:start])
        rows.append(before + tokens(text[end:]))
        gaps += [(rows[-1], len(before))] if spans else []
    if not LEAST_ROWS <= len(gaps) <= _MOST_SHARE * len(rows):
        return False
    gaps = gaps[:_MOST_PLACES]
    seen = _repeats(gaps)
    for donors in rng.integers(len(rows), size=(_SHUFFLES, len(gaps))):
        pairs = [(rows[donor], *gap) for donor, gap in zip(donors, gaps, strict=True)]
        from_start = ((row, at) for row, _, at in pairs)
        from_end = ((row, len(row) - len(own) + at) for row, own, at in pairs)
        if _MARGIN * max(_repeats(from_start), _repeats(from_end)) >= seen:
            return False
    return True


def _repeats(gaps: Iterable[Gap]) -> int:
    """The pairs of gaps that have the same word on one side. Any sentence's opening is left out."""
    counts = Counter(
        (side, row[at + side])
        for row, at in gaps
        if 0 < at <= len(row) and is_word(row[at - 1])
        for side in (-1, 0)
        if at + side < len(row) and is_word(row[at + side])
    )
    return sum(count * (count - 1) // 2 for count in counts.values())
