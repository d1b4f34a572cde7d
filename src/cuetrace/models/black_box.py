"""What the models that can only be asked for answers share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logit

from cuetrace.core.digest import digest
from cuetrace.core.errors import first_line, listed
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Floats, Input
from cuetrace.data.reading import label_key
from cuetrace.models.answers import AnswerError, Answers, quoted, read_answers, refuse
from cuetrace.models.code_state import code_state
from cuetrace.models.model import Model

_LEAST_CHANCE = 1e-9
_SUM_SLACK = 0.02
_KEPT = "The answers so far are kept in the audit folder."


def is_from(given: object, package: str, name: str) -> bool:
    """`isinstance`, for a library that need not be installed."""
    return any(
        (k.__module__.split(".")[0], k.__name__) == (package, name) for k in type(given).mro()
    )


class BlackBox(Model):
    """An adapter writes `accepts` and `ask`, and sets `columns` if the model names its outputs."""

    rows_at_once = 64

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        self.given, self.labels = given, options.classes
        self.columns = options.classes
        """The order in which the model itself gives its labels."""
        self.multi_label = options.multi_label or None
        self._expected: tuple[str, ...] = ()
        self._may_retry = options.max_calls is None
        self._has_threshold = options.decision_threshold is not None
        self._asking: tuple[object, ...] = ()
        """Whatever else an adapter lets decide the answers."""

    @abstractmethod
    def ask(self, texts: list[Any]) -> Any:
        """The model's answers for texts, or for pairs of them, in any form that users return."""

    def name_outputs(self, own: Sequence[object]) -> None:
        """Take the model's names, unless the user has given others."""
        names = tuple(map(str, own))
        if not self.labels or sorted(self.labels) == sorted(names):
            self.labels = self.columns = names

    def expect_labels(self, labels: Sequence[str]) -> None:
        self._expected = () if self.labels else tuple(labels)

    def fingerprint(self) -> str | None:
        state = code_state(self.given)
        return state and digest(state, self.columns, self._expected, self.multi_label, self._asking)

    def scores(self, inputs: Sequence[Input]) -> Floats:
        try:
            raw = self._ask(inputs)
        except Exception as error:
            raise self._blame(inputs, error) from error
        return self._read(raw, inputs)

    def _ask(self, inputs: Sequence[Input]) -> Any:
        raw = self.ask([item[0] if len(item) == 1 else item for item in inputs])
        return list(raw) if hasattr(raw, "__next__") else raw

    def _blame(self, inputs: Sequence[Input], error: Exception) -> AnswerError:
        """Halve the batch until one input is left, unless every call counts."""
        kept, failing = dict[Input, Floats](), list(inputs)
        while len(failing) > 1 and self._may_retry:
            first, rest = failing[: len(failing) // 2], failing[len(failing) // 2 :]
            try:
                kept |= dict(zip(first, self._read(self._ask(first), first), strict=True))
                failing = rest
            except Exception:
                failing = first
        among = f" or one of the {len(failing) - 1} sent with it" * (len(failing) > 1)
        return AnswerError(
            f"{self.name} raised {type(error).__name__}: {first_line(error)}. It was given the "
            f"text {quoted(failing[0])}{among}. It must take a list of texts, or of pairs as "
            f"tuples; mend it or wait, and run the audit again. {_KEPT}",
            kept,
        )

    def _read(self, raw: Any, inputs: Sequence[Input]) -> Floats:
        answers = read_answers(raw, inputs, self.name, multi_label=bool(self.multi_label))
        if answers.chances is None:
            chances = self._from_labels(answers, inputs)
        else:
            chances = self._in_order(answers.chances, answers.columns or self.columns, inputs[0])
        if self.multi_label:
            return np.asarray(logit(np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)))
        for row in np.flatnonzero(np.abs(chances.sum(axis=1) - 1) > _SUM_SLACK).tolist():
            fault = f"probabilities that add up to {chances[row].sum():.3g}"
            remedy = "Make them add up to 1, or pass --multi-label if each stands alone."
            refuse(self.name, inputs[row], fault, remedy)
        return np.log(np.maximum(chances, _LEAST_CHANCE))

    def _in_order(self, chances: Floats, columns: tuple[str, ...], first: Input) -> Floats:
        width = chances.shape[1]
        self.labels = self.labels or columns or tuple(f"LABEL_{n}" for n in range(width))
        if width != len(self.labels):
            fault = f"{width} probabilities for the labels {listed(self.labels)}"
            refuse(self.name, first, fault, "Name each of its outputs, in order, with --classes.")
        order = [self._number(name, first) for name in columns] or list(range(width))
        return chances[:, np.argsort(order)]

    def _from_labels(self, answers: Answers, inputs: Sequence[Input]) -> Floats:
        if self._has_threshold:
            refuse(
                self.name, inputs[0], "a bare label", "--decision-threshold needs probabilities."
            )
        if not self.labels:
            given = [label for row in answers.labels for label in row]
            if not self._expected:
                remedy = "Name all of its labels with --classes, since the data has none."
                refuse(self.name, inputs[0], "a bare label", remedy)
            known = set(map(label_key, self._expected))
            by_number = all(isinstance(x, int) for x in given) and {*map(label_key, given)} - known
            numbers = tuple(map(str, range(len(self._expected))))
            self.labels = numbers if by_number else self._expected
        chances = np.zeros((len(inputs), len(self.labels)))
        for row, (item, labels) in enumerate(zip(inputs, answers.labels, strict=True)):
            chances[row, [self._number(label, item) for label in labels]] = 1
        return chances

    def _number(self, label: object, item: Input) -> int:
        keys = list(map(label_key, self.labels))
        if label_key(label) in keys:
            return keys.index(label_key(label))
        named = self.columns or self.labels
        # Where numbers are names, as 1 to 5 stars are, another number is not a place among them.
        is_stray = str(label).isdecimal() and any(key.isdecimal() for key in keys)
        if (place := _place(label)) is None or place >= len(named) or is_stray:
            remedy = f"Return one of {listed(self.labels)}, or name all of them with --classes."
            refuse(self.name, item, f"the unknown label {listed([label])}", f"{remedy} {_KEPT}")
        return keys.index(label_key(named[place]))


def _place(label: object) -> int | None:
    """The number of an output that has no name."""
    text = str(int(label)) if isinstance(label, bool) else str(label).removeprefix("LABEL_")
    return int(text) if text.isdecimal() else None
