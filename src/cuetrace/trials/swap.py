"""Swap one text of each pair for another row's, and hold the accuracy against chance."""

from typing import Self

import numpy as np

from cuetrace.core.types import Predict, top_class
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import with_field
from cuetrace.measures.intervals import Estimate, balanced_share
from cuetrace.results.evidence import Evidence, Swap
from cuetrace.trials.trial import LEAST_ROWS, TRIAL_ROWS, Effect, Trial, extrapolate


class SwapTrial(Trial):
    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        data, rows, other = search.evaluation, search.fresh_rows[: 3 * TRIAL_ROWS], 1 - cue.field
        swapped = [
            with_field(data.inputs[row], other, data.inputs[donor][other])
            for row, donor in zip(rows, np.roll(rows, 1), strict=True)
        ]
        return cls(cue, rows, data.classes[rows], data.take(rows).inputs, swapped)

    def measure(self, predict: Predict) -> Effect:
        treated = top_class(self.scores(predict)[1])
        effect = Effect(treated, treated == self.classes, treated >= 0)
        if len(classes := self.classes[effect.counted]) < LEAST_ROWS:
            return effect
        chance = 1 / len(np.unique(classes))
        accuracy = balanced_share(effect.hits[effect.counted], classes)
        return effect.against(accuracy, Estimate(chance, chance, chance))

    def endings(self, so_far: Effect, predict: Predict) -> list[Effect]:
        seen, strength, chance = len(so_far.counted), so_far.strength, so_far.control
        if not (strength and chance and np.isin(self.classes, self.classes[:seen]).all()):
            return []
        ends = (extrapolate(strength, seen, len(self.rows), high=high) for high in (False, True))
        return [so_far.against(end, chance) for end in ends]

    def evidence(self, rate: float, control: float) -> Evidence:
        return Swap(rate=rate, control=control)
