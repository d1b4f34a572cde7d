"""Stop scoring an earlier checkpoint once it is plain that the last one is to be preferred."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.searching import CueSearch
from cuetrace.core.classes import rank_in_class
from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Ints
from cuetrace.data.datasets import EVAL
from cuetrace.measures.intervals import balanced_share, share
from cuetrace.measures.selection import NEAR_BEST, balanced_gain
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.tasks.task import Task

_LEAST_ROWS, _LEAST_LABEL_ROWS = 200, 10
_GROWTH = 1.15
_WIDEST = 0.08
"""The 95% interval of an accuracy that is left at that, from end to end."""


@dataclass(frozen=True)
class Standard:
    """What an earlier checkpoint is held against. Ray is sent it."""

    correct: Bools
    """The eval rows that the last checkpoint gets right."""
    margin: float
    """A gain over it, in balanced accuracy, that is too small to matter."""


def standard_for(
    context: Context, setup: Setup, searches: Sequence[CueSearch], last: Measurer
) -> Standard | None:
    """None if every row is needed, as it is for --group, or for a rare label of several."""
    if not (setup.samples_rows and setup.has_head and setup.task.name == "classes"):
        return None
    question = setup.task.questions[0]
    if setup.settings.unlabelled or question.evaluation.examples.groups:
        return None
    rows = question.evaluation.rows
    with context.reporter.bar("Scoring the rows", len(rows)) as advance, last.advancing(advance):
        correct = _correct(setup.task, last)
    if question.is_challenged or any(one.is_flagged for one in searches[0].cues):
        return Standard(correct, -NEAR_BEST)  # one that is nearly as accurate may be more robust
    whole = balanced_share(correct, rows.classes, rows.distinct)
    return Standard(correct, max(NEAR_BEST, (whole.high - whole.low) / 2))


def rows_to_score(setup: Setup, standard: Standard, measurer: Measurer) -> Ints | None:
    """Of the eval rows. None is all of them."""
    classes = setup.task.questions[0].evaluation.rows.classes
    order, size = _in_order(setup, standard, measurer)
    while size < len(order):
        rows = np.sort(order[:size])
        some = on_rows(setup.task, rows)
        own, last = _correct(some, measurer), standard.correct[rows]
        gain = balanced_gain(own, last, classes[rows], np.bincount(classes))
        accuracy = share(own, len(some.datasets[EVAL].rows.distinct))
        # One that looks the most accurate, or tied, is named as such, so that must be no sample's.
        is_behind = gain.value < 0 and accuracy.value < standard.correct.mean()
        if is_behind and gain.high < standard.margin and accuracy.high - accuracy.low <= _WIDEST:
            return rows
        size = round(size * _GROWTH)
    return None


def on_rows(task: Task, rows: Ints) -> Task:
    """With only these of its eval rows."""
    (question,), data = task.questions, task.datasets[EVAL]
    some = replace(data, examples=data.examples.take(rows), rows=data.rows.take(rows))
    return replace(task, questions=(replace(question, datasets=task.datasets | {EVAL: some}),))


def _correct(task: Task, measurer: Measurer) -> Bools:
    (question,) = task.questions
    answers = question.answers(measurer.logits(question.evaluation.rows.inputs))
    return question.correct({EVAL: answers}, EVAL)


def _in_order(setup: Setup, standard: Standard, measurer: Measurer) -> tuple[Ints, int]:
    """The eval rows, and the fewest of them that will do.

    Each label's right and wrong rows, by the last checkpoint, keep their shares all along. So a
    sample is no easier or harder than the whole, and its accuracy can stand beside the last's.
    """
    classes = setup.task.questions[0].evaluation.rows.classes
    is_needed = np.zeros(len(classes), dtype=bool)
    is_needed[setup.probe_rows] = setup.explains_probe_set
    if setup.layers:
        is_needed[setup.layers.eval_rows(measurer.checkpoint)] = True
    order = rng_for("early stopping").permutation(len(classes))
    order = order[np.argsort(~is_needed[order], kind="stable")]
    # With many labels, each has so few wrong rows that the first pass puts them all late.
    for strata in (2 * classes + standard.correct, standard.correct.astype(int)):
        own = strata[order]
        order = order[np.argsort((rank_in_class(own) + 0.5) / np.bincount(own)[own], kind="stable")]
    is_needed = is_needed[order] | (rank_in_class(classes[order]) < _LEAST_LABEL_ROWS)
    return order, max(int(np.flatnonzero(is_needed)[-1]) + 1, _LEAST_ROWS)
