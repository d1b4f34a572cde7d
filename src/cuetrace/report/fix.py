"""A fix's before and after: for the terminal, a page and a pull request."""

import json
from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from cuetrace.core.errors import shorten
from cuetrace.core.files import write_atomic
from cuetrace.core.progress import printable
from cuetrace.cues.finder import cue_name
from cuetrace.report import markdown
from cuetrace.report.differences import Piece, side_by_side, with_cue
from cuetrace.report.page import render
from cuetrace.report.phrasing import HEADLINES, MISSING, percent, span
from cuetrace.report.rates import worst_changes
from cuetrace.report.terminal import bullets, plain_view, rendered, safe, table
from cuetrace.report.wording.fix import check_title, has_one_accuracy, headline
from cuetrace.results.comparison import Score
from cuetrace.results.fix import Change, FixSummary, Preview
from cuetrace.results.masking import masked
from cuetrace.results.rates import RATE_NAMES

_HEADER = ("Measure", "Before", "After")
_ATTEMPTS = ("Tried", "Seconds", "Accuracy where the cues give no help", "Where they mislead")
_RESULTS = {True: "passed", False: "failed", None: "unknown"}
_CONTEXT, _LONGEST = 60, 240


def write_fix_report(summary: FixSummary, folder: Path, *, examples: bool) -> None:
    stored, summary = summary if examples else masked(summary), masked(summary)
    title, rows, checks = headline(summary), _rows(summary), _checks(summary)
    page = render(
        "fix.html",
        [],
        summary=summary,
        headline=title,
        checks=checks,
        rows=rows,
        attempts=[_ATTEMPTS, *_attempts(summary)],
        training=_training(summary),
        changes=[_marked(one, summary) for one in summary.examples],
        has_one_accuracy=has_one_accuracy(summary),
    )
    write_atomic(folder / "report.html", page.encode(errors="replace"))
    parts = [f"## {title}: {markdown.text(summary.run)}", *map(markdown.text, summary.reasons)]
    parts += markdown.block(summary.commands)
    parts += markdown.table(("Check", "Result"), [one[:2] for one in checks])
    parts += markdown.table(_HEADER, rows)
    parts += markdown.bullets("How it was made", _training(summary))
    write_atomic(folder / "summary.md", ("\n\n".join(parts) + "\n").encode(errors="replace"))
    write_atomic(folder / "summary.json", json.dumps(stored.as_json(), indent=1) + "\n")


def fix_text(summary: FixSummary) -> str:
    summary = masked(summary)
    title = safe(f"{headline(summary)}: {summary.run}", "bold")
    opening = rendered(Group(title, bullets("-", summary.reasons)), plain_view())
    blocks = ["\n".join([opening, *(f"  {line}" for line in summary.commands)])]
    views: list[RenderableType] = []
    if checks := [one[:2] for one in _checks(summary)]:
        views += [table(("Check", "Result"), checks, left=2), Text()]
    if rows := _rows(summary):
        views += [table(_HEADER, rows), Text(), *map(safe, _training(summary))]
        blocks.append(rendered(Group(*views), plain_view()))
    return "\n\n".join(blocks)


def preview_text(preview: Preview) -> str:
    preview = masked(preview)
    blocks = [preview.lines]
    for one in preview.examples:
        opening = f"{'Row' if one.before else 'New row'} {one.row:,} ({one.label})"
        blocks.append([opening, *(f"  {tag:5}{text}" for tag, text in _excerpts(one))])
    return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)


def _excerpts(change: Change) -> list[tuple[str, str]]:
    """Each text that differs, from a little before the first difference."""
    if not change.before:
        return [("new", shorten(text, _LONGEST)) for text in change.after]
    found = list[tuple[str, str]]()
    for texts in (x for x in zip(change.before, change.after, strict=True) if x[0] != x[1]):
        start = max(len(commonprefix(texts)) - _CONTEXT, 0)  # noqa: RUF071 (by characters)
        cut = (("…" if start else "") + shorten(text[start:], _LONGEST) for text in texts)
        found += zip(("was", "now"), cut, strict=True)
    return found


