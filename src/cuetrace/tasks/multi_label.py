"""A text has any number of labels. Each label is one question: is it there or not?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from cuetrace.core.classes import Classes
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Bools, Examples, Floats, Ints, Labelled, Predict, answered
from cuetrace.data.datasets import EVAL, TRAIN, Dataset
from cuetrace.data.labels.multi_label import label_matrix
from cuetrace.models.model import Model
from cuetrace.tasks.question import Question
from cuetrace.tasks.task import TASKS, Loaded, Task

LEAST_LABEL_ROWS = 10
_FAR_BETTER = 0.25
_TELLING_AUC = 0.8


@TASKS.register
@dataclass(frozen=True)
class MultiLabel(Task):
    name, looks_inside = "multi_label", False

    labels: tuple[str, ...]
    gold: dict[str, Bools]
    """For each scored dataset: [rows, labels]."""

    @classmethod
    def suits(cls, model: Model, data: Loaded) -> bool:
        return bool(model.multi_label)

    @classmethod
    def pose(
        cls, model: Model, data: Loaded, settings: AuditSettings, logits: Predict | None
    ) -> Self:
        labels = model.labels
        used = {name: _sampled(one.examples, settings.eval_rows) for name, one in data.items()}
        gold = {name: label_matrix(used[name], one.label_map, labels) for name, one in data.items()}
        outcomes = [cls.outcome(model, settings.decision_threshold, k) for k in range(len(labels))]
        if settings.unlabelled and logits:
            found = logits(used[EVAL].inputs)
            gold[EVAL] = np.array([outcome(found).argmax(axis=1) == 1 for outcome in outcomes]).T
        elif logits and not data[EVAL].label_map:
            _check_order(logits(used[EVAL].inputs), gold[EVAL], labels, used[EVAL].origin)
        sizes, questions = gold[EVAL].sum(axis=0), []
        for k in np.flatnonzero(
            np.minimum(sizes, len(used[EVAL]) - sizes) >= LEAST_LABEL_ROWS
        ).tolist():
            datasets = {
                name: _with_one_label(one.examples, used[name], gold[name][:, k], labels[k])
                for name, one in data.items()
            }
            others = (*labels[:k], *labels[k + 1 :])
            question = Question(datasets, outcomes[k], cls.moved, cls.is_right, k, others)
            questions.append(replace(question, plain_outcome=cls.outcome(model, None, k)))
        if not questions:
            raise InputError(
                f"No label is in {LEAST_LABEL_ROWS} rows of {used[EVAL].origin} and absent from "
                f"{LEAST_LABEL_ROWS}. Pass more eval rows."
            )
        return cls(tuple(questions), labels, {n: x for n, x in gold.items() if n != TRAIN})

    def gold_labels(self, dataset: str, *, as_in_file: bool = False) -> list[str]:
        return [",".join(np.array(self.labels)[row]) for row in self.gold[dataset]]

    def label_shares(self) -> dict[str, float]:
        sizes = self.gold[EVAL].sum(axis=0)
        return dict(zip(self.labels, (sizes / sizes.sum()).tolist(), strict=True))

    def explained_outputs(self, rows: Ints) -> Bools:
        """For a row with no label, all of them: their log-sum-exp is led by the nearest miss."""
        gold = self.gold[EVAL][rows]
        marked: Bools = gold | ~gold.any(axis=1, keepdims=True)
        return marked


def _check_order(logits: Floats, gold: Bools, labels: Sequence[str], origin: str) -> None:
    """Unnamed outputs go with the data's labels by position, which only the scores can confirm."""
    logits, gold = logits[answered(logits)], gold[answered(logits)]
    sizes = gold.sum(axis=0)
    tested = np.flatnonzero(np.minimum(sizes, len(gold) - sizes) >= LEAST_LABEL_ROWS)
    present, ranks = sizes[tested, None], gold[:, tested].T @ rankdata(logits, axis=0)
    auc = (ranks / present - (present + 1) / 2) / (len(gold) - present)  # [labels, outputs]
    rows, best = linear_sum_assignment(auc, maximize=True)
    is_better = auc[rows, best] >= np.maximum(auc[rows, tested] + _FAR_BETTER, _TELLING_AUC)
    if is_better.sum() > 1:
        pairs = zip(tested[is_better], best[is_better], strict=True)
        better = listed(f"{labels[k]} as {labels[output]}" for k, output in pairs)
        raise InputError(
            f"The labels of {origin} fit the model's outputs far better in another order: "
            f"{better}. Name the outputs in the model's order with --classes, or pass --label-map."
        )


def _sampled(examples: Examples, most: int) -> Examples:
    if examples.name == TRAIN:
        return examples
    return examples.take(np.sort(rng_for("scored rows").permutation(len(examples))[:most]))


def _with_one_label(whole: Examples, used: Examples, has: Bools, label: str) -> Dataset:
    names = f"not {label}", label
    classes = Classes(names, (0, 1), {name: number for number, name in enumerate(names)})
    return Dataset(whole, used, Labelled(used.inputs, np.array(has, int)), classes, {}, whole.notes)
