"""Put one audit's rows and cues to another audit's model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cuetrace.analyses.analysis import Context
from cuetrace.analyses.plan import class_scores
from cuetrace.core.classes import Classes
from cuetrace.core.comparison import Score
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Predict
from cuetrace.cues.effects import Effect, measure_effect
from cuetrace.cues.kind import restore
from cuetrace.cues.trials import Trial
from cuetrace.data.datasets import EVAL
from cuetrace.engine.tables import stored_trials
from cuetrace.measures.intervals import Estimate, difference, paired_difference, share, stated
from cuetrace.models.files import ADAPTER_CONFIG
from cuetrace.models.model import open_subject
from cuetrace.store.folder import AuditFolder, Results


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
        return stored_trials([*map(restore, self.results.manifest["cues"])], self.results.trials)

    def final_rows(self, dataset: str) -> pd.DataFrame:
        rows = self.results.rows[self.results.rows["dataset"] == dataset]
        scored = self.results.predictions[self.results.predictions["dataset"] == dataset]
        rows = rows[: len(scored)]  # a model with no head has scored none
        return rows.assign(correct=scored["correct"].to_numpy()[len(scored) - len(rows) :])

    def effects(
        self,
        trials: Sequence[tuple[Trial, "AuditedModel"]],
        device: str | None,
        trust_remote_code: bool,
    ) -> list[Effect | None]:
        """Raises InputError if the model is no longer at hand. None is a task that differs."""
        manifest = self.results.manifest
        saved = manifest["checkpoints"][-1]
        if saved["path"] is None or manifest["preprocess"] or manifest["tokenizer"] is None:
            raise InputError("it was audited with a model, tokenizer or clean-up held in memory.")
        if not Path(saved["path"]).is_dir():
            raise InputError(f"{saved['path']} is gone.")
        options = AuditOptions(
            checkpoint=saved["path"],
            base=manifest["base"] if (Path(saved["path"]) / ADAPTER_CONFIG).exists() else None,
            tokenizer=manifest["tokenizer"],
            max_length=manifest["settings"]["max_length"],
            decision_threshold=manifest["settings"].get("decision_threshold"),
            device=device,
            trust_remote_code=trust_remote_code,
        )
        with (
            open_subject(saved["path"], options) as subject,
            self.folder.claimed(),
        ):
            last = subject.run.checkpoints[-1]
            if subject.fingerprint(last) != saved["fingerprint"]:
                raise InputError(f"{saved['path']} has changed since the audit.")
            predict = class_scores(
                Context(subject, self.folder, Reporter(quiet=True)).measurer(last), self.classes
            )
            return [self._effect(trial, owner, predict) for trial, owner in trials]

    def _effect(self, trial: Trial, owner: "AuditedModel", predict: Predict) -> Effect | None:
        texts = (len(model.results.summary.data[EVAL].text) for model in (self, owner))
        if set(self.classes.names) != set(owner.classes.names) or len(set(texts)) > 1:
            return None
        order = [self.classes.names.index(name) for name in owner.classes.names]
        return measure_effect(trial, lambda inputs: predict(inputs)[:, order])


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


def cue_scores(trial: Trial, effects: Sequence[Effect | None]) -> list[Score]:
    """A difference is over the rows that count for both models."""
    first, scores = effects[0], []
    wanted = trial.classes if trial.cue.target is None else trial.cue.target
    for index, effect in enumerate(effects):
        gap = None
        if index and first and effect and first.strength and effect.strength:
            both = first.counted & effect.counted
            hits = [np.asarray(one.predicted == wanted)[both] for one in (effect, first)]
            gap = paired_difference(*hits) if both.any() else None
        scores.append(_score(effect.strength if effect else None, gap, paired=gap is not None))
    return scores


def _content(table: pd.DataFrame) -> list[list[str]]:
    content: list[list[str]] = table[["text", "pair", "label"]].fillna("").to_numpy().tolist()
    return content


def _score(value: Estimate | None, gap: Estimate | None, paired: bool) -> Score:
    return Score(**stated("value", value), **stated("difference", gap), paired=paired)
