"""A scan, for the terminal and as a page."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

from rich.console import Group, RenderableType
from rich.text import Text

from cuetrace.core.errors import shorten
from cuetrace.core.wording import and_list, counted
from cuetrace.cues.finder import cue_name
from cuetrace.grading.weights import SUSPECT, weight
from cuetrace.report.answers import Answer
from cuetrace.report.commands import audit_of_scanned
from cuetrace.report.page import render
from cuetrace.report.phrasing import MISSING, audited, masking_note, percent
from cuetrace.report.terminal import answer_text, bullets, plain_view, rendered, safe
from cuetrace.report.wording.cues import comes_from, reason_for_risk, some_members
from cuetrace.results import evidence as e
from cuetrace.results.masking import masked
from cuetrace.results.scan import ScannedCue, ScanSummary

DEFINITION = (
    "A scan lists cues: features of the text that go with one label. It looks at the data alone, "
    "so it cannot tell which of them a model will learn."
)

_MOST_PRINTED = 6
_MOST_NAMED = 4
_LOPSIDED = 2
_MANY_CONFLICTS = 0.01
_NUMBER = re.compile(r"^\d[\d.,]*$")
_IF_LEARNED = e.Edit(rate=0.5, control=0)
_CONTENT_FORMS = ("name", "identity", "listed")

Risk = Literal["likely artefact", "needs review", "lower risk"]

_RISKS: dict[Risk, tuple[str, str, str]] = {
    "likely artefact": (
        "Likely artefacts",
        "These probably come from how the data was collected. A model that learns them can score "
        "well here, and fail on text from another source.",
        "Remove the likely artefacts where that keeps the meaning, or make them equally common "
        "under every label.",
    ),
    "needs review": (
        "Needs review",
        "These go with one label, but may be real content.",
        "Read the rows of each cue that needs review. Do not delete real content. If it should not "
        "decide the label, add rows that have it under the other labels.",
    ),
}


def scan_text(summary: ScanSummary) -> str:
    related, summary, console = _related(summary), masked(summary), plain_view()
    title = Group(safe(f"{_headline(summary)}: {summary.data}", "bold"), Text(DEFINITION))
    cues = [_line(first, summary) for first, *_ in _grouped(summary, related)[:_MOST_PRINTED]]
    details: list[RenderableType] = [bullets("-", cues), bullets("-", _repeats(summary))]
    opening = [answer_text(one, console) for one in _answers(summary, related)]
    blocks = [rendered(title, console), *opening]
    details += [bullets("!", summary.warnings), *map(safe, masking_note(summary))]
    blocks += [rendered(view, console) for view in details]
    return "\n\n".join(filter(None, blocks))


def scan_page(summary: ScanSummary) -> str:
    related, summary = _related(summary), masked(summary)
    cues = [
        {
            "cue": cue,
            "risk": _risk(cue),
            "name": _name(cue, summary),
            "text": _describe(cue),
            "shares": _shares(cue, summary),
            "related_to": _name(first, summary) if n else "",
        }
        for first, *others in _grouped(summary, related)
        for n, cue in enumerate([first, *others])
    ]
    return render(
        "scan.html",
        [],
        summary=summary,
        headline=_headline(summary),
        definition=DEFINITION,
        answers=_answers(summary, related),
        cues=cues,
        repeats=_repeats(summary),
        masking_note=masking_note(summary),
        audited=audited(summary.settings),
    )


def _risk(cue: ScannedCue) -> Risk:
    """By the grade that it would get if it changed half of a model's answers, and by its form."""
    if cue.label is not None and weight([_IF_LEARNED, *cue.evidence]) < SUSPECT:
        return "lower risk"
    form, fit = e.find(cue.evidence, e.Form), e.find(cue.evidence, e.Fit)
    is_metadata = form is not None and form.form not in _CONTENT_FORMS
    is_tacked_on = fit is not None and (fit.weight or 0) > 0
    if is_metadata or is_tacked_on or e.find(cue.evidence, e.Contentless):
        return "likely artefact"
    # "And" can lean to a label beyond chance, and still say next to nothing of any one row.
    marks = e.find(cue.evidence, e.Marks)
    return "lower risk" if marks and marks.own < _LOPSIDED * marks.others else "needs review"


def _shares(cue: ScannedCue, summary: ScanSummary) -> tuple[str, str]:
    """Of its label's rows and of the others. A style or a topic records only the lowest other."""
    if marks := e.find(cue.evidence, e.Marks):
        return percent(marks.own), percent(marks.others)
    if sides := e.find(cue.evidence, e.TwoSides):
        lowest = "as low as " if len(summary.labels) > 2 else ""
        return percent(sides.most), lowest + percent(sides.least)
    return MISSING, MISSING


