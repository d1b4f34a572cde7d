"""What a user's model returned, checked and brought to one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cuetrace.core.errors import InputError, shorten
from cuetrace.core.types import AbstentionReason, Floats, Input

_SLACK = 1e-4
_FORMS = "Return, for each text, its label or a row with a probability for each label."


class AnswerError(InputError):
    def __init__(self, message: str, kept: Mapping[Input, Floats] | None = None) -> None:
        super().__init__(message)
        self.kept = kept or {}
        """Scores that came back for the other inputs of the batch."""


@dataclass(frozen=True)
class Abstention:
    """A model's having no answer for a text. Its scores are NaN."""

    reason: AbstentionReason
    detail: str = ""


@dataclass(frozen=True)
class Answers:
    """Either probabilities, or each row's labels."""

    probabilities: Floats | None = None
    columns: tuple[str, ...] = ()
    """The columns' names, if the answer itself gave them."""
    labels: Sequence[Sequence[object]] = ()


def quoted(item: Input) -> str:
    return " with ".join(repr(shorten(text, 80)) for text in item)


def refuse(name: str, item: Input, fault: str, remedy: str) -> NoReturn:
    raise AnswerError(f"For the text {quoted(item)}, {name} returned {fault}. {remedy}")


def refuse_other_answer(name: str, item: Input) -> NoReturn:
    raise InputError(
        f"For the text {quoted(item)}, {name} gives another answer when it is called in the usual "
        "way than cuetrace reads from it, so the audit would be of another model. Pass a function "
        "that calls it as you serve it, and returns its probabilities or labels."
    )


def refuse_silence(name: str, abstentions: Mapping[Input, Abstention]) -> NoReturn:
    item, first = next(iter(abstentions.items()))
    remedies = {
        "none": _FORMS,
        "rejected": "Check --api and --served-model, and the longest text that the server takes.",
        "failed": "Check --api, and the server's log.",
        "cut_off": 'Ask for the label first, or give a higher "max_tokens" in a .json prompt.',
    }
    remedy = "Have the prompt ask for a label alone, and name the words for them in --classes."
    raise InputError(
        f"None of {len(abstentions):,} texts got an answer from {name}. For {quoted(item)} it gave "
        f"{first.detail or None}. {remedies.get(first.reason, remedy)}"
    )


def following(scores: ArrayLike, answers: Any, middle: float = 0.5) -> Floats:
    """Scores that agree with a model's own answers, which a tuned threshold may have moved.

    The answers are each row's column or, for several labels a row, a 0/1 matrix. A label is
    given if its score is over `middle`.
    """
    scores, answers = np.array(scores, np.float64), np.asarray(answers)
    if answers.ndim == 2:
        above, below = np.maximum(scores, middle + _SLACK), np.minimum(scores, middle - _SLACK)
        return np.asarray(np.where(answers > 0, above, below))
    # An overruled row becomes a near tie. A swap would rank such rows in reverse.
    for row in np.flatnonzero(scores.argmax(axis=1) != answers):
        rivals = scores[row] >= scores[row, answers[row]]
        scores[row, rivals] = scores[row, rivals].mean()
        scores[row, answers[row]] += _SLACK
    return np.asarray(scores)