def _marked(change: Change, summary: FixSummary) -> list[tuple[str, list[list[Piece]]]]:
    """A row's versions, each with its caption."""
    if not change.before:
        names = [cue.text for cue in summary.cues]
        return [(f"New row, labelled “{change.label}”", [with_cue(x, names) for x in change.after])]
    texts = [x for x in zip(change.before, change.after, strict=True) if x[0] != x[1]]
    sides = [side_by_side(*pair) for pair in texts]
    captions = f"Original, labelled “{change.label}”", "Repaired"
    return [(caption, [pair[n] for pair in sides]) for n, caption in enumerate(captions)]


def _checks(summary: FixSummary) -> list[tuple[str, str, list[str]]]:
    return [(check_title(x), _RESULTS[x.passed], x.details) for x in summary.checks]


def _rows(summary: FixSummary) -> list[list[str]]:
    if not (summary.ordinary and summary.usual and summary.verdicts):
        return []
    measures: list[tuple[str, Sequence[Score]]] = []
    for cue in summary.cues if summary.collapsed_to is None else ():
        name = cue_name(cue.text, cue.kind)
        measures.append((f"Reliance on {name}", cue.reliance))
        measures.append((f"Wins with {name}, against the same answer without", cue.win_rate))
        measures.append((f"Accuracy when {name} points to the wrong answer", cue.turned))
    for other in (*summary.new_cues, *summary.worse_cues, *summary.other_cues):
        name = cue_name(other.text, other.kind)
        measures.append((f"Reliance on {name} (not repaired)", other.reliance))
    usual = f"Accuracy on {summary.usual_rows:,} eval rows"
    if not has_one_accuracy(summary):
        fair = f"Accuracy on {summary.ordinary_rows:,} eval rows with no help from cues"
        measures.append((fair, summary.ordinary))
        usual += " as they are"
    measures.append((usual, summary.usual))
    measures += [(f"Accuracy on {name}", pair) for name, pair in summary.challenges.items()]
    for one in worst_changes(summary.rates):
        if not (one.mirror and one.rate == "fpr"):  # the other label's recall says the same
            rate = RATE_NAMES[one.rate].capitalize()
            is_fair = one.dataset == "eval" and not has_one_accuracy(summary)
            where = "with no help from cues" if is_fair else f"on {one.dataset}"
            measures.append((f"{rate} of “{one.label}” {where}", one.scores))
    return [
        ["Verdict", *(HEADLINES[one].lower() for one in summary.verdicts)],
        *([name, *map(_cell, pair)] for name, pair in measures if pair[1].value is not None),
    ]


def _cell(score: Score) -> str:
    return f"{percent(score.value, 1)} {span(score.value_ci)}".strip() or MISSING


def _attempts(summary: FixSummary) -> list[list[str]]:
    return [
        [
            one.how[0].upper() + one.how[1:] + (" (kept)" if one.kept else ""),
            f"{one.seconds:,.0f}",
            *(percent(share, 1) for share in (one.without_cues, one.turned)),
        ]
        for one in summary.attempts
        if one.method != "own"
    ]


def _training(summary: FixSummary) -> list[str]:
    lines = [
        f"The new model: {one.how}, in {one.seconds:,.0f} s."
        for one in summary.attempts
        if one.kept and one.method != "own"
    ]
    lines += [f"It is in {summary.model}."] if summary.model else []
    settings = [
        f"{name} = {value}{' (a guess)' if name in summary.guessed else ''}"
        for name, value in summary.training.items()
        if value != []
    ]
    lines += [f"Settings: {'; '.join(settings)}."] if "epochs" in summary.training else []
    if "base" in summary.guessed:
        lines.append(
            "No base is recorded, so training went on from the audited weights. --base names one."
        )
    return lines
