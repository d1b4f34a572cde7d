"""A cue's grade, with its reason in plain words."""

from dataclasses import dataclass

from cuetrace.core.cue import Grade
from cuetrace.cues.effects import Effect
from cuetrace.cues.evidence import Evidence, Tally
from cuetrace.cues.seams import is_torn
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


@dataclass(frozen=True)
class Failure:
    """A challenge cell, worse than chance, whose errors a cue predicts."""

    cell: str
    cure: Estimate | None


@dataclass(frozen=True)
class Case:
    trial: Trial
    label: str
    effect: Effect
    evidence: Evidence
    classes: int
    forbidden: bool = False
    failure: Failure | None = None


def grade(case: Case) -> tuple[Grade, str]:
    strength, control = case.effect.strength, case.effect.control
    if case.failure is not None:
        return "shortcut", _tell_failure(case, case.failure)
    if strength is None or control is None:
        return "unjudged", "Too few eval rows were fit to test it on."
    behaviour = _behaviour(case, strength, control)
    if not case.effect.followed:
        return "unused", f"{behaviour} That is not reliably enough to count as following it."
    if case.forbidden:
        return "shortcut", f"{behaviour} It is forbidden."
    weigh = {"edit": _weigh_edit, "wrong_way": _weigh_wrong_way, "swap": _weigh_swap}
    graded, why = weigh[case.trial.cue.test](case, strength)
    return graded, f"{behaviour} {why}"


def _tell_failure(case: Case, failure: Failure) -> str:
    told = (
        f"It predicts the errors on {failure.cell}: those rows have it and are given {case.label}."
    )
    if failure.cure is not None:
        swapped = case.trial.cue.kind == "overlap"
        edit = "Paired with another row's first text" if swapped else "With it taken out"
        told += f" {edit}, {failure.cure.value:.0%} of such rows lose that label."
    strength, control = case.effect.strength, case.effect.control
    if strength and control and (case.effect.followed or failure.cure is None):
        return f"{_behaviour(case, strength, control)} {told}"
    return told


def _behaviour(case: Case, strength: Estimate, control: Estimate) -> str:
    cue, rate, usual = case.trial.cue, f"{strength.value:.0%}", f"{control.value:.0%}"
    if cue.test == "swap":
        return (
            f"With the other text swapped for another row's, balanced accuracy is {rate} "
            f"(chance: {usual})."
        )
    if cue.test == "wrong_way":
        return (
            f"Rows of other labels that have it are given {case.label} {rate} of the time "
            f"(without it: {usual})."
        )
    edit = {
        "phrase": "Adding it",
        "case": "Rewriting text that way",
        "length": "Repeating the text",
    }
    neutral = f" (neutral words: {usual})" if cue.kind == "phrase" else ""
    return (
        f"{edit[cue.kind]} turns {rate} of correct answers on other labels into "
        f"{case.label}{neutral}."
    )


def _weigh_edit(case: Case, strength: Estimate) -> tuple[Grade, str]:
    evidence = case.evidence
    comparison = evidence.comparison
    valid = comparison if comparison is not None and comparison.valid else None
    against, agrees, moves = [], False, ""
    if valid is not None:
        far = valid.reference_move
        blind = f"moves {far:.0%}" if far > 0 else "does not move that way"
        moves = (
            f"It moves this model {valid.model_move:.0%} of the way to {case.label}, while a "
            f"reference model that never saw it in training {blind}."
        )
        excess = valid.excess.value >= _CLEAR_EXCESS and valid.excess.low >= _RELIABLE_EXCESS
        keeps_up = not excess and valid.reference_move >= _AGREEING_SHARE * valid.model_move
        # A linear reference cannot be as decisive as a deep model, so a long move is agreement.
        agrees = keeps_up or valid.reference_move >= _LONG_MOVE
        against += [f"{moves} So its meaning does not explain all of its pull."] * (
            excess and not agrees
        )
    if evidence.link_weakens and evidence.training is not None:
        against.append(_weakening(evidence.training, evidence.evaluation, case.label))
    needs = _signs_of_need(evidence)
    if len(needs) == 2:
        return "expected", f"The task needs it: {needs[0]}, and {needs[1]}."
    if against:
        doubts = [*needs, *["a cue-blind reference follows it too"] * agrees]
        leans = valid is not None and valid.reference_move >= _DOUBTFUL_MOVE
        if leans and not (agrees or evidence.link_weakens):
            doubts.append("it does explain a good part")
        if _holders(evidence) < _LEAST_HOLDERS:
            doubts.append("hardly any rows hold it")
        if doubts:
            return "suspect", f"{' '.join(against)} But {' and '.join(doubts)}."
        return "shortcut", " ".join(against)
    if agrees:
        return "expected", f"{moves} So it points the same way for both."
    excused = bool(needs) and valid is not None
    graded: Grade = "suspect" if strength.value >= _STRONG and not excused else "unjudged"
    if valid is not None:
        return graded, f"{moves} That is too close to call."
    if comparison is not None:
        return graded, "The cue-blind reference is too poor at this task to say whether it should."
    return graded, "With no cue-blind reference, nothing says whether it should."


def _signs_of_need(evidence: Evidence) -> list[str]:
    """A leak is spare: the text is whole without it, and no harder to classify."""
    signs = []
    if is_torn(evidence.seam_fit):
        signs.append("taking it out leaves a broken sentence")
    lost = evidence.comparison and evidence.comparison.lost_ease
    if lost and lost.low >= _LOST_EASE:
        signs.append("rows stripped of it are harder than others of their label")
    return signs


def _holders(evidence: Evidence) -> int:
    return max(tally.inside for tally in (evidence.training, evidence.evaluation) if tally)


def _weakening(training: Tally, evaluation: Tally, label: str) -> str:
    def shares(tally: Tally) -> str:
        return (
            f"{tally.inside / tally.class_rows:.0%} of {label} rows and "
            f"{tally.outside / tally.other_rows:.0%} of others"
        )

    return f"In training it marks {shares(training)}; in the eval data, {shares(evaluation)}."


def _weigh_wrong_way(case: Case, strength: Estimate) -> tuple[Grade, str]:
    right = share(case.effect.predicted == case.trial.classes)
    score = f"Accuracy on those rows is {right.value:.0%}"
    if right.high < 1 / case.classes:
        return "shortcut", f"{score}, which is worse than chance."
    graded: Grade = "suspect" if strength.value >= 0.5 else "unjudged"
    return graded, f"{score}, which is not reliably worse than chance."


def _weigh_swap(_case: Case, _strength: Estimate) -> tuple[Grade, str]:
    return "suspect", "That is a fault if the label depends on both texts."
