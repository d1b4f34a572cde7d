from rich.console import Console

from cuetrace.report.comparison import comparison_text
from cuetrace.report.terminal import rendered
from cuetrace.results.comparison import (
    ComparedAccuracy,
    ComparedAudit,
    ComparedCue,
    Comparison,
    Score,
)


def test_each_later_audit_is_set_against_the_first_on_lines_that_fit_80_columns():
    scores = [
        Score(value=0.71),
        Score(value=0.13, difference=-0.58, difference_ci=(-0.66, -0.5), paired=True),
        Score(value=0.4, difference=-0.31, difference_ci=(-0.42, -0.2)),
    ]
    cue = {"kind": "phrase", "field": "text", "label": "neg", "test": "edit", "grade": "shortcut"}
    comparison = Comparison(
        audits=[ComparedAudit(path=path, checkpoint="last", verdict=None) for path in "abc"],
        accuracy=[ComparedAccuracy(dataset="eval", scores=scores)],
        cues=[ComparedCue(text="horror", scores=scores, **cue)],
        warnings=[],
    )
    text = rendered(comparison_text(comparison), Console(width=80, color_system=None))
    assert [" ".join(line.split()) for line in text.splitlines() if "horror" in line] == [
        "“horror” flips to neg (shortcut) 71.0% 13.0% -58.0 (-66.0 to -50.0)",
        "“horror” flips to neg (shortcut) 71.0% 40.0% -31.0 (-42.0 to -20.0)*",
    ]
