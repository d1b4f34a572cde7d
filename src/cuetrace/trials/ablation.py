"""Whether a model's errors end once a cue is taken out of the rows."""

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Input, Predict, given_answers
from cuetrace.cues.cue import Cue
from cuetrace.measures.intervals import Estimate, share
from cuetrace.trials.trial import LEAST_ROWS

_ROWS = 60


def measure_cure(
    cue: Cue, misled: list[Input], donors: list[Input], predict: Predict
) -> Estimate | None:
    """How often rows that were wrongly given the cue's label lose it once the cue is gone.

    This tells a cue from a change of domain, which would keep the model on that label.
    """
    rng = rng_for("cure")
    chosen = [misled[row] for row in rng.permutation(len(misled))[:_ROWS]]
    ablated = cue.ablate(chosen, [donors[rng.integers(len(donors))] for _ in chosen])
    edited = [item for item, held in zip(ablated, cue.holds(ablated), strict=True) if not held]
    if len(edited) < LEAST_ROWS or len(answers := given_answers(predict(edited))) < LEAST_ROWS:
        return None
    return share(answers != cue.target)
