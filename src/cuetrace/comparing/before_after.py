"""One model and its repaired successor, on the first audit's rows and cues."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import numpy as np

from cuetrace.comparing.audited_model import AuditedModel, accuracy_scores, cue_scores
from cuetrace.comparing.margins import Margins
from cuetrace.comparing.rates import Decisions, compare_rates
from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Bools, Floats, Input, Ints, Labelled, Predict
from cuetrace.cues.cue import Cue, is_repaired_by_edits, without
from cuetrace.cues.policy import finding_key
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.measures.intervals import balanced_share, mean, stated
from cuetrace.models.measurer import Measurer
from cuetrace.results.comparison import ComparedRate, Score
from cuetrace.results.fix import MOST_CHALLENGE_COST, MOST_COST, FixedCue, FixSummary, NewCue, Pair
from cuetrace.results.summary import CueSummary, Summary
from cuetrace.trials.harm import turned_rows
from cuetrace.trials.sides import evened_rows

_MOST_ROWS = 1000
_LEAST_ROWS_A_LABEL = 10
_COLLAPSED_SHARE = 0.97
_LEAST_SHARE_WITHOUT = 0.01


@dataclass(frozen=True)
class _Question:
    """One of the first audit's questions, as it is put to both models."""

    search: SearchData
    models: tuple[Predict | None, Predict]
    """The first is None if it has moved, or was audited in memory."""
    stored: Ints
    """The class that the first model gave each eval row."""


@dataclass(frozen=True)
class _CueFree:
    """Eval rows with the cues taken out. Each list of classes has an entry for each question."""

    inputs: list[Input]
    gold: list[Ints]
    before: list[Ints] | None
    after: list[Ints]

    def accuracy(self) -> Pair:
        gold = np.concatenate(self.gold)
        before = None if self.before is None else np.concatenate(self.before) == gold
        return _pair(before, np.concatenate(self.after) == gold, _apart(self.gold))

    def decisions(self, old: AuditedModel) -> list[Decisions]:
        def marks(classes: list[Ints]) -> dict[str, Bools]:
            if old.is_multi_label:
                return {k: x == 1 for k, x in zip(old.labels[EVAL], classes, strict=True)}
            return {name: classes[0] == number for number, name in enumerate(old.classes.names)}

        answers = () if self.before is None else (self.before, self.after)
        return [Decisions(self.inputs, marks(self.gold), marks(one)) for one in answers]


def before_and_after(
    summary: FixSummary,
    old: AuditedModel,
    new: AuditedModel,
    chosen: Sequence[int],
    margins: Margins,
    device: str | None,
    trust: bool,
) -> FixSummary:
    """The summary, with all that its outcome is judged by."""
    audits = old.results.summary, new.results.summary
    with ExitStack() as stack:
        first, second = None, stack.enter_context(new.reopened(device, trust))
        with suppress(InputError):
            first = stack.enter_context(old.reopened(device, trust))
        questions = {x: _question(x, (old, first), (new, second)) for x in old.questions}
        search = next(iter(questions.values())).search
        rows = np.concatenate([search.fresh_rows, search.screening_rows])[:_MOST_ROWS]
        cues = [old.trials[place].cue for place in chosen]
        inputs = search.evaluation.take(rows).inputs
        answers = [one.models[1](inputs).argmax(axis=1) for one in questions.values()]
        cue_free = _without_cues([*questions.values()], cues, rows)
        fixed = [
            _fixed_cue(old, audits[1], place, questions[old.label_audited(place)], rows)
            for place in chosen
        ]
    classes = [one.search.evaluation.classes[rows] for one in questions.values()]
    usual = _pair(
        np.concatenate([one.stored[rows] for one in questions.values()]) == np.concatenate(classes),
        np.concatenate(answers) == np.concatenate(classes),
        _apart(classes),
    )
    known = {_key(cue) for n, cue in enumerate(audits[0].cues) if cue.flagged or n in chosen}
    failed_before = {group.name for group in audits[0].final_groups if group.below_chance}
    measured = {
        "verdicts": (audits[0].verdict, audits[1].verdict),
        "collapsed_to": _only_answer(old, answers, classes),
        "cues": fixed,
        "ordinary": cue_free.accuracy(),
        "ordinary_rows": len(cue_free.inputs),
        "usual": usual,
        "usual_rows": len(rows),
        "challenges": {
            name: tuple(accuracy_scores([old, new], name)) for name in old.labels if name != EVAL
        },
        "margins": {
            name: margins.of_accuracy(name, MOST_COST if name == EVAL else MOST_CHALLENGE_COST)
            for name in old.labels
        },
        "rates": _rates(old, new, chosen, cue_free, margins),
        "new_cues": [
            NewCue(**cue.model_dump(include=set(NewCue.model_fields)))
            for cue in audits[1].cues
            if cue.flagged and _key(cue) not in known
        ],
        "new_failures": [
            group.name
            for group in audits[1].final_groups
            if group.failing and group.name not in failed_before
        ],
    }
    return summary.model_copy(update=measured)


