"""Tell a shortcut from the task. A model follows "worst" too, and rightly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cuetrace.core.types import Floats, Input, Ints, Labelled, Predict
from cuetrace.cues.kind import Cue
from cuetrace.cues.reference import Reference
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import sentence_fit
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import (
    Estimate,
    balanced_share,
    difference,
    from_resamples,
    proportion,
    resampled_means,
    share,
)

_MOVED_ROWS = 100
_ANCHOR_ROWS = 60
_SKILL_ROWS = 400
_LEAST_ROWS = 10
_LONGEST_MOVE = 3.0
_SHIFT_ERROR = 0.05


@dataclass(frozen=True)
class Tally:
    """How many rows of a dataset hold a cue, in its class and outside it."""

    inside: int
    class_rows: int
    outside: int
    other_rows: int


@dataclass(frozen=True)
class Moves:
    """Moves are shares of the way from a row to a typical row of the cue's class."""

    model_move: float
    reference_move: float
    excess: Estimate
    valid: bool
    """Whether the reference keeps half of the model's margin over chance."""
    lost_ease: Estimate | None
    """How much less often the reference is right on stripped rows than on the class's others."""


@dataclass(frozen=True)
class Facts:
    evaluation: Tally
    training: Tally | None = None
    link_weakens: bool = False
    sentence_fit: float | None = None
    comparison: Moves | None = None


def gather_facts(
    cues: Sequence[Cue], search: SearchData, moves: Mapping[Cue, Moves | None]
) -> dict[Cue, Facts]:
    facts = {}
    for cue in cues:
        held_out, trained = (
            tally(cue, search.evaluation),
            search.training and tally(cue, search.training),
        )
        weakens = bool(trained and link_weakens(trained, held_out, len(cues)))
        fit = sentence_fit(cue, search.corpora[cue.field])
        facts[cue] = Facts(held_out, trained or None, weakens, fit, moves.get(cue))
    return facts


def tally(cue: Cue, data: Labelled) -> Tally:
    held, own = cue.holds(data.inputs), data.classes == cue.target
    return Tally(*(int(rows.sum()) for rows in (held & own, own, held & ~own, ~own)))


def link_weakens(training: Tally, evaluation: Tally, tests: int) -> bool:
    """Whether the cue goes with its class reliably less than half as strongly in held-out data."""
    if not all(t.class_rows and t.other_rows for t in (training, evaluation)):
        return False
    level = 1 - 2 * _SHIFT_ERROR / tests
    trained, held_out = (
        difference(
            proportion(t.inside, t.class_rows, level), proportion(t.outside, t.other_rows, level)
        )
        for t in (training, evaluation)
    )
    return held_out.high < min(trained.low, trained.value / 2)


def compare(
    trial: Trial, search: SearchData, predict: Predict, reference: Reference
) -> Moves | None:
    """Set the model beside the reference, on the same edits."""
    cue = trial.cue
    anchors = _class_rows(cue, search)
    bare = [cue.strip(item) for item in anchors]
    before, treated, control = (
        p[:_MOVED_ROWS] for p in (trial.before, trial.treated, trial.control)
    )
    if not anchors or cue.target is None:
        return None
    sources = trial.classes[:_MOVED_ROWS]
    of_model = _moves(cue.target, sources, *(predict(p) for p in (before, treated, control, bare)))
    edited = [reference.scores(part, before) for part in (before, treated, control)]
    of_reference = _moves(cue.target, sources, *[*edited, reference.scores(bare, anchors)])
    rows = np.concatenate([of_model, of_reference], axis=1)
    rows = rows[~np.isnan(rows).any(axis=1)]  # classes that the reference was never shown
    if len(rows) < _LEAST_ROWS:
        return None
    model_move, reference_move = _ratios(rows.mean(axis=0, keepdims=True))[0]
    resampled = _ratios(resampled_means(rows))
    return Moves(
        float(model_move),
        float(reference_move),
        from_resamples(float(model_move - reference_move), resampled[:, 0] - resampled[:, 1]),
        _keeps_half_the_margin(cue, search, predict, reference),
        _lost_ease(trial, anchors, reference),
    )


def _class_rows(cue: Cue, search: SearchData) -> list[Input]:
    """Rows of the cue's class, from training data too if the eval data has few."""
    found: list[Input] = []
    for data in (search.evaluation, search.mined):
        if len(found) < 2 * _LEAST_ROWS:
            rows = np.flatnonzero(data.classes == cue.target)
            found += data.take(rows[:: max(1, len(rows) // _ANCHOR_ROWS)]).inputs
    return list(dict.fromkeys(found))[: 2 * _ANCHOR_ROWS]


def _moves(
    target: int, sources: Ints, before: Floats, treated: Floats, control: Floats, anchors: Floats
) -> Floats:
    """[rows, 2]: how far the cue moves each row past neutral words, and how far there is to go."""
    rows = np.arange(len(sources))

    def margin(scores: Floats) -> Floats:
        towards: Floats = scores[:, target] - scores[rows, sources]
        return towards

    typical = np.tile(anchors.mean(axis=0), (len(rows), 1))
    return np.stack([margin(treated) - margin(control), margin(typical) - margin(before)], axis=1)


def _ratios(means: Floats) -> Floats:
    # A model that learned the cue and nothing else has no gap between classes to divide by.
    moves, gaps = means[:, 0::2], means[:, 1::2]
    return moves / np.maximum(gaps, np.abs(moves) / _LONGEST_MOVE + 1e-12)


def _keeps_half_the_margin(
    cue: Cue, search: SearchData, predict: Predict, reference: Reference
) -> bool:
    """Judged without the cue, which would flatter the model where eval data has the leak too."""
    data = search.evaluation.take(search.fresh_rows[:_SKILL_ROWS])
    bare = [cue.strip(item) for item in data.inputs]
    chance = 1 / len(np.unique(data.classes))
    model, blind = (
        balanced_share(np.nanargmax(scores, axis=1) == data.classes, data.classes)
        for scores in (predict(bare), reference.scores(bare, data.inputs))
    )
    return blind.low > chance and blind.value - chance >= (model.value - chance) / 2


def _lost_ease(trial: Trial, anchors: list[Input], reference: Reference) -> Estimate | None:
    others = [
        item for item, held in zip(anchors, trial.cue.holds(anchors), strict=True) if not held
    ]
    if min(len(others), len(trial.holders)) < _LEAST_ROWS:
        return None
    without, stripped = (
        share(np.nanargmax(reference.scores(inputs, originals), axis=1) == trial.cue.target)
        for inputs, originals in ((others, others), (trial.stripped, trial.holders))
    )
    return difference(without, stripped)
