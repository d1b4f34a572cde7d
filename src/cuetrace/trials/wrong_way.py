"""For a cue that cannot be edited in: rows of other labels that have it, and those that do not."""

from typing import Self

import numpy as np

from cuetrace.core.types import Predict, given_answers, top_class
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.measures.intervals import share
from cuetrace.results.evidence import Evidence, Misleads, WrongWay
from cuetrace.trials.trial import LEAST_ROWS, Effect, Trial


class WrongWayTrial(Trial):
    is_free = True

    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        """Nothing was screened for such a cue, so every eval row may be used."""
        data = search.evaluation
        held, other = cue.holds(data.inputs), data.classes != cue.target
        rows = np.flatnonzero(held & other)
        misleading, control = data.take(rows), data.take(np.flatnonzero(~held & other)).inputs
        return cls(cue, rows, misleading.classes, misleading.inputs, misleading.inputs, control)

    def measure(self, predict: Predict) -> Effect:
        scores = self.scores(predict)
        treated, control = top_class(scores[1]), given_answers(scores[2])
        effect = Effect(treated, treated == self.cue.target, treated >= 0)
        if min(effect.counted.sum(), len(control)) < LEAST_ROWS:
            return effect
        return effect.against(share(effect.hits[effect.counted]), share(control == self.cue.target))

    def evidence(self, rate: float, control: float) -> Evidence:
        return WrongWay(rate=rate, control=control)

    def further_evidence(self, effect: Effect, classes: int) -> list[Evidence]:
        right = share(effect.predicted == self.classes)
        return [Misleads(accuracy=right.value, high=right.high, chance=1 / classes)]
