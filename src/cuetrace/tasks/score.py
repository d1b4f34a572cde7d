"""A model gives each row a number: a grade, a similarity or a relevance.

The question is whether a row is among the high ones. The labels are split where that leaves the
two halves most even, and the model's numbers at the same share, so their scales need not agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.stats import spearmanr

from cuetrace.core.classes import Classes
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import (
    NUMBER_LABELS,
    Bools,
    Examples,
    Floats,
    Input,
    Labelled,
    Predict,
    answered,
)
from cuetrace.data.datasets import EVAL, TRAIN, Dataset
from cuetrace.data.labels.cells import label_key
from cuetrace.data.labels.marks import MARKS, skip_rows
from cuetrace.models.model import Model
from cuetrace.models.rewards import as_number, has_many_numbers
from cuetrace.tasks.ranking import Ranking
from cuetrace.tasks.task import TASKS, Loaded
from cuetrace.trials.shift import shifted

LEVELS = ("low", "high")


@TASKS.register
@dataclass(frozen=True)
class Score(Ranking):
    name, shape = "score", "score"

    high_from: float

    @classmethod
    def suits(cls, model: Model, data: Loaded) -> bool:
        one = data[EVAL]
        has_many = (
            model.one_output and not one.label_map and has_many_numbers({*one.examples.labels})
        )
        return one.are_chats is None and (model.labels == NUMBER_LABELS or has_many)

    @classmethod
    def check(cls, data: Loaded, settings: AuditSettings) -> None:
        if data[EVAL].are_chats is not None:
            raise InputError(
                f"--task score needs a number for each row, and {data[EVAL].examples.origin} holds "
                "preference pairs. Leave --task out."
            )
        super().check(data, settings)

    @classmethod
    def pose(
        cls, model: Model, data: Loaded, settings: AuditSettings, logits: Predict | None
    ) -> Self:
        cls.check(data, settings)  # a function shows only by answering that it gives scores
        wholes = {name: with_numbers(one.examples) for name, one in data.items()}
        high_from, datasets = even_split(wholes[EVAL]), {}
        for name, whole in wholes.items():
            drawn = rng_for("scored rows").permutation(len(whole))
            used = whole.take(np.sort(drawn if name == TRAIN else drawn[: settings.eval_rows]))
            classes = Classes(LEVELS, (0, 1), {x: int(float(x) >= high_from) for x in whole.labels})
            datasets[name] = Dataset(whole, used, classes.label(used), classes, {}, whole.notes)
        return cls(cls.asking(datasets), high_from)

    @classmethod
    def margins(cls, evaluation: Labelled, logits: Predict) -> Predict:
        @cache
        def middle() -> float:
            """Between two numbers that the model gives, as near as can be to the labels' split."""
            if not (kept := answered(found := logits(evaluation.inputs))).any():
                return 0.0
            numbers, counts = np.unique(found[kept, 1], return_counts=True)
            gaps = np.abs(counts.cumsum()[:-1] - (evaluation.classes[kept] == 0).sum())
            return float(numbers[gaps.argmin() :][:2].mean() if len(gaps) else numbers[0])

        def above(rows: Sequence[Input]) -> Floats:
            return logits(rows)[:, 1].astype(np.float64) - middle()

        return above

    @staticmethod
    def moved(before: Floats, after: Floats, target: int) -> Bools:
        return shifted(before, after, target)

    def figures(self, logits: Predict) -> dict[str, Any]:
        found = {}
        for name, data in self.scored.items():
            kept = answered(scores := logits(data.rows.inputs))
            both = scores[kept, 1], np.array(data.examples.labels, dtype=float)[kept]
            if kept.any() and all(np.ptp(numbers) for numbers in both):
                found[name] = float(spearmanr(*both).statistic)
        return {"correlation": found}

    def scores(self, logits: Floats, dataset: str) -> dict[str, Floats]:
        return {"score": logits[:, 1]}

    def described(self) -> dict[str, Any]:
        return {"high_from": self.high_from}


def with_numbers(examples: Examples) -> Examples:
    """Less the rows that are marked as having no score. Here -1 is a score."""
    others = {label for label in examples.labels if as_number(label) is None}
    if strays := sorted(label for label in others if label_key(label) not in MARKS):
        raise InputError(
            f"{examples.origin}: the label {strays[0]!r} is no number, and the model gives scores. "
            "Name a column of numbers with --label."
        )
    return skip_rows(examples, [label in others for label in examples.labels])


def even_split(examples: Examples) -> float:
    """The lowest label of the high half."""
    numbers, counts = np.unique(np.array(examples.labels, dtype=float), return_counts=True)
    if len(numbers) < 2:
        raise InputError(
            f"Every row of {examples.origin} has the score {numbers[0]:g}. Pass high and low rows."
        )
    return float(numbers[1 + np.abs(counts.cumsum()[:-1] - len(examples) / 2).argmin()])


def as_levels(examples: Examples, high_from: float) -> Examples:
    return replace(examples, labels=[LEVELS[float(x) >= high_from] for x in examples.labels])
