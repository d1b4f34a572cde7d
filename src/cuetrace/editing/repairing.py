"""Edit or weigh training rows so that a cue no longer predicts the label."""

from collections.abc import Sequence
from itertools import cycle
from typing import Literal

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Floats, Input, Ints, Labelled
from cuetrace.cues.cue import Cue, edit_of, without
from cuetrace.cues.sides import SideCue
from cuetrace.data.text import join_tokens, with_field

Strategy = Literal["balance", "strip"]

_HEAVIEST = 20.0
_SIDE_ROUNDS = 3
"""A label may lack a style altogether. One round then leaves half of the link, and ten leave no
weight on any row that has the style."""


def rates_by_class(cue: Cue, rows: Labelled) -> Floats:
    return np.bincount(rows.classes, cue.holds(rows.inputs)) / np.bincount(rows.classes)


def repair_rows(
    rows: Labelled, cues: Sequence[Cue], strategy: Strategy, seed: int, *, are_cut: bool = False
) -> list[Input]:
    """`rows.classes` must number the labels from 0 with no gaps."""
    # A header or a footer can break a letter case, and a long phrase can hold a short one.
    cues, inputs = sorted(cues, key=lambda cue: -len(cue.wording)), list(rows.inputs)
    for cue in cues:
        if strategy == "strip":
            _strip(cue, inputs)
        elif isinstance(cue, SideCue):
            _spread_sentences(cue, inputs, rows.classes, seed)
        else:
            others = [other for other in cues if other != cue]
            rng = rng_for("mix", seed, cue.text, cue.field)
            any_member = edit_of(cue).shuffle_members(inputs, rng, others)
            _balance(any_member, inputs, rows.classes, seed, are_cut)
    if strategy == "balance":
        _stack_alike([cue for cue in cues if not cue.is_family], inputs)
    return inputs


def row_weights(rows: Labelled, cues: Sequence[Cue]) -> Floats:
    """Weights with a mean of 1, under which each label is as common with a cue as without."""
    weights, classes = np.ones(len(rows)), rows.classes
    usual = np.bincount(classes) / len(rows)
    for cue in (x for x in cues for _ in range(_SIDE_ROUNDS if isinstance(x, SideCue) else 1)):
        strata = cue.strata(rows.inputs)
        totals = np.zeros((strata.max() + 1, len(usual)))
        np.add.at(totals, (strata, classes), weights)
        # Where a label is missing, no weight can balance it, so the group counts for little.
        within = (totals + usual) / (totals.sum(axis=1, keepdims=True) + 1)
        weights *= np.minimum(usual[classes] / within[strata, classes], _HEAVIEST)
    for label in range(len(usual)):
        weights[classes == label] /= weights[classes == label].mean()
    return weights


def _strip(cue: Cue, inputs: list[Input]) -> None:
    rows = np.flatnonzero(cue.shows(inputs))
    _put(inputs, rows, without([cue], [inputs[row] for row in rows]))


def _put(inputs: list[Input], rows: Ints, edited: Sequence[Input]) -> None:
    for row, item in zip(rows, edited, strict=True):
        inputs[row] = item


def _balance(cue: Cue, inputs: list[Input], classes: Ints, seed: int, are_cut: bool) -> None:
    """Raise every label's share of the cue to the highest, so that no real text is lost."""
    held, sizes = cue.holds(inputs), np.bincount(classes)
    wanted = np.round(rates_by_class(cue, Labelled(inputs, classes)).max() * sizes).astype(int)
    rng = rng_for("repair", seed, cue.text, cue.field)
    # Where only a text's start is read, the cue must stand in it as often as it does in the others.
    by_depth = are_cut and bool(cue.wording) and cue.position == "random"
    texts = [inputs[row][cue.field] for row in np.flatnonzero(held & by_depth)]
    depths = sorted(cue.spans(text)[0][0] for text in texts)
    editable = edit_of(cue).applies_to(inputs)
    for label, count in enumerate(wanted):
        free = rng.permutation(np.flatnonzero((classes == label) & ~held & editable))
        rows = free[: count - held[classes == label].sum()]
        chosen, draws = [inputs[row] for row in rows], rng.random(len(rows)).tolist()
        if depths:
            draws = [
                min(depths[int(draw * len(depths))] / len(item[cue.field]), 0.999)
                for item, draw in zip(chosen, draws, strict=True)
            ]
        _put(inputs, rows, edit_of(cue).treat(chosen, draws))


def _spread_sentences(cue: SideCue, inputs: list[Input], classes: Ints, seed: int) -> None:
    """Copy a topic's real sentences to other rows, until every label has it equally often."""
    held, rng = cue.holds(inputs), rng_for("repair", seed, cue.text, cue.field)
    donors = [x for row in np.flatnonzero(held) if (x := cue.movable(inputs[row][cue.field]))]
    wanted = rates_by_class(cue, Labelled(inputs, classes)).max() * np.bincount(classes)
    for label, count in enumerate(np.round(wanted).astype(int)) if donors else ():
        free = rng.permutation(np.flatnonzero((classes == label) & ~held))
        rows = free[: count - held[classes == label].sum()]
        # Each is used as often as the next, or its rare words would still tell its first label.
        for row, donor in zip(rows, cycle(rng.permutation(len(donors)))):
            text = cue.put(inputs[row][cue.field], join_tokens(donors[donor]), rng.random())
            inputs[row] = with_field(inputs[row], cue.field, text)


def _stack_alike(phrases: Sequence[Cue], inputs: list[Input]) -> None:
    """Put headers, and footers, in one order. Else the outer one would still tell the label."""
    for place in dict.fromkeys((c.field, c.position) for c in phrases if c.position != "random"):
        stack = [cue for cue in phrases if (cue.field, cue.position) == place]
        held = np.array([cue.holds(inputs) for cue in stack])
        for row in np.flatnonzero(held.sum(axis=0) > 1):
            item, present = inputs[row], list[Cue]()
            for cue in stack:
                if (bare := edit_of(cue).remove([item])[0]) != item:
                    item, present = bare, [*present, cue]
            for cue in present:
                (item,) = edit_of(cue).treat([item], [0.0])
            inputs[row] = item
