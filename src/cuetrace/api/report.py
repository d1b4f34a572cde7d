"""Redraw a report from its folder."""

from pathlib import Path

from cuetrace.core.progress import Reporter
from cuetrace.core.summary import Summary
from cuetrace.report.writing import write_report
from cuetrace.store.folder import AuditFolder


def redraw(path: Path, reporter: Reporter) -> Summary:
    folder = AuditFolder(path)
    folder.read()  # claiming would make a folder out of a mistyped path
    with folder.claimed():
        results = folder.read()
        write_report(results.summary, results.highlights, path, reporter)
    return results.summary
