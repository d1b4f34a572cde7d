"""Run trials in stages, and stop each one whose other rows could hardly change its outcome."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cuetrace.core.types import Bools, Predict
from cuetrace.cues.effects import Effect, Rates, judge_edits, leads, measure_effect
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, proportion, share

_STAGES = 4
_LEAST_STAGE = 30
_REACH = 1.5
"""In lengths of a 95% interval's arm. At 1, one followed cue in 150 is cleared in simulation."""
_UNKNOWN = Estimate(0.5, 0.0, 1.0)

MayStop = Callable[[Trial, Sequence[Effect]], bool]
"""Given the effect so far, and the weakest and the strongest that the trial might end with."""


def run_trials(trials: Sequence[Trial], predict: Predict, may_stop: MayStop) -> list[Trial]:
    """Each trial, less the rows that it did not need. `predict` must remember its answers."""
    ran, running = list(trials), list(range(len(trials)))
    for stage in range(1, _STAGES + 1):
        for index in running:
            ran[index] = _until(trials[index], stage)
        predict([item for index in running for item in ran[index].inputs])  # in tighter batches
        running = [i for i in running if _goes_on(trials[i], ran[i], predict, may_stop)]
    return ran


def _until(trial: Trial, stage: int) -> Trial:
    if trial.cue.test == "wrong_way":  # its rows are eval rows, and cost nothing more
        return trial
    return trial.first(stage * max(-(-len(trial.rows) // _STAGES), _LEAST_STAGE))


def _goes_on(whole: Trial, seen: Trial, predict: Predict, may_stop: MayStop) -> bool:
    if len(seen.rows) == len(whole.rows):
        return False
    effect = measure_effect(seen, predict)
    if whole.cue.test == "swap":
        endings = _swap_endings(whole, effect)
    else:
        endings = _edit_endings(whole, effect, predict)
    is_agreed = bool(endings) and all(ending.pulls == effect.pulls for ending in endings)
    return not (is_agreed and may_stop(whole, [effect, *endings]))


def _edit_endings(whole: Trial, effect: Effect, predict: Predict) -> list[Effect]:
    """Each label's rows have bounds of their own, so a label that is yet to come is waited for."""
    if effect.strength is None:
        return []
    seen, target = len(effect.counted), whole.cue.target
    counted = predict(whole.before).argmax(axis=1) == whole.classes
    switched, neutral = effect.predicted, predict(whole.control[:seen]).argmax(axis=1)

    def rates(rows: Bools, *, strong: bool) -> Rates:
        def ending(hits: Bools, *, high: bool) -> Estimate:
            so_far = share(hits) if len(hits) else _UNKNOWN
            return _ending(so_far, len(hits), int(rows.sum()), high=high)

        return (
            ending(switched[rows[:seen]] == target, high=strong),
            ending(neutral[rows[:seen]] == target, high=not strong),
        )

    effect = replace(effect, counted=counted)
    return [judge_edits(whole, effect, partial(rates, strong=strong)) for strong in (False, True)]


def _swap_endings(whole: Trial, effect: Effect) -> list[Effect]:
    seen, strength, chance = len(effect.counted), effect.strength, effect.control
    if not (strength and chance and np.isin(whole.classes, whole.classes[:seen]).all()):
        return []
    ends = (_ending(strength, seen, len(whole.rows), high=high) for high in (False, True))
    return [replace(effect, strength=end, pulls=leads(end, chance)) for end in ends]


def _ending(so_far: Estimate, seen: int, total: int, *, high: bool) -> Estimate:
    """The rate over all rows, if the rest come in as high or as low as they plausibly could."""
    arm = (so_far.high if high else so_far.low) - so_far.value
    rest = float(np.clip(so_far.value + _REACH * arm, 0, 1))
    return proportion(min(so_far.value * seen + rest * (total - seen), total), total)
