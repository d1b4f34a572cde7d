"""The report's charts. One spec serves the page and the figure files."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from cuetrace.core.errors import shorten
from cuetrace.core.wording import BLANK
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.report.figures.drawing import (
    COLOURS,
    GREY,
    MOST_SERIES,
    Figure,
    Row,
    dots,
    lines,
    point,
)
from cuetrace.report.figures.layer_charts import layer_figures, patching_figures
from cuetrace.report.phrasing import name_of, worth_showing
from cuetrace.report.wording.grades import NO_EFFECT, SOME_EFFECT, shown_grade
from cuetrace.results.summary import CueSummary, Summary
from cuetrace.trials.trial import FOLLOW_MARGIN

_GRADE_COLOURS = {
    "shortcut": COLOURS[1],
    "suspect": COLOURS[4],
    "overused": COLOURS[4],
    "unjudged": COLOURS[3],
    "expected": COLOURS[0],
    SOME_EFFECT: COLOURS[2],
    NO_EFFECT: COLOURS[2],
    "control": GREY,
    "threshold": COLOURS[5],
}
_SHAPES = {
    "suspect": "triangle-up",
    "overused": "triangle-down",
    "unjudged": "triangle-left",
    "expected": "triangle-right",
    SOME_EFFECT: "square",
    NO_EFFECT: "M-1.2,-.5H1.2V.5H-1.2Z",  # a flat bar: the named shapes are taken, or too thin
    "control": "cross",
    "threshold": "diamond",
}
_MOST_TRACKED = 4
_MOST_MARKED = 2
_MOST_GROUPS = 40


def figures(summary: Summary) -> list[Figure]:
    return [
        *_cues(summary),
        *_groups(summary),
        *_timeline(summary),
        *patching_figures(summary),
        *layer_figures(summary),
    ]


def _cues(summary: Summary) -> Iterator[Figure]:
    rows = []
    for cue in summary.cues:
        if cue.strength is not None:
            name = name_of(cue, summary) + ("" if cue.label is None else f" → {cue.label}")
            rows.append(point(name, shown_grade(cue), cue.strength, cue.strength_ci))
            rows.append(point(name, "control", cue.control, cue.control_ci))
            most = summary.option("max_override") if cue.test in ("edit", "graft") else None
            rows.append(point(name, "threshold", _threshold(cue) if most is None else most, None))
    if rows:
        series = [name for name in _GRADE_COLOURS if any(row["series"] == name for row in rows)]
        colours = [_GRADE_COLOURS[name] for name in series]
        shapes = [_SHAPES.get(name, "circle") for name in series]
        yield Figure(
            "cues",
            "cues",
            "Every cue that was tested",
            "The coloured line is a cue's effect, with its 95% confidence interval. Grey is the "
            "control, such as adding ordinary words. We say that the model relies on a cue if "
            "its whole line is to the right of the threshold mark. That mark is "
            f"{100 * FOLLOW_MARGIN:.0f} points above the control, plus an allowance for sampling "
            "error. A cue's card says if another rule decided its grade.",
            dots(
                rows, "Share of rows that move to the cue's label", series, colours, shapes=shapes
            ),
        )


def _threshold(cue: CueSummary) -> float:
    """Where the low end of its interval would have to be for the model to follow it."""
    if not (cue.strength_ci and cue.control_ci):
        return min((cue.control or 0) + FOLLOW_MARGIN, 1)
    strength = Estimate(cue.strength or 0, *cue.strength_ci)
    lead = difference(strength, Estimate(cue.control or 0, *cue.control_ci))
    return min(strength.low + FOLLOW_MARGIN - lead.low, 1)


def _groups(summary: Summary) -> Iterator[Figure]:
    groups = summary.final_groups
    for number, key in enumerate(dict.fromkeys((g.dataset, g.column) for g in groups), 1):
        cells = [g for g in groups if (g.dataset, g.column) == key and g.label is not None]
        if len({g.label for g in cells}) > MOST_SERIES and key[1] is not None:
            cells = [g for g in groups if (g.dataset, g.column) == key and g.label is None]
        cells = sorted(cells, key=lambda group: group.accuracy)[:_MOST_GROUPS]
        rows = [
            point(
                g.label if g.column is None else g.value or BLANK,
                "all rows" if g.column is None else g.label or "all rows",
                g.accuracy,
                g.accuracy_ci,
            )
            for g in cells
        ]
        yield Figure(
            f"groups-{number}",
            "groups",
            f"{key[0]}, by {key[1] or 'label'}",
            "Accuracy on each group of rows, worst first. If it is high for one label and low for "
            "another, the model tends to give those rows the same label whatever they say.",
            dots(rows, "Accuracy", sorted({row["series"] for row in rows}), COLOURS),
        )


def _timeline(summary: Summary) -> Iterator[Figure]:
    checkpoints, found = summary.checkpoints, summary.stabilization
    if len(checkpoints) < 2:
        return
    draw = partial(
        lines, x_title="Step", x_domain=(checkpoints[0].step or 0, checkpoints[-1].step or 0)
    )
    flagged = [cue for cue in summary.cues if cue.flagged and cue.onset_step is not None]
    onsets = [
        (f"{shorten(name_of(cue, summary), 24)} learned by here", cue.onset_step or 0)
        for cue in flagged[:_MOST_MARKED]
    ]
    yield from _cue_timeline(summary, partial(draw, rules=onsets))
    accuracy = [
        point(c.step, name, c.accuracy[name], c.accuracy_ci[name])
        for name in checkpoints[-1].accuracy
        for c in checkpoints
    ]
    if accuracy:
        yield Figure(
            "accuracy",
            "timeline",
            "Accuracy",
            "Bands are 95% confidence intervals. Learning a shortcut can raise accuracy too.",
            draw(accuracy, y_title="Accuracy", from_zero=False, rules=onsets),
        )
    if any(c.drift is not None for c in checkpoints):
        marks = {"RSP": found.rsp_step, "settled": found.settled_step}
        rules = [(label, step) for label, step in marks.items() if step is not None]
        drift = [point(c.step, "all rows", c.drift, c.drift_ci) for c in checkpoints]
        drift += _window_means(summary)
        if len(checkpoints[-1].labels) < MOST_SERIES - 1:
            drift += [point(c.step, x.label, x.drift, None) for c in checkpoints for x in c.labels]
        level = None if found.threshold is None else ("threshold", found.threshold)
        yield Figure(
            "drift",
            "drift",
            "Explanation drift",
            "How much the words that matter changed since the checkpoint before. Low drift means "
            "that the model's reasons have stopped changing, not that they are good.",
            draw(drift, y_title="Drift", y_format=".2f", rules=rules, level=level),
        )
    if rates := [
        point(c.step, "", c.learning_rate, None) for c in checkpoints if c.learning_rate is not None
    ]:
        yield Figure(
            "learning-rate",
            "drift",
            "Learning rate",
            "If drift falls only as this does, the schedule could be the cause.",
            draw(rates, y_title="Rate", y_format=".1~e", height=70),
        )


def _window_means(summary: Summary) -> list[Row]:
    """What the RSP's rule holds against the threshold."""
    window, later = summary.option("window") or 2, summary.checkpoints[1:]
    drifts = [c.drift for c in later if c.drift is not None]
    starts = range(len(drifts) - window + 1) if len(drifts) == len(later) and window > 1 else ()
    name = f"mean of {window}, from here"
    return [point(later[at].step, name, fmean(drifts[at : at + window]), None) for at in starts]


def _cue_timeline(summary: Summary, draw: partial[object]) -> Iterator[Figure]:
    cues = [cue for cue in worth_showing(summary) if len(cue.timeline) > 1]
    cues = [c for i, c in enumerate(cues) if i < _MOST_TRACKED or c.named][:MOST_SERIES]
    points = [(name_of(cue, summary), one) for cue in cues for one in cue.timeline]
    if any(p.strength is not None for _, p in points):
        yield Figure(
            "cue-strength",
            "timeline",
            "How much it relies on each cue",
            "The share of rows that move to the cue's label. A dashed line marks the first "
            "checkpoint from which the model relies on it.",
            draw(
                [point(p.step, name, p.strength, p.strength_ci) for name, p in points],
                y_title="Moved",
            ),
        )
    if any(p.mass is not None for _, p in points):
        yield Figure(
            "cue-mass",
            "drift",
            "Attribution on each cue (spur mass)",
            "The share of gradient attribution that falls on the cue, in rows that have it. A "
            "model can rely on a cue even when this is small.",
            draw([point(p.step, name, p.mass, p.mass_ci) for name, p in points], y_title="Share"),
        )
