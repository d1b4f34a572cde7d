"""The schema of a fix's summary.json. Each pair of scores is before, and then after."""

from typing import Any, Literal

from cuetrace.core.types import Grade, Verdict
from cuetrace.results.comparison import ComparedRate, Score
from cuetrace.results.summary import GroupSummary, Record

Outcome = Literal["fixed", "failed", "too_costly", "unchecked", "not_trained"]
Method = Literal["data", "head", "own"]
"""Trained again on repaired rows, given a new last layer, or brought by the user."""
CheckCode = Literal["cues", "findings", "cost", "rates", "challenges"]
Pair = tuple[Score, Score]

MOST_COST = 0.02
# Two seeds of one recipe differ more on a challenge set than on the eval data.
MOST_CHALLENGE_COST = 0.05


class Change(Record):
    row: int
    """Its place among the repaired rows, from 0."""
    label: str
    before: list[str]
    """Empty for a new row."""
    after: list[str]


class Preview(Record):
    lines: list[str]
    examples: list[Change]


class FixedCue(Record):
    text: str
    kind: str
    label: str | None
    grade: Grade = "shortcut"
    measure: str = "edit"
    """The cue's test, or `overuse`: the other labels' rows that hold it and get its label."""
    reliance: Pair
    control: float | None = None
    """The new model's, under a harmless edit or on rows without the cue."""
    turned: Pair
    win_rate: Pair = (Score(), Score())
    """For a reward model, how often an answer with the cue beats itself without it."""
    still_followed: bool
    flagged_again: bool = False
    shifts_scores: bool = False


class OtherCue(Record):
    """A cue that was not repaired, and that either audit flags."""

    text: str
    kind: str
    label: str | None
    grade: Grade
    reliance: Pair = (Score(), Score())


class Attempt(Record):
    method: Method
    how: str
    seconds: float
    without_cues: float | None
    turned: float | None
    """Both are accuracies on rows that neither chose its settings nor trained it."""
    kept: bool = False


class Check(Record):
    code: CheckCode
    passed: bool | None
    """None if it could not be made."""
    details: list[str]


class FixSummary(Record):
    outcome: Outcome
    run: str
    task: str | None = None
    reasons: list[str]
    checks: list[Check] = []
    repair: list[str]
    examples: list[Change] = []
    method: Method | None = None
    attempts: list[Attempt] = []
    model: str | None = None
    training: dict[str, Any] = {}
    guessed: list[str] = []
    verdicts: tuple[Verdict | None, Verdict | None] | None = None
    collapsed_to: str | None = None
    """The label, if the new model gives the same one to almost every row."""
    cues: list[FixedCue] = []
    ordinary: Pair | None = None
    """Balanced accuracy on eval rows where the repaired cues give no help."""
    ordinary_rows: int = 0
    usual: Pair | None = None
    """Balanced accuracy on eval rows as they are."""
    usual_rows: int = 0
    challenges: dict[str, Pair] = {}
    margins: dict[str, float] = {}
    """By dataset, the accuracy that may be lost."""
    rates: list[ComparedRate] = []
    """On rows where the repaired cues give no help."""
    new_cues: list[OtherCue] = []
    """Those that only the new audit flags, unless the first model followed them as much."""
    worse_cues: list[OtherCue] = []
    """Those that the first audit flags, and that the new model follows reliably more."""
    other_cues: list[OtherCue] = []
    """The rest of the flagged ones."""
    new_failures: list[str] = []
    """The challenge groups on which only the new model is worse than chance."""
    old_failures: list[GroupSummary] = []
    """Those on which both are, with the new model's scores."""
    commands: list[str] = []

    @property
    def worse_challenges(self) -> dict[str, Pair]:
        return {
            name: pair
            for name, pair in self.challenges.items()
            if _holds(pair, self.margins.get(name, MOST_CHALLENGE_COST)) is False
        }

    def passes(self) -> dict[CheckCode, bool | None]:
        """Each condition of a fix that applies: whether it is met, or None if that is unknown."""
        assert self.verdicts and self.ordinary
        is_followed = self.collapsed_to is not None or any(x.still_followed for x in self.cues)
        is_tested = all(cue.reliance[1].value is not None for cue in self.cues)
        # A shortcut that only repeats a repaired cue counts against the first check alone.
        has_other = self.verdicts[1] == "shortcut" and not any(x.flagged_again for x in self.cues)
        is_new = self.new_cues or self.worse_cues or self.new_failures
        found: dict[CheckCode, bool | None] = {
            "cues": False if is_followed else is_tested or None,
            "findings": not (is_new or has_other or self.verdicts[1] is None),
            "cost": _holds(self.ordinary, self.margins.get("eval", MOST_COST)),
        }
        if self.rates:
            found["rates"] = not any(rate.worse for rate in self.rates)
        if self.challenges:
            is_scored = all(after.difference_ci for _, after in self.challenges.values())
            found["challenges"] = False if self.worse_challenges else is_scored or None
        return found

    def judge(self) -> Outcome:
        """The outcome of a fix that has a model. It is `fixed` only if every check passed."""
        passes = self.passes()
        if False in (passes["cues"], passes["findings"]):
            return "failed"
        if False in passes.values():
            return "too_costly"
        return "unchecked" if None in passes.values() else "fixed"


def _holds(pair: Pair, margin: float) -> bool | None:
    """A fall past the margin that could be chance is neither a pass nor a fault."""
    change, interval = pair[1].difference, pair[1].difference_ci
    if change is None or interval is None:
        return None
    return True if change >= -margin else False if interval[1] < 0 else None
