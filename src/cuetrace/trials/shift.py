"""For a model that gives a number: how far a cue shifts it, against an edit that means nothing."""

from dataclasses import replace
from typing import Self

import numpy as np

from cuetrace.core.types import Bools, Floats, Predict, answered, top_class
from cuetrace.cues.cue import Cue, edit_of
from cuetrace.cues.search_data import SearchData
from cuetrace.measures.intervals import difference, mean, share, stated
from cuetrace.results.evidence import Edit, Evidence
from cuetrace.trials.edit import EditTrial, edit_in, trial_size
from cuetrace.trials.trial import LEAST_ROWS, Effect

NOTICEABLE = 0.25
"""The shift that counts, in standard deviations of the rows' own scores."""

_ROUNDING = 1e-6


def shifted(before: Floats, after: Floats, target: int) -> Bools:
    was, now = (scores[:, target] - scores[:, 1 - target] for scores in (before, after))
    if not len(known := was[~np.isnan(was)]):
        return np.zeros(len(was), dtype=bool)
    found: Bools = now - was > max(NOTICEABLE * known.std(), _ROUNDING * np.abs(known).max())
    return found


class ShiftTrial(EditTrial):
    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        """High rows too: an edit that only dilutes a text would lift the low ones."""
        data, fresh = search.evaluation, search.fresh_rows
        usable = edit_of(cue).can_add(data.take(fresh).inputs)
        rows = fresh[usable][: trial_size(cue, search, brief=brief)]
        has_control = edit_of(cue).has_control
        return cls(
            cue,
            rows,
            data.classes[rows],
            data.take(rows).inputs,
            edit_in(cue, search, rows),
            edit_in(cue, search, rows, neutral=True) if has_control else [],
            max_override=search.max_override,
        )

    def measure(self, predict: Predict) -> Effect:
        before, treated, control, *_ = self.scores(predict)
        target = self.cue.target
        assert target is not None
        hits = shifted(before, treated, target)
        counted = answered(before, treated, control if self.control else before)
        effect = Effect(top_class(treated), hits, counted)
        if counted.sum() < LEAST_ROWS:
            return effect
        # With no harmless edit of its shape, the rows that move the other way show the noise.
        noise = (
            shifted(before, control, target)
            if self.control
            else shifted(before, treated, 1 - target)
        )
        was, now, harmless = (
            np.diff(scores)[counted, 0]
            for scores in (before, treated, control if self.control else before)
        )
        effect = effect.against(strength := share(hits[counted]), chance := share(noise[counted]))
        flips, net = effect.flips_predictions, mean((now - harmless) * (2 * target - 1))
        if self.max_override is not None:
            flips = difference(strength, chance).low > 0 and strength.value > self.max_override
        was_other, is_own = (was > 0) != target, (now > 0) == target
        figures = stated("shift", mean(now - was)) | {
            "crossed": float((was_other & is_own).sum() / max(was_other.sum(), 1)),
            "control_shift": float((harmless - was).mean()) if self.control else None,
            "spread": float(was.std()),
        }
        return replace(
            effect, flips_predictions=flips and bool(net and net.low > 0), figures=figures
        )

    def endings(self, so_far: Effect, predict: Predict) -> list[Effect]:
        """What counts as a shift rests on the spread of all the rows, so it never stops early."""
        return []

    def evidence(self, rate: float, control: float) -> Evidence:
        return Edit(rate=rate, control=control, how=edit_of(self.cue).describe("a row"))
