"""Redraw a report from its folder."""

from pathlib import Path

from cuetrace.core.progress import Reporter
from cuetrace.report.writing import write_report
from cuetrace.results.folder import AuditFolder
from cuetrace.results.summary import Summary


def redraw(path: Path, reporter: Reporter) -> Summary:
    folder = AuditFolder(path)
    results, drawn = folder.read(), None
    # No lock, so that it works while a run trains. If the results change meanwhile, draw again.
    while drawn is None or (drawn != results.summary and not results.summary.in_progress):
        write_report(results.summary, results.highlights, path, reporter)
        results, drawn = folder.read(), results.summary
    return drawn
