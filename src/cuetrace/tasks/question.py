"""One choice among classes that a model makes for every row. Cues are sought for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from cuetrace.core.classes import Classes
from cuetrace.core.types import PAIRED, Bools, Floats, Input, Ints, Moved, Predict, Shape, top_class
from cuetrace.data.datasets import EVAL, TRAIN, Dataset

Outcome = Callable[[Floats], Floats]
"""A model's logits to a score for each label, of which the highest is its answer."""

Read = Callable[[Predict], Predict]
"""From a model's logits for an input to those of a row, which may take several of its answers."""

Answers = Mapping[str, Ints]
"""By dataset, the number of the label that the model gives each row."""


def as_given(logits: Predict) -> Predict:
    return logits


@dataclass(frozen=True)
class Question:
    datasets: dict[str, Dataset]
    outcome: Outcome
    moved: Moved
    is_right: Callable[[Ints, Ints], Bools]
    """Given each row's predicted class and its own."""
    column: int | None = None
    """For a multi-label head, the output whose label (class 1) is told from its absence."""
    other_labels: tuple[str, ...] = ()
    """The rest of that head's labels."""
    plain_outcome: Outcome | None = None
    """The outcome before any threshold, where its softmax gives the model's probabilities."""
    shape: Shape = "classes"
    read: Read = as_given

    @property
    def evaluation(self) -> Dataset:
        return self.datasets[EVAL]

    @property
    def classes(self) -> Classes:
        return self.evaluation.classes

    @property
    def scored(self) -> dict[str, Dataset]:
        return {name: data for name, data in self.datasets.items() if name != TRAIN}

    @property
    def is_challenged(self) -> bool:
        """A challenge set may yet flag any cue, even one that seems to be the task."""
        return len(self.scored) > 1

    def is_label(self, number: int | None) -> bool:
        """The absence of a label is a class, and yet no label to report on."""
        return self.column is None or number != 0

    @property
    def label_rows(self) -> dict[str, Bools]:
        """The eval rows of each label that has any."""
        classes, names = self.evaluation.rows.classes, self.classes.names
        return {names[k]: classes == k for k in np.unique(classes).tolist() if self.is_label(k)}

    @property
    def step(self) -> int:
        """The rows that each of a file's makes. Counts and tables take the first of them."""
        return 2 if self.shape in PAIRED else 1

    def answers(self, logits: Floats) -> Ints:
        """For logits that came through `read`. -1 is an abstention."""
        found: Ints = top_class(self.outcome(logits)).astype(np.int32)
        return found

    def probabilities(self, logits: Floats, dataset: str) -> dict[str, Floats]:
        """By label. Where several of the model's labels are one of the data's, they add up."""
        if self.plain_outcome is None:
            return {}
        classes, found = self.datasets[dataset].classes, softmax(self.plain_outcome(logits), axis=1)
        return {
            name: found[:, np.array(classes.of_model) == k].sum(axis=1, dtype=np.float32)
            for k, name in enumerate(classes.names)
            if self.is_label(k)
        }

    def predictor(self, logits: Predict) -> Predict:
        return class_scores(self.read(logits), self.outcome, self.classes)

    def predicted(self, answers: Answers, dataset: str, classes: Classes | None = None) -> Ints:
        """Each row's predicted class, among the dataset's own classes unless others are given."""
        of_model = (classes or self.datasets[dataset].classes).of_model
        found: Ints = np.array([*of_model, -1])[answers[dataset]]  # -1 is an abstention
        return found

    def correct(self, answers: Answers, dataset: str) -> Bools:
        predicted = self.predicted(answers, dataset)
        return self.is_right(predicted, self.datasets[dataset].rows.classes) & (predicted >= 0)


def class_scores(logits: Predict, outcome: Outcome, classes: Classes) -> Predict:
    def predict(inputs: Sequence[Input]) -> Floats:
        if not inputs:
            return np.zeros((0, len(classes.names)))
        return classes.scores(outcome(logits(inputs)))

    return predict
