"""A fix's before and after: for the terminal, a page and a pull request."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich.console import Group
from rich.text import Text

from cuetrace.core.files import write_atomic
from cuetrace.cues.finder import cue_name
from cuetrace.report import markdown
from cuetrace.report.page import render
from cuetrace.report.phrasing import MISSING, percent, span
from cuetrace.report.rates import worst_changes
from cuetrace.report.terminal import bullets, plain_view, rendered, safe, table
from cuetrace.report.wording.fix import headline
from cuetrace.results.comparison import Score
from cuetrace.results.fix import FixSummary
from cuetrace.results.masking import masked
from cuetrace.results.rates import RATE_NAMES

_HEADER = ("Measure", "Before", "After")


def write_fix_report(summary: FixSummary, folder: Path, *, examples: bool) -> None:
    stored, summary = summary if examples else masked(summary), masked(summary)
    title, rows = headline(summary), _rows(summary)
    page = render(
        "fix.html", [], summary=summary, headline=title, rows=rows, training=_training(summary)
    )
    write_atomic(folder / "report.html", page.encode(errors="replace"))
    parts = [f"## {title}: {markdown.text(summary.run)}", *map(markdown.text, summary.reasons)]
    parts += [*markdown.block(summary.commands), *markdown.table(_HEADER, rows)]
    parts += markdown.bullets("How it was trained", _training(summary))
    write_atomic(folder / "summary.md", ("\n\n".join(parts) + "\n").encode(errors="replace"))
    write_atomic(folder / "summary.json", json.dumps(stored.as_json(), indent=1) + "\n")


def fix_text(summary: FixSummary) -> str:
    summary = masked(summary)
    title = safe(f"{headline(summary)}: {summary.run}", "bold")
    opening = rendered(Group(title, bullets("-", summary.reasons)), plain_view())
    blocks = ["\n".join([opening, *(f"  {line}" for line in summary.commands)])]
    if rows := _rows(summary):
        view = Group(table(_HEADER, rows), Text(), *map(safe, _training(summary)))
        blocks.append(rendered(view, plain_view()))
    return "\n\n".join(blocks)


def _rows(summary: FixSummary) -> list[list[str]]:
    if not (summary.ordinary and summary.usual and summary.verdicts):
        return []
    measures: list[tuple[str, Sequence[Score]]] = []
    for cue in summary.cues if summary.collapsed_to is None else ():
        name = cue_name(cue.text, cue.kind)
        measures.append((f"Answers that go the way of {name}", cue.reliance))
        measures.append((f"Accuracy with {name} on the wrong rows", cue.turned))
    measures += [
        (f"Accuracy on {summary.ordinary_rows:,} eval rows without the cue", summary.ordinary),
        (f"Accuracy on {summary.usual_rows:,} eval rows as they are", summary.usual),
        *((f"Rows of {name} that are right", pair) for name, pair in summary.challenges.items()),
    ]
    for one in worst_changes(summary.rates):
        rate = RATE_NAMES[one.rate].capitalize()
        measures.append((f"{rate} of {one.label} on {one.dataset}, without the cue", one.scores))
    new = ", ".join(cue_name(cue.text, cue.kind) for cue in summary.new_cues)
    return [
        ["Verdict", *((one or "no verdict").replace("_", " ") for one in summary.verdicts)],
        *([name, *map(_cell, pair)] for name, pair in measures),
        ["New cues", MISSING, new or "none"],
    ]


def _cell(score: Score) -> str:
    return f"{percent(score.value, 1)} {span(score.value_ci)}".strip()


def _training(summary: FixSummary) -> list[str]:
    if summary.model is None:
        return []
    settings = [
        f"{name} = {value}{' (a guess)' if name in summary.guessed else ''}"
        for name, value in summary.training.items()
        if value != []
    ]
    lines = [f"The new model is {summary.model}.", f"Settings: {'; '.join(settings)}."]
    if "base" in summary.guessed:
        lines.append(
            "No base is recorded, so training went on from the audited weights. --base names one."
        )
    return lines
