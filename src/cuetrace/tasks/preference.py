"""A reward model scores each answer of a pair on its own, and the higher one wins."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from cuetrace.core.classes import Classes
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.pairs import ANSWER, OUTCOMES, RIVAL, as_rewarded, both_ways, mirrored
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Bools, Examples, Floats, Input, Labelled, Predict, Shape
from cuetrace.data.datasets import EVAL, TRAIN, Dataset
from cuetrace.models.model import Model
from cuetrace.tasks.ranking import Ranking
from cuetrace.tasks.task import TASKS, Loaded

_CLASSES = Classes(OUTCOMES, (0, 1), {name: number for number, name in enumerate(OUTCOMES)})


@TASKS.register
class Preference(Ranking):
    name = "preference"
    shape: ClassVar[Shape] = "preference"

    @classmethod
    def suits(cls, model: Model, data: Loaded) -> bool:
        return data[EVAL].are_chats is not None

    @classmethod
    def check(cls, data: Loaded, settings: AuditSettings) -> None:
        if data[EVAL].are_chats is None:
            raise InputError(
                f"--task {cls.name} needs pairs, and {data[EVAL].examples.origin} was not read as "
                "such. Give it the columns prompt, chosen and rejected, and leave out --text, "
                "--pair and --label."
            )
        super().check(data, settings)

    @classmethod
    def prepare(cls, model: Model, are_chats: bool | None) -> None:
        model.expect_numbers(are_chats)
        model.encoder.view = as_rewarded

    @classmethod
    def pose(
        cls, model: Model, data: Loaded, settings: AuditSettings, logits: Predict | None
    ) -> Self:
        datasets = {}
        for name, one in data.items():
            # Under a cap, the rows to score were counted as one call each.
            most = settings.eval_rows // (2 if settings.max_calls else 1)
            drawn = rng_for("scored rows").permutation(len(one.examples))
            used = one.examples.take(np.sort(drawn if name == TRAIN else drawn[:most]))
            whole, rows = cls.as_rows(one.examples), cls.as_rows(used)
            datasets[name] = Dataset(whole, rows, _CLASSES.label(rows), _CLASSES, {}, whole.notes)
        return cls(cls.asking(datasets))

    @classmethod
    def as_rows(cls, pairs: Examples) -> Examples:
        inputs, classes = both_ways(cls.shown(pairs.inputs))
        twice = pairs.take(np.arange(len(pairs)).repeat(2))
        return replace(twice, inputs=inputs, labels=[OUTCOMES[k] for k in classes])

    @staticmethod
    def shown(pairs: list[Input]) -> list[Input]:
        return pairs

    @classmethod
    def margins(cls, evaluation: Labelled, logits: Predict) -> Predict:
        return lambda rows: np.subtract(*np.split(logits([*rows, *mirrored(rows)])[:, 1], 2))

    def figures(self, logits: Predict) -> dict[str, Any]:
        found = {}
        for name, data in self.scored.items():
            pairs = data.rows.inputs[::2]  # each from its chosen answer
            found[name] = float(np.mean([len(x[ANSWER]) > len(x[RIVAL]) for x in pairs]))
        return {"longer_wins": found}

    def scores(self, logits: Floats, dataset: str) -> dict[str, Floats]:
        rejected, chosen = logits[1::2, 1].repeat(2), logits[::2, 1].repeat(2)
        return {"score.chosen": chosen, "score.rejected": rejected}

    @staticmethod
    def moved(before: Floats, after: Floats, target: int) -> Bools:
        """The winner changes. A tie has none."""
        was, now = (scores[:, target] - scores[:, 1 - target] for scores in (before, after))
        changed: Bools = (was < 0) & (now > 0)
        return changed
