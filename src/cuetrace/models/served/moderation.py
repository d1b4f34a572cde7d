"""The moderations API: a flag for each text, and a flag and a score for each category."""

from collections.abc import Sequence
from typing import Any

from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Input
from cuetrace.models.answers import following
from cuetrace.models.black_box import BlackBox
from cuetrace.models.served.api import Api, Probability, Reply


class _Result(Reply):
    flagged: bool | None = None
    categories: dict[str, bool | None]
    category_scores: dict[str, Probability | None]


class _Results(Reply):
    results: list[_Result]


class Moderation(Api):
    """The server's own flags are the answers, since each category has a threshold of its own."""

    paths, shapes = ("/v1/moderations", "/moderations"), ("classes",)

    def __init__(self, model: BlackBox, options: AuditOptions) -> None:
        super().__init__(model, options)
        model.picks_label = options.decision_threshold is None

    def request(self, inputs: Sequence[Input]) -> dict[str, Any]:
        return self.named_model | {"input": [text for (text,) in inputs]}

    def read(self, reply: Any) -> list[Any]:
        return list(map(self._row, _Results.model_validate(reply).results))

    def _row(self, result: _Result) -> Any:
        scores = {name: x for name, x in result.category_scores.items() if x is not None}
        flags = [bool(result.categories.get(name)) for name in scores]
        if not self.model.multi_label:
            flags = [any(flags) if result.flagged is None else result.flagged]
            scores = {"flagged": max(scores.values())}
        found = [[*scores.values()]]
        row = following(found, [flags])[0].tolist() if self.model.picks_label else found[0]
        return dict(zip(scores, row, strict=True)) if self.model.multi_label else row
