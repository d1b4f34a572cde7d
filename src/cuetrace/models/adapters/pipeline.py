"""A transformers pipeline for text classification, or for zero-shot classification."""

from collections.abc import Sequence
from typing import Any

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditOptions
from cuetrace.models.black_box import BlackBox, is_from
from cuetrace.models.model import MODELS
from cuetrace.models.transformers.inspection import name_labels, says_multi_label

_BATCH_ROWS = 16


@MODELS.register
class Pipeline(BlackBox):
    order = 10

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        self._is_zero_shot = is_from(given, "transformers", "ZeroShotClassificationPipeline")
        if not self._is_zero_shot and not is_from(
            given, "transformers", "TextClassificationPipeline"
        ):
            raise InputError(
                f"A {self.name} gives no labels. Pass a text-classification or zero-shot pipeline, "
                "or a function that turns this one's output into labels."
            )
        config, self._length = given.model.config, options.max_length
        self._asking = (self._length,)
        self.name = given.model.name_or_path or self.name
        if not self._is_zero_shot:
            self.name_outputs(name_labels(config, config.num_labels, self.name))
            self.multi_label = self.multi_label or says_multi_label(config, config.num_labels)

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return is_from(given, "transformers", "Pipeline")

    def expect_labels(self, labels: Sequence[str]) -> None:
        """With no --classes, a zero-shot model chooses among the data's labels."""
        self.labels = self.columns = self.labels or tuple(labels)

    def ask(self, texts: list[Any]) -> Any:
        batch = 1 if self.given.tokenizer.pad_token is None else _BATCH_ROWS
        if self._is_zero_shot:
            several = bool(self.multi_label)
            return self.given(texts, list(self.labels), multi_label=several, batch_size=batch)
        rows = [x if isinstance(x, str) else {"text": x[0], "text_pair": x[1]} for x in texts]
        options = {"function_to_apply": "sigmoid"} if self.multi_label else {}
        found = self.given(
            rows, top_k=None, truncation=True, max_length=self._length, batch_size=batch, **options
        )
        numbers = {name: number for number, name in self.given.model.config.id2label.items()}
        return [
            [x["score"] for x in sorted(row, key=lambda x: numbers[x["label"]])] for row in found
        ]
