"""Edit or weigh training rows so that a cue no longer predicts the label."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Floats, Input, Ints, Labelled
from cuetrace.cues.corpus import Corpus
from cuetrace.cues.cue import Cue, edit_of, without
from cuetrace.cues.patterns import METADATA
from cuetrace.cues.sentence_fit import sentence_fit
from cuetrace.cues.sides import SideCue
from cuetrace.data.sampling import stratified
from cuetrace.finders.phrase import Phrase

Strategy = Literal["balance", "strip", "weigh"]

_FIT_ROWS, _FIT_MEMBERS = 5000, 9
_INNER_FIT, _EDGE_FIT = 0.35, 0.5
"""Higher than grading asks, since a doubt here costs only a more careful repair."""
_NOUNS = ("name", "identity")
_HEAVIEST = 20.0
_SIDE_ROUNDS = 3
"""A label may lack a style altogether. One round then leaves half of the link, and ten leave no
weight on any row that has the style."""


def rates_by_class(cue: Cue, rows: Labelled) -> Floats:
    sizes = np.maximum(np.bincount(rows.classes), 1)
    return np.bincount(rows.classes, cue.holds(rows.inputs)) / sizes


def is_part_of_sentence(cue: Cue, rows: Labelled) -> bool:
    """Whether its sentences need it, so that it would be nonsense at any place in another row."""
    if cue.form in METADATA or not cue.spellings:
        return False
    rows = rows.take(stratified(rows.classes, _FIT_ROWS, rng_for("fit")))
    # A family is added with the words that stand beside its members, or with a frame of its own.
    whole = edit_of(cue).shuffle_members(list(rows.inputs), rng_for("fit"), [])
    bare = ("",) * len(rows.inputs[0])
    added = Counter(edit_of(whole).treat([bare] * 50, rng_for("fit").random(50).tolist()))
    texts = [(item[cue.field], count) for item, count in added.most_common(_FIT_MEMBERS)]
    is_inside = cue.position == "random"
    if is_inside and cue.form in _NOUNS and cue.spans(texts[0][0]) == [(0, len(texts[0][0]))]:
        return True
    corpus, fits = Corpus(rows, cue.field), list[float]()
    for text, count in texts:
        phrase = Phrase(text, cue.field, cue.target, cue.position)
        if text.strip() and (fit := sentence_fit(phrase, corpus)) is not None:
            fits += [fit] * count
    return bool(fits) and float(np.median(fits)) < (_INNER_FIT if is_inside else _EDGE_FIT)


def repair_rows(
    rows: Labelled, cues: Sequence[Cue], strategy: Strategy, seed: int, *, are_cut: bool = False
) -> list[Input]:
    # A header or a footer can break a letter case, and a long phrase can hold a short one.
    cues, inputs = sorted(cues, key=lambda cue: -len(cue.wording)), list(rows.inputs)
    for cue in cues:
        if strategy == "strip":
            _strip(cue, inputs)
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
    for label in np.unique(classes):
        weights[classes == label] /= weights[classes == label].mean()
    return weights


def _strip(cue: Cue, inputs: list[Input]) -> None:
    rows = np.flatnonzero(cue.shows(inputs))
    _put(inputs, rows, without([cue], [inputs[row] for row in rows]))


def _put(inputs: list[Input], rows: Ints, edited: Sequence[Input]) -> None:
    for row, item in zip(rows, edited, strict=True):
        inputs[row] = item


def _balance(cue: Cue, inputs: list[Input], classes: Ints, seed: int, are_cut: bool) -> None:
    """Give every label the same share of the cue."""
    held, sizes = cue.holds(inputs), np.bincount(classes)
    have = np.bincount(classes, held).astype(int)
    raised, level = (
        np.round(rate * sizes).astype(int)
        for rate in ((have / np.maximum(sizes, 1)).max(), held.mean())
    )
    # Raising all to the highest share loses no real text, but with many labels it edits most rows.
    wanted = level if 3 * np.abs(level - have).sum() < (raised - have).sum() else raised
    rng = rng_for("repair", seed, cue.text, cue.field)
    # Where only a text's start is read, the cue must stand in it as often as it does in the others.
    by_depth = are_cut and bool(cue.wording) and cue.position == "random"
    texts = [inputs[row][cue.field] for row in np.flatnonzero(held & by_depth)]
    depths = sorted(cue.spans(text)[0][0] for text in texts)
    editable = edit_of(cue).applies_to(inputs)
    for label, count in enumerate(wanted):
        if count < have[label]:
            rows = rng.permutation(np.flatnonzero((classes == label) & held))[count:]
            _put(inputs, rows, without([cue], [inputs[row] for row in rows]))
            continue
        free = rng.permutation(np.flatnonzero((classes == label) & ~held & editable))
        rows = free[: count - have[label]]
        chosen, draws = [inputs[row] for row in rows], rng.random(len(rows)).tolist()
        if depths:
            draws = [
                min(depths[int(draw * len(depths))] / len(item[cue.field]), 0.999)
                for item, draw in zip(chosen, draws, strict=True)
            ]
        _put(inputs, rows, edit_of(cue).treat(chosen, draws))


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
