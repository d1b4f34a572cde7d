"""The short summary that is printed after an audit."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from cuetrace.core.progress import printable
from cuetrace.report.answers import DEFINITION, Answer, answers
from cuetrace.report.phrasing import (
    HEADLINES,
    MISSING,
    cue_table,
    cue_table_key,
    decimal,
    keep_sentence,
    masking_note,
    name_of,
    percent,
    stabilization_sentences,
    worth_showing,
)
from cuetrace.report.rates import RATES_HEADER, rates_row, worst_labels
from cuetrace.report.wording.cues import some_members
from cuetrace.report.wording.errors import CAUSES_KEY, causes_table
from cuetrace.report.wording.rankings import how_well
from cuetrace.results.masking import masked
from cuetrace.results.summary import CheckpointSummary, Summary

_STYLES = {"shortcut": "bold red", "suspect": "bold yellow", "none_found": "bold green"}
_MOST_CUES = 6
_MOST_CHECKPOINTS = 10


def safe(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> Table:
    """The first `left` columns hold words, and the rest numbers."""
    built = Table(box=None, pad_edge=False, header_style="bold")
    for index, header in enumerate(headers):
        built.add_column(safe(header), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        built.add_row(*(safe(cell, _STYLES.get(cell, "")) for cell in row))
    return built


def bullets(mark: str, lines: Sequence[str]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(Text(mark), safe(line))
    return grid


def plain_view() -> Console:
    return Console(width=100, color_system=None, force_jupyter=False)


def summary_text(
    summary: Summary, folder: Path | None = None, console: Console | None = None
) -> str:
    summary = masked(summary)
    console, title = console or plain_view(), f"{HEADLINES[summary.verdict]}: {summary.run}"
    heading = safe(title, _STYLES.get(summary.verdict or "", "bold"))
    blocks = [rendered(Group(heading, Text(DEFINITION, "dim")), console)]
    blocks += [answer_text(one, console) for one in answers(summary, folder)]
    return "\n\n".join(blocks + [rendered(block, console) for block in _details(summary)])


def answer_text(answer: Answer, console: Console) -> str:
    """A command stands on a line of its own and is never wrapped, so that it can be pasted."""
    text = printable(f"{answer.lead} {answer.text}".strip())
    view = Group(Text.assemble((f"{answer.title}. ", "bold"), text), bullets("-", answer.points))
    lines = [rendered(view, console), *(f"  {line}" for line in answer.commands)]
    return "\n".join([*lines, rendered(safe(answer.note), console)]).rstrip()


def rendered(view: RenderableType, console: Console) -> str:
    """The view as the console would print it, less the spaces that pad its lines."""
    with console.capture() as capture:
        console.print(view)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _details(summary: Summary) -> Iterator[RenderableType]:
    header, rows = cue_table(summary, _MOST_CUES)
    if rows:
        key = cue_table_key(summary, header, rows)
        yield Group(table(header, rows, left=3), *(safe(line, "dim") for line in key))
    families = [(name_of(c, summary), some_members(c)) for c in worth_showing(summary)]
    if lines := [f"{name}. {members}" for name, members in families[:_MOST_CUES] if members]:
        yield Group(Text("What each cue covers", "bold"), bullets("-", lines))
    header, rows = causes_table(summary.errors)
    if rows:
        yield Group(table(header, rows, left=4), safe(CAUSES_KEY, "dim"))
    if summary.checkpoints[-1].accuracy:
        sentences = [*filter(None, [keep_sentence(summary)]), *stabilization_sentences(summary)]
        if summary.task == "score" and not summary.verdict:
            sentences.append(how_well(summary))
        yield Group(_checkpoint_table(summary), *map(safe, sentences))
    if shown := worst_labels(rates := summary.checkpoints[-1].rates):
        more = (
            [safe("Only the worst labels are shown. The report has them all.")]
            if shown != rates
            else []
        )
        yield Group(table(RATES_HEADER, [*map(rates_row, shown)], left=2), *more)
    if summary.layer_findings:
        yield Group(Text("Layers", "bold"), bullets("-", summary.layer_findings))
    if summary.warnings:
        yield bullets("!", summary.warnings)
    if summary.not_checked:
        yield Group(Text("Not checked", "bold"), bullets("-", summary.not_checked))
    yield from map(safe, masking_note(summary))


def _checkpoint_table(summary: Summary) -> Table:
    every = -(-len(summary.checkpoints) // _MOST_CHECKPOINTS)
    datasets = list(summary.checkpoints[-1].accuracy)
    shown = summary.checkpoints[::-every][::-1]
    columns = {
        "checkpoint": [one.name if len(summary.checkpoints) > 1 else MISSING for one in shown],
        "epoch": [decimal(one.epoch, 1) for one in shown],
        **{f"{name} accuracy": [percent(x.accuracy[name], 1) for x in shown] for name in datasets},
        "eval rows scored": [_scored(one, summary) for one in shown],
        "drift": [decimal(one.drift, 3) for one in shown],
    }
    kept = {name: cells for name, cells in columns.items() if set(cells) != {MISSING}}
    rows = list(zip(*kept.values(), strict=True))
    return table(list(kept), rows, left=int("checkpoint" in kept))


def _scored(checkpoint: CheckpointSummary, summary: Summary) -> str:
    if not any(one.eval_rows for one in summary.checkpoints):
        return MISSING
    return f"{checkpoint.eval_rows or summary.data['eval'].used:,}"
