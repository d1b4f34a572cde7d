"""Notes and progress bars. They go to stderr, so that stdout holds results alone."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from cuetrace.core.masking import mask

Advance = Callable[[float], None]

# Overrides and isolates reorder the rest of a line, so a cue could rewrite the text beside it.
# The last two are not characters, and XML and SVG cannot hold them.
_UNSAFE = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufffe\uffff")


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    return "".join(
        repr(char)[1:-1] if char in _UNSAFE or unicodedata.category(char) in ("Cc", "Cs") else char
        for char in text
    )


def plain_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


class Reporter:
    """Says what is going on, unless it is quiet."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = plain_console(stderr=True)
        self._console.quiet = quiet

    def say(self, message: str) -> None:
        self._console.print(printable(mask(message)), soft_wrap=True)

    @contextmanager
    def bar(self, label: str, total: float | None) -> Iterator[Advance]:
        """A bar with time remaining. A log file gets one line as the work starts."""
        live = self._console.is_terminal or self._console.is_jupyter
        if not live:
            self.say(f"{label} ...")
        progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            disable=self._console.quiet or not live,
            redirect_stdout=False,
            speed_estimate_period=300,
        )
        task = progress.add_task(printable(label), total=total)
        with progress:
            yield lambda amount: progress.advance(task, amount)
            progress.update(task, total=total or 1, completed=total or 1)
