"""What the tasks of scorers, reward models and judges share."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditOptions, AuditSettings
from cuetrace.core.types import Bools, Floats, Input, Ints, Labelled, Predict
from cuetrace.data.datasets import EVAL, TRAIN, Dataset
from cuetrace.models.model import Model
from cuetrace.tasks.question import Outcome, Question, Read
from cuetrace.tasks.task import Loaded, Task

_FOR_CLASSIFIERS = ("multi_label", "unlabelled", "decision_threshold", "template", "terms")
_LEAST_CALLS = 3000


class Ranking(Task):
    """Its one question is whether a row comes out above something, by a margin that it reads."""

    @classmethod
    def ready(cls, model: Model, data: Loaded, options: AuditOptions) -> None:
        cls.check(data, options)
        # The model learned from the training pairs, so their form is the one that it knows.
        model.readied = partial(cls.prepare, are_chats=data.get(TRAIN, data[EVAL]).are_chats)
        model.readied(model)

    @classmethod
    def prepare(cls, model: Model, are_chats: bool | None) -> None:
        model.expect_numbers()

    @classmethod
    def check(cls, data: Loaded, settings: AuditSettings) -> None:
        given = [x for x in _FOR_CLASSIFIERS if getattr(settings, x, None)]
        given += ["label_map"] if any(one.label_map for one in data.values()) else []
        given += ["classes"] if cls.shape != "judge" and getattr(settings, "classes", None) else []
        if given:
            raise InputError(
                f"--{given[0].replace('_', '-')} is for classifiers, and this is a {cls.name} "
                "task. Leave it out."
            )
        is_searched = "cues" in settings.only and not settings.names_cues
        if is_searched and (settings.max_calls or _LEAST_CALLS) < _LEAST_CALLS:
            raise InputError(
                f"--max-calls {settings.max_calls} is too low for a verdict: a {cls.name} task "
                f"takes at least {_LEAST_CALLS:,} calls. Raise it, or name the cues to test with "
                "--cue or --forbid."
            )

    @classmethod
    def asking(cls, datasets: dict[str, Dataset]) -> tuple[Question]:
        read = cls.reader(datasets[EVAL].rows)
        return (
            Question(datasets, np.asarray, cls.moved, cls.is_right, shape=cls.shape, read=read),
        )

    @classmethod
    def outcome(cls, model: Model, threshold: float | None, column: int | None = None) -> Outcome:
        return np.asarray

    @classmethod
    def reader(cls, evaluation: Labelled) -> Read:
        return partial(_as_classes, cls, evaluation)

    @classmethod
    def margins(cls, evaluation: Labelled, logits: Predict) -> Predict:
        """A function that gives, for each row, how far it comes out above. One number a row."""
        raise NotImplementedError

    def gold_labels(self, dataset: str, *, as_in_file: bool = False) -> list[str]:
        data = self.datasets[dataset]
        return [data.classes.names[k] for k in data.rows.classes]

    def label_shares(self) -> dict[str, float]:
        return {name: float(np.mean(rows)) for name, rows in self.questions[0].label_rows.items()}

    def explained_outputs(self, rows: Ints) -> Bools:
        """The number itself, whichever way the row should come out."""
        return np.tile([False, True], (len(rows), 1))


def _as_classes(task: type[Ranking], evaluation: Labelled, logits: Predict) -> Predict:
    margins = task.margins(evaluation, logits)

    def scores(inputs: Sequence[Input]) -> Floats:
        return np.outer(margins(inputs), [-0.5, 0.5])

    return scores
