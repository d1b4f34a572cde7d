"""What is known of a cue apart from its course through the checkpoints."""

from dataclasses import dataclass, field

import numpy as np

from cuetrace.auditing.setup import Setup
from cuetrace.core.types import FLAGGED_GRADES, Grade
from cuetrace.cues.policy import Policy
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.grading.behaviour import Failure, behaviour
from cuetrace.grading.collecting import EvidenceCollector, count_rows
from cuetrace.grading.members import list_members, side_rows
from cuetrace.grading.origin import find_origin
from cuetrace.grading.weights import grade, weighed
from cuetrace.results.evidence import (
    Edit,
    Evidence,
    Forbidden,
    Form,
    Overuse,
    PredictsErrors,
    find,
    of_shape,
)
from cuetrace.results.summary import CueCounts, HarmSummary, Member, Origin, SideRow
from cuetrace.tasks.question import Question
from cuetrace.trials.harm import measure_harm
from cuetrace.trials.trial import Effect, Trial


@dataclass(frozen=True)
class Facts:
    evidence: list[Evidence]
    counts: dict[str, CueCounts]
    members: list[Member]
    grade: Grade | None = None
    """As it stands before any challenge set is scored."""
    origin: Origin | None = None
    harm: HarmSummary | None = None
    sides: list[SideRow] = field(default_factory=list)
    overuse: Overuse | None = None

    def with_overuse(self, found: list[Evidence], *, forbidden: bool) -> list[Evidence]:
        """Unless there is a case that it is no part of the task, which then stands."""
        if self.overuse is None or self.grade == "shortcut":
            return found
        if self.grade in ("suspect", "unjudged") and find(found, PredictsErrors):
            return found
        # An identity term is suspect for what it is, and its errors say more than that.
        if self.grade == "suspect" and not ((x := find(found, Form)) and x.form == "identity"):
            return found
        edits = [one.model_copy(update={"weight": None}) for one in found if isinstance(one, Edit)]
        return [self.overuse, *edits, *([Forbidden()] if forbidden else [])]


def gather_facts(
    setup: Setup,
    question: Question,
    trial: Trial,
    search: SearchData,
    collector: EvidenceCollector,
    effect: Effect | None = None,
) -> Facts:
    cue, settings, origin, harm = trial.cue, setup.settings, None, None
    counts = count_rows(cue, {TRAIN: search.training, EVAL: search.evaluation})
    members = list_members(cue, search, trial.treated, effect) if settings.examples else []
    if effect is None or search.predict is None:
        return Facts(collector.about(cue), counts, members)
    graded = provisional_grade(setup.policy, question, trial, collector, effect)
    if graded in FLAGGED_GRADES or question.is_challenged:
        if data := question.datasets.get(TRAIN):
            origin = find_origin(
                cue, data.rows, data.whole.metadata, search.labels, show=settings.examples
            )
        if not settings.unlabelled:
            harm = measure_harm(cue, search, search.predict)
    about = collector.about(cue) if effect.followed else []
    sides = side_rows(cue, search) if settings.examples else []
    return Facts(about, counts, members, graded, origin, harm, sides)


def provisional_grade(
    policy: Policy, question: Question, trial: Trial, collector: EvidenceCollector, effect: Effect
) -> Grade:
    """Before any challenge set is scored."""
    about = collector.about(trial.cue) if effect.followed else []
    return grade(all_evidence(policy, question, trial, effect, about))


def all_evidence(
    policy: Policy,
    question: Question,
    trial: Trial,
    effect: Effect,
    about: list[Evidence],
    failure: Failure | None = None,
) -> list[Evidence]:
    found = behaviour(trial, effect, len(np.unique(question.evaluation.rows.classes)), failure)
    is_weighed = trial.cue.intervention or isinstance(trial.cue, SideCue)
    if failure is None and effect.followed and policy.forbids(trial.cue.text):
        found.append(Forbidden())
    elif failure is None and effect.followed and is_weighed:
        found = weighed(found + about)
    return of_shape(found, question.shape)
