"""What the models that can only be asked for answers share."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import logit

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError, first_line, listed
from cuetrace.core.pairs import SIDES
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import NUMBER_LABELS, Bools, Floats, Input
from cuetrace.data.labels.cells import label_key
from cuetrace.models.answers import (
    Abstention,
    AnswerError,
    Answers,
    read_answers,
    refuse,
    refuse_other_answer,
    refuse_silence,
)
from cuetrace.models.code_state import code_state
from cuetrace.models.model import Model
from cuetrace.models.retrying import as_texts, ask_until_answered
from cuetrace.models.rewards import are_scores, read_numbers, read_picks

_LEAST_PROBABILITY = 1e-9
_SUM_SLACK = 0.02
_CHECKED_ROWS = 32
_NEAR_TIE = 0.1
"""A gap in logits that rounding in half precision can close."""


def is_from(given: object, package: str, name: str) -> bool:
    """`isinstance`, for a library that need not be installed."""
    return any(
        (k.__module__.split(".")[0], k.__name__) == (package, name) for k in type(given).mro()
    )


def is_not_top(scores: Floats, columns: Sequence[int]) -> Bools:
    """The rows where that column is clearly not the highest, or is unknown (-1)."""
    behind = scores.max(axis=1) - scores[np.arange(len(scores)), columns]
    return np.asarray((behind > _NEAR_TIE) | (np.array(columns) < 0))


class BlackBox(Model):
    """An adapter writes `accepts` and `ask`, and sets `columns` if the model names its outputs."""

    rows_at_once = 64
    gives_bare_labels = False

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        self.given, self.labels = given, options.classes
        self.columns = options.classes
        """The order in which the model itself gives its labels."""
        self.multi_label = options.multi_label or None
        self.expected: tuple[str, ...] = ()
        """The data's labels, if it has no names for its own."""
        self._is_capped = options.max_calls is not None
        self._unchecked = 0 if self._is_capped else _CHECKED_ROWS
        self._has_threshold = options.decision_threshold is not None
        self._picks: tuple[str, ...] | None = None
        """For a judge, its own names for the two sides, if it has any."""
        self._asking: tuple[object, ...] = ()
        """Whatever else an adapter lets decide the answers."""

    @abstractmethod
    def ask(self, texts: list[Any]) -> Any:
        """The model's answers for texts, or for pairs of them, in any form that users return."""

    def differs_as_served(self, texts: list[Any], scores: Floats) -> Bools:
        """The rows where the object, called as its user calls it, disagrees with these scores."""
        return np.zeros(len(texts), dtype=bool)

    def name_outputs(self, outputs: Sequence[object]) -> None:
        """Take the model's names, unless the user has given others."""
        names = tuple(map(str, outputs))
        if not self.labels or sorted(self.labels) == sorted(names):
            self.labels = self.columns = names

    def expect_labels(self, labels: Sequence[str]) -> None:
        self.expected = () if self.labels else tuple(labels)

    def expect_numbers(self, are_chats: bool | None = None) -> None:
        if self.columns:
            super().expect_numbers()
        self.labels = NUMBER_LABELS

    def expect_picks(self) -> None:
        if len(self.columns) not in (0, 2):
            super().expect_picks()
        self.labels = SIDES
        self._picks = self.columns

    def fingerprint(self) -> str | None:
        state = code_state(self.given)
        return state and digest(state, self.columns, self.expected, self.multi_label, self._asking)

    def scores(self, inputs: Sequence[Input]) -> Floats:
        rows: list[Any] = []
        labels = self.labels
        try:
            self._collect(inputs, rows)
            found = self._with_abstentions(rows, inputs)
        except AnswerError as error:
            self.labels = labels  # a faulty batch must not settle them
            kept = self._readable(rows, inputs) if labels else {}
            message = f"{error} The answers so far are kept in the audit folder."
            raise AnswerError(message, kept) from error.__cause__
        if sample := inputs[: self._unchecked]:
            self._check_as_served(sample, found[: len(sample)])
        return found

    def _collect(self, inputs: Sequence[Input], rows: list[Any]) -> None:
        """Add each input's answer to `rows`, where the earlier ones stay if it fails for good."""
        ask_until_answered(self, self.ask, inputs, rows)

    def _with_abstentions(self, rows: list[Any], inputs: Sequence[Input]) -> Floats:
        rows = [Abstention("none") if row is None and self.may_vary else row for row in rows]
        lacking = {x: row for x, row in zip(inputs, rows, strict=True) if type(row) is Abstention}
        self.abstentions |= lacking
        kept = [n for n, row in enumerate(rows) if type(row) is not Abstention]
        if lacking and not kept:
            if not self.labels:
                refuse_silence(self.name, lacking)
            return np.full((len(rows), len(self.labels)), np.nan)
        scores = self._read([rows[n] for n in kept], [inputs[n] for n in kept])
        found = np.full((len(rows), scores.shape[1]), np.nan)
        found[kept] = scores
        return found

    def _check_as_served(self, inputs: Sequence[Input], scores: Floats) -> None:
        try:
            differs = self.differs_as_served(as_texts(inputs), scores)
        except Exception as error:
            raise InputError(
                f"{self.name} gives scores, but raised {type(error).__name__} when it was called "
                f"in the usual way: {first_line(error)}. Pass a function that calls it as you do."
            ) from error
        if differs.any():
            refuse_other_answer(self.name, inputs[int(differs.argmax())])
        self._unchecked -= len(inputs)

    def _readable(self, rows: list[Any], inputs: Sequence[Input]) -> dict[Input, Floats]:
        """The sound answers of a batch that failed, since they may have been paid for."""
        scores = {}
        for item, row in zip(inputs, rows, strict=False):
            with suppress(AnswerError):
                scores[item] = self._read([row], [item])[0]
        return scores

    def _read(self, rows: list[Any], inputs: Sequence[Input]) -> Floats:
        if self._picks is not None:
            return read_picks(rows, inputs, self.name, self._picks)
        if not self.labels and are_scores(rows, self.expected):
            self.labels = NUMBER_LABELS
        if self.labels == NUMBER_LABELS:
            return read_numbers(rows, inputs, self.name)
        answers = read_answers(rows, inputs, self.name, multi_label=bool(self.multi_label))
        if answers.probabilities is None:
            probabilities, self.gives_bare_labels = self._from_labels(answers, inputs), True
        else:
            columns = answers.columns or self.columns
            probabilities = self._in_order(answers.probabilities, columns, inputs[0])
        if self.multi_label:
            clipped = np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            return np.asarray(logit(clipped))
        for row in np.flatnonzero(np.abs(probabilities.sum(axis=1) - 1) > _SUM_SLACK).tolist():
            fault = f"probabilities that add up to {probabilities[row].sum():.3g}"
            remedy = "Make them add up to 1, or pass --multi-label if each stands alone."
            refuse(self.name, inputs[row], fault, remedy)
        return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))

    def _in_order(self, probabilities: Floats, columns: tuple[str, ...], first: Input) -> Floats:
        width = probabilities.shape[1]
        self.labels = self.labels or columns or tuple(f"LABEL_{n}" for n in range(width))
        if width != len(self.labels):
            fault = f"{width} probabilities for the labels {listed(self.labels)}"
            refuse(self.name, first, fault, "Name each of its outputs, in order, with --classes.")
        if columns == self.labels:
            return probabilities
        keys = list(map(label_key, self.labels))
        order = [self._number(name, first, keys) for name in columns] or list(range(width))
        return probabilities[:, np.argsort(order)]

    def _from_labels(self, answers: Answers, inputs: Sequence[Input]) -> Floats:
        if self._has_threshold:
            remedy = "--decision-threshold needs probabilities."
            refuse(self.name, inputs[0], "a bare label", remedy)
        if not self.labels:
            returned = [label for row in answers.labels for label in row]
            if not self.expected:
                remedy = "Name all of its labels with --classes, since the data has none."
                refuse(self.name, inputs[0], "a bare label", remedy)
            known = set(map(label_key, self.expected))
            are_integers = all(isinstance(label, int) for label in returned)
            by_number = are_integers and not known.issuperset(map(label_key, returned))
            numbers = tuple(map(str, range(len(self.expected))))
            self.labels = numbers if by_number else self.expected
        probabilities = np.zeros((len(inputs), len(self.labels)))
        keys = list(map(label_key, self.labels))
        for row, (item, labels) in enumerate(zip(inputs, answers.labels, strict=True)):
            probabilities[row, [self._number(label, item, keys) for label in labels]] = 1
        return probabilities

    def _number(self, label: object, item: Input, keys: list[str]) -> int:
        if label_key(label) in keys:
            return keys.index(label_key(label))
        named = self.columns or self.labels
        # Where numbers are names, as 1 to 5 stars are, another number is not a place among them.
        is_stray = str(label).isdecimal() and any(key.isdecimal() for key in keys)
        if (place := _place(label)) is None or place >= len(named) or is_stray:
            remedy = (
                f"Return one of {listed(self.labels)}, or name all of them with --classes. Return "
                "None for a text with no answer."
            )
            refuse(self.name, item, f"the unknown label {listed([label])}", remedy)
        return keys.index(label_key(named[place]))


def _place(label: object) -> int | None:
    """The number of an output that has no name."""
    text = str(int(label)) if isinstance(label, bool) else str(label).removeprefix("LABEL_")
    return int(text) if text.isdecimal() else None
