"""A function from a list of texts, or of pairs, to probabilities or labels."""

from typing import Any

from cuetrace.core.settings import AuditOptions
from cuetrace.models.black_box import BlackBox, is_from
from cuetrace.models.model import MODELS


@MODELS.register
class Function(BlackBox):
    may_vary = True

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        self.name = getattr(given, "__name__", self.name)

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return callable(given) and not (
            isinstance(given, type) or is_from(given, "torch", "Module")
        )

    def ask(self, texts: list[Any]) -> Any:
        return self.given(texts)
