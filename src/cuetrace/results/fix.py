"""The schema of a fix's summary.json. Each pair of scores is before, and then after."""

from typing import Any, Literal

from cuetrace.core.cue import Grade, Verdict
from cuetrace.results.comparison import Score
from cuetrace.results.summary import Record

Outcome = Literal["fixed", "failed", "too_costly", "not_trained"]
Pair = tuple[Score, Score]


class FixedCue(Record):
    text: str
    kind: str
    label: str | None
    reliance: Pair
    turned: Pair
    still_followed: bool


class NewCue(Record):
    text: str
    kind: str
    label: str | None
    grade: Grade


class FixSummary(Record):
    outcome: Outcome
    run: str
    reasons: list[str]
    repair: list[str]
    model: str | None = None
    training: dict[str, Any] = {}
    guessed: list[str] = []
    verdicts: tuple[Verdict | None, Verdict | None] | None = None
    cues: list[FixedCue] = []
    ordinary: Pair | None = None
    """Balanced accuracy on the eval rows with the repaired cues taken out."""
    usual: Pair | None = None
    new_cues: list[NewCue] = []
    commands: list[str] = []
