"""Each text has exactly one label."""

from typing import Self

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Bools, Ints, Predict
from cuetrace.data.datasets import EVAL
from cuetrace.data.labels.matching import labels_without_model
from cuetrace.models.model import Model
from cuetrace.tasks.matching import as_answered, match_to_model
from cuetrace.tasks.question import Question
from cuetrace.tasks.task import TASKS, Loaded, Task


@TASKS.register
class Classification(Task):
    name = "classes"

    @classmethod
    def suits(cls, model: Model, data: Loaded) -> bool:
        return True

    @classmethod
    def pose(
        cls, model: Model, data: Loaded, settings: AuditSettings, logits: Predict | None
    ) -> Self:
        if settings.decision_threshold is not None and len(model.labels) != 2:
            raise InputError(
                f"--decision-threshold is for a model with two labels or a multi-label head, and "
                f"{model.name} has {len(model.labels)} labels. Leave it out."
            )
        outcome = cls.outcome(model, settings.decision_threshold)
        scores: Predict | None = logits and (lambda inputs: outcome(logits(inputs)))
        if settings.unlabelled and scores:
            data = {**data, EVAL: as_answered(data[EVAL], model.labels, scores, settings)}
        labels = model.labels or labels_without_model(data[EVAL].examples, data[EVAL].label_map)
        datasets = match_to_model(data, model, labels, scores, settings)
        plain = cls.outcome(model, None)
        return cls((Question(datasets, outcome, cls.moved, cls.is_right, plain_outcome=plain),))

    def gold_labels(self, dataset: str, *, as_in_file: bool = False) -> list[str]:
        data = self.datasets[dataset]
        names = data.classes.names
        return data.examples.labels if as_in_file else [names[k] for k in data.rows.classes]

    def label_shares(self) -> dict[str, float]:
        return {name: float(np.mean(rows)) for name, rows in self.questions[0].label_rows.items()}

    def explained_outputs(self, rows: Ints) -> Bools:
        data = self.datasets[EVAL]
        return data.classes.targets(data.rows.classes[rows])
