"""The schema of a fix's summary.json. Each pair of scores is before, and then after."""

from typing import Any, Literal

from cuetrace.core.types import Grade, Verdict
from cuetrace.results.comparison import ComparedRate, Score
from cuetrace.results.summary import Record

Outcome = Literal["fixed", "failed", "too_costly", "unchecked", "not_trained"]
Pair = tuple[Score, Score]

MOST_COST = 0.02
# Two seeds of one recipe differ more on a challenge set than on the eval data.
MOST_CHALLENGE_COST = 0.05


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
    collapsed_to: str | None = None
    """The label, if the new model gives the same one to almost every row."""
    cues: list[FixedCue] = []
    ordinary: Pair | None = None
    """Balanced accuracy on eval rows without the repaired cues."""
    ordinary_rows: int = 0
    usual: Pair | None = None
    """Balanced accuracy on eval rows as they are."""
    usual_rows: int = 0
    challenges: dict[str, Pair] = {}
    margins: dict[str, float] = {}
    """By dataset, the accuracy that may be lost."""
    rates: list[ComparedRate] = []
    """On rows without the repaired cues."""
    new_cues: list[NewCue] = []
    new_failures: list[str] = []
    """The challenge groups on which only the new model is worse than chance."""
    commands: list[str] = []

    @property
    def worse_challenges(self) -> dict[str, Pair]:
        return {
            name: pair
            for name, pair in self.challenges.items()
            if _fell(pair, self.margins.get(name, MOST_CHALLENGE_COST))
        }

    def judge(self) -> Outcome:
        """The outcome of a fix that trained a model. It is `fixed` only if every check ran."""
        assert self.verdicts and self.ordinary
        if (
            self.collapsed_to is not None
            or self.verdicts[1] in ("shortcut", None)
            or any(cue.still_followed for cue in self.cues)
            or self.new_cues
            or self.new_failures
        ):
            return "failed"
        if (
            _fell(self.ordinary, self.margins.get("eval", MOST_COST))
            or self.worse_challenges
            or any(rate.worse for rate in self.rates)
        ):
            return "too_costly"
        costs = [self.ordinary, *self.challenges.values()]
        if any(after.difference_ci is None for _, after in costs) or any(
            cue.reliance[1].value is None for cue in self.cues
        ):
            return "unchecked"
        return "fixed"


def _fell(pair: Pair, margin: float) -> bool:
    change, interval = pair[1].difference, pair[1].difference_ci
    return change is not None and interval is not None and change < -margin and interval[1] < 0
