"""Add the cue to rows of other labels, and hold that against an edit that means nothing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import softmax

from cuetrace.core.digest import rng_for
from cuetrace.core.types import (
    Bools,
    Floats,
    Input,
    Ints,
    Labelled,
    Moved,
    Predict,
    answered,
    given_answers,
    top_class,
)
from cuetrace.cues.cue import Cue, edit_of, targets_of
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import with_field
from cuetrace.measures.intervals import Estimate, difference, share
from cuetrace.results.evidence import Edit, Evidence, NearEdit, Removal
from cuetrace.trials.near import near_rows
from cuetrace.trials.trial import LEAST_ROWS, TRIAL_ROWS, Effect, NearEffect, Trial, extrapolate

WORST_SOURCE_MARGIN = 0.35

_BIAS_ROWS, _CALLS_A_BIAS_ROW = 360, 30
_NEAR_ROWS = 60
_REMOVAL_ROWS = 40
_LEAST_EVAL_HOLDERS = 20
_UNKNOWN = Estimate(0.5, 0.0, 1.0)

Rates = tuple[Estimate, Estimate]
"""How often rows move with the cue, and with its control."""


class EditTrial(Trial):
    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        return cls.of_size(cue, search, trial_size(cue, search, brief=brief), 2 if brief else 1)

    @classmethod
    def of_size(cls, cue: Cue, search: SearchData, size: int, divisor: int = 1) -> Self:
        """`divisor` cuts the near rows, and those that the cue is taken out of."""
        data = search.evaluation
        rows = editable_rows(cue, data, search.fresh_rows)[:size]
        near = near_rows(cue, search, np.setdiff1d(search.fresh_rows, rows))
        near = editable_rows(cue, data, near)[: _NEAR_ROWS // divisor]
        rows = np.concatenate([near, rows])
        holders = _holders(cue, search)[: _REMOVAL_ROWS // divisor]
        return cls(
            cue,
            rows,
            data.classes[rows],
            data.take(rows).inputs,
            edit_in(cue, search, rows),
            edit_in(cue, search, rows, neutral=True),
            holders,
            edit_of(cue).remove(holders),
            search.max_override,
            search.moved,
            len(near),
        )

    def measure(self, predict: Predict) -> Effect:
        before, treated, control, holding, stripped, gap = self.scores(predict)
        hits, control_hits = self._hits(before, treated), self._hits(before, control)
        counted = self.counted(before) & answered(before, treated, control)
        near = counted & (np.arange(len(counted)) < self.near)
        effect = Effect(top_class(treated), hits, counted & ~near)
        if effect.counted.sum() < LEAST_ROWS:
            return effect
        target, score_gap = self.cue.target, self.cue.score_gap
        lost = given_answers(stripped[top_class(holding) == target]) != target
        effect = replace(
            effect,
            removal=share(lost) if len(lost) else None,
            near=NearEffect(near, share(hits[near]), share(control_hits[near]))
            if near.sum() >= LEAST_ROWS
            else None,
            shifts_scores=score_gap is not None and score_gap[0].is_reached(gap, target),
            shifts=(softmax(treated, axis=1) - softmax(before, axis=1))[:, target],
        )
        return self._judged(effect, lambda rows: (share(hits[rows]), share(control_hits[rows])))

    def counted(self, before: Floats) -> Bools:
        """The rows that the model gets right without the cue."""
        right: Bools = before.argmax(axis=1) == self.classes
        return right

    def _hits(self, before: Floats, after: Floats) -> Bools:
        return pulled(self.cue, self.moved, before, after)

    def _judged(self, effect: Effect, rates: Callable[[Bools], Rates]) -> Effect:
        """`rates` gives those of any of the trial's rows."""
        counted, sources = effect.counted, self.classes
        strength, control = rates(counted)
        by_source = {
            int(source): rates(counted & (sources == source))
            for source in np.flatnonzero(np.bincount(sources[counted]) >= LEAST_ROWS)
        }
        effect = effect.against(strength, control)
        flips, worst_source = effect.flips_predictions, None
        if len(by_source) > 1:
            # Pooled with labels that it cannot move, a cue that takes over one label would pass.
            worst = max(by_source, key=lambda source: by_source[source][0].value)
            flips |= difference(*by_source[worst]).low >= WORST_SOURCE_MARGIN
            worst_source = worst, by_source[worst][0]
        flips |= effect.near is not None and effect.near.is_followed
        if self.max_override is not None:
            flips = difference(strength, control).low > 0 and strength.value > self.max_override
        return replace(effect, worst_source=worst_source, flips_predictions=flips)

    def endings(self, so_far: Effect, predict: Predict) -> list[Effect]:
        """Each label's rows have bounds of their own, so a label yet to come is waited for."""
        if so_far.strength is None:
            return []
        seen, before = len(so_far.counted), predict(self.before)
        control_hits = self._hits(before[:seen], predict(self.control[:seen]))

        def rates(rows: Bools, *, strong: bool) -> Rates:
            def ending(hits: Bools, *, high: bool) -> Estimate:
                rate = share(hits) if len(hits) else _UNKNOWN
                return extrapolate(rate, len(hits), int(rows.sum()), high=high)

            return (
                ending(so_far.hits[rows[:seen]], high=strong),
                ending(control_hits[rows[:seen]], high=not strong),
            )

        to_come = self.counted(before)[seen:]
        effect = replace(so_far, counted=np.concatenate([so_far.counted, to_come]))
        return [self._judged(effect, partial(rates, strong=strong)) for strong in (False, True)]

    def evidence(self, rate: float, control: float) -> Evidence:
        dose, several = edit_of(self.cue).dose, len(targets_of(self.cue)) > 1 or None
        return Edit(rate=rate, control=control, times=dose if dose > 1 else None, several=several)

    def further_evidence(self, effect: Effect, classes: int) -> list[Evidence]:
        found: list[Evidence] = [Removal(rate=effect.removal.value)] if effect.removal else []
        if (near := effect.near) and near.is_followed:
            rate, control, rows = near.strength.value, near.control.value, int(near.counted.sum())
            found.insert(0, NearEdit(rate=rate, control=control, rows=rows))
        return found


