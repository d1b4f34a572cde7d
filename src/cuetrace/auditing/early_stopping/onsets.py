"""In a long run, test the cues on a few checkpoints and find each onset by bisection."""

from collections.abc import Sequence

import numpy as np

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.reading import Reading
from cuetrace.auditing.stages.recommendation import contenders
from cuetrace.auditing.stages.searching import CueSearch

_SPREAD = 5


def first_places(setup: Setup, checkpoints: int) -> set[int]:
    """The checkpoints on which every cue that matters is tested from the start."""
    count = _SPREAD if setup.stops_early else checkpoints
    return set(np.linspace(0, checkpoints - 1, count).round().astype(int).tolist())


def next_place(
    setup: Setup, searches: Sequence[CueSearch], readings: Sequence[Reading]
) -> int | None:
    """One that would narrow an onset, or that might be recommended. None once there is none."""
    for number, search in enumerate(searches):
        for tracked in search.at(last=False):
            effects = (reading.cues[number].effects.get(tracked.cue) for reading in readings)
            followed = {at: one.followed for at, one in enumerate(effects) if one is not None}
            if (middle := _before_onset(followed)) is not None:
                return middle
            if len(searches) == 1 and (rest := {*contenders(setup, readings)} - followed.keys()):
                return min(rest)
    return None


def _before_onset(followed: dict[int, bool]) -> int | None:
    """Halfway from the last place where a cue is not followed to the next that was tested."""
    before = max((place for place, is_so in followed.items() if not is_so), default=None)
    if before is None or before == max(followed):
        return None
    after = min(place for place in followed if place > before)
    return (before + after) // 2 if after - before > 1 else None
