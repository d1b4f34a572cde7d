"""Give each trial the rows that it needs: fewer if its outcome is plain, more if it is close."""

from collections.abc import Callable, Iterator, Sequence

from cuetrace.core.types import Predict
from cuetrace.cues.search_data import SearchData
from cuetrace.measures.intervals import difference
from cuetrace.trials.edit import EditTrial
from cuetrace.trials.trial import FOLLOW_MARGIN, Effect, Trial

_STAGES = 4
_LEAST_STAGE = 30
_MORE_ROWS = (480, 240)
_WITHIN_REACH = 0.05
"""About how far above the bar a lead must be for the most rows to show it."""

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


def is_close_call(trial: Trial, effect: Effect, search: SearchData) -> bool:
    """Whether a cue that missed the bar might well pass it on more rows."""
    if type(trial) is not EditTrial or search.max_override is not None or effect.followed:
        return False
    if not (effect.strength and effect.control):
        return False
    return difference(effect.strength, effect.control).high >= FOLLOW_MARGIN + _WITHIN_REACH


def enlarged(trial: Trial, search: SearchData) -> Iterator[Trial]:
    """The largest first."""
    return (EditTrial.of_size(trial.cue, search, size) for size in _MORE_ROWS)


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
