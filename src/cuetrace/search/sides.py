"""How a style or a topic is tested, and how it is told once where other cues overlap it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.data.text import tokens
from cuetrace.results.evidence import Evidence, Form, find
from cuetrace.trials.designs import make_trial
from cuetrace.trials.trial import FOLLOW_MARGIN

_COMPARED_ROWS = 60
_SEARCHED_ROWS = 3000
_MOST_OF_IT = 0.6
_TELLING = 1.0
_WITHIN = 0.7


def with_best_test(cue: Cue, search: SearchData) -> Cue:
    """A graft, unless real rows settle it and no moved sentence does.

    A whole text brings more with it than its style, so real rows may also clear one: a subject of
    a label does no harm if the model knows that label as well without it.
    """
    if not isinstance(cue, SideCue) or (predict := search.predict) is None:
        return cue
    watched = replace(cue, is_grafted=False)
    real = make_trial(watched, search).measure(predict)
    if not (real.strength and real.control):
        return cue
    if not cue.by_sentence:
        is_clear = real.strength.value - real.control.value < FOLLOW_MARGIN
        return watched if real.followed or is_clear else cue
    if not real.followed or (
        search.may_explore and make_trial(cue, search).measure(predict).followed
    ):
        return cue
    return watched


def is_spelt_out(side: SideCue, cue: Cue, search: SearchData) -> bool:
    """Whether the cue's own words make most of the side, as a footer's do."""
    if cue.field != side.field or not cue.spellings:
        return False
    covered, total = 0.0, 1e-9
    for text in _texts_with(side, search):
        inside = " ".join(text[start:end] for start, end in cue.spans(text))
        covered += sum(max(x, 0) for x in _weights(side, inside))
        total += sum(max(x, 0) for x in _weights(side, text))
    return covered / total >= _MOST_OF_IT


def is_part_of(cue: Cue, about: Sequence[Evidence], side: SideCue, search: SearchData) -> bool:
    """Whether the cue is some of the plain words that tell the side from the other.

    A link, a name or a footer has a remedy of its own, so it stays a finding of its own.
    """
    if cue.field != side.field or cue.target is None or not cue.spellings:
        return False
    is_tacked_on = cue.position != "random" and len(tokens(cue.wording)) > 2
    if cue.form or find(about, Form) or cue.score_gap or is_tacked_on:
        return False
    sign = 1 if side.has_more[:, cue.target].any() else -1
    signs = (sign, -1) if side.has_more[cue.target].any() else (sign,)
    found = [
        [weight for start, end in cue.spans(text) for weight in _weights(side, text[start:end])]
        for text in _texts_with(cue, search)
    ]
    return any(
        np.mean([any(way * x >= _TELLING for x in row) for row in found] or [False]) >= _WITHIN
        for way in signs
    )


def _weights(side: SideCue, text: str) -> Sequence[float]:
    return list(side.word_weights(text).values())


def _texts_with(cue: Cue, search: SearchData) -> list[str]:
    rows = search.mined.take(np.flatnonzero(search.mined.classes == cue.target)[:_SEARCHED_ROWS])
    held = np.flatnonzero(cue.holds(rows.inputs))[:_COMPARED_ROWS]
    return [rows.inputs[row][cue.field] for row in held]