def _key(cue: CueSummary) -> tuple[object, ...]:
    return finding_key(cue.text), cue.label


def _question(
    label: str | None, old: tuple[AuditedModel, Measurer | None], new: tuple[AuditedModel, Measurer]
) -> _Question:
    (owner, first), (successor, second) = old, new
    if (predict := successor.answering_for(owner, label, second)) is None:
        raise InputError(
            f"The new model has the classes {listed(successor.classes.names)}, and the audited one "
            f"{listed(owner.classes.names)}. Give --train the rows that it was trained on."
        )
    (data, stored), fields = owner.eval_rows(label), tuple(owner.results.summary.data[EVAL].text)
    search = SearchData(fields, data, None, second.encoder.make_room)
    earlier = None if first is None else owner.answering_for(owner, label, first)
    return _Question(search, (earlier, predict), stored)


def _only_answer(old: AuditedModel, answers: Sequence[Ints], classes: Sequence[Ints]) -> str | None:
    """What the new model answers, if that is the same on almost every row."""
    pairs = zip(answers, classes, strict=True)
    votes = [np.bincount(said, _balancing_weights(gold)) / len(said) for said, gold in pairs]
    if min(one.max() for one in votes) < _COLLAPSED_SHARE:
        return None
    if not old.is_multi_label:
        return old.classes.names[votes[0].argmax()]
    labels = [label for label, one in zip(old.labels[EVAL], votes, strict=True) if one.argmax()]
    return ",".join(labels) or "no label"


def _apart(classes: Sequence[Ints]) -> Ints:
    """The classes of several yes-or-no questions, numbered so that each counts as one."""
    return np.concatenate([one + 2 * number for number, one in enumerate(classes)])


def _without_cues(questions: Sequence[_Question], cues: Sequence[Cue], rows: Ints) -> _CueFree:
    """Both models' answers with the cues taken out.

    If the first model cannot be asked, its stored answers serve for the rows that never had a
    cue, provided that every label has enough of those.
    """
    evaluation = questions[0].search.evaluation
    for cue in cues if len(questions) == 1 else ():
        if isinstance(cue, SideCue) and not cue.is_in_sentences:
            rows = evened_rows(cue, evaluation, rows)
    inputs = evaluation.take(rows).inputs
    bare, before = without([*filter(is_repaired_by_edits, cues)], inputs), None
    gold = [one.search.evaluation.classes[rows] for one in questions]
    if askable := [one.models[0] for one in questions if one.models[0]]:
        before = [predict(bare).argmax(axis=1) for predict in askable]
    else:
        plain = np.flatnonzero([a == b for a, b in zip(bare, inputs, strict=True)]).astype(int)
        sizes = np.bincount(_apart(gold))
        left = np.bincount(_apart([one[plain] for one in gold]), minlength=len(sizes))
        if (left >= np.minimum(sizes / 4, _LEAST_ROWS_A_LABEL)).all():
            bare, gold = [bare[row] for row in plain], [one[plain] for one in gold]
            before = [one.stored[rows[plain]] for one in questions]
    return _CueFree(bare, gold, before, [one.models[1](bare).argmax(axis=1) for one in questions])


