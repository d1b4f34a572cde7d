"""A sentence-transformers CrossEncoder, which scores pairs."""

from typing import Any

import torch
from torch import nn

from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import NUMBER_LABELS
from cuetrace.models.black_box import BlackBox, is_from
from cuetrace.models.model import MODELS
from cuetrace.models.restoring import borrowed
from cuetrace.models.transformers.inspection import name_labels, says_multi_label


@MODELS.register
class CrossEncoder(BlackBox):
    """It is called just as its user calls it, so its own activation function holds."""

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        config, width = given.model.config, given.num_labels
        self.name_outputs(name_labels(config, width, self.name, may_score=True))
        self.one_output = width == 1
        has_sigmoids = width > 1 and isinstance(given.activation_fn, nn.Sigmoid)
        self.multi_label = self.multi_label or has_sigmoids or says_multi_label(config, width)
        self._gives_logits = isinstance(given.activation_fn, nn.Identity | None)

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return is_from(given, "sentence_transformers", "CrossEncoder")

    def expect_numbers(self, are_chats: bool | None = None) -> None:
        self.columns = self.columns if self.given.num_labels > 1 else ()
        super().expect_numbers()

    def ask(self, texts: list[Any]) -> Any:
        if isinstance(texts[0], str):
            raise TypeError("it scores pairs, so name the second column with --pair")
        with borrowed(self.given.tokenizer, self.given):
            served = self.given.predict(texts, show_progress_bar=False)
        scores = torch.as_tensor(served).double().reshape(len(texts), -1)
        if self.labels == NUMBER_LABELS or not self._gives_logits:
            return scores
        return scores.sigmoid() if self.multi_label or scores.shape[1] == 1 else scores.softmax(1)
