"""A task says what an outcome is, what counts as a change of it, and how it is scored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.registry import Registry
from cuetrace.core.settings import AuditOptions, AuditSettings
from cuetrace.core.types import Bools, Floats, Ints, Labelled, Predict, Shape, flips_to
from cuetrace.data.datasets import Dataset, LoadedDataset
from cuetrace.models.model import Model
from cuetrace.tasks.decision import Decision
from cuetrace.tasks.question import Answers, Outcome, Question, Read, as_given

Loaded = Mapping[str, LoadedDataset]


@dataclass(frozen=True)
class Task(ABC):
    """Its questions are all put to the same rows. Ray is sent it, so it holds no model."""

    name: ClassVar[str]
    looks_inside: ClassVar[bool] = True
    """Whether attribution on cues, layer probes and patching apply."""
    shape: ClassVar[Shape] = "classes"

    questions: tuple[Question, ...]

    @classmethod
    @abstractmethod
    def suits(cls, model: Model, data: Loaded) -> bool: ...

    @classmethod
    def ready(cls, model: Model, data: Loaded, options: AuditOptions) -> None:
        """Refuse what does not fit, and tell the model what it will be asked, before any call."""
        return

    @classmethod
    def reader(cls, evaluation: Labelled) -> Read:
        """The `read` of a question about these eval rows."""
        return as_given

    @classmethod
    @abstractmethod
    def pose(
        cls, model: Model, data: Loaded, settings: AuditSettings, logits: Predict | None
    ) -> Self:
        """Match the data to the model. With no `logits`, its answers cannot vouch for the match."""

    @classmethod
    def outcome(cls, model: Model, threshold: float | None, column: int | None = None) -> Outcome:
        return Decision(threshold, model.one_logit, column).scores

    @staticmethod
    def moved(before: Floats, after: Floats, target: int) -> Bools:
        """The effect: given class scores, the rows that an edit moved to the class `target`."""
        return flips_to(before, after, target)

    @staticmethod
    def is_right(predicted: Ints, classes: Ints) -> Bools:
        """The metric, row by row."""
        right: Bools = predicted == classes
        return right

    @abstractmethod
    def gold_labels(self, dataset: str, *, as_in_file: bool = False) -> list[str]:
        """Each scored row's label, as tables show it."""

    @abstractmethod
    def label_shares(self) -> dict[str, float]:
        """How much of the eval data each label is. A verdict needs most of it to be tested."""

    @abstractmethod
    def explained_outputs(self, rows: Ints) -> Bools:
        """[those eval rows, the model's outputs]: the logits that attribution explains."""

    @property
    def datasets(self) -> dict[str, Dataset]:
        """For their rows and sources. The classes are those of the first question."""
        return self.questions[0].datasets

    @property
    def scored(self) -> dict[str, Dataset]:
        return self.questions[0].scored

    def correct(self, answers: Sequence[Answers], dataset: str) -> Bools:
        """A row is right if every question about it is."""
        each = [q.correct(one, dataset) for q, one in zip(self.questions, answers, strict=True)]
        return np.asarray(np.all(each, axis=0))

    def scores(self, logits: Floats, dataset: str) -> dict[str, Floats]:
        """The columns of `predictions` that hold the model's own numbers."""
        each = (question.probabilities(logits, dataset) for question in self.questions)
        return {f"score.{label}": column for one in each for label, column in one.items()}

    def figures(self, logits: Predict) -> dict[str, Any]:
        """Its own keys of a checkpoint's summary."""
        return {}

    def described(self) -> dict[str, Any]:
        """Its own keys of a dataset's summary."""
        return {}

    def predicted_labels(self, answers: Sequence[Answers], dataset: str) -> list[str]:
        columns = []
        for question, one in zip(self.questions, answers, strict=True):
            names, classes = (
                question.datasets[dataset].classes.names,
                question.predicted(one, dataset),
            )
            given = [names[k] if question.is_label(k) else None for k in range(len(names))]
            columns.append([given[k] if k >= 0 else None for k in classes.tolist()])
        return [",".join(x for x in row if x is not None) for row in zip(*columns, strict=True)]


TASKS = Registry[Task]("cuetrace.tasks", last=("multi_label", "classes"))


def task_for(model: Model, data: Loaded, asked: str | None = None) -> type[Task]:
    return task_named(asked) if asked else next(task for task in TASKS if task.suits(model, data))


def task_named(name: str) -> type[Task]:
    if (task := next((task for task in TASKS if task.name == name), None)) is None:
        raise InputError(f"the audit is of the task {name!r}. Upgrade cuetrace.")
    return task
