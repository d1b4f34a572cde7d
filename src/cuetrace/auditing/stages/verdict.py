"""The verdict, for every task. Behaviour alone decides it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.accuracy import balanced_accuracy
from cuetrace.auditing.stages.findings import Findings, ranked_cues
from cuetrace.core.types import PAIRED, Verdict
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.errors.summarising import ranked
from cuetrace.report.wording import verdict as wording
from cuetrace.report.wording.caveats import DOUBTS, WEAKNESSES, warnings
from cuetrace.report.wording.steps import next_steps
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import CheckpointSummary
from cuetrace.search.screening import MOST_UNTESTED

_LEAST_CORRECT_ROWS = 20


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None
    reasons: list[str]
    next_steps: list[str] = field(default_factory=list)
    untested_labels: list[str] = field(default_factory=list)


def judge(
    setup: Setup, findings: Sequence[Findings], last: CheckpointSummary, notes: Sequence[Note]
) -> Judgement:
    cues = [cue.summary for cue in ranked_cues(findings)]
    groups = [summary for one in findings for _, summary in one.groups]
    errors = ranked([entry for one in findings for entry in one.search.errors])
    grades = {cue.grade for cue in cues if cue.flagged}
    obstacles = [_obstacle(setup.policy, one) for one in findings]
    untested = _untested_labels(setup, findings, obstacles)
    verdict: Verdict | None
    why = _why_no_verdict(setup, findings, obstacles, untested)
    # A doubt is about the answers themselves, so no finding outweighs it.
    if doubts := [one for one in notes if one.code in DOUBTS]:
        return Judgement(None, wording.in_doubt(warnings(doubts), cues), [], untested)
    weaknesses = warnings([one for one in notes if one.code in WEAKNESSES])
    # `suspect` passes --fail-on shortcut, which it must not do on too little evidence. The gate
    # sees for itself that the eval data has one label, so a file of complaints may have it.
    is_shown = "overused" in grades and not setup.settings.unlabelled
    one_label = why if why and why.code == "one_label" and is_shown else None
    if "shortcut" not in grades and ((why and not one_label) or weaknesses):
        verdict, reasons = None, [wording.no_verdict(why)] if why else weaknesses
    elif grades or any(group.failing for group in groups):
        verdict = "shortcut" if "shortcut" in grades else "suspect"
        is_pair = len(setup.task.datasets[EVAL].whole.fields) == 2
        reasons = wording.faults(cues, groups, errors, is_pair and setup.task.shape not in PAIRED)
        reasons += [wording.no_verdict(one_label)] if one_label else []
    else:
        large = [
            group.can_fail for one in findings for group, _ in one.groups if group.is_challenge
        ]
        tried = sum(one.search.shortfall.screened for one in findings)
        screened, verdict = tried if "cues" in setup.settings.only else None, "none_found"
        reasons = wording.nothing_found(cues, groups, screened, sum(large), large.count(False))
    if not setup.settings.unlabelled:
        reasons += wording.tell_drops(last, groups, errors)
    steps = next_steps(cues, groups, errors, setup.task.shape, _training_shares(findings))
    return Judgement(verdict, reasons, steps, untested)


def _training_shares(findings: Sequence[Findings]) -> dict[str, float]:
    return {
        name: float(np.mean(one.question.datasets[TRAIN].rows.classes == number))
        for one in findings
        if TRAIN in one.question.datasets
        for number, name in enumerate(one.question.classes.names)
    }


def _untested_labels(
    setup: Setup, findings: Sequence[Findings], obstacles: Sequence[Note | None]
) -> list[str]:
    """The labels for which a cue could have gone unseen."""
    tested = set()
    for one, obstacle in zip(findings, obstacles, strict=True):
        # An obstacle to the only question is told as the reason for no verdict instead.
        is_whole = one.question.column is None
        if is_whole or obstacle is None or any(x.summary.grade == "shortcut" for x in one.cues):
            tested |= one.question.label_rows.keys() - set(one.search.shortfall.untested)
    return [label for label in setup.task.label_shares() if label not in tested]


def _why_no_verdict(
    setup: Setup,
    findings: Sequence[Findings],
    obstacles: Sequence[Note | None],
    untested: list[str],
) -> Note | None:
    """A check that could not have failed must not pass a gate."""
    cues = [cue.summary for one in findings for cue in one.cues]
    if any(cue.strength is None and setup.policy.forbids(cue.text) for cue in cues):
        return note("forbidden_untested")
    if all(obstacles) and len({one.code for one in filter(None, obstacles)}) == 1:
        return obstacles[0]
    shares = setup.task.label_shares()
    if (share := sum(shares[label] for label in untested)) <= MOST_UNTESTED:
        return None
    causes = Counter(why for one in findings for why in one.search.shortfall.untested.values())
    if 2 * causes.total() < len(untested):
        return note("few_labels_judged", share=share)
    return note(f"untested_{causes.most_common(1)[0][0]}", share=share)


def _obstacle(policy: Policy, findings: Findings) -> Note | None:
    """What kept any cue of this question from being found."""
    question, answers = findings.question, findings.answers[-1]
    cues, rows = [cue.summary for cue in findings.cues], question.evaluation.rows
    if "cues" not in policy.settings.only and not any(policy.forbids(cue.text) for cue in cues):
        challenged = any(group.can_fail for group, _ in findings.groups)
        return None if challenged or any(cue.flagged for cue in cues) else note("nothing_ran")
    if len(present := np.unique(rows.classes)) == 1:
        return note("one_label", label=question.classes.names[present[0]])
    correct = rows.distinct[question.correct(answers, EVAL)[rows.distinct]]
    right = np.bincount(rows.classes[correct], minlength=1)
    if (usable := int(right.sum() - right.max())) < _LEAST_CORRECT_ROWS:
        return note("few_right", rows=usable, least=_LEAST_CORRECT_ROWS)
    if (accuracy := balanced_accuracy(question, answers, EVAL)).low <= 1 / len(present):
        return note("no_skill", accuracy=accuracy.value)
    return None if any(cue.strength is not None for cue in cues) else note("none_tested")
