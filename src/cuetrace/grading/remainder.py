"""What is left of a label in rows once a cue is taken out of them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from cuetrace.core.types import Bools, Floats, Input, Labelled
from cuetrace.cues.cue import Cue
from cuetrace.data.text import tokens
from cuetrace.grading.reference import Reference, strip_some

_LEAST_ROWS = 5
_NEARLY_ALL = 0.75
_FAINT = 0.4
_MOST_ERROR = 1.0
"""Where the label's other rows hardly show it, a share of that is noise."""


class Kept(NamedTuple):
    """How much stripped rows still say of their label, where the label's other rows say 1."""

    share: float
    error: float


def kept_without(
    cue: Cue, pool: Labelled, stripped: Sequence[Input], reference: Reference | None
) -> float | None:
    """By an encoder and by word counts, each as far as it is sure. `stripped` is for the first."""
    labels = len(np.unique(pool.classes))
    found = [_by_words(cue, pool, labels)]
    if reference is not None and len(stripped):
        own, scores = reference.classes == cue.target, reference.left_out[:, cue.target]
        bare = reference.scores(stripped)[:, cue.target]
        found.append(_kept(bare, scores[own & ~reference.stripped], scores[~own], labels))
    if not (known := [one for one in found if one is not None and one.error < _MOST_ERROR]):
        return None
    shares, errors = np.array(known).T
    return float(np.average(shares, weights=1 / (errors**2 + 1e-4)))


def _kept(bare: Floats, ordinary: Floats, others: Floats, labels: int) -> Kept | None:
    if min(len(bare), len(ordinary), len(others)) < _LEAST_ROWS:
        return None
    if (usual := ordinary.mean() - others.mean()) <= others.std() / 2:
        return None  # the label cannot be told this way anyhow
    # A row that shows no label at all still stands above those that show another.
    blank = others.mean() + usual / labels
    usual = ordinary.mean() - blank
    share = float((bare.mean() - blank) / usual)
    return Kept(share, float(np.hypot(_error(bare), share * _error(ordinary)) / usual))


def _error(scores: Floats) -> float:
    return float(scores.std() / np.sqrt(len(scores)))


def _by_words(cue: Cue, pool: Labelled, labels: int) -> Kept | None:
    own, held = pool.classes == cue.target, cue.shows(pool.inputs)
    if len(pool.inputs[0]) > 1 or min((own & held).sum(), (~own).sum()) < _LEAST_ROWS:
        return None
    bare = strip_some(cue, pool, held)
    scores = _left_out_scores([text for (text,) in bare], own)
    if held[own].mean() < _NEARLY_ALL:
        return _kept(scores[own & held], scores[own & ~held], scores[~own], labels)
    # Words that stand in for one another, and are all that the label has, are its own. One phrase
    # that is all that a label has may as well be the worst of leaks.
    usual = max(-scores[~own].mean(), 1e-9)
    left = Kept(float(scores[own & held].mean() / usual), _error(scores[own & held]) / usual)
    is_all = cue.is_family and cue.position == "random" and left.share + left.error < _FAINT
    return left if is_all else None


def _left_out_scores(texts: Sequence[str], own: Bools) -> Floats:
    """Naive Bayes on which words a row has, each row scored by the counts of all the others."""
    bags = [dict.fromkeys(tokens(text)) for text in texts]
    numbers = defaultdict[str, int](count().__next__)
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(bags)), int)
    rows = np.repeat(np.arange(len(bags)), [*map(len, bags)])
    inside = np.bincount(words, own[rows])[words] - own[rows]
    elsewhere = np.bincount(words, ~own[rows])[words] - ~own[rows]
    # The prior is in proportion to the labels, so a word that no other row has says nothing.
    usual = own.mean()
    odds = np.log((inside + 2 * usual) / (elsewhere + 2 * (1 - usual)) * (1 - usual) / usual)
    sizes = np.maximum(np.bincount(rows, minlength=len(texts)), 1)
    scores: Floats = np.bincount(rows, odds, len(texts)) / np.sqrt(sizes)
    return scores
