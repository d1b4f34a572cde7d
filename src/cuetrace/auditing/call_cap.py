"""Refuse a cap on calls that could give no verdict, before any call is paid for."""

import math

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Labelled
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.grading.collecting import tally
from cuetrace.models.preparing import Preparer
from cuetrace.search.candidates import nominees
from cuetrace.search.screening import CALLS_A_CANDIDATE, LEAST_SCREENED
from cuetrace.tasks.task import Loaded

SHARE_FOR_SCORES = 0.25
SHARE_FOR_ERRORS = 0.2
"""Of the rest, where there is a challenge set."""

_LEAK_SHARE = 0.4
_LEAK_LIFT = 20


def refuse_small_cap(loaded: Loaded, settings: AuditSettings) -> None:
    """A small cap can still confirm a cue that is named, or a leak that is plain in the data."""
    if settings.max_calls is None or "cues" not in settings.only or settings.names_cues:
        return
    if len(set(loaded[EVAL].examples.labels)) == 1 and not settings.unlabelled:
        return  # complaints ask for their causes, and could never pass
    examples = loaded.get(TRAIN, loaded[EVAL]).examples
    rows = Labelled(examples.inputs, np.unique(examples.labels, return_inverse=True)[1])
    search = SearchData(examples.fields, rows, None, Preparer().make_room, seeks_sides=False)
    candidates = [one.cue for one in nominees(search) if one.cue.intervention]
    needed = len(candidates) * CALLS_A_CANDIDATE / (1 - SHARE_FOR_SCORES)
    if loaded.keys() - {EVAL, TRAIN}:
        needed /= 1 - SHARE_FOR_ERRORS
    if settings.max_calls >= LEAST_SCREENED * needed:
        return
    for inside, of_label, outside, others in (tally(cue, search.mined) for cue in candidates):
        if inside / of_label >= max(_LEAK_SHARE, _LEAK_LIFT * outside / others):
            return
    raise InputError(
        f"--max-calls {settings.max_calls} is too low for a verdict: {examples.origin} has "
        f"{len(candidates)} candidate cues, and to try them all takes about "
        f"{100 * math.ceil(needed / 100):,} calls. Raise it, or name the cues to test with "
        "--cue or --forbid. No call was made."
    )
