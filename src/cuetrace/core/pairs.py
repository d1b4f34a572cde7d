"""A row of a preference task: one answer, with the answer that it is up against.

A pair is two rows, (prompt, chosen, rejected) and (prompt, rejected, chosen), labelled by their
second text. Cues are sought and edited there, so one finding covers both answers. For a judge a
fourth item says on which side that answer is shown.
"""

from collections.abc import Sequence

import numpy as np

from cuetrace.core.types import Input, Ints

PROMPT, ANSWER, RIVAL, SIDE = range(4)
OUTCOMES = ("rejected", "chosen")
REJECTED, CHOSEN = range(2)
SIDES = ("first", "second")


def mirrored(rows: Sequence[Input]) -> list[Input]:
    """The same pairs, each seen from its other answer."""
    return [
        (prompt, rival, answer, *(SIDES[1 - SIDES.index(one)] for one in side))
        for prompt, answer, rival, *side in rows
    ]


def both_ways(pairs: Sequence[Input]) -> tuple[list[Input], Ints]:
    """Each pair's two rows, the chosen answer's first, and their classes."""
    rows = [row for two in zip(pairs, mirrored(pairs), strict=True) for row in two]
    return rows, np.tile([CHOSEN, REJECTED], len(pairs))


def as_rewarded(row: Input) -> Input:
    """What a reward model reads."""
    return row[:RIVAL]


def as_judged(row: Input) -> Input:
    """What a judge reads: the prompt, and the answers in the order in which they are shown."""
    return mirrored([row])[0][:SIDE] if row[SIDE:] == SIDES[1:] else row[:SIDE]
