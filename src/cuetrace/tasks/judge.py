"""A judge is shown both answers of a pair, and picks one."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from cuetrace.core.digest import digest
from cuetrace.core.pairs import SIDE, SIDES, as_judged
from cuetrace.core.types import Floats, Input, Labelled, Predict
from cuetrace.data.datasets import EVAL
from cuetrace.models.model import Model
from cuetrace.tasks.preference import Preference
from cuetrace.tasks.task import TASKS, Loaded


@TASKS.register
class Judge(Preference):
    name, shape = "judge", "judge"

    @classmethod
    def suits(cls, model: Model, data: Loaded) -> bool:
        """Nothing in a function shows that it wants both answers, so the user says so."""
        return False

    @classmethod
    def prepare(cls, model: Model, are_chats: bool | None) -> None:
        model.expect_picks()
        model.encoder.view = as_judged

    @staticmethod
    def shown(pairs: list[Input]) -> list[Input]:
        """The chosen answer is first in half of the pairs, and in the same ones in every audit."""
        return [(*pair, SIDES[int(digest(pair), 16) % 2]) for pair in pairs]

    @classmethod
    def margins(cls, evaluation: Labelled, logits: Predict) -> Predict:
        def lead(rows: Sequence[Input]) -> Floats:
            first = np.subtract(*logits(rows).T)
            return np.asarray(np.where([row[SIDE] == SIDES[0] for row in rows], first, -first))

        return lead

    def scores(self, logits: Floats, dataset: str) -> dict[str, Floats]:
        rows = self.datasets[dataset].rows.inputs
        chosen = expit(self.margins(self.datasets[EVAL].rows, lambda _: logits)(rows))[::2].repeat(
            2
        )
        return {"score.chosen": chosen, "score.rejected": 1 - chosen}
