"""Whether a phrase was bolted on to its text, or is part of the sentence."""

import numpy as np

from cuetrace.cues.corpus import Corpus
from cuetrace.cues.cue import Cue

_MOST_PARTS = 9
_LEAST_PLACES = 5
_LEAST_ORDINARY = 20
_BROKEN_FIT = 0.25
_WHOLE_FIT = 0.5


def sentence_fit(cue: Cue, corpus: Corpus) -> float | None:
    """How well a phrase's neighbours fit together once it is gone, against ordinary neighbours.

    Near 1, the phrase was bolted on to a whole text. Near 0, the sentence needs it.
    """
    if cue.parts:
        fits = [sentence_fit(part, corpus) for part in cue.parts[:_MOST_PARTS]]
        known = [fit for fit in fits if fit is not None]
        return float(np.median(known)) if known else None
    if cue.is_family or not cue.wording:
        return None
    phrase = corpus.number(cue.wording)
    places = corpus.occurrences(phrase)
    free_rows = np.ones(len(corpus.texts), dtype=bool)
    free_rows[corpus.row_of[places]] = False
    free = free_rows[corpus.row_of[1:]]
    places = places[corpus.classes[corpus.row_of[places]] == cue.target]
    if len(places) < _LEAST_PLACES or not free.any():
        return None
    pairs, pair_at = corpus.neighbours
    counts = corpus.neighbour_counts - np.bincount(pair_at[~free], minlength=len(pairs))
    ordinary = corpus.gaps[cue.position][free[corpus.gaps[cue.position]]]
    # Other labels may have a leak of their own in that place, which is no ordinary neighbour.
    own = ordinary[corpus.classes[corpus.row_of[ordinary + 1]] == cue.target]
    ordinary = own if len(own) >= _LEAST_ORDINARY else ordinary
    usual = np.log(counts[pair_at[ordinary]]).mean() if len(ordinary) else 0.0
    joined = corpus.flat[places - 1] * len(corpus.words) + corpus.flat[places + len(phrase)]
    at = np.minimum(np.searchsorted(pairs, joined), len(pairs) - 1)
    closed_up = np.log1p(np.where(pairs[at] == joined, counts[at], 0)).mean()
    return float(closed_up / usual) if usual else None


def is_whole(fit: float | None) -> bool:
    return fit is not None and fit >= _WHOLE_FIT


def is_needed(fit: float | None) -> bool:
    return fit is not None and fit < _BROKEN_FIT
