"""The schema of `cuetrace compare --json`."""

from cuetrace.core.types import Grade, Test, Verdict
from cuetrace.results.rates import Rate
from cuetrace.results.summary import Interval, Record


class ComparedAudit(Record):
    path: str
    checkpoint: str
    verdict: Verdict | None


class Score(Record):
    """One audit's result. The difference is from the first audit's."""

    value: float | None = None
    value_ci: Interval | None = None
    difference: float | None = None
    difference_ci: Interval | None = None
    paired: bool = False


class ComparedAccuracy(Record):
    dataset: str
    scores: list[Score]


class ComparedRate(Record):
    dataset: str
    label: str
    rate: Rate
    mirror: str | None = None
    """Of two labels the other one, whose other rate is one minus this."""
    scores: list[Score]
    margin: float | None = None
    worse: bool = False
    """Whether the last score is reliably worse than the first, and by more than the margin."""

    @property
    def loss(self) -> float | None:
        change = self.scores[-1].difference
        return change if change is None or self.rate == "fpr" else -change


class ComparedCue(Record):
    text: str
    kind: str
    field: str
    label: str | None
    test: Test
    grade: Grade
    """From the first audit that lists it."""
    scores: list[Score]


class Comparison(Record):
    audits: list[ComparedAudit]
    accuracy: list[ComparedAccuracy]
    rates: list[ComparedRate] = []
    cues: list[ComparedCue]
    warnings: list[str]
    worse: list[str] = []
    """The ways in which the last audit is reliably worse than the first."""
    unchecked: list[str] = []
    """The ways in which it could be worse that could not be checked."""
