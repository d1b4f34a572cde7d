"""The kind of trial that each cue gets."""

from cuetrace.core.types import Test
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.trials.edit import EditTrial
from cuetrace.trials.swap import SwapTrial
from cuetrace.trials.trial import Trial
from cuetrace.trials.wrong_way import WrongWayTrial

TRIALS: dict[Test, type[Trial]] = {"edit": EditTrial, "wrong_way": WrongWayTrial, "swap": SwapTrial}


def make_trial(cue: Cue, search: SearchData, *, brief: bool = False) -> Trial:
    return TRIALS[cue.test].of(cue, search, brief=brief)
