"""Put one audit's rows and cues to another audit's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cuetrace.auditing.tables import stored_inputs, stored_trials
from cuetrace.comparing.rates import Decisions, share_scores
from cuetrace.core.classes import Classes
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Floats, Input, Ints, Labelled, Predict
from cuetrace.cues.finder import restore
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.source import Data
from cuetrace.measures.intervals import paired_difference, stated
from cuetrace.models.model import Model
from cuetrace.results.comparison import Score
from cuetrace.results.folder import AuditFolder, Results
from cuetrace.tasks.question import as_given, class_scores
from cuetrace.tasks.task import Task, task_named
from cuetrace.trials.trial import Effect, Trial


class Answering(Protocol):
    @property
    def model(self) -> Model: ...

    def logits(self, inputs: Sequence[Input]) -> Floats: ...


@dataclass
class AuditedModel:
    """One audit of a comparison."""

    folder: AuditFolder | None
    results: Results
    given: Any = None
    """The model as the user has handed it over, for one that is not just files."""
    options: AuditOptions | None = None
    sources: Mapping[str, Data] | None = None
    """Both are those of an audit that this process made."""
    is_fresh: bool = False
    """Whether `given` has only just been audited, and so cannot have changed."""

    @cached_property
    def classes(self) -> Classes:
        saved = self.results.manifest["data"][EVAL]
        return Classes(tuple(saved["classes"]), tuple(saved["of_model"]), saved["of_file"])

    @cached_property
    def trials(self) -> list[Trial]:
        manifest = self.results.manifest
        found = stored_trials(
            [*map(restore, manifest["cues"])], self.results.trials, self.task.shape
        )
        most = manifest["settings"].get("max_override")
        return [replace(trial, max_override=most, moved=self.task.moved) for trial in found]

    @property
    def task(self) -> type[Task]:
        by_head = "multi_label" if self.is_multi_label else "classes"
        return task_named(self.results.summary.task or by_head)

    def final_rows(self, dataset: str) -> pd.DataFrame:
        rows = self.results.rows[self.results.rows["dataset"] == dataset]
        scored = self.results.predictions[self.results.predictions["dataset"] == dataset]
        rows = rows[: len(scored)]  # a model with no head has scored none
        last = scored[len(scored) - len(rows) :]
        rows = rows.assign(**{name: last[name].to_numpy() for name in ("correct", "predicted")})
        return rows[rows["correct"].notna()]

    @property
    def is_multi_label(self) -> bool:
        return bool(self.results.manifest.get("multi_label"))

    @property
    def questions(self) -> list[str | None]:
        """A multi-label head's labels that were scored; otherwise just None."""
        return [*self.labels[EVAL]] if self.is_multi_label else [None]

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """By scored dataset."""
        scored = [one.label for one in self.results.summary.checkpoints[-1].labels]
        return {
            name: scored if self.is_multi_label else saved["classes"]
            for name, saved in self.results.manifest["data"].items()
            if name != TRAIN
        }

    def decisions(self, dataset: str, named_as: "AuditedModel | None" = None) -> Decisions:
        table = self.final_rows(dataset)
        labels = {label: label for label in self.labels.get(dataset, ())}
        if named_as and dataset in named_as.labels and labels and not self.is_multi_label:
            labels |= self._names_in(named_as, dataset)

        def marks(column: str) -> dict[str, Any]:
            cells = table[column].astype(str)
            if not self.is_multi_label:
                return {name: (cells == x).to_numpy(bool) for x, name in labels.items()}
            joined = "," + cells + ","
            return {x: joined.str.contains(f",{x},", regex=False).to_numpy(bool) for x in labels}

        return Decisions(stored_inputs(table), marks("label"), marks("predicted"))

    def _names_in(self, other: "AuditedModel", dataset: str) -> dict[str, str]:
        """Two models may spell a class differently. The file's labels show that it is the same."""
        ours, theirs = (model.results.manifest["data"][dataset] for model in (self, other))
        pairs = {
            (ours["classes"][number], theirs["classes"][theirs["of_file"][spelling]])
            for spelling, number in ours["of_file"].items()
            if spelling in theirs["of_file"]
        }
        left = [{*x["classes"]} - {p[n] for p in pairs} for n, x in enumerate((ours, theirs))]
        if len(left[0]) == len(left[1]) == 1:  # the label that a set of complaints lacks
            pairs.add((left[0].pop(), left[1].pop()))
        names = {name: name for name in ours["classes"]} | dict(pairs)
        is_one_to_one = len(dict(pairs)) == len(pairs) and len({*names.values()}) == len(names)
        return names if is_one_to_one else {}

    def eval_rows(self, label: str | None) -> tuple[Labelled, Ints]:
        """The eval rows with their classes in that question, and the classes that it gave them."""
        found = self.decisions(EVAL)
        gold, predicted = (
            np.argmax([*marks.values()], axis=0) if label is None else marks[label].astype(int)
            for marks in (found.gold, found.predicted)
        )
        return Labelled(found.inputs, gold), predicted

    def label_audited(self, cue: int) -> str | None:
        """For a multi-label head, the label whose audit found that cue."""
        column = self.results.manifest["cues"][cue].get("column")
        return None if column is None else str(self.results.manifest["model_labels"][column])

    def answering_for(
        self, owner: "AuditedModel", label: str | None, measurer: Answering
    ) -> Predict | None:
        """This model's scores in one of another audit's questions. None if the tasks differ."""
        labels = self.results.manifest["model_labels"]
        texts = (len(model.results.summary.data[EVAL].text) for model in (self, owner))
        if len(set(texts)) > 1 or (label is not None) != self.is_multi_label:
            return None
        if label is not None:
            return self.predictor(label, measurer) if label in labels else None
        if set(self.classes.names) != set(owner.classes.names):
            return None
        predict = self.predictor(None, measurer)
        order = [self.classes.names.index(name) for name in owner.classes.names]
        return lambda inputs: predict(inputs)[:, order]

    def predictor(self, label: str | None, measurer: Answering) -> Predict:
        """For this model, or for another with the same outputs."""
        manifest = self.results.manifest
        column = None if label is None else manifest["model_labels"].index(label)
        threshold = manifest["settings"].get("decision_threshold")
        is_read = self.results.summary.is_ranking
        read = self.task.reader(self.eval_rows(None)[0]) if is_read else as_given
        outcome = self.task.outcome(measurer.model, threshold, column)
        return class_scores(read(measurer.logits), outcome, self.classes)


def accuracy_scores(models: Sequence[AuditedModel], dataset: str) -> list[Score]:
    outcomes = []
    for table in (model.final_rows(dataset) for model in models):
        rows = [*zip(stored_inputs(table), table["label"], strict=True)]
        outcomes.append((rows, table["correct"].to_numpy(dtype=bool)))
    return share_scores(outcomes)


def cue_scores(effects: Sequence[Effect | None]) -> list[Score]:
    """A difference is over the rows that count for both models."""
    first, scores = effects[0], []
    for index, effect in enumerate(effects):
        gap = None
        if index and first and effect and first.strength and effect.strength:
            both = first.counted & effect.counted
            gap = paired_difference(effect.hits[both], first.hits[both]) if both.any() else None
        figures = stated("value", effect.strength if effect else None) | stated("difference", gap)
        scores.append(Score(**figures, paired=gap is not None))
    return scores
