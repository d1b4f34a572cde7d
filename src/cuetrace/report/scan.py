"""A scan, for the terminal and as a page."""

from typing import Literal, get_args

from rich.console import Group, RenderableType
from rich.text import Text

from cuetrace.core.errors import shorten
from cuetrace.core.wording import and_list
from cuetrace.cues.finder import cue_name
from cuetrace.grading.weights import SUSPECT, weight
from cuetrace.report.answers import Answer
from cuetrace.report.commands import audit_of_scanned
from cuetrace.report.page import render
from cuetrace.report.phrasing import audited, masking_note
from cuetrace.report.terminal import answer_text, bullets, plain_view, rendered, safe
from cuetrace.report.wording.cues import comes_from, some_members
from cuetrace.results import evidence as e
from cuetrace.results.masking import masked
from cuetrace.results.scan import ScannedCue, ScanSummary

DEFINITION = (
    "A scan lists cues: features of the text that go with one label. It looks at the data alone, "
    "so it cannot tell which of them a model will learn."
)

_MOST_PRINTED = 6
_MOST_NAMED = 5
_LOPSIDED = 2
_IF_LEARNED = e.Edit(rate=0.5, control=0)
_CONTENT_FORMS = ("name", "identity", "listed")

Risk = Literal["likely artefact", "needs review", "lower risk"]


def scan_text(summary: ScanSummary) -> str:
    summary, console = masked(summary), plain_view()
    title = Group(safe(f"{_headline(summary)}: {summary.data}", "bold"), Text(DEFINITION))
    cues = [_line(cue, summary) for cue in _by_risk(summary)[:_MOST_PRINTED]]
    details: list[RenderableType] = [bullets("-", cues), bullets("-", _repeats(summary))]
    blocks = [rendered(title, console), *(answer_text(one, console) for one in _answers(summary))]
    details += [bullets("!", summary.warnings), *map(safe, masking_note(summary))]
    blocks += [rendered(view, console) for view in details]
    return "\n\n".join(filter(None, blocks))


def scan_page(summary: ScanSummary) -> str:
    summary = masked(summary)
    return render(
        "scan.html",
        [],
        summary=summary,
        headline=_headline(summary),
        definition=DEFINITION,
        answers=_answers(summary),
        cues=[(cue, _risk(cue), _name(cue, summary), _describe(cue)) for cue in _by_risk(summary)],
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


def _by_risk(summary: ScanSummary) -> list[ScannedCue]:
    return sorted(summary.cues, key=lambda cue: get_args(Risk).index(_risk(cue)))


def _headline(summary: ScanSummary) -> str:
    if any(_risk(cue) != "lower risk" for cue in summary.cues):
        return "Some features give the label away"
    return "No likely artefact found" if summary.cues else "Nothing stands out"


def _answers(summary: ScanSummary) -> list[Answer]:
    def named(risk: Risk) -> list[str]:
        return [*dict.fromkeys(_name(cue, summary) for cue in summary.cues if _risk(cue) == risk)]

    found, steps = [], []
    if names := named("likely artefact"):
        found.append(
            f"Likely artefacts of how the data was collected: {and_list(names, _MOST_NAMED)}. A "
            "model that learns these can score well here, and fail on text from another source."
        )
        steps.append(
            "Remove the likely artefacts from the text, or make them equally common under every "
            "label."
        )
    if names := named("needs review"):
        found.append(f"Needs review, as it may be real content: {and_list(names, _MOST_NAMED)}.")
        steps.append(
            "Read the rows of each cue that needs review. Do not delete real content. If it should "
            "not decide the label, add rows that have it under the other labels."
        )
    if not found:
        found.append(
            "Each cue below looks like part of the task, or the evidence against it is weak."
            if summary.cues
            else "No feature that we search for goes with a label more than chance would have it."
        )
    commands = audit_of_scanned(summary.settings.files)
    how = (
        "this command. Replace YOUR_MODEL with your model's folder, or with FILE.py:NAME for a "
        "model called NAME in a Python file."
    )
    steps.append(
        "Once you have trained a model, find out which cues it relies on with "
        + (how if commands else "cuetrace audit.")
    )
    return [
        Answer("What was found", points=found),
        Answer("What to do", points=steps, commands=commands),
    ]


def _name(cue: ScannedCue, summary: ScanSummary) -> str:
    is_pair = len(summary.text) == 2 and summary.task != "preference"
    return cue_name(cue.text, cue.kind, cue.field if is_pair else None)


def _describe(cue: ScannedCue) -> str:
    return " ".join(filter(None, [cue.reason, some_members(cue), comes_from(cue.origin)]))


def _line(cue: ScannedCue, summary: ScanSummary) -> str:
    texts = [" / ".join(row.texts) for row in cue.examples]
    row = f" One such row: “{texts[0]}”" if texts and shorten(texts[0], 160) == texts[0] else ""
    return f"{_name(cue, summary)} ({_risk(cue)}). {_describe(cue)}{row}"


def _repeats(summary: ScanSummary) -> list[str]:
    shared = summary.shared_with_eval
    return [
        f"Rows that repeat an earlier text: {summary.duplicates:,} of {summary.rows:,}.",
        f"Rows whose text also appears with another label: {summary.conflicting:,}.",
        "To check for overlap with your eval data, scan again with --eval."
        if shared is None
        else f"Eval rows that are also in this data: {shared:,}.",
    ]
