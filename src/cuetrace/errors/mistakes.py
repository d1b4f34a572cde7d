"""A dataset's wrong rows, by the answer that they got, with the rows to hold them against."""

from dataclasses import dataclass

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Input, Ints, Labelled, Predict, top_class
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.tasks.question import Answers, Question, class_scores

_LEAST_ROWS = 4
_MOST_MISTAKES = 6
_CONTRAST_ROWS = 200


@dataclass(frozen=True)
class Mistake:
    """The true labels are pooled, since a cue draws rows of them all to one answer.

    Every list of rows is distinct and shuffled.
    """

    question: Question
    dataset: str
    predicted: int
    """Among the dataset's own classes."""
    targets: list[int]
    """The same, among the eval data's."""
    wrong: Labelled
    other_labels: list[Input]
    """All of the dataset's rows that should not get this answer."""
    contrast: list[Input]
    """Rows of the same labels as `wrong` that did not go wrong, from this dataset if it has any."""
    rightly_given: list[Input]
    """The dataset's rows that got this answer and should."""
    usual_share: float
    """Of the eval rows that get this answer, the share that are wrong. 0 if none has the label."""
    predict: Predict

    @property
    def is_singled_out(self) -> bool:
        """Whether the rows were put forward as ones that must not go wrong."""
        return self.dataset != EVAL or not self.rightly_given

    def answers(self, inputs: list[Input]) -> Ints:
        """-1 where the model abstains."""
        return top_class(self.predict(inputs))

    def is_right(self, rows: Ints, inputs: list[Input]) -> Bools:
        """Whether edited copies of some of the wrong rows get those rows' labels."""
        answers = self.answers(inputs)
        return self.question.is_right(answers, self.wrong.classes[rows]) & (answers >= 0)


def find_mistakes(
    question: Question, answers: Answers, dataset: str, logits: Predict, seed: int
) -> list[Mistake]:
    """The commonest wrong answers, of those that have enough rows to show a cause."""
    data, evaluation = question.datasets[dataset], question.evaluation.rows
    of_eval = np.zeros(len(question.classes.names), dtype=int)
    of_eval[list(question.classes.of_model)] = data.classes.of_model
    order = rng_for("errors", seed).permutation(data.rows.distinct)
    rows, predicted = data.rows.take(order), question.predicted(answers, dataset)[order]
    right, eval_right = question.correct(answers, dataset)[order], question.correct(answers, EVAL)
    sizes, found = np.bincount(predicted[~right]), []
    for answer in np.argsort(-sizes, kind="stable")[:_MOST_MISTAKES].tolist():
        if sizes[answer] < _LEAST_ROWS:
            break
        wrong = _where(rows, ~right & (predicted == answer))
        is_alike = np.isin(of_eval, wrong.classes)
        # A file of complaints has no right rows of its own.
        contrast = _where(rows, right & np.isin(rows.classes, wrong.classes)).inputs
        if len(contrast) < len(wrong) and dataset != EVAL:
            contrast += _some(evaluation, eval_right & is_alike[evaluation.classes], seed)
        if len(contrast) < len(wrong) and (training := question.datasets.get(TRAIN)):
            contrast += _some(training.rows, is_alike[training.rows.classes], seed)
        given = of_eval[
            evaluation.classes[question.predicted(answers, EVAL, data.classes) == answer]
        ]
        mistake = Mistake(
            question,
            dataset,
            answer,
            np.flatnonzero(of_eval == answer).tolist(),
            wrong,
            _where(rows, rows.classes != answer).inputs,
            contrast[:_CONTRAST_ROWS],
            _where(rows, right & (predicted == answer)).inputs,
            float(np.mean(given != answer)) if answer in given else 0.0,
            class_scores(logits, question.outcome, data.classes),
        )
        found.append(mistake)
    return found


def _where(rows: Labelled, chosen: Bools) -> Labelled:
    return rows.take(np.flatnonzero(chosen))


def _some(rows: Labelled, chosen: Bools, seed: int) -> list[Input]:
    order = rng_for("contrast", seed).permutation(np.flatnonzero(chosen))
    return rows.take(order[:_CONTRAST_ROWS]).inputs
