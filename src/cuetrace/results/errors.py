"""The schema of `errors` in summary.json: each kind of mistake, by its cause."""

from pydantic import BaseModel, ConfigDict

_CONFIG = ConfigDict(frozen=True, allow_inf_nan=False)


class MarkedRow(BaseModel):
    model_config = _CONFIG

    row: int
    """Its place among the data rows of its source, from 0."""
    texts: list[str]
    spans: list[list[tuple[int, int]]]
    """For each text, the characters of the cue, in order. Empty if the cue has no place."""


class WrongRow(MarkedRow):
    cured: bool = False
    """Whether the model gets it right without the cue."""


class ErrorSummary(BaseModel):
    """One cause of one kind of mistake, or with no `cue` the rest of that kind."""

    model_config = _CONFIG

    dataset: str
    label: str
    predicted: str
    rows: int
    """All the wrong rows of this dataset, label and prediction, whatever their cause."""
    cue: str | None
    kind: str | None = None
    field: str | None = None
    members: list[str] = []
    """The words, where several are one cause."""
    explained: int = 0
    """`cured` less `control`. No row counts for two cues."""
    explained_ci: tuple[float, float] | None = None
    held: int = 0
    """The wrong rows that hold the cue. With no cue, those that no cue explains."""
    cured: int = 0
    """Of those, the rows that come right without it."""
    control: float = 0.0
    """And the rows that come right, on average, without as much other text."""
    examples: list[WrongRow] = []
    """Cured rows first. There is a limit for each dataset, and none under --no-examples."""
