"""The kind of trial that each cue gets."""

from cuetrace.core.types import Shape, Test
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.trials.edit import EditTrial
from cuetrace.trials.pairs import OrderTrial, PairTrial
from cuetrace.trials.shift import ShiftTrial
from cuetrace.trials.sides import GraftTrial, SidesTrial
from cuetrace.trials.swap import SwapTrial
from cuetrace.trials.trial import Trial
from cuetrace.trials.wrong_way import WrongWayTrial

_UNEDITED: dict[Test, type[Trial]] = {
    "wrong_way": WrongWayTrial,
    "swap": SwapTrial,
    "order": OrderTrial,
    "graft": GraftTrial,
    "sides": SidesTrial,
}
_EDITED: dict[Shape, type[Trial]] = {
    "classes": EditTrial,
    "score": ShiftTrial,
    "preference": PairTrial,
    "judge": PairTrial,
}


def trial_kind(cue: Cue, shape: Shape) -> type[Trial]:
    return _UNEDITED.get(cue.test, _EDITED[shape])


def make_trial(cue: Cue, search: SearchData, *, brief: bool = False) -> Trial:
    return trial_kind(cue, search.shape).of(cue, search, brief=brief)
