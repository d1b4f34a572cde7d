"""A scan, for the terminal and as a page."""

from rich.console import Group, RenderableType
from rich.text import Text

from cuetrace.core.wording import counted
from cuetrace.cues.finder import cue_name
from cuetrace.report.page import render
from cuetrace.report.phrasing import audited
from cuetrace.report.terminal import bullets, plain_view, rendered, safe
from cuetrace.report.wording.cues import comes_from, some_members
from cuetrace.results.masking import masked
from cuetrace.results.scan import ScannedCue, ScanSummary

CAVEAT = (
    "These are risks in the data, and not findings about a model: one may never learn them, and "
    "some are the task itself. cuetrace audit tells which a trained model follows."
)

_MOST_PRINTED = 6


def scan_text(summary: ScanSummary) -> str:
    summary = masked(summary)
    cues = [" ".join(_describe(cue, summary)) for cue in summary.cues[:_MOST_PRINTED]]
    parts: list[RenderableType] = [
        safe(f"{_headline(summary)}: {summary.data}", "bold"),
        Text(CAVEAT),
        bullets("-", cues),
    ]
    parts += [Text(), bullets("-", _repeats(summary)), bullets("!", summary.warnings)]
    return rendered(Group(*parts), plain_view()).strip()


def scan_page(summary: ScanSummary) -> str:
    summary = masked(summary)
    return render(
        "scan.html",
        [],
        summary=summary,
        headline=_headline(summary),
        caveat=CAVEAT,
        cues=[_describe(cue, summary) for cue in summary.cues],
        repeats=_repeats(summary),
        audited=audited(summary.settings),
    )


def _headline(summary: ScanSummary) -> str:
    return "What goes with the labels" if summary.cues else "Nothing stands out"


def _describe(cue: ScannedCue, summary: ScanSummary) -> tuple[str, str]:
    members, is_pair = some_members(cue), len(summary.text) == 2 and summary.task != "preference"
    parts = [
        cue.reason,
        f"Such as {', '.join(members)}." if members else "",
        comes_from(cue.origin),
    ]
    name = cue_name(cue.text, cue.kind, cue.field if is_pair else None) + (
        "." if cue.label is None else f" → {cue.label}."
    )
    return name, " ".join(filter(None, parts))


def _repeats(summary: ScanSummary) -> list[str]:
    shared = summary.shared_with_eval
    return [
        f"Of {counted(summary.rows, 'row')}, {summary.duplicates:,} repeat an earlier text.",
        f"{counted(summary.conflicting, 'row')} share a text with a row of another label.",
        "--eval would count the held-out rows that are in this data."
        if shared is None
        else f"The data also holds {counted(shared, 'eval row')}.",
    ]
