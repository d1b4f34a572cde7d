"""A cue's grade, with the codes and figures that it follows from."""

from dataclasses import asdict, dataclass

from cuetrace.core.cue import Grade
from cuetrace.core.summary import Evidence, evidence
from cuetrace.cues.effects import Effect
from cuetrace.cues.evidence import Facts
from cuetrace.cues.sentence_fit import is_needed
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, share

# Set on the tuning half of the detection benchmark.
_CLEAR_EXCESS = 0.5
_RELIABLE_EXCESS = 0.35
_AGREEING_SHARE = 0.4
_LONG_MOVE = 0.45
_LOST_EASE = 0.1
_LEAST_HOLDERS = 5
_STRONG = 0.8
# No planted cue that rests on the reference alone moves it this far, and sentiment words do.
_DOUBTFUL_MOVE = 0.3

Graded = tuple[Grade, list[Evidence]]


@dataclass(frozen=True)
class Failure:
    """A challenge group, worse than chance, whose errors a cue predicts."""

    group: str
    cure: Estimate | None


def grade(
    trial: Trial,
    effect: Effect,
    facts: Facts,
    classes: int,
    *,
    forbidden: bool = False,
    failure: Failure | None = None,
) -> Graded:
    strength, control, test = effect.strength, effect.control, trial.cue.test
    found = (
        [evidence(test, rate=strength.value, control=control.value)] if strength and control else []
    )
    if failure is not None:
        cure = [evidence("cured", rate=failure.cure.value)] if failure.cure else []
        found = found if effect.followed or not cure else []
        return "shortcut", [*found, evidence("predicts_errors", group=failure.group), *cure]
    if strength is None or not found:
        return "unjudged", [evidence("too_few_rows")]
    if not effect.followed:
        return "unused", [*found, evidence("not_followed")]
    if forbidden:
        return "shortcut", [*found, evidence("forbidden")]
    if test == "swap":
        return "suspect", [*found, evidence("one_text_is_enough")]
    if test == "wrong_way":
        right = share(effect.predicted == trial.classes)
        if right.high < 1 / classes:
            return "shortcut", [*found, evidence("below_chance", accuracy=right.value)]
        found.append(evidence("not_below_chance", accuracy=right.value))
        return "suspect" if strength.value >= 0.5 else "unjudged", found
    graded, why = _weigh_edit(facts, strength)
    return graded, found + why


def _weigh_edit(facts: Facts, strength: Estimate) -> Graded:
    moves = facts.comparison if facts.comparison and facts.comparison.valid else None
    against, agrees, moved = [], False, []
    if moves is not None:
        far = moves.reference_move
        moved = [evidence("moves", model=moves.model_move, reference=far)]
        excess = moves.excess.value >= _CLEAR_EXCESS and moves.excess.low >= _RELIABLE_EXCESS
        # A linear reference cannot be as decisive as a deep model, so a long move is agreement.
        agrees = far >= _LONG_MOVE or (not excess and far >= _AGREEING_SHARE * moves.model_move)
        against += [*moved, evidence("excess")] * (excess and not agrees)
    if facts.link_weakens and facts.training is not None:
        tallies = {"train": asdict(facts.training), "eval": asdict(facts.evaluation)}
        against.append(evidence("link_weakens", **tallies))
    lost = facts.comparison and facts.comparison.lost_ease
    needs = ["sentence"] * is_needed(facts.sentence_fit)
    needs += ["label"] * bool(lost and lost.low >= _LOST_EASE)
    if len(needs) == 2:
        return "expected", [evidence("needed")]
    if against:
        doubts = [*needs, *["reference"] * agrees]
        if moves and moves.reference_move >= _DOUBTFUL_MOVE and not (agrees or facts.link_weakens):
            doubts.append("meaning")
        if max(t.inside for t in (facts.training, facts.evaluation) if t) < _LEAST_HOLDERS:
            doubts.append("rare")
        if doubts:
            return "suspect", [*against, evidence("doubts", doubts=doubts)]
        return "shortcut", against
    if agrees:
        return "expected", [*moved, evidence("reference_agrees")]
    graded: Grade = "suspect" if strength.value >= _STRONG and not (needs and moves) else "unjudged"
    code = "too_close" if moves else "poor_reference" if facts.comparison else "no_reference"
    return graded, [*moved, evidence(code)]
