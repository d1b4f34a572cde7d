"""A transformers pipeline for text classification, or for zero-shot classification."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Bools, Floats
from cuetrace.models.black_box import BlackBox, is_from, is_not_top
from cuetrace.models.model import MODELS
from cuetrace.models.passes.checks import CHECK_TEXTS, FAULTS
from cuetrace.models.restoring import borrowed
from cuetrace.models.transformers.encoding import Encoder
from cuetrace.models.transformers.inspection import name_labels, says_multi_label
from cuetrace.models.transformers.lengths import NO_LIMIT, hard_limit

_BATCH_ROWS = 16


@MODELS.register
class Pipeline(BlackBox):
    """The settings that it was built with hold, unless an option of the audit says otherwise."""

    refits = "head"

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        self._is_zero_shot = is_from(given, "transformers", "ZeroShotClassificationPipeline")
        if not (self._is_zero_shot or is_from(given, "transformers", "TextClassificationPipeline")):
            raise InputError(
                f"A {self.name} gives no labels. Pass a text-classification or zero-shot pipeline, "
                "or a function that turns this one's output into labels."
            )
        self.name, config = given.model.name_or_path or self.name, given.model.config
        settings = given._preprocess_params | given._postprocess_params
        self._cut = self._truncation(settings, options.max_length)
        self._asking, self.picks_label = (self._cut,), config.num_labels > 1
        if self._is_zero_shot:
            self.name_outputs(settings.get("candidate_labels", ()))
            self.multi_label = self.multi_label or settings.get("multi_label")
            self._candidates = tuple(settings.get("candidate_labels", ()))
            return
        self.name_outputs(name_labels(config, config.num_labels, self.name))
        function = getattr(settings.get("function_to_apply"), "value", None)
        if function in ("sigmoid", "softmax"):
            self.multi_label = self.multi_label or (function == "sigmoid" and config.num_labels > 1)
        else:
            self.multi_label = self.multi_label or says_multi_label(config, config.num_labels)
        if self._cut:  # so that an edit is put where the model reads it
            strategy = self._cut["truncation"]
            pair_cut = strategy if strategy in ("only_first", "only_second") else "longest_first"
            self.encoder = Encoder(
                given.tokenizer, self._cut["max_length"], options.preprocess, pair_cut
            )

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return is_from(given, "transformers", "Pipeline")

    def _truncation(self, settings: dict[str, Any], asked: int | None) -> dict[str, Any]:
        """Where it cuts a text. If it cuts none, only those are cut that it would fail on."""
        is_implied = "max_length" in settings and not settings.get("padding")
        strategy = settings.get("truncation", self._is_zero_shot or is_implied)
        length = hard_limit(self.given.model)
        if strategy not in (False, None, "do_not_truncate"):
            stated = settings.get("max_length") or self.given.tokenizer.model_max_length
            length = min(length, stated)
        else:
            strategy = True
        length = asked or length
        return {"truncation": strategy, "max_length": length} if length < NO_LIMIT else {}

    def expect_labels(self, labels: Sequence[str]) -> None:
        """With no candidates and no --classes, a zero-shot model chooses among the data's."""
        if not self.labels:
            self.labels = self.columns = tuple(labels)

    def ask(self, texts: list[Any]) -> Any:
        return self._probabilities(texts, self._batch_rows)

    def differs_as_served(self, texts: list[Any], scores: Floats) -> Bools:
        if len(self._outputs) == 1:  # its one label is always the top one
            return super().differs_as_served(texts, scores)
        answers = self._call(texts, batch_size=1)
        served = [row[0] if isinstance(row, list) else row for row in answers]
        tops = [row["labels"][0] if self._is_zero_shot else row["label"] for row in served]
        names = dict(zip(self._outputs, self.columns or self.labels, strict=True))
        return is_not_top(scores, [self.labels.index(names[x]) if x in names else -1 for x in tops])

    @property
    def _outputs(self) -> Sequence[str]:
        """The pipeline's names for the columns."""
        if self._is_zero_shot:
            return self._candidates or self.columns or self.labels
        return [name for _, name in sorted(self.given.model.config.id2label.items())]

    @cached_property
    def _batch_rows(self) -> int:
        """Padding can fail, or shift a decoder's positions. A cap leaves no calls to find out."""
        if self._is_capped:
            return 1
        texts = [text for (text,) in CHECK_TEXTS]
        try:
            alone, together = (self._probabilities(texts, rows) for rows in (1, _BATCH_ROWS))
        except FAULTS:
            return 1
        rounding = max(1e-5, 2 * torch.finfo(self.given.model.dtype).eps)
        return _BATCH_ROWS if np.allclose(alone, together, rtol=0, atol=rounding) else 1

    def _probabilities(self, texts: list[Any], batch_size: int) -> list[list[float]]:
        if self._is_zero_shot:
            found = self._call(texts, batch_size=batch_size, multi_label=bool(self.multi_label))
            rows = [dict(zip(row["labels"], row["scores"], strict=True)) for row in found]
        else:
            function = "sigmoid" if self.multi_label or len(self._outputs) == 1 else "softmax"
            found = self._call(texts, batch_size=batch_size, top_k=None, function_to_apply=function)
            rows = [{one["label"]: one["score"] for one in row} for row in found]
        return [[row[name] for name in self._outputs] for row in rows]

    def _call(self, texts: list[Any], **settings: Any) -> Any:
        tokenizer = self.given.tokenizer
        with borrowed(tokenizer, self.given, self.given.model):
            if self._is_zero_shot:  # it takes no length, and cuts at the tokenizer's
                tokenizer.model_max_length = self._cut.get("max_length", tokenizer.model_max_length)
                return self.given(texts, candidate_labels=list(self._outputs), **settings)
            rows = [x if isinstance(x, str) else {"text": x[0], "text_pair": x[1]} for x in texts]
            return self.given(rows, **self._cut, **settings)
