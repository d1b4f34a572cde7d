"""Whether a phrase was bolted on to its text, or is part of the sentence."""

import numpy as np

from cuetrace.core.types import Ints
from cuetrace.cues.corpus import EDGE, Corpus
from cuetrace.cues.kind import Cue

_LEAST_PLACES = 5
_LEAST_ORDINARY = 20
_BROKEN_FIT = 0.25


def sentence_fit(cue: Cue, corpus: Corpus) -> float | None:
    """How well a phrase's neighbours fit together once it is gone, against ordinary neighbours.

    Near 1, the phrase was bolted on to a whole text. Near 0, the sentence needs it.
    """
    if cue.is_family or not cue.wording:
        return None
    phrase = corpus.number(cue.wording)
    places = corpus.occurrences(phrase)
    free = ~np.isin(corpus.row_of, corpus.row_of[places])
    places = places[corpus.classes[corpus.row_of[places]] == cue.target]
    width = len(corpus.words)
    left, right = corpus.flat[:-1][free[1:]], corpus.flat[1:][free[1:]]
    if len(places) < _LEAST_PLACES or not len(left):
        return None
    pairs, counts = np.unique(left * width + right, return_counts=True)

    def familiarity(first: Ints, second: Ints, own: int) -> float:
        at = np.minimum(np.searchsorted(pairs, first * width + second), len(pairs) - 1)
        return float(
            np.log1p(np.where(pairs[at] == first * width + second, counts[at] - own, 0)).mean()
        )

    alike = {
        "start": left == EDGE,
        "end": right == EDGE,
        "random": (left != EDGE) & (right != EDGE),
    }
    ordinary = alike[cue.position]
    # Other labels may have a leak of their own in that place, which is no ordinary neighbour.
    own = corpus.classes[corpus.row_of[1:][free[1:]]] == cue.target
    ordinary = ordinary & own if (ordinary & own).sum() >= _LEAST_ORDINARY else ordinary
    usual = familiarity(left[ordinary], right[ordinary], own=1) if ordinary.any() else 0.0
    closed_up = familiarity(corpus.flat[places - 1], corpus.flat[places + len(phrase)], own=0)
    return closed_up / usual if usual else None


def is_needed(fit: float | None) -> bool:
    return fit is not None and fit < _BROKEN_FIT
