"""The short summary that is printed after an audit."""

from collections.abc import Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from cuetrace.core.progress import printable
from cuetrace.core.summary import Summary
from cuetrace.report.phrasing import (
    HEADLINES,
    MISSING,
    decimal,
    keep_sentence,
    name_of,
    percent,
    stabilization_sentences,
    worth_showing,
)
from cuetrace.report.wording.cues import some_members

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


def summary_view(summary: Summary) -> Group:
    return Group(*(part for block in _blocks(summary) for part in (block, Text())))


def summary_text(summary: Summary) -> str:
    return rendered(
        summary_view(summary), Console(width=100, color_system=None, force_jupyter=False)
    ).strip()


def rendered(view: RenderableType, console: Console) -> str:
    """The view as the console would print it, less the spaces that pad its lines."""
    with console.capture() as capture:
        console.print(view)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _blocks(summary: Summary) -> Iterator[RenderableType]:
    keep = keep_sentence(summary)
    yield Group(
        Text(),
        safe(
            f"{HEADLINES[summary.verdict]}: {summary.run}",
            _STYLES.get(summary.verdict or "", "bold"),
        ),
        bullets("-", summary.reasons),
        bullets(">", [*([keep] if keep else []), *summary.next_steps]),
    )
    if cues := worth_showing(summary):
        shown = [cue for i, cue in enumerate(cues) if i < _MOST_CUES or cue.named]
        rows = [
            [
                name_of(cue, summary),
                cue.label or MISSING,
                "accepted" if cue.accepted else cue.grade,
                percent(cue.override_rate),
                percent(cue.harm and cue.harm.turned),
                MISSING if cue.mass is None else f"{cue.mass:.0%} ({percent(cue.chance_mass)})",
                MISSING if cue.onset_step is None else f"{cue.onset_step:,}",
            ]
            for cue in shown
        ]
        yield table(
            ["cue", "label", "grade", "override", "turned", "mass (chance)", "onset"], rows, left=3
        )
        families = [(name_of(cue, summary), some_members(cue)) for cue in shown]
        if lines := [f"{name}: {', '.join(members)}" for name, members in families if members]:
            yield Group(Text("Members", "bold"), bullets("-", lines))
    if summary.checkpoints[-1].accuracy:
        yield Group(_checkpoint_table(summary), *map(safe, stabilization_sentences(summary)))
    if summary.layer_findings:
        yield Group(Text("Layers", "bold"), bullets("-", summary.layer_findings))
    if summary.warnings:
        yield bullets("!", summary.warnings)
    if summary.not_checked:
        yield Group(Text("Not checked", "bold"), bullets("-", summary.not_checked))


def _checkpoint_table(summary: Summary) -> Table:
    every = -(-len(summary.checkpoints) // _MOST_CHECKPOINTS)
    datasets = list(summary.checkpoints[-1].accuracy)
    rows = [
        [
            checkpoint.name,
            decimal(checkpoint.epoch, 1),
            *(percent(checkpoint.accuracy[name], 1) for name in datasets),
            decimal(checkpoint.drift, 3),
        ]
        for checkpoint in summary.checkpoints[::-every][::-1]
    ]
    return table(["checkpoint", "epoch", *(f"{name} accuracy" for name in datasets), "drift"], rows)
