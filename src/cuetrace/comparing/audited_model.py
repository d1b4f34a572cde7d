"""Put one audit's rows and cues to another audit's model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cuetrace.auditing.tables import stored_inputs, stored_trials
from cuetrace.core.classes import Classes
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Bools, Labelled, Predict
from cuetrace.cues.finder import restore
from cuetrace.data.datasets import EVAL
from cuetrace.measures.intervals import Estimate, difference, paired_difference, share, stated
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.models.model import open_target
from cuetrace.models.transformers.files import ADAPTER_CONFIG
from cuetrace.results.comparison import Score
from cuetrace.results.folder import AuditFolder, Results
from cuetrace.tasks.question import class_scores
from cuetrace.tasks.task import Task, task_named
from cuetrace.trials.trial import Effect, Trial


@dataclass
class AuditedModel:
    """One audit of a comparison."""

    folder: AuditFolder
    results: Results

    @cached_property
    def classes(self) -> Classes:
        saved = self.results.manifest["data"][EVAL]
        return Classes(tuple(saved["classes"]), tuple(saved["of_model"]), saved["of_file"])

    @cached_property
    def trials(self) -> list[Trial]:
        manifest = self.results.manifest
        found = stored_trials([*map(restore, manifest["cues"])], self.results.trials)
        most = manifest["settings"].get("max_override")
        return [replace(trial, max_override=most, moved=self.task.moved) for trial in found]

    @property
    def task(self) -> type[Task]:
        by_head = "multi_label" if self.results.manifest.get("multi_label") else "classes"
        return task_named(self.results.summary.task or by_head)

    def final_rows(self, dataset: str) -> pd.DataFrame:
        rows = self.results.rows[self.results.rows["dataset"] == dataset]
        scored = self.results.predictions[self.results.predictions["dataset"] == dataset]
        rows = rows[: len(scored)]  # a model with no head has scored none
        last = scored[len(scored) - len(rows) :]
        rows = rows.assign(**{name: last[name].to_numpy() for name in ("correct", "predicted")})
        return rows[rows["correct"].notna()]

    @property
    def questions(self) -> list[str | None]:
        """A multi-label head's labels that were scored; otherwise just None."""
        if not self.results.manifest.get("multi_label"):
            return [None]
        return [one.label for one in self.results.summary.checkpoints[-1].labels]

    def eval_rows(self, label: str | None) -> tuple[Labelled, Bools]:
        """The eval rows with their classes in that question, and which of them it got right."""
        table = self.final_rows(EVAL)
        if label is None:
            classes = np.array([*map(self.classes.names.index, table["label"])])
            return Labelled(stored_inputs(table), classes), table["correct"].to_numpy(dtype=bool)
        has, said = (
            np.array([f",{label}," in f",{joined}," for joined in table[column]])
            for column in ("label", "predicted")
        )
        return Labelled(stored_inputs(table), has.astype(int)), has == said

    def label_audited(self, cue: int) -> str | None:
        """For a multi-label head, the label whose audit found that cue."""
        column = self.results.manifest["cues"][cue].get("column")
        return None if column is None else str(self.results.manifest["model_labels"][column])

    @contextmanager
    def reopened(self, device: str | None, trust_remote_code: bool) -> Iterator[Measurer]:
        """Raises InputError if the model is no longer at hand."""
        manifest, settings = self.results.manifest, self.results.summary.settings
        saved, is_onnx = manifest["checkpoints"][-1], manifest.get("adapter") == "Onnx"
        path = settings.model if is_onnx and settings else saved["path"]
        # A folder that names Python code must not be able to have it run.
        if path is None or manifest["preprocess"] or not (is_onnx or manifest["tokenizer"]):
            raise InputError("it was audited with a model, tokenizer or clean-up held in memory.")
        if not Path(path).is_dir() and not (is_onnx and path.endswith(".onnx")):
            raise InputError(f"{path} is gone.")
        options = AuditOptions(
            checkpoint=() if is_onnx else (path,),
            base=manifest["base"] if (Path(path) / ADAPTER_CONFIG).exists() else None,
            tokenizer=manifest["tokenizer"],
            max_length=manifest["settings"]["max_length"],
            decision_threshold=manifest["settings"].get("decision_threshold"),
            device=device,
            trust_remote_code=trust_remote_code,
        )
        with open_target(path, options) as target, self.folder.claimed():
            if target.fingerprint(last := target.run.checkpoints[-1]) != saved["fingerprint"]:
                raise InputError(f"{path} has changed since the audit.")
            yield Context(target, self.folder, Reporter(quiet=True)).measurer(last)

    def answering_for(
        self, owner: "AuditedModel", label: str | None, measurer: Measurer
    ) -> Predict | None:
        """This model's scores in one of another audit's questions. None if the tasks differ."""
        manifest = self.results.manifest
        texts = (len(model.results.summary.data[EVAL].text) for model in (self, owner))
        if len(set(texts)) > 1 or (label is not None) != manifest.get("multi_label", False):
            return None
        labels, threshold = manifest["model_labels"], manifest["settings"].get("decision_threshold")
        outcome = self.task.outcome(
            measurer.model, threshold, labels.index(label) if label in labels else None
        )
        predict = class_scores(measurer.logits, outcome, self.classes)
        if label is not None:
            return predict if label in labels else None
        if set(self.classes.names) != set(owner.classes.names):
            return None
        order = [self.classes.names.index(name) for name in owner.classes.names]
        return lambda inputs: predict(inputs)[:, order]

    def effects(
        self, cues: Sequence[tuple["AuditedModel", int]], device: str | None, trust: bool
    ) -> list[Effect | None]:
        with self.reopened(device, trust) as measurer:
            found = []
            for owner, cue in cues:
                predict = self.answering_for(owner, owner.label_audited(cue), measurer)
                found.append(owner.trials[cue].measure(predict) if predict else None)
            return found


def accuracy_scores(models: Sequence[AuditedModel], dataset: str) -> list[Score]:
    tables = [model.final_rows(dataset) for model in models]
    first, scores = tables[0], []
    for index, table in enumerate(tables):
        if table.empty:
            scores.append(Score())
            continue
        correct, gap, paired = table["correct"].to_numpy(dtype=bool), None, False
        if index and not first.empty:
            baseline = first["correct"].to_numpy(dtype=bool)
            paired = _content(table) == _content(first)
            if paired:
                gap = paired_difference(correct, baseline)
            else:
                gap = difference(share(correct), share(baseline))
        scores.append(_score(share(correct), gap, paired))
    return scores


def cue_scores(effects: Sequence[Effect | None]) -> list[Score]:
    """A difference is over the rows that count for both models."""
    first, scores = effects[0], []
    for index, effect in enumerate(effects):
        gap = None
        if index and first and effect and first.strength and effect.strength:
            both = first.counted & effect.counted
            gap = paired_difference(effect.hits[both], first.hits[both]) if both.any() else None
        scores.append(_score(effect.strength if effect else None, gap, paired=gap is not None))
    return scores


def _content(table: pd.DataFrame) -> list[list[str]]:
    content: list[list[str]] = table[["text", "pair", "label"]].fillna("").to_numpy().tolist()
    return content


def _score(value: Estimate | None, gap: Estimate | None, paired: bool) -> Score:
    return Score(**stated("value", value), **stated("difference", gap), paired=paired)
