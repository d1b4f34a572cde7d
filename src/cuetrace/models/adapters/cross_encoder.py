"""A sentence-transformers CrossEncoder, which scores pairs."""

from typing import Any

import torch

from cuetrace.core.settings import AuditOptions
from cuetrace.models.black_box import BlackBox, is_from
from cuetrace.models.model import MODELS
from cuetrace.models.transformers.inspection import name_labels


@MODELS.register
class CrossEncoder(BlackBox):
    order = 30

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        config = given.model.config
        self.name_outputs(name_labels(config, config.num_labels, self.name))

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return is_from(given, "sentence_transformers", "CrossEncoder")

    def ask(self, texts: list[Any]) -> Any:
        if isinstance(texts[0], str):
            raise TypeError("it scores pairs, so name the second column with --pair")
        own = self.given.predict(texts, activation_fn=torch.nn.Identity(), show_progress_bar=False)
        logits = torch.as_tensor(own).double().reshape(len(texts), -1)
        return logits.sigmoid() if self.multi_label or logits.shape[1] == 1 else logits.softmax(1)
