"""Write the page, its figures and what CI reads into an audit folder."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from cuetrace.core.files import write_atomic, writing_to
from cuetrace.core.masking import mask
from cuetrace.core.progress import Reporter, printable
from cuetrace.data.files.spreadsheets import csv_bytes
from cuetrace.report.commands import command
from cuetrace.report.figures.charts import figures
from cuetrace.report.figures.converter import DrawingError, svg_png_pdf
from cuetrace.report.figures.drawing import Figure
from cuetrace.report.junit import write_junit
from cuetrace.report.markdown import summary_markdown
from cuetrace.report.page import render_page
from cuetrace.report.wording.caveats import warning
from cuetrace.results.folder import AuditFolder, Results
from cuetrace.results.masking import masked
from cuetrace.results.summary import Highlight, Summary

_WIDTH = 480
_SUFFIXES = (".svg", ".png", ".pdf")


def write_audit(results: Results, folder: AuditFolder, reporter: Reporter) -> None:
    with folder.replacing(results):
        _write_records(results, folder)
        write_report(results.summary, results.highlights, folder.path, reporter)


def write_report(
    summary: Summary, highlights: Sequence[Highlight], folder: Path, reporter: Reporter
) -> None:
    write_atomic(folder / "summary.md", summary_markdown(summary, folder).encode(errors="replace"))
    drawn = figures(masked(summary))
    page = render_page(summary, highlights, folder, drawn)
    write_atomic(folder / "report.html", page.encode(errors="replace"))
    write_figures(drawn, folder, reporter)


def _write_records(results: Results, folder: AuditFolder) -> None:
    """What only an audit writes. To redraw junit.xml would lose the gate that it was run with."""
    write_junit(results.summary, folder.path)
    if results.summary.option("examples"):
        tables = {"cue_rows.csv": results.cue_rows, "edits.csv": results.edits.drop(columns="at")}
    else:
        names = {text: mask(text) for text in results.cue_rows["cue"].unique()}
        tables = {"cue_rows.csv": results.cue_rows.assign(cue=results.cue_rows["cue"].map(names))}
    for name, table in tables.items():
        write_atomic(
            folder.file_for(name), csv_bytes(list(table.columns), table.itertuples(index=False))
        )


def write_figures(drawn: Sequence[Figure], folder: Path, reporter: Reporter) -> None:
    written = []
    try:
        with reporter.bar("Drawing the report", len(drawn)) as advance:
            for figure in drawn:
                _write_figure(figure, folder / "figures")
                written.append(figure.name)
                advance(1)
    except DrawingError as error:
        Reporter().say(
            f"cuetrace warning: {warning('undrawn', fault=error, again=command('report', folder))}"
        )
    remove_others(folder / "figures", written, _SUFFIXES)


def remove_others(folder: Path, names: Collection[str], suffixes: Collection[str]) -> None:
    """Remove what was drawn from results that have since been replaced."""
    with writing_to(folder):
        for path in folder.glob("*"):
            if path.suffix in suffixes and path.stem not in names:
                path.unlink()


def _write_figure(figure: Figure, folder: Path) -> None:
    spec = _legible(figure.spec | {"width": _WIDTH, "title": figure.title})
    for suffix, content in zip(_SUFFIXES, svg_png_pdf(spec), strict=True):
        write_atomic(folder / f"{figure.name}{suffix}", content)


def _legible(value: Any) -> Any:
    """XML has no way to hold a control character, and a cue may be one."""
    if isinstance(value, dict):
        return {key: _legible(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_legible(item) for item in value]
    return printable(value) if isinstance(value, str) else value
