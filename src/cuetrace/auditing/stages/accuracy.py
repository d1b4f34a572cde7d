"""A checkpoint's scores on the eval data and the challenge sets."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cuetrace.core.settings import AuditSettings
from cuetrace.data.datasets import EVAL
from cuetrace.data.reading import NO_LABEL
from cuetrace.measures.intervals import Estimate, balanced_share, mean_of, share, stated
from cuetrace.results.notes import Note, note
from cuetrace.results.rates import rate_rows
from cuetrace.results.summary import CheckpointSummary, LabelRates, LabelSummary
from cuetrace.tasks.question import Answers, Question
from cuetrace.tasks.task import Task

_FEW_ROWS = 200
_ONE_CLASS = 0.99


def with_accuracy(
    summary: CheckpointSummary, task: Task, answers: Sequence[Answers]
) -> CheckpointSummary:
    each = list(zip(task.questions, answers, strict=True))
    step, by_label = task.questions[0].step, each if task.shape == "classes" else []
    plain = {
        name: share(task.correct(answers, name)[::step], len(data.rows.distinct) // step)
        for name, data in task.scored.items()
    }
    even = {name: mean_of([balanced_accuracy(*one, name) for one in each]) for name in task.scored}
    return summary.model_copy(
        update={
            "accuracy": {name: one.value for name, one in plain.items()},
            "accuracy_ci": {name: one.interval for name, one in plain.items()},
            "balanced_accuracy": {name: one.value for name, one in even.items()},
            "balanced_accuracy_ci": {name: one.interval for name, one in even.items()},
            "labels": [label for one in by_label for label in _by_label(*one)],
            "rates": [x for name in task.scored for one in by_label for x in _rates(*one, name)],
        }
    )


def balanced_accuracy(question: Question, answers: Answers, dataset: str) -> Estimate:
    rows = question.datasets[dataset].rows
    if question.step > 1:  # a tie counts as half
        return share(question.correct(answers, dataset), len(rows.distinct) // question.step)
    return balanced_share(question.correct(answers, dataset), rows.classes, rows.distinct)


def _by_label(question: Question, answers: Answers) -> list[LabelSummary]:
    right, distinct = question.correct(answers, EVAL), question.evaluation.rows.distinct
    return [
        LabelSummary(
            label=label,
            rows=int(rows.sum()),
            **stated("accuracy", share(right[rows], int(rows[distinct].sum()))),
        )
        for label, rows in question.label_rows.items()
    ]


def _rates(question: Question, answers: Answers, dataset: str) -> Iterator[LabelRates]:
    data, predicted = question.datasets[dataset], question.predicted(answers, dataset)
    if data.whole.label_column == NO_LABEL:  # the model's own answers stand in for labels
        return
    for number, label in enumerate(data.classes.names):
        if question.is_label(number):
            has_label, figures = data.rows.classes == number, dict[str, Any]()
            for rate, rows in rate_rows(has_label).items():
                if rows.any():
                    distinct = int(rows[data.rows.distinct].sum())
                    figures |= stated(rate, share(predicted[rows] == number, distinct))
            yield LabelRates(dataset=dataset, label=label, rows=int(has_label.sum()), **figures)


def only_answer(question: Question, answers: Answers) -> Note | None:
    """If the model gives nearly every row one label, and the data does not."""
    counts, data = np.bincount(question.predicted(answers, EVAL)), question.evaluation
    if counts.max() >= _ONE_CLASS * len(data.rows) > np.bincount(data.rows.classes).max():
        label = data.classes.names[int(counts.argmax())]
        return note("one_answer", share=counts.max() / len(data.rows), label=label)
    return None


def row_notes(task: Task, settings: AuditSettings) -> list[Note]:
    rows, step, notes = task.datasets[EVAL].rows, task.questions[0].step, []
    if (distinct := len(rows.distinct) // step) < _FEW_ROWS:
        notes.append(note("few_rows", rows=distinct, repeats=distinct < len(rows) // step))
    flag = "--max-calls" if settings.max_calls else "--eval-rows"
    return notes + [
        note(
            "sampled",
            dataset=name,
            flag=flag,
            used=len(data.rows) // step,
            rows=len(data.whole) // step,
        )
        for name, data in task.scored.items()
        if len(data.rows) < len(data.whole)
    ]
