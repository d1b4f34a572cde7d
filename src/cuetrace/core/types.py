"""Rows and arrays, as the packages pass them to each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from cuetrace.core.digest import digest

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Position = Literal["start", "end", "random"]
Grade = Literal["shortcut", "suspect", "overused", "unjudged", "expected", "unused"]
Verdict = Literal["shortcut", "suspect", "none_found"]
Test = Literal["edit", "wrong_way", "swap", "order", "graft", "sides"]
"""Edited in, watched where it misleads, set beside another row's text, or shown in both orders.

A style or a topic is grafted on from other rows, or compared between real rows of one label.
"""
Shape = Literal["classes", "score", "preference", "judge"]
"""What a question is made from: a model's labels, its number for a row, or its pick of two rows."""
Layout = Literal["pair", "plain", "chat"]
"""How a transformer reads a prompt and an answer: as two texts, as one, or by its chat template."""

PAIRED: tuple[Shape, ...] = ("preference", "judge")
EVERY_SHAPE: tuple[Shape, ...] = ("classes", "score", *PAIRED)
NUMBER_LABELS = ("-number", "number")
"""The two outputs of a model that gives one number: its negative, and itself."""

AbstentionReason = Literal["refused", "unreadable", "cut_off", "rejected", "failed", "none"]

FLAGGED_GRADES: tuple[Grade, ...] = ("shortcut", "suspect", "overused")

Input = tuple[str, ...]
"""One row: a text or the two of a pair, and for a preference what `pairs.py` adds."""

Predict = Callable[[Sequence[Input]], Floats]
"""Inputs to class scores, shaped [rows, classes]."""

Moved = Callable[[Floats, Floats, int], Bools]
"""Given class scores before an edit and after it, the rows that it moved to a class."""

ToVectors = Callable[[Sequence[str]], Floats]


class Embed(Protocol):
    """The reference's encoder."""

    def __call__(self, texts: Sequence[str]) -> Floats:
        """A vector of length 1 for each text. It costs a pass of a transformer."""

    def averaged(self, texts: Sequence[str]) -> Floats:
        """The same from the mean of its tokens' input embeddings, at a hundredth of the cost."""


MakeRoom = Callable[[Sequence[Input], str], list[Input]]
"""Cuts inputs just enough that the model would still read the given text if it were added."""


@dataclass(frozen=True)
class Examples:
    """The usable rows of one dataset, with labels as its file spells them."""

    name: str
    origin: str
    fields: tuple[str, ...]
    label_column: str
    inputs: list[Input]
    labels: list[str]
    rows: list[int]
    """Each example's place among the data rows of its source, from 0."""
    groups: dict[str, list[str]] = field(default_factory=dict)
    label_names: tuple[str, ...] = ()
    """The classes in the order of their numbers, where the source or the user gave one."""
    skipped: int = 0
    notes: tuple[str, ...] = ()
    label_sets: list[tuple[str, ...]] | None = None
    """Each row's labels, where it may have several or none."""
    metadata: dict[str, list[str]] = field(default_factory=dict)
    """Other columns, such as a source or a date, that a cue may come from."""

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, indices: Ints) -> Self:
        return replace(
            self,
            inputs=[self.inputs[i] for i in indices],
            labels=[self.labels[i] for i in indices],
            rows=[self.rows[i] for i in indices],
            groups={name: [values[i] for i in indices] for name, values in self.groups.items()},
            label_sets=self.label_sets and [self.label_sets[i] for i in indices],
            metadata={name: [cells[i] for i in indices] for name, cells in self.metadata.items()},
        )

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.inputs, self.labels, self.groups)


@dataclass(frozen=True)
class Labelled:
    """Inputs with the number of each one's class."""

    inputs: list[Input]
    classes: Ints

    def __len__(self) -> int:
        return len(self.inputs)

    @cached_property
    def distinct(self) -> Ints:
        """The first row with each input. A repeat is no new evidence."""
        first = {item: row for row, item in reversed(list(enumerate(self.inputs)))}
        return np.array(sorted(first.values()), dtype=int)

    def take(self, indices: Ints) -> "Labelled":
        return Labelled([self.inputs[i] for i in indices], self.classes[indices])


@dataclass(frozen=True)
class Attributed:
    """One input's raw attribution scores. Every array has one entry per token."""

    scores: Floats
    fields: Ints
    """Which text of the input a token came from; -1 for a special token."""
    spans: Ints
    """[tokens, 2]: the characters of that text which the token covers."""
    completeness_error: float | None = None
    logits: Floats | None = None
    """From the same pass, where there was one."""


def answered(*scores: Floats) -> Bools:
    """The rows that have an answer in each of these. Where a model abstains, its scores are NaN."""
    return np.asarray(~np.any([np.isnan(one).any(axis=1) for one in scores], axis=0))


def top_class(scores: Floats) -> Ints:
    """Each row's answer, or -1 for an abstention, which argmax would take for the first class."""
    return np.where(answered(scores), scores.argmax(axis=1), -1)


def given_answers(scores: Floats) -> Ints:
    """The answers of the rows that have one."""
    found: Ints = scores[answered(scores)].argmax(axis=1)
    return found


def flips_to(before: Floats, after: Floats, target: int) -> Bools:
    flipped: Bools = top_class(after) == target
    return flipped
