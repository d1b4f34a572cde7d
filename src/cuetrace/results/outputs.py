"""Keep a command's output folder from harming its inputs, or from misleading after a failure."""

import re
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.core.files import claim_folder, writing_to

MARKERS = {"scan": "scan.json", "fix": "fix.json"}

_REPORTS = ("summary.json", "summary.md", "report.html", "audit/summary.md", "audit/junit.xml")


def first_free(name: str, is_free: Callable[[Path], bool]) -> Path:
    """A default folder: `name`, with a number if another input's results have that name."""
    name = re.sub(r"[^\w.-]", "-", name)
    return next(filter(is_free, (Path(name if n == 1 else f"{name}-{n}") for n in count(1))))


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
