"""Accuracy by group and label, the groups that fail, and the cue behind their errors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from cuetrace.analyses.accuracy import correct, predicted
from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.cues import Cues
from cuetrace.analyses.plan import Plan, class_scores
from cuetrace.core.types import Bools
from cuetrace.cues.effects import Failure, measure_cure
from cuetrace.cues.kind import Cue
from cuetrace.data.datasets import EVAL, Dataset
from cuetrace.measures.intervals import Estimate, difference, share, stated
from cuetrace.models.budget import OutOfCallsError
from cuetrace.models.measurer import Measurer
from cuetrace.results.summary import GroupSummary

_LEAST_ROWS = 30

_FAMILY_ERROR = 0.05
_EXPLAINED_SHARE = 0.8
_CURED_SHARE = 0.5


@dataclass(frozen=True)
class Group:
    data: Dataset
    column: str | None
    value: str | None
    label: int | None
    rows: Bools

    @property
    def is_challenge(self) -> bool:
        """Only challenge groups of one label are held against chance."""
        return self.data.whole.name != EVAL and self.label is not None

    @property
    def can_fail(self) -> bool:
        return self.is_challenge and bool(self.rows[self.data.rows.distinct].sum() >= _LEAST_ROWS)

    def correct(self, reading: Reading) -> Bools:
        return correct(reading, self.data)[self.rows]


@ANALYSES.register
class Groups(Analysis[dict[tuple[str, Cue], Estimate]]):
    """Measures, by challenge set, how often taking a cue away ends the errors that it predicts."""

    order, follows_search = 30, True

    def measure(
        self, reading: Reading, own: Measurer, before: Measurer | None
    ) -> dict[tuple[str, Cue], Estimate]:
        plan, cures = self.plan, {}
        for name, data in plan.scored.items():
            for cue in (t.trial.cue for t in plan.cues if reading.last and name != EVAL):
                misled = data.rows.take(np.flatnonzero(_misled(plan, reading, cue, data))).inputs
                predict = class_scores(own, plan.classes)
                with suppress(OutOfCallsError):
                    if cure := measure_cure(cue, misled, data.rows.inputs, predict):
                        cures[name, cue] = cure
        return cures

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        plan, groups, last = self.plan, groups_of(self.plan), readings[-1]
        final = _summarise(plan, groups, last, [t.trial.cue for t in plan.cues if t.may_explain])
        # The largest failure that a cue explains is the one that is told.
        for told, cue in sorted(final, key=lambda pair: (pair[0].value is not None, pair[0].rows)):
            if cue and not plan.accepts(told.name):
                found.failures[cue] = Failure(told.name, last[Groups].get((told.dataset, cue)))
        earlier = [pair for one in readings[:-1] for pair in _summarise(plan, groups, one, None)]
        found.state(groups=[told for told, _ in earlier + final])
        if not plan.is_challenged:
            found.leave_out("no_challenge")
        small = Counter(g.data.whole.name for g in groups if g.is_challenge and not g.can_fail)
        for name, count in small.items():
            found.leave_out("small_groups", dataset=name, groups=count, least=_LEAST_ROWS)


def groups_of(plan: Plan) -> list[Group]:
    return [group for data in plan.scored.values() for group in _groups(data) if group.rows.any()]


def _groups(data: Dataset) -> Iterator[Group]:
    labels = [(int(k), data.rows.classes == k) for k in np.unique(data.rows.classes)]
    if data.whole.name != EVAL:
        yield from (Group(data, None, None, label, rows) for label, rows in labels)
    for column, cells in data.examples.groups.items():
        values, codes = np.unique(np.array(cells, dtype=object), return_inverse=True)
        for code, value in enumerate(values):
            yield Group(data, column, value, None, codes == code)
            yield from (Group(data, column, value, k, rows & (codes == code)) for k, rows in labels)


def _summarise(
    plan: Plan, groups: Sequence[Group], reading: Reading, causes: Sequence[Cue] | None
) -> list[tuple[GroupSummary, Cue | None]]:
    """Each group, and the one of `causes` that predicts its errors if it is worse than chance.

    Only the last checkpoint has causes, and only its findings can be accepted.
    """
    level = _FAMILY_ERROR / max(sum(group.can_fail for group in groups), 1)
    found = []
    for group in groups:
        hits = group.correct(reading)
        labels = len(np.unique(group.data.rows.classes))
        # A set may hold one label only, and the model still had to choose.
        chance = 1 / (labels if labels > 1 else len(group.data.classes.names))
        distinct = group.data.rows.distinct
        once = correct(reading, group.data)[distinct[group.rows[distinct]]]
        fails = group.can_fail and bool(binom.cdf(once.sum(), len(once), chance) <= level)
        cause = _cause(plan, group, reading, causes or ()) if fails else None
        summary = GroupSummary(
            step=reading.checkpoint.step,
            dataset=group.data.whole.name,
            column=group.column,
            value=group.value,
            label=None if group.label is None else group.data.classes.names[group.label],
            rows=len(hits),
            **stated("accuracy", share(hits, len(once))),
            below_chance=fails,
            cue=None if cause is None else cause.text,
        )
        # Accepting a cue accepts the errors that it explains.
        if (
            fails
            and causes is not None
            and (plan.accepts(summary.name) or plan.accepts(summary.cue))
        ):
            summary = summary.model_copy(update={"accepted": True})
        found.append((summary, cause))
    return found


def _misled(plan: Plan, reading: Reading, cue: Cue, data: Dataset) -> Bools:
    """The rows that hold the cue and were wrongly given its label."""
    rows: Bools = ~correct(reading, data) & (predicted(reading, data, plan.classes) == cue.target)
    rows[rows] = cue.holds(data.rows.take(np.flatnonzero(rows)).inputs)
    return rows


def _cause(plan: Plan, group: Group, reading: Reading, causes: Sequence[Cue]) -> Cue | None:
    """A cue that nearly all wrong rows hold, whose label they got, and that is to blame for it."""
    least = _EXPLAINED_SHARE * (~group.correct(reading)).sum()
    blame = {
        cue: _blame(cue, group, reading)
        for cue in causes
        if _misled(plan, reading, cue, group.data)[group.rows].sum() >= least
    }
    return max((cue for cue in blame if blame[cue] > 0), key=blame.__getitem__, default=None)


def _blame(cue: Cue, group: Group, reading: Reading) -> float:
    """Above 0 if the errors end without the cue, or else if it misleads on eval rows too.

    Every row of a templated set is short, say, so holding a cue is not enough.
    """
    if cure := reading[Groups].get((group.data.whole.name, cue)):
        return cure.low - _CURED_SHARE
    effect = reading[Cues][cue]
    if effect.strength is None or effect.control is None:
        return 0.0
    return difference(effect.strength, effect.control).low
