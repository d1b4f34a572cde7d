"""Run trials in stages, and stop each one whose other rows could hardly change its outcome."""

from collections.abc import Callable, Sequence

from cuetrace.core.types import Predict
from cuetrace.trials.trial import Effect, Trial

_STAGES = 4
_LEAST_STAGE = 30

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
    if trial.is_free:
        return trial
    return trial.first(stage * max(-(-(len(trial.rows) - trial.near) // _STAGES), _LEAST_STAGE))


def _goes_on(whole: Trial, seen: Trial, predict: Predict, may_stop: MayStop) -> bool:
    if len(seen.rows) == len(whole.rows):
        return False
    effect = seen.measure(predict)
    endings = whole.endings(effect, predict)
    is_agreed = {one.flips_predictions for one in endings} == {effect.flips_predictions}
    return not (is_agreed and may_stop(whole, [effect, *endings]))
