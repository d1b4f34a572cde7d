"""Keep a command's output folder from harming its inputs, or from misleading after a failure."""

from collections.abc import Iterable
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.core.files import claim_folder, writing_to

MARKERS = {"scan": "scan.json", "fix": "fix.json"}

_REPORTS = ("summary.json", "summary.md", "report.html", "audit/summary.md", "audit/junit.xml")


def refuse_inside(out: Path, inputs: Iterable[Path | str | None]) -> None:
    for path in filter(None, inputs):
        if Path(path).expanduser().resolve().is_relative_to(out.resolve()):
            raise InputError(f"{path} is inside {out}, which is rewritten. Choose another --out.")


def withdraw_reports(out: Path, kind: str, inputs: Iterable[Path | str | None]) -> None:
    """Call this first, so that a run that fails leaves no earlier run's result standing."""
    if (out / MARKERS[kind]).is_file():
        refuse_inside(out, inputs)
        with claim_folder(out, MARKERS[kind], kind), writing_to(out):
            for name in _REPORTS:
                (out / name).unlink(missing_ok=True)
