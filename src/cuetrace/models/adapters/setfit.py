"""A SetFit model: an encoder under an estimator. That is a pickle, so the user's code loads it."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Bools, Floats, Input
from cuetrace.models.adapters.estimator import Estimator
from cuetrace.models.black_box import is_from, is_not_top
from cuetrace.models.model import MODELS
from cuetrace.models.restoring import borrowed


@MODELS.register
class SetFit(Estimator):
    may_vary, rows_at_once = False, 64

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        self.multi_label = self.multi_label or given.multi_target_strategy is not None

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return is_from(given, "setfit", "SetFitModel")

    @property
    def head(self) -> Any:
        return self.given.model_head

    def _label_names(self) -> Sequence[object]:
        """A head that was fitted on names has them in its own order, whatever `labels` lists."""
        labels = self.given.labels
        if self.given.multi_target_strategy is not None:
            return labels or ()
        if not labels or any(isinstance(label, str) for label in self._classes):
            return self._classes
        return [labels[int(number)] for number in self._classes] or list(labels)

    def _features(self, texts: list[Any]) -> Any:
        return self.given.encode(texts, show_progress_bar=False)

    def ask(self, texts: list[Any]) -> Any:
        with self._borrowed(), torch.no_grad():
            return super().ask(texts)

    def features(self, inputs: Sequence[Input]) -> Any:
        with self._borrowed(), torch.no_grad():
            return super().features(inputs)

    def with_head(self, head: Any) -> Any:
        model = copy.copy(self.given)
        model.model_head = head
        return model

    def differs_as_served(self, texts: list[Any], scores: Floats) -> Bools:
        if self._has_threshold:
            return np.zeros(len(texts), dtype=bool)
        with self._borrowed():
            answers = self.given.predict(
                texts, as_numpy=True, use_labels=False, show_progress_bar=False
            )
        if np.ndim(answers) == 2:
            return np.asarray(((answers > 0) != (scores > 0)).any(axis=1))
        names = self.columns or self.labels
        return is_not_top(scores, [self.labels.index(names[x]) for x in self._places(answers)])

    def _borrowed(self) -> AbstractContextManager[None]:
        body = self.given.model_body
        return borrowed(getattr(body, "tokenizer", None), body, self.head)
