"""What a trial, and any challenge set, showed the model to do."""

from dataclasses import dataclass

from cuetrace.measures.intervals import Estimate, difference
from cuetrace.results.evidence import Cured, Evidence, NotFollowed, PredictsErrors, TooFewRows
from cuetrace.trials.trial import FOLLOW_MARGIN, Effect, Trial


@dataclass(frozen=True)
class Failure:
    """A challenge group, worse than chance, whose errors a cue predicts."""

    group: str
    cure: Estimate | None


def behaviour(
    trial: Trial, effect: Effect, classes: int, failure: Failure | None
) -> list[Evidence]:
    strength, control, found = effect.strength, effect.control, list[Evidence]()
    if strength and control and (effect.followed or not (failure and failure.cure)):
        found.append(
            trial.evidence(strength.value, control.value).model_copy(update=effect.figures)
        )
    if failure is not None:
        cure = [Cured(rate=failure.cure.value)] if failure.cure else []
        return [*found, PredictsErrors(group=failure.group), *cure]
    if effect.followed:
        return found + trial.further_evidence(effect, classes)
    if not (strength and control):
        return [TooFewRows()]
    lead = difference(strength, control).low
    return [*found, NotFollowed(margin=FOLLOW_MARGIN, lead=lead, most=trial.max_override)]
