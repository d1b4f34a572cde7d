"""One model and its successor, on the first audit's rows and cues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cuetrace.comparing.audited_model import AuditedModel, accuracy_scores
from cuetrace.comparing.findings import Side, fixed_cue, other_findings
from cuetrace.comparing.margins import Margins
from cuetrace.comparing.rates import Decisions, balanced_pair, balancing_weights, compare_rates
from cuetrace.comparing.versions import Versions
from cuetrace.core.types import Bools, Input, Ints, top_class
from cuetrace.cues.cue import Cue, is_repaired_by_edits
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.results.comparison import ComparedRate
from cuetrace.results.fix import MOST_CHALLENGE_COST, MOST_COST, FixSummary, Pair

_LEAST_ROWS_A_LABEL = 10
_COLLAPSED_SHARE = 0.97
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class _Answers:
    """Both models' on some eval rows. Each list of classes has an entry for each question."""

    inputs: list[Input]
    gold: list[Ints]
    before: list[Ints] | None
    after: list[Ints]

    def accuracy(self) -> Pair:
        gold = np.concatenate(self.gold)
        before = None if self.before is None else np.concatenate(self.before) == gold
        return balanced_pair(before, np.concatenate(self.after) == gold, _apart(self.gold))

    def decisions(self, old: AuditedModel) -> list[Decisions]:
        def marks(classes: list[Ints]) -> dict[str, Bools]:
            if old.is_multi_label:
                return {k: x == 1 for k, x in zip(old.labels[EVAL], classes, strict=True)}
            return {name: classes[0] == number for number, name in enumerate(old.classes.names)}

        answers = () if self.before is None else (self.before, self.after)
        return [Decisions(self.inputs, marks(self.gold), marks(one)) for one in answers]


def before_and_after(
    summary: FixSummary, old: Side, new: Side, judged: Versions, every: Versions, margins: Margins
) -> FixSummary:
    """The summary, with all that its outcome is judged by.

    `judged` leaves out any rows that chose the new model, which would flatter it.
    """
    first, second = old.audit.results.summary, new.audit.results.summary
    inputs = next(iter(every.searches.values())).evaluation.take(every.rows).inputs
    usual = _Answers(
        inputs, every.gold(every.rows), _stored(old, every.rows), _ask(new, inputs) or []
    )
    cue_free = _without_cues(old, new, judged)
    failed_before = {group.name for group in first.final_groups if group.below_chance}
    failing = [group for group in second.final_groups if group.failing]
    datasets = old.audit.labels
    measured = {
        "verdicts": (first.verdict, second.verdict),
        "collapsed_to": only_answer(old.audit, usual.after, usual.gold),
        "cues": [fixed_cue(old, new, judged, place) for place in judged.plan.chosen],
        "ordinary": cue_free.accuracy(),
        "ordinary_rows": len(cue_free.inputs),
        "usual": usual.accuracy(),
        "usual_rows": len(inputs),
        "challenges": {
            name: tuple(accuracy_scores([old.audit, new.audit], name))
            for name in datasets
            if name != EVAL
        },
        "margins": {
            name: margins.of_accuracy(name, MOST_COST if name == EVAL else MOST_CHALLENGE_COST)
            for name in datasets
        },
        "rates": []
        if first.is_ranking
        else _rates(old.audit, new.audit, judged, cue_free, margins),
        "new_failures": [group.name for group in failing if group.name not in failed_before],
        "old_failures": [group for group in failing if group.name in failed_before],
    }
    others = other_findings(old, new, judged.plan.chosen, margins)
    return summary.model_copy(update=measured | others)


def only_answer(old: AuditedModel, answers: Sequence[Ints], classes: Sequence[Ints]) -> str | None:
    """What a model answers, if that is the same on almost every row."""
    pairs = zip(answers, classes, strict=True)
    votes = [
        np.bincount(said + 1, balancing_weights(gold), 2)[1:] / len(said) for said, gold in pairs
    ]
    if all(np.ptp(gold) == 0 for gold in classes) or min(map(max, votes)) < _COLLAPSED_SHARE:
        return None
    if not old.is_multi_label:
        return old.classes.names[votes[0].argmax()]
    labels = [label for label, one in zip(old.labels[EVAL], votes, strict=True) if one.argmax()]
    return ",".join(labels) or "no label"


