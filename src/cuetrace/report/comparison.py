"""A comparison of audits, for the terminal."""

from rich.console import Group
from rich.text import Text

from cuetrace.cues.finder import cue_name
from cuetrace.report.phrasing import MISSING, percent
from cuetrace.report.rates import worst_changes
from cuetrace.report.terminal import bullets, safe, table
from cuetrace.results.comparison import Comparison, Score
from cuetrace.results.masking import masked
from cuetrace.results.rates import RATE_NAMES

_MEASURES = {
    "edit": "flips",
    "wrong_way": "misleads",
    "swap": "accuracy",
    "order": "flips",
    "graft": "flips",
    "sides": "misleads",
}
_HOW_TO_READ = (
    "Differences are in percentage points, with 95% confidence intervals. One marked * compares "
    "different rows, and the others the same rows."
)
_ON_CUES = (
    " A cue's line is the share of predictions that it sways. Its difference uses only the rows "
    "that count for both models, so it may not equal the gap between the columns. A repair has "
    "worked if a shortcut's line falls, while accuracy and the expected cues stay level."
)


def comparison_text(comparison: Comparison) -> Group:
    comparison = masked(comparison)
    letters = [f"#{number}" for number in range(1, len(comparison.audits) + 1)]
    audits = [
        [letter, audit.path, audit.checkpoint, audit.verdict or MISSING]
        for letter, audit in zip(letters, comparison.audits, strict=True)
    ]
    rows, rates = [], worst_changes(comparison.rates)
    for one in comparison.accuracy:
        rows.append((f"{one.dataset} accuracy", one.scores))
        rows += [
            (f"  {RATE_NAMES[x.rate]} of {x.label}", x.scores)
            for x in rates
            if x.dataset == one.dataset
        ]
    how_to_read = _HOW_TO_READ + (_ON_CUES if comparison.cues else "")
    if len(rates) < len(comparison.rates):
        how_to_read += " Only the rates that worsened most are shown; --json has them all."
    names_field = len({cue.field for cue in comparison.cues}) > 1
    for cue in comparison.cues:
        name = cue_name(cue.text, cue.kind, cue.field if names_field else None)
        target = "" if cue.label is None else f" to {cue.label}"
        rows.append((f"{name} {_MEASURES[cue.test]}{target} ({cue.grade})", cue.scores))
    # One table for each later audit, since two sets of intervals do not fit 80 columns.
    tables = [
        table(
            ["", "#1", letter, f"{letter} - #1"],
            [[name, *_cells(scores[0], scores[place])] for name, scores in rows],
        )
        for place, letter in enumerate(letters[1:], 1)
    ]
    return Group(
        table(["", "audit", "checkpoint", "verdict"], audits, left=4),
        Text(),
        *(part for one in tables for part in (one, Text())),
        safe(how_to_read),
        bullets("Worse:", comparison.worse),
        bullets("Not checked:", comparison.unchecked),
        bullets("!", comparison.warnings),
    )


def _cells(first: Score, later: Score) -> list[str]:
    gap = MISSING
    if later.difference is not None and later.difference_ci is not None:
        low, high = later.difference_ci
        gap = f"{100 * later.difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
        gap += "" if later.paired else "*"
    return [percent(first.value, 1), percent(later.value, 1), gap]
