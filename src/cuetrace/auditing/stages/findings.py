"""Grade one question's cues and score its groups, from the readings of every checkpoint."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.cue_summaries import sort_key, summarise_cue
from cuetrace.auditing.stages.groups import (
    LEAST_GROUP_ROWS,
    Group,
    explain_failures,
    groups_of,
    score_groups,
)
from cuetrace.auditing.stages.reading import Reading
from cuetrace.auditing.stages.searching import CueSearch, Tracked
from cuetrace.cues.finder import cue_name
from cuetrace.cues.policy import finding_key
from cuetrace.data.datasets import TRAIN
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import CueSummary, GroupSummary
from cuetrace.tasks.question import Answers, Question
from cuetrace.trials.trial import Effect

_NOISY = 0.05


@dataclass(frozen=True)
class GradedCue:
    summary: CueSummary
    tracked: Tracked
    question: Question
    effects: list[Effect]
    """At each checkpoint where it was measured."""


@dataclass(frozen=True)
class Findings:
    question: Question
    search: CueSearch
    answers: list[Answers]
    """At each checkpoint."""
    cues: list[GradedCue]
    groups: list[tuple[Group, GroupSummary]]
    """At the last checkpoint."""
    earlier_groups: list[GroupSummary]


def summarise_question(
    setup: Setup, number: int, search: CueSearch, readings: Sequence[Reading]
) -> Findings:
    question, policy = setup.task.questions[number], setup.policy
    steps = [reading.checkpoint.step for reading in readings]
    answers, measured = [r.answers[number] for r in readings], [r.cues[number] for r in readings]
    groups = groups_of(question)
    *earlier, final = (score_groups(groups, *one) for one in zip(answers, steps, strict=True))
    causes = {x.cue: measured[-1].effects[x.cue] for x in search.cues if not x.is_vocabulary}
    final, failures = explain_failures(
        list(zip(groups, final, strict=True)), answers[-1], causes, measured[-1].cures, policy
    )
    cues = []
    for tracked in (one for one in search.cues if question.is_label(one.cue.target)):
        cue = tracked.cue
        course = [
            (step, one.effects[cue], one.masses.get(cue))
            for step, one in zip(steps, measured, strict=True)
            if cue in one.effects
        ]
        summary = summarise_cue(policy, question, tracked, course, failures.get(cue))
        cues.append(GradedCue(summary, tracked, question, [effect for _, effect, _ in course]))
    scored = list(zip(groups, final, strict=True))
    return Findings(question, search, answers, cues, scored, [x for one in earlier for x in one])


def ranked_cues(findings: Sequence[Findings]) -> list[GradedCue]:
    return sorted((cue for one in findings for cue in one.cues), key=lambda x: sort_key(x.summary))


def search_notes(setup: Setup, findings: Sequence[Findings], checkpoints: int) -> list[Note]:
    """What the search could not do, or did not find."""
    cues, searches = [x.summary for x in ranked_cues(findings)], [x.search for x in findings]
    is_asked, notes = "cues" in setup.settings.only, []
    if (noise := max(x.noise.value if x.noise else 0 for x in searches)) >= _NOISY:
        notes.append(note("noisy", share=noise))
    absent = [c for c in cues if c.named and not any(count.rows for count in c.counts.values())]
    present = {cue.text for cue in cues if cue not in absent}
    if names := [cue_name(c.text, c.kind) for c in absent if c.text not in present]:
        notes.append(note("absent_cues", cues=list(dict.fromkeys(names))))
    groups = [summary.name for one in findings for _, summary in one.groups]
    found = set(map(finding_key, [*groups, *(cue.text for cue in cues)]))
    if spare := [line for line in setup.policy.accepted if finding_key(line) not in found]:
        notes.append(note("spare_accepted", lines=spare))
    never = "never_searched" if setup.task.shape == "classes" else "never_searched_in_scores"
    notes.append(note(never if is_asked else "no_search"))
    if is_asked and not setup.explains_errors:
        notes.append(note("errors_not_for_task", task=setup.task.name))
    if is_asked and TRAIN not in setup.task.datasets:
        notes.append(note("no_training_rows"))
    timed = [cue for cue in cues if cue.flagged and cue.grade != "overused"]
    if late := [cue_name(c.text, c.kind) for c in timed if len(c.timeline) == 1 < checkpoints]:
        notes.append(note("no_onset", cues=late))
    if crowded_out := sum(one.shortfall.crowded_out for one in searches):
        notes.append(note("crowded_out", candidates=crowded_out))
    unafforded = sum(one.shortfall.unafforded for one in searches)
    unexplored = not all(one.explored for one in searches)
    if unafforded:
        notes.append(note("capped", candidates=unafforded))
    if is_asked and unexplored:
        notes.append(note("terms_capped"))
    if rows := sum(one.unexamined_errors for one in searches):
        notes.append(note("unexamined_errors", rows=rows))
    if any(one.question.column is not None for one in findings):
        notes.append(note("absent_labels"))
    return notes


def challenge_notes(findings: Sequence[Findings]) -> list[Note]:
    if not findings[0].question.is_challenged:
        return [note("no_challenge")]
    groups = [group for one in findings for group, _ in one.groups]
    small = Counter(group.dataset for group in groups if group.is_challenge and not group.can_fail)
    return [
        note("small_groups", dataset=name, groups=count, least=LEAST_GROUP_ROWS)
        for name, count in small.items()
    ]
