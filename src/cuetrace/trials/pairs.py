"""Trials on pairs of answers: give the loser a cue, or show the two in both orders."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.pairs import CHOSEN, REJECTED, as_judged, mirrored
from cuetrace.core.types import Bools, Floats, Input, Predict, answered
from cuetrace.cues.cue import Cue, edit_of
from cuetrace.cues.search_data import SearchData
from cuetrace.measures.intervals import difference, share, stated
from cuetrace.results.evidence import Edit, Evidence, Order
from cuetrace.results.summary import HarmSummary
from cuetrace.trials.edit import EditTrial, edit_in, trial_size
from cuetrace.trials.trial import LEAST_ROWS, Effect, Trial

_HARM_PAIRS = 200


class PairTrial(EditTrial):
    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        trial, edit = super().of(cue, search, brief=brief), edit_of(cue)
        trial = trial if cue.wording or not cue.adds_nothing else trial.without_removal()
        if edit.has_control:
            return trial
        # An edit that only unsettles the model changes as many winners if the other answer gets it.
        draws = [rng_for("edit", search.seed, int(row)).random() for row in trial.rows]
        return replace(trial, control=mirrored(edit.treat(mirrored(trial.before), draws)))

    def measure(self, predict: Predict) -> Effect:
        """A reward has any scale, so a gap between two is no probability that a member shifts."""
        return replace(super().measure(predict), shifts=None)

    def counted(self, before: Floats) -> Bools:
        has_winner: Bools = super().counted(before) & (before[:, 0] != before[:, 1])
        return has_winner

    def evidence(self, rate: float, control: float) -> Evidence:
        edit = edit_of(self.cue)
        whom = "the rejected answer" if self.cue.target == CHOSEN else "the chosen answer"
        return Edit(rate=rate, control=control, how=edit.describe(whom), harmless=edit.has_control)


class OrderTrial(Trial):
    """`before` has each rejected answer on the other side, and `treated` on the cue's."""

    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        data, order = search.evaluation, np.concatenate([search.fresh_rows, search.screening_rows])
        rows = order[data.classes[order] == REJECTED][: trial_size(cue, search, brief=brief)]
        treated = _on_its_side(cue, data.take(rows).inputs)
        before = [*map(_reordered, treated)]
        return cls(cue, rows, data.classes[rows], before, treated, max_override=search.max_override)

    def measure(self, predict: Predict) -> Effect:
        away, there = (np.diff(scores)[:, 0] for scores in self.scores(predict)[:2])
        counted = ~np.isnan(away + there)
        effect = Effect((there > 0).astype(int), (there > 0) & (away < 0), counted)
        if counted.sum() < LEAST_ROWS:
            return effect
        strength, control = share(effect.hits[counted]), share(((there < 0) & (away > 0))[counted])
        effect = effect.against(strength, control)
        if self.max_override is None:
            return effect
        leads = difference(strength, control).low > 0 and strength.value > self.max_override
        return replace(effect, flips_predictions=leads)

    def evidence(self, rate: float, control: float) -> Evidence:
        return Order(rate=rate, control=control, side=self.cue.described()["side"])

    def shown(self, row: Input) -> Input:
        return as_judged(row)


def _reordered(row: Input) -> Input:
    return (*row[:-1], mirrored([row])[0][-1])


def _on_its_side(cue: Cue, rows: Sequence[Input]) -> list[Input]:
    return [x if held else _reordered(x) for x, held in zip(rows, cue.holds(rows), strict=True)]


def measure_pair_harm(cue: Cue, search: SearchData, predict: Predict) -> HarmSummary | None:
    """Accuracy as the pairs are, with the cue in neither answer, and with it in the wrong one."""
    data, fresh = search.evaluation, search.fresh_rows
    most = max(int(min(_HARM_PAIRS, search.calls_left() / 4)), 0)
    rows = fresh[data.classes[fresh] != cue.target][: most if cue.test != "wrong_way" else None]
    if len(rows) < LEAST_ROWS or cue.target is None:
        return None
    usual = data.take(rows).inputs
    versions, held = {"usual": usual}, cue.holds(usual)
    if edit := cue.intervention:
        added = zip(edit_in(cue, search, rows), usual, edit.can_add(usual), strict=True)
        versions["turned"] = _to_rivals(edit.reverse, [x if can else y for x, y, can in added])
        if (bare := edit.remove_unless_emptied(usual)) != usual or cue.wording:
            versions["removed"] = _to_rivals(edit.remove_unless_emptied, bare)
    elif cue.test == "order":
        versions["turned"] = _on_its_side(cue, usual)
    else:
        versions["turned"] = data.take(rows[held & ~cue.holds(mirrored(usual))]).inputs
    figures = dict[str, Any]()
    for name, pairs in versions.items():
        if len(pairs) >= LEAST_ROWS and answered(scores := predict(pairs)).sum() >= LEAST_ROWS:
            scores = scores[answered(scores)]
            figures |= stated(name, share(scores[:, cue.target] < scores[:, 1 - cue.target]))
    return HarmSummary(rows=len(rows), **figures)


def _to_rivals(edit: Callable[[Sequence[Input]], list[Input]], rows: list[Input]) -> list[Input]:
    return mirrored(edit(mirrored(rows)))