def _related(summary: ScanSummary) -> list[list[int]]:
    """The cues' places, riskiest first, with those that mostly match the same words together.

    Every number counts as the same word. Masking hides members, so this comes before it.
    """
    words = [Counter[str]() for _ in summary.cues]
    for own, cue in zip(words, summary.cues, strict=True):
        for member in cue.members:
            own[_NUMBER.sub("0", member.text.casefold())] += member.rows

    def overlap(first: int, second: int) -> bool:
        a, b = summary.cues[first], summary.cues[second]
        return (a.label, a.field) == (b.label, b.field) and any(
            2 * sum(rows for word, rows in words[x].items() if word in words[y]) > words[x].total()
            for x, y in ((first, second), (second, first))
        )

    groups = list[list[int]]()
    for n in sorted(range(len(words)), key=lambda n: get_args(Risk).index(_risk(summary.cues[n]))):
        if group := next((one for one in groups if any(overlap(n, x) for x in one)), None):
            group.append(n)
        else:
            groups.append([n])
    return groups


def _grouped(summary: ScanSummary, related: list[list[int]]) -> list[list[ScannedCue]]:
    return [[summary.cues[n] for n in group] for group in related]


def _headline(summary: ScanSummary) -> str:
    if any(_risk(cue) != "lower risk" for cue in summary.cues):
        return "Some features give the label away"
    return "No likely artefact found" if summary.cues else "Nothing stands out"


def _answers(summary: ScanSummary, related: list[list[int]]) -> list[Answer]:
    found, steps = [], []
    for risk, (title, meaning, step) in _RISKS.items():
        if groups := [one for one in _grouped(summary, related) if _risk(one[0]) == risk]:
            points = [_briefly(group, summary) for group in groups[:_MOST_NAMED]]
            if rest := groups[_MOST_NAMED:]:
                names = [_name(group[0], summary) for group in rest]
                points.append(f"Also {and_list(names, _MOST_NAMED)}, which are described below.")
            found.append(Answer(title, meaning, points=points))
            steps.append(step)
    if not found:
        told = (
            "Each cue below looks like part of the task, or the evidence against it is weak."
            if summary.cues
            else "No feature that we search for goes with a label more than chance would have it."
        )
        found.append(Answer("What was found", told))
    if repeats := [*_harmful_repeats(summary)]:
        found.append(Answer("Repeated rows", points=repeats))
    commands = audit_of_scanned(summary.settings.files)
    how = (
        "this command. Replace YOUR_MODEL with your model's folder, or with FILE.py:NAME for a "
        "model called NAME in a Python file."
    )
    steps.append(
        "Once you have trained a model, find out which cues it relies on with "
        + (how if commands else "cuetrace audit.")
    )
    return [*found, Answer("What to do", points=steps, commands=commands)]


def _briefly(group: list[ScannedCue], summary: ScanSummary) -> str:
    cue, name = group[0], _name(group[0], summary)
    told = f"{name[0].upper()}{name[1:]}: "
    if (marks := e.find(cue.evidence, e.Marks)) is None:
        return told + cue.reason
    rows = "answers" if summary.task == "preference" else "rows"
    told += f"in {marks.own:.0%} of “{cue.label}” {rows}, and {marks.others:.0%} of the rest."
    if others := [_name(one, summary) for one in group[1:]]:
        return f"{told} Related: {and_list(others)}."
    # "Links" speaks for itself, and "the first word" does not.
    return told if _risk(cue) == "likely artefact" else f"{told} {some_members(cue, 3)}".strip()


def _name(cue: ScannedCue, summary: ScanSummary) -> str:
    is_pair = len(summary.text) == 2 and summary.task != "preference"
    return cue_name(cue.text, cue.kind, cue.field if is_pair else None)


def _describe(cue: ScannedCue) -> str:
    """Under "lower risk", the signs of a shortcut would read as the reasons for that view."""
    is_lower = _risk(cue) == "lower risk"
    reason = reason_for_risk(cue.evidence, cue.kind, cue.label, [-1]) if is_lower else cue.reason
    return " ".join(filter(None, [reason, some_members(cue), comes_from(cue.origin)]))


def _line(cue: ScannedCue, summary: ScanSummary) -> str:
    texts = [" / ".join(row.texts) for row in cue.examples]
    row = f" One such row: “{texts[0]}”" if texts and shorten(texts[0], 160) == texts[0] else ""
    return f"{_name(cue, summary)} ({_risk(cue)}). {_describe(cue)}{row}"


def _harmful_repeats(summary: ScanSummary) -> Iterator[str]:
    if shared := summary.shared_with_eval:
        yield (
            f"This data also has the text of {counted(shared, 'eval row')}. A model can memorise "
            "such rows, which inflates its eval score, so remove them from one of the two files."
        )
    if summary.conflicting >= _MANY_CONFLICTS * summary.rows:
        yield (
            f"{summary.conflicting:,} rows have the same text as a row with another label. Check "
            "those labels."
        )


def _repeats(summary: ScanSummary) -> list[str]:
    shared = summary.shared_with_eval
    return [
        f"Rows that repeat an earlier text: {summary.duplicates:,} of {summary.rows:,}.",
        f"Rows whose text also appears with another label: {summary.conflicting:,}.",
        "To check for overlap with your eval data, scan again with --eval."
        if shared is None
        else f"Eval rows that are also in this data: {shared:,}.",
    ]
