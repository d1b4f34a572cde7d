"""A scan, for the terminal and as a page."""

from rich.console import Group, RenderableType
from rich.text import Text

from cuetrace.core.errors import shorten
from cuetrace.core.wording import and_list, counted
from cuetrace.cues.finder import cue_name
from cuetrace.grading.weights import SUSPECT, weight
from cuetrace.report.answers import Answer
from cuetrace.report.commands import audit_of_scanned
from cuetrace.report.page import render
from cuetrace.report.phrasing import audited, masking_note
from cuetrace.report.terminal import answer_text, bullets, plain_view, rendered, safe
from cuetrace.report.wording.cues import comes_from, some_members
from cuetrace.results.evidence import Edit
from cuetrace.results.masking import masked
from cuetrace.results.scan import ScannedCue, ScanSummary

DEFINITION = (
    "A scan lists cues: features of the text that go with one label. It looks at the data alone, "
    "so it cannot tell which of them a model will learn."
)

_MOST_PRINTED = 6
_MOST_NAMED = 4
_IF_LEARNED = Edit(rate=0.5, control=0)


def scan_text(summary: ScanSummary) -> str:
    summary, console = masked(summary), plain_view()
    title = Group(safe(f"{_headline(summary)}: {summary.data}", "bold"), Text(DEFINITION))
    cues = [_line(cue, summary) for cue in summary.cues[:_MOST_PRINTED]]
    details: list[RenderableType] = [bullets("-", cues), bullets("-", _repeats(summary))]
    blocks = [rendered(title, console), *(answer_text(one, console) for one in _answers(summary))]
    blocks += [rendered(view, console) for view in (*details, bullets("!", summary.warnings))]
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
        cues=[(cue, _is_risky(cue), _name(cue, summary), _describe(cue)) for cue in summary.cues],
        repeats=_repeats(summary),
        masking_note=masking_note(summary),
        audited=audited(summary.settings),
    )


def _is_risky(cue: ScannedCue) -> bool:
    """Whether an audit would flag it, if it changed half of a model's answers."""
    return cue.label is None or weight([_IF_LEARNED, *cue.evidence]) >= SUSPECT


def _headline(summary: ScanSummary) -> str:
    if any(map(_is_risky, summary.cues)):
        return "Possible leaks in the data"
    return "No likely leak found" if summary.cues else "Nothing stands out"


def _answers(summary: ScanSummary) -> list[Answer]:
    risky = [_name(cue, summary) for cue in summary.cues if _is_risky(cue)]
    found = "No feature that we search for goes with one label more than chance would have it."
    steps = []
    if risky:
        found = (
            "These go with one label, and do not look like part of the task: "
            f"{and_list([*dict.fromkeys(risky)], _MOST_NAMED)}. A model could learn to predict "
            "from them, score well on this data, and fail on text from anywhere else."
        )
        steps.append(
            "Read the example rows. If a cue comes from how the data was collected, remove it, or "
            "make it equally common under every label."
        )
    elif summary.cues:
        found = (
            f"We list {counted(len(summary.cues), 'cue')} below. Each looks like part of the task, "
            "or the evidence that it is a leak is weak."
        )
    commands = audit_of_scanned(summary.settings.files)
    steps.append(
        "Once you have trained a model, find out which cues it relies on with "
        + ("this command. Fill in the names in capitals." if commands else "cuetrace audit.")
    )
    return [Answer("What was found", found), Answer("What to do", points=steps, commands=commands)]


def _name(cue: ScannedCue, summary: ScanSummary) -> str:
    is_pair = len(summary.text) == 2 and summary.task != "preference"
    return cue_name(cue.text, cue.kind, cue.field if is_pair else None)


def _describe(cue: ScannedCue) -> str:
    return " ".join(filter(None, [some_members(cue), cue.reason, comes_from(cue.origin)]))


def _line(cue: ScannedCue, summary: ScanSummary) -> str:
    risk = "possible leak" if _is_risky(cue) else "lower risk"
    texts = [" / ".join(row.texts) for row in cue.examples]
    row = f" One such row: “{texts[0]}”" if texts and shorten(texts[0], 160) == texts[0] else ""
    return f"{_name(cue, summary)} ({risk}). {_describe(cue)}{row}"


def _repeats(summary: ScanSummary) -> list[str]:
    shared = summary.shared_with_eval
    return [
        f"Rows that repeat an earlier text: {summary.duplicates:,} of {summary.rows:,}.",
        f"Rows whose text also appears with another label: {summary.conflicting:,}.",
        "To count the eval rows that are also in this data, scan again with --eval."
        if shared is None
        else f"Eval rows that are also in this data: {shared:,}.",
    ]
