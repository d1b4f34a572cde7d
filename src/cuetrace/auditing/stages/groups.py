"""Accuracy by group and label, the groups that fail, and the cue behind their errors."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from cuetrace.core.types import Bools, Predict
from cuetrace.cues.cue import Cue
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import EVAL, Dataset
from cuetrace.grading.behaviour import Failure
from cuetrace.measures.intervals import Estimate, difference, share, stated
from cuetrace.models.budget import OutOfCallsError
from cuetrace.results.summary import GroupSummary
from cuetrace.tasks.question import Answers, Question
from cuetrace.trials.ablation import measure_cure
from cuetrace.trials.trial import Effect

LEAST_GROUP_ROWS = 30

_FAMILY_ERROR = 0.05
_EXPLAINED_SHARE = 0.8
_CURED_SHARE = 0.5

Cures = Mapping[tuple[str, Cue], Estimate]
"""By challenge set and cue, how often taking the cue out ends the errors that it predicts."""


@dataclass(frozen=True)
class Group:
    question: Question
    dataset: str
    column: str | None
    value: str | None
    label: int | None
    rows: Bools

    @property
    def data(self) -> Dataset:
        return self.question.datasets[self.dataset]

    @property
    def is_challenge(self) -> bool:
        """Only challenge groups of one label are held against chance."""
        return self.dataset != EVAL and self.label is not None

    @property
    def can_fail(self) -> bool:
        distinct = int(self.rows[self.data.rows.distinct].sum())
        return self.is_challenge and distinct >= LEAST_GROUP_ROWS

    def correct(self, answers: Answers) -> Bools:
        return self.question.correct(answers, self.dataset)[self.rows]


def groups_of(question: Question) -> list[Group]:
    return [x for name in question.scored for x in _groups(question, name) if x.rows.any()]


def _groups(question: Question, name: str) -> Iterator[Group]:
    data = question.datasets[name]
    labels = [(int(k), data.rows.classes == k) for k in np.unique(data.rows.classes)]
    labels = labels[:1] if question.step > 1 else labels  # a pair counts once, by its rejected row
    if name != EVAL:
        yield from (Group(question, name, None, None, label, rows) for label, rows in labels)
    for column, cells in data.examples.groups.items():
        values, codes = np.unique(np.array(cells, dtype=object), return_inverse=True)
        for code, value in enumerate(values):
            # With several questions, such a row would not say which label it is about.
            if question.column is None and question.step == 1:
                yield Group(question, name, column, value, None, codes == code)
            for label, rows in labels:
                yield Group(question, name, column, value, label, rows & (codes == code))


def measure_cures(
    question: Question, answers: Answers, cues: Sequence[Cue], predict: Predict
) -> Cures:
    cures = {}
    for name, data in question.scored.items():
        for cue in cues if name != EVAL else ():
            misled = data.rows.take(np.flatnonzero(_misled(question, answers, cue, name))).inputs
            with suppress(OutOfCallsError):
                if cure := measure_cure(cue, misled, data.rows.inputs, predict):
                    cures[name, cue] = cure
    return cures


def score_groups(groups: Sequence[Group], answers: Answers, step: int | None) -> list[GroupSummary]:
    level = _FAMILY_ERROR / max(sum(group.can_fail for group in groups), 1)
    found = []
    for group in groups:
        data, right = group.data, group.question.correct(answers, group.dataset)
        labels = len(np.unique(data.rows.classes))
        # A set may hold one label only, and the model still had to choose.
        chance = 1 / (labels if labels > 1 else len(data.classes.names))
        once = right[data.rows.distinct[group.rows[data.rows.distinct]]]
        label = None if group.label is None else data.classes.names[group.label]
        summary = GroupSummary(
            step=step,
            dataset=group.dataset,
            column=group.column,
            value=group.value,
            label="all" if group.question.step > 1 else label,
            rows=int(group.rows.sum()),
            **stated("accuracy", share(right[group.rows], len(once))),
            below_chance=group.can_fail and bool(binom.cdf(once.sum(), len(once), chance) <= level),
        )
        found.append(summary)
    return found


def explain_failures(
    groups: Sequence[tuple[Group, GroupSummary]],
    answers: Answers,
    causes: Mapping[Cue, Effect],
    cures: Cures,
    policy: Policy,
) -> tuple[list[GroupSummary], dict[Cue, Failure]]:
    """The last checkpoint's groups, with the cue behind each that fails; and each cue's failure."""
    found = []
    for group, summary in groups:
        cue = _cause(group, answers, causes, cures) if summary.below_chance else None
        text = cue.text if cue else None
        # Accepting a cue accepts the errors that it explains.
        accepted = summary.below_chance and (policy.accepts(summary.name) or policy.accepts(text))
        found.append((summary.model_copy(update={"cue": text, "accepted": accepted}), cue))
    # The largest failure that a cue explains comes last, and so is the one that is kept.
    by_size = sorted(found, key=lambda pair: (pair[0].value is not None, pair[0].rows))
    failures = {
        cue: Failure(summary.name, cures.get((summary.dataset, cue)))
        for summary, cue in by_size
        if cue and not policy.accepts(summary.name)
    }
    return [summary for summary, _ in found], failures


def _misled(question: Question, answers: Answers, cue: Cue, dataset: str) -> Bools:
    """The rows that hold the cue and were wrongly given its label."""
    predicted = question.predicted(answers, dataset, question.classes)
    rows: Bools = ~question.correct(answers, dataset) & (predicted == cue.target)
    rows[rows] = cue.holds(question.datasets[dataset].rows.take(np.flatnonzero(rows)).inputs)
    return rows


def _cause(
    group: Group, answers: Answers, causes: Mapping[Cue, Effect], cures: Cures
) -> Cue | None:
    """A cue that nearly all wrong rows hold, whose label they got, and that is to blame for it."""
    least = _EXPLAINED_SHARE * (~group.correct(answers)).sum()
    blame = {
        cue: _blame(effect, cures.get((group.dataset, cue)))
        for cue, effect in causes.items()
        if _misled(group.question, answers, cue, group.dataset)[group.rows].sum() >= least
    }
    return max((cue for cue in blame if blame[cue] > 0), key=blame.__getitem__, default=None)


def _blame(effect: Effect, cure: Estimate | None) -> float:
    """Above 0 if the errors end without the cue, or else if it misleads on eval rows too.

    Every row of a templated set is short, say, so holding a cue is not enough.
    """
    if cure:
        return cure.low - _CURED_SHARE
    if effect.strength is None or effect.control is None:
        return 0.0
    return difference(effect.strength, effect.control).low
