"""The schema of `abstentions` in summary.json: the texts that a model gave no answer for."""

from pydantic import BaseModel, ConfigDict


class Unanswered(BaseModel):
    model_config = ConfigDict(frozen=True)

    row: int | None
    texts: list[str]
    reason: str
    detail: str
    """What came in the place of an answer."""


class AbstentionSummary(BaseModel):
    model_config = ConfigDict(frozen=True)

    dataset: str | None
    """None for the texts that are no scored rows, most of which are edits."""
    count: int
    asked: int
    reasons: dict[str, int]
    labels: dict[str, tuple[int, int]] = {}
    """Each label's rows with no answer, and all its rows that were asked."""
    rows: list[int] = []
    """Their places among the data rows of the source, from 0."""
    examples: list[Unanswered] = []