def _apart(classes: Sequence[Ints]) -> Ints:
    """The classes of several yes-or-no questions, numbered so that each counts as one."""
    return np.concatenate([one + 2 * number for number, one in enumerate(classes)])


def _ask(side: Side, inputs: Sequence[Input]) -> list[Ints] | None:
    return [top_class(predict(inputs)) for predict in side.predictors.values()] or None


def _stored(old: Side, rows: Ints) -> list[Ints]:
    return [old.audit.eval_rows(label)[1][rows] for label in old.audit.questions]


def _without_cues(old: Side, new: Side, versions: Versions) -> _Answers:
    """Both models' answers where the cues give no help.

    If the first model cannot be asked, its stored answers serve for the rows that never had a
    cue, provided that every label has enough of those.
    """
    rows, bare = versions.cue_free
    gold, before = versions.gold(rows), _ask(old, bare)
    if before is None:
        inputs = next(iter(versions.searches.values())).evaluation.take(rows).inputs
        plain = np.flatnonzero([a == b for a, b in zip(bare, inputs, strict=True)]).astype(int)
        sizes = np.bincount(_apart(gold))
        left = np.bincount(_apart([one[plain] for one in gold]), minlength=len(sizes))
        if (left >= np.minimum(sizes / 4, _LEAST_ROWS_A_LABEL)).all():
            bare, gold = [bare[row] for row in plain], [one[plain] for one in gold]
            before = _stored(old, rows[plain])
    return _Answers(bare, gold, before, _ask(new, bare) or [])


def _rates(
    old: AuditedModel, new: AuditedModel, versions: Versions, cue_free: _Answers, margins: Margins
) -> list[ComparedRate]:
    """Rows that a repaired cue still helps are left out, since to lose its help is no fault."""
    plan, summaries = versions.plan, old.results.summary.cues
    leaks = {
        place: cue
        for place, cue in zip(plan.chosen, plan.cues, strict=True)
        if versions.is_no_help(cue)
    }

    def unhelped(one: Decisions) -> Decisions:
        helped = np.zeros(len(one.inputs), dtype=bool)
        for place, cue in leaks.items():
            helped |= cue.holds(one.inputs) & one.gold.get(str(summaries[place].label), False)
        return one.take(~helped)

    datasets = {EVAL: cue_free.decisions(old)} | {
        name: [unhelped(old.decisions(name)), unhelped(new.decisions(name, old))]
        for name in old.labels
        if name != EVAL
    }
    gained = _odds_gained(old, leaks)
    return compare_rates(datasets, margins, multi_label=old.is_multi_label, odds_gained=gained)


def _odds_gained(old: AuditedModel, leaks: Mapping[int, Cue]) -> Mapping[str, float]:
    """A leak helps by its absence too, which spoke against its labels until the repair.

    If half of a label's rows had it, a sound repair doubles that label's odds on the rest.
    """
    summary, rows, gained = old.results.summary, old.decisions(EVAL), dict[str, float]()
    for place, cue in leaks.items():
        held, own = cue.holds(rows.inputs), summary.cues[place]
        for label, gold in rows.gold.items():
            if gold.all() or not gold.any() or (old.is_multi_label and label != own.label):
                continue
            inside, outside = held[gold].mean(), held[~gold].mean()
            if label == own.label and (counts := own.counts.get(TRAIN)):  # eval rows may lack it
                size = summary.data[TRAIN].used
                with_label = size * float(gold.mean())
                inside = counts.rows_with_label / max(with_label, 1)
                outside = (counts.rows - counts.rows_with_label) / max(size - with_label, 1)
            odds = (1 - outside) / max(1 - inside, _LEAST_SHARE)
            if not is_repaired_by_edits(cue):
                # Half of the rows that are scored have it, and only one half can gain.
                odds = min(max(odds, outside / max(inside, _LEAST_SHARE)), 2)
            gained[label] = gained.get(label, 1.0) * max(float(odds), 1.0)
    return gained
