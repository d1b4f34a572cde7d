"""Hold what was guessed about a model against the eval data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import roc_curve

from cuetrace.auditing.describing import MANY_TRUNCATED
from cuetrace.core.digest import digest, rng_for
from cuetrace.core.pairs import CHOSEN
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Bools, Floats, Ints, Predict
from cuetrace.data.datasets import EVAL
from cuetrace.data.sampling import stratified
from cuetrace.models.measurer import Measurer
from cuetrace.models.model import Model
from cuetrace.models.preparing import Preparer
from cuetrace.models.target import AuditTarget
from cuetrace.report.wording.model_caveats import LAYOUTS
from cuetrace.results.notes import Note, note
from cuetrace.tasks.question import Question
from cuetrace.tasks.task import Task

_RELIABLE_Z = 3.0
_FAR_BETTER = 0.1
_LABEL_GAIN = 0.01
_LENGTH_GAIN = 0.03
_LENGTH_ROWS = 300
_ROWS_A_ROUND = 32
_SURE_LOGIT = float(logit(0.9))
_MANY_ROWS = 0.2


def check_guesses(
    task: Task, settings: AuditSettings, target: AuditTarget, last: Measurer
) -> list[Note]:
    """Where another threshold, length or kind of head would fit the data far better."""
    question, encoder = task.questions[0], target.encoder
    is_checked = question.column is None and task.shape == "classes" and not settings.unlabelled
    notes = _check_head(question, settings, target.last, last) if is_checked else []
    notes += _check_layout(question, settings, target, last)
    if not encoder.length_is_guess:
        return notes
    guess: dict[str, Any] = {"used": encoder.max_length, "origin": encoder.length_origin}
    if settings.max_calls or settings.unlabelled:
        inputs = question.evaluation.rows.inputs
        flag = "--max-calls" if settings.max_calls else "--unlabelled"
        if (share := encoder.count_losses(inputs)[0] / len(inputs)) >= MANY_TRUNCATED:
            notes.append(note("unchecked_length", share=share, flag=flag, **guess))
    elif better := _better_length(task, target, last):
        notes.append(note("better_length", **guess, **better))
    return notes


def _check_head(
    question: Question, settings: AuditSettings, model: Model, last: Measurer
) -> list[Note]:
    rows, of_model = question.evaluation.rows, np.array(question.classes.of_model)
    logits, notes = question.outcome(last.logits(rows.inputs)), []
    is_default = settings.decision_threshold is None
    if is_default and not model.picks_label and len(of_model) == 2 == len(set(rows.classes)):
        second = rows.classes == of_model[1]
        if better := _better_threshold(logits[:, 1] - logits[:, 0], second):
            notes.append(note("better_threshold", **better))
    if not model.head_is_guess:
        return notes
    outside = _label_outside_data(logits, of_model, rows.classes, model.labels)
    if outside and outside["could"] - outside["now"] >= _LABEL_GAIN:
        notes.append(note("label_in_the_way", **outside))
    elif is_default and (odd := _not_one(logits)) >= _MANY_ROWS:
        notes.append(note("several_labels", share=odd))
    elif outside:
        notes.append(note("label_outside_data", **outside))
    return notes


def _check_layout(
    question: Question, settings: AuditSettings, target: AuditTarget, last: Measurer
) -> list[Note]:
    """Pairs of plain texts do not show that a reward model was trained on plain texts."""
    if not (rivals := target.encoder.rival_layouts()):
        return []
    rows, used = question.evaluation.rows.inputs[::2][:_LENGTH_ROWS], target.encoder.layout

    def is_right(logits: Predict) -> Bools:
        return np.asarray(question.predictor(logits)(rows).argmax(axis=1) == CHOSEN)

    def is_right_under(encoder: Preparer) -> Bools:
        model, key = target.last.cutting_at(0), digest(rows, encoder.layout)
        model.encoder = encoder
        if (saved := last.saved.result("layouts", key)) is None:
            saved = is_right(lambda inputs: model.logits(encoder.prepare(inputs))).tolist()
            last.saved.add_result("layouts", key, saved)
        return np.array(saved)

    now = is_right(last.logits)
    for rival in () if settings.max_calls else rivals:
        could = is_right_under(rival)
        if _is_gain((could & ~now).sum(), (now & ~could).sum(), len(rows)):
            figures = {"now": now.mean(), "could": could.mean(), "rows": len(rows)}
            return [
                note("better_layout", used=LAYOUTS[used], other=LAYOUTS[rival.layout], **figures)
            ]
    return [note("layout", used=LAYOUTS[used], has_template=rivals[-1].layout == "chat")]


def _better_length(task: Task, target: AuditTarget, last: Measurer) -> dict[str, Any]:
    """Only a gain counts, since almost any model loses by a cut that is short enough."""
    data = task.datasets[EVAL].rows
    chosen = stratified(data.classes, _LENGTH_ROWS, rng_for("length check"))
    inputs = target.encoder.prepare(data.take(chosen).inputs)

    def is_right(own: Floats, rows: Ints) -> Bools:
        """`own` has those rows' logits. Any others that the task needs are the audit's."""
        asked = data.take(chosen[rows]).inputs
        logits = task.questions[0].read(lambda x: own if x is asked else last.logits(x))(asked)
        each = [
            q.is_right(
                q.predicted({EVAL: q.answers(logits)}, EVAL),
                q.evaluation.rows.classes[chosen[rows]],
            )
            for q in task.questions
        ]
        return np.asarray(np.all(each, axis=0))

    def hits(length: int, which: Ints) -> int:
        logits = target.last.cutting_at(length).logits([inputs[row] for row in which])
        return int(is_right(logits, which).sum())

    def gain(length: int, changed: Bools) -> int:
        """The wrong rows go first: mostly too few come right, and the rest need no pass."""
        wrong, at_risk = np.flatnonzero(changed & ~right), np.flatnonzero(changed & right)
        if not _is_gain(len(wrong), 0, len(chosen)):
            return 0
        mended, broken = hits(length, wrong), 0
        while len(at_risk) and _is_gain(mended, broken, len(chosen)):
            part, at_risk = at_risk[:_ROWS_A_ROUND], at_risk[_ROWS_A_ROUND:]
            broken += len(part) - hits(length, part)
        return mended - broken if _is_gain(mended, broken, len(chosen)) else 0

    if not (rivals := target.encoder.rival_lengths(inputs)):
        return {}
    right = is_right(last.logits(data.take(chosen).inputs), np.arange(len(chosen)))
    labels = task.gold_labels(EVAL)
    key = digest(inputs, labels, right.tolist(), target.options.decision_threshold, list(rivals))
    if (gains := last.saved.result("lengths", key)) is None:
        gains = [(gain(length, changed), length) for length, changed in rivals.items()]
        last.saved.add_result("lengths", key, gains)
    most, length = max(gains)
    now, could = right.mean(), right.mean() + most / len(chosen)
    return {"rows": len(chosen), "now": now, "could": could, "length": length} if most else {}


def _is_gain(mended: int, broken: int, rows: int) -> bool:
    """Large enough to matter, and reliable by a sign test."""
    least = max(_LENGTH_GAIN * rows, _RELIABLE_Z * (mended + broken) ** 0.5)
    return bool(mended - broken >= least)


def _better_threshold(log_odds: Floats, second: Bools) -> dict[str, Any]:
    false, true, cuts = roc_curve(second, log_odds, drop_intermediate=False)
    best = int(np.argmax(true - false))
    if not 0 < best < len(cuts) - 1:
        return {}
    # Rounded only as far as it still parts the same rows.
    high, low = expit(cuts[best : best + 2].astype(np.float64))
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(2, 17))
    threshold = next((one for one in rounded if low < one < high), None)
    weights = 0.5 / np.bincount(second)[second.astype(int)]
    now, could = (weights * (said == second) for said in (log_odds > 0, log_odds >= cuts[best]))
    least = max(_FAR_BETTER, _RELIABLE_Z * float(np.linalg.norm(could - now)))
    # The best of many cuts beats chance by luck, so it must do so clearly.
    is_luck = could.sum() - 0.5 < _RELIABLE_Z * np.linalg.norm(weights) / 2
    if threshold is None or is_luck or (could - now).sum() < least:
        return {}
    return {"now": now.sum(), "could": could.sum(), "threshold": threshold}


def _label_outside_data(
    logits: Floats, of_model: Ints, classes: Ints, labels: Sequence[str]
) -> dict[str, Any]:
    """Such a label may be one that goes beside the others, so the data cannot settle the head."""
    in_data, top = np.isin(of_model, classes), logits.argmax(axis=1)
    within = np.where(in_data, logits, -np.inf).argmax(axis=1)
    now, could = ((of_model[answers] == classes).mean() for answers in (top, within))
    if len(set(classes)) < 2 or in_data.all():
        return {}
    names = [labels[index] for index in np.flatnonzero(~in_data).tolist()]
    return {"labels": names, "now": now, "could": could}


def _not_one(logits: Floats) -> float:
    """The share of rows that, read through a sigmoid, surely have several labels or none.

    Training through a softmax leaves a row's logits summing to about zero, so it gives few.
    """
    second, top = np.sort(logits, axis=1)[:, -2:].T
    several = (second > _SURE_LOGIT) & (logits.mean(axis=1) > _SURE_LOGIT / 2)
    return float((several | (top < -_SURE_LOGIT)).mean())