def read_answers(
    rows: list[Any], inputs: Sequence[Input], name: str, *, multi_label: bool
) -> Answers:
    if all(isinstance(row, Mapping) for row in rows):
        columns = tuple(sorted(map(str, rows[0])))
        for item, row in zip(inputs, rows, strict=True):
            if tuple(sorted(map(str, row))) != columns:
                refuse(name, item, f"the keys {[*row]}, not {[*columns]}", "Give every label.")
        values = [[row[key] for key in sorted(row, key=str)] for row in rows]
        return Answers(_probabilities(values, inputs, name), columns)
    if multi_label and all(_are_names(row) for row in rows):
        return Answers(labels=[[row] if isinstance(row, str) else list(row) for row in rows])
    if all(isinstance(row, str | int) for row in rows):
        return Answers(labels=[[row] for row in rows])
    for item, row in zip(inputs, rows, strict=True):
        if row is None or isinstance(row, Mapping):
            refuse(name, item, shorten(repr(row), 60), _FORMS)
    if any(isinstance(row, str) for row in rows):
        at = next(n for n, row in enumerate(rows) if not isinstance(row, str))
        refuse(name, inputs[at], f"{shorten(repr(rows[at]), 60)} among labels", _FORMS)
    found = _probabilities([row if isinstance(row, list) else [row] for row in rows], inputs, name)
    return Answers(np.hstack([1 - found, found]) if found.shape[1] == 1 else found)


def answer_rows(raw: Any, inputs: Sequence[Input], name: str) -> list[Any]:
    """One plain Python value for each input."""
    if isinstance(raw, pd.DataFrame):
        raw = raw.to_numpy() if isinstance(raw.columns, pd.RangeIndex) else raw.to_dict("records")
    is_numbers = isinstance(raw, np.ndarray) and raw.dtype.kind == "f"
    raw = _plain(raw)
    if not isinstance(raw, list) or len(raw) != len(inputs):
        got = f"{len(raw):,} answers" if isinstance(raw, list) else shorten(repr(raw), 60)
        raise AnswerError(
            f"{name} was given a list of {len(inputs):,} texts, starting with {quoted(inputs[0])}, "
            f"and returned {got}. {_FORMS}"
        )
    return raw if is_numbers else [_unwrapped(_plain(row)) for row in raw]


def _plain(value: Any) -> Any:
    """Arrays, tensors and generators as lists, and their numbers as Python's."""
    if hasattr(value, "toarray"):
        value = value.toarray()
    if hasattr(value, "tolist"):
        return value.tolist()
    is_many = hasattr(value, "__iter__") and not isinstance(value, str | bytes | Mapping)
    return list(map(_plain, value)) if is_many else value


def _unwrapped(row: Any) -> Any:
    """The forms in which a transformers pipeline answers."""
    if isinstance(row, Mapping) and {"labels", "scores"} <= row.keys():
        return dict(zip(row["labels"], row["scores"], strict=True))
    if isinstance(row, Mapping) and "label" in row:
        return row["label"]
    if isinstance(row, list) and row and all(isinstance(x, Mapping) and "score" in x for x in row):
        return {x.get("label"): x["score"] for x in row} if row[1:] else row[0].get("label")
    return row


def _are_names(row: Any) -> bool:
    return isinstance(row, str) or (isinstance(row, list) and all(isinstance(x, str) for x in row))


def _probabilities(rows: Sequence[Sequence[Any]], inputs: Sequence[Input], name: str) -> Floats:
    are_floats = set(map(type, chain.from_iterable(rows))) == {float}
    if are_floats and len(set(map(len, rows))) == 1:
        found = np.array(rows)
        if found.min() >= 0 and found.max() <= 1:
            return found
    for item, row in zip(inputs, rows, strict=True):
        values = list(map(_plain, row))
        are_numbers = all(isinstance(x, int | float) for x in values)
        if not row or len(row) != len(rows[0]) or not are_numbers:
            fault, remedy = "which has the wrong shape", _FORMS
        elif not np.isfinite(values).all():
            fault, remedy = "with NaN or infinity", "Return None for a text with no answer."
        elif min(values) < -_SLACK or max(values) > 1 + _SLACK:
            fault = "which are not probabilities"
            remedy = (
                "Put logits through a softmax, or return labels as strings or integers. If the "
                "model gives scores, pass --task score."
            )
        else:
            continue
        refuse(name, item, f"{shorten(repr(row), 60)}, {fault}", remedy)
    return np.clip(np.array(rows, dtype=np.float64), 0, 1)
