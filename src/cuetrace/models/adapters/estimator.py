"""A scikit-learn estimator, or anything else with `predict`."""

from typing import Any

import numpy as np
import pandas as pd

from cuetrace.core.settings import AuditOptions
from cuetrace.models.black_box import BlackBox
from cuetrace.models.model import MODELS


@MODELS.register
class Estimator(BlackBox):
    order, may_vary, rows_at_once = 80, True, 256

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        own = getattr(given, "classes_", None)
        # One that was fitted on a 0/1 matrix has a list of arrays here, or numbers for columns.
        self._classes = [] if own is None or np.ndim(own[0]) else np.asarray(own).tolist()
        if self._classes:
            self.name_outputs(self._classes)
        self._is_capped = options.max_calls is not None
        self._asking = (self._has_threshold, self._is_capped)

    @classmethod
    def accepts(cls, given: Any) -> bool:
        has_weights = hasattr(given, "state_dict")
        return not has_weights and (hasattr(given, "predict") or hasattr(given, "predict_proba"))

    def ask(self, texts: list[Any]) -> Any:
        names = getattr(self.given, "feature_names_in_", None)
        rows = texts if names is None else pd.DataFrame(texts, columns=names)
        needs_predict = bool(self._classes) and not (self.multi_label or self._has_threshold)
        # Asking both ways would send each text twice.
        if not hasattr(self.given, "predict_proba") or (needs_predict and self._is_capped):
            return self._numbered(self.given.predict(rows))
        chances = self.given.predict_proba(rows)
        if isinstance(chances, list) and np.ndim(chances[0]) == 2:  # an array for each label
            return np.stack([one[:, -1] for one in chances], axis=1)
        if not needs_predict:
            return chances
        # A tuned threshold makes `predict` differ from the likeliest class, and it is the answer.
        chances, each = np.array(chances), np.arange(len(texts))
        said, top = self._numbered(self.given.predict(rows), always=True), chances.argmax(axis=1)
        if np.ndim(said) == 1:
            chances[each, said], chances[each, top] = chances[each, top], chances[each, said]
        return chances

    def _numbered(self, said: Any, *, always: bool = False) -> Any:
        """By their place among the classes, which the user may have renamed."""
        if not self._classes or np.ndim(said) != 1:
            return said
        places = [self._classes.index(label) for label in np.asarray(said).tolist()]
        return places if always else [self.columns[place] for place in places]