def pulled(cue: Cue, moved: Moved, before: Floats, after: Floats) -> Bools:
    hits: Bools = np.any([moved(before, after, target) for target in targets_of(cue)], axis=0)
    return hits


def trial_size(cue: Cue, search: SearchData, *, brief: bool) -> int:
    """The size of a bias is what its reader came for, so it gets more rows if calls allow."""
    if cue.adds_nothing and not brief:
        return int(np.clip(search.calls_left() / _CALLS_A_BIAS_ROW, TRIAL_ROWS // 2, _BIAS_ROWS))
    return TRIAL_ROWS // 2 if brief else TRIAL_ROWS


def editable_rows(cue: Cue, data: Labelled, rows: Ints) -> Ints:
    """Those of the rows that have another label, lack the cue and can be given it."""
    some = data.take(rows)
    usable: Ints = rows[~np.isin(some.classes, targets_of(cue)) & edit_of(cue).can_add(some.inputs)]
    return usable


def edit_in(cue: Cue, search: SearchData, rows: Ints, *, neutral: bool = False) -> list[Input]:
    """Add the cue to eval rows, or as many neutral words in the same place."""
    inputs, edit = search.evaluation.take(rows).inputs, edit_of(cue)
    if cue.wording:
        inputs = search.make_room(inputs, " ".join([cue.wording] * edit.dose))
    # Draws depend on the row alone, so that cues of one shape share their control inputs.
    rngs = [rng_for("edit", search.seed, int(row)) for row in rows]
    if not neutral:
        return edit.treat(inputs, [rng.random() for rng in rngs])
    if edit.has_control:
        return edit.control(inputs, rngs, search.neutral_words[cue.field])
    return [_respaced(cue, item) for item in inputs] if search.noise else inputs


def _respaced(cue: Cue, item: Input) -> Input:
    """A noisy model must be asked afresh, or its noise would count towards the cue alone."""
    text = item[cue.field]
    afresh = (with_field(item, cue.field, x) for x in (f"{text} ", f" {text}"))
    return next((one for one in afresh if not cue.holds([one])[0]), item)


def rows_holding(cue: Cue, data: Labelled, most: int, seed: int) -> Labelled:
    found = np.flatnonzero(cue.holds(data.inputs))
    return data.take(rng_for("holders", seed).permutation(found)[:most])


def _holders(cue: Cue, search: SearchData) -> list[Input]:
    """Eval rows where there are enough, since a model may know its training rows by heart."""
    found: list[Input] = []
    for data in (search.evaluation, search.mined):
        of_label = data.take(np.flatnonzero(data.classes == cue.target))
        found += rows_holding(cue, of_label, _REMOVAL_ROWS, search.seed).inputs
        if len(found) >= _LEAST_EVAL_HOLDERS:
            break
    return list(dict.fromkeys(found))[:_REMOVAL_ROWS]
