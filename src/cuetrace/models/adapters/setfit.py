"""A SetFit model. Its head is a pickle, so the user's own code loads it."""

from typing import Any

import numpy as np

from cuetrace.core.settings import AuditOptions
from cuetrace.models.black_box import BlackBox, is_from
from cuetrace.models.model import MODELS


@MODELS.register
class SetFit(BlackBox):
    order = 20

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        self.multi_label = self.multi_label or given.multi_target_strategy is not None
        own = (
            [] if self.multi_label else np.ravel(getattr(given.model_head, "classes_", [])).tolist()
        )
        # A head that was fitted on names has them in its own order, whatever `labels` lists.
        if given.labels and not any(isinstance(label, str) for label in own):
            own = [given.labels[number] for number in own] or given.labels
        if own:
            self.name_outputs(own)

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return is_from(given, "setfit", "SetFitModel")

    def ask(self, texts: list[Any]) -> Any:
        chances = np.asarray(
            self.given.predict_proba(texts, as_numpy=True, show_progress_bar=False)
        )
        if chances.ndim == 3:  # a pair of columns for each label, with the rows first or second
            return chances[..., -1] if len(chances) == len(texts) else chances[..., -1].T
        return chances