def _rates(
    old: AuditedModel,
    new: AuditedModel,
    chosen: Sequence[int],
    cue_free: _CueFree,
    margins: Margins,
) -> list[ComparedRate]:
    """Rows that still hold a repaired cue are left out, since to lose its help is no fault."""

    def lacking_cues(one: Decisions) -> Decisions:
        held = [old.trials[place].cue.holds(one.inputs) for place in chosen]
        return one.take(~np.any(held, axis=0))

    datasets = {name: [old.decisions(name), new.decisions(name, old)] for name in old.labels}
    datasets[EVAL] = cue_free.decisions(old)
    return compare_rates(
        {name: [*map(lacking_cues, models)] for name, models in datasets.items()},
        margins,
        multi_label=old.is_multi_label,
        odds_gained=_odds_gained(old, chosen),
    )


def _odds_gained(old: AuditedModel, chosen: Sequence[int]) -> Mapping[str, float]:
    """A leak helps by its absence too, which spoke against its label until the repair.

    If half of a label's rows had it, a sound repair doubles that label's odds on the rest.
    """
    summary, gold, gained = old.results.summary, old.decisions(EVAL).gold, dict[str, float]()
    for cue in (summary.cues[place] for place in chosen):
        if cue.label in gold and (dataset := TRAIN if TRAIN in cue.counts else EVAL) in cue.counts:
            counts, rows = cue.counts[dataset], summary.data[dataset].used
            with_label = rows * float(gold[cue.label].mean())
            inside = counts.rows_with_label / max(with_label, 1)
            outside = (counts.rows - counts.rows_with_label) / max(rows - with_label, 1)
            odds = (1 - outside) / max(1 - inside, _LEAST_SHARE_WITHOUT)
            gained[cue.label] = gained.get(cue.label, 1.0) * max(odds, 1.0)
    return gained


def _fixed_cue(
    old: AuditedModel, new: Summary, place: int, question: _Question, rows: Ints
) -> FixedCue:
    cue, trial, models = old.results.summary.cues[place], old.trials[place], question.models
    effects = [trial.measure(predict) if predict else None for predict in models]
    before, after = cue_scores(effects)
    if before.value is None:
        before = Score(value=cue.strength, value_ci=cue.strength_ci)
    turned = turned_rows(trial.cue, question.search, rows)
    is_flagged_again = any(one.flagged and _key(one) == _key(cue) for one in new.cues)
    return FixedCue(
        text=cue.text,
        kind=cue.kind,
        label=cue.label,
        reliance=(before, after),
        turned=_pair(_hits(models[0], turned), _hits(models[1], turned), turned.classes),
        still_followed=is_flagged_again or effects[1] is None or effects[1].followed,
    )


def _hits(predict: Predict | None, data: Labelled) -> Bools | None:
    if predict is None or not data.inputs:
        return None
    hits: Bools = predict(data.inputs).argmax(axis=1) == data.classes
    return hits


def _pair(before: Bools | None, after: Bools | None, classes: Ints) -> Pair:
    """Balanced accuracies. Their difference is balanced too, or a rare label's loss would hide."""
    first, second = (
        {} if hits is None else stated("value", balanced_share(hits, classes))
        for hits in (before, after)
    )
    if before is not None and after is not None:
        change = mean((after.astype(float) - before) * _balancing_weights(classes))
        second |= stated("difference", change) | {"paired": True}
    return Score(**first), Score(**second)


def _balancing_weights(classes: Ints) -> Floats:
    """Each row's weight, so that the labels count alike. Their mean is 1."""
    sizes = np.bincount(classes)
    weights: Floats = len(classes) / np.count_nonzero(sizes) / sizes[classes]
    return weights
