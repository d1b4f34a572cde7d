"""Edit or weigh preference pairs until a cue is as often in the loser as in the winner."""

from collections.abc import Sequence

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.pairs import ANSWER, RIVAL, mirrored
from cuetrace.core.types import Floats, Input, Ints
from cuetrace.cues.cue import Cue, edit_of

_HEAVIEST = 20.0


def leaning(cue: Cue, pairs: Sequence[Input]) -> Ints:
    """1 where only the chosen answer has the cue, -1 where only the rejected one has, else 0."""
    found: Ints = cue.holds(pairs).astype(int) - cue.holds(mirrored(pairs))
    return found


def without_in_either(cue: Cue, pairs: Sequence[Input]) -> list[Input]:
    remove = edit_of(cue).remove_unless_emptied
    return mirrored(remove(mirrored(remove(pairs))))


def moved_to_rival(cue: Cue, pairs: Sequence[Input], draws: Sequence[float]) -> list[Input]:
    edit = edit_of(cue)
    rivals = mirrored(edit.remove_unless_emptied(pairs))
    versions = zip(edit.treat(rivals, draws), rivals, edit.can_add(rivals), strict=True)
    return mirrored([new if can_add else old for new, old, can_add in versions])


def balance_pairs(cue: Cue, pairs: Sequence[Input], seed: int) -> list[Input]:
    """In half of the excess pairs, the cue moves to the other answer."""
    lean, rng, pairs = leaning(cue, pairs), rng_for("repair", seed, cue.text), list(pairs)
    side = 1 if lean.sum() > 0 else -1
    facing = mirrored if side < 0 else list
    rows = rng.permutation(np.flatnonzero(lean == side))
    moved = facing(moved_to_rival(cue, facing([pairs[n] for n in rows]), [*rng.random(len(rows))]))
    works = np.flatnonzero(leaning(cue, moved) == -side)
    for at in works[: abs(lean.sum()) // 2]:
        pairs[rows[at]] = moved[at]
    return pairs


def pair_weights(pairs: Sequence[Input], cues: Sequence[Cue]) -> Floats:
    """With a mean of 1. A gap in length wins as often as it loses, whether it is small or large."""
    weights = np.ones(len(pairs))
    gaps = np.abs([np.log(len(item[ANSWER]) / len(item[RIVAL])) for item in pairs])
    bands = np.digitize(gaps, np.quantile(gaps, [0.25, 0.5, 0.75]))
    for cue in cues:
        lean = leaning(cue, pairs) + 1
        totals = np.ones((4, 3))
        np.add.at(totals, (bands, lean), weights)
        weights *= np.minimum(((totals + totals[:, ::-1]) / 2 / totals)[bands, lean], _HEAVIEST)
    weights /= weights.mean()
    return weights
