"""Notes and progress bars. They go to stderr, so that stdout holds results alone."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from threading import Timer
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    Task,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from cuetrace.core.masking import mask

Advance = Callable[[float], None]
Item = TypeVar("Item")
Done = TypeVar("Done")

_FIRST_LINE_SECONDS, _LINE_SECONDS = 2.0, 20.0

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

    @property
    def is_quiet(self) -> bool:
        return self._console.quiet

    def say(self, message: str, *, keep: str = "") -> None:
        """`keep` is a name of ours, which may look like an id."""
        self._console.print(printable(mask(message, keep)), soft_wrap=True)

    @contextmanager
    def bar(self, label: str, total: float | None) -> Iterator[Advance]:
        """A bar with a count and the time left. A log gets a line at the start, then a few."""
        live = self._console.is_terminal or self._console.is_jupyter
        if not live:
            self.say(f"{label} ...")
        progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            _CountColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            disable=self._console.quiet or not live,
            redirect_stdout=False,
            speed_estimate_period=300,
            get_time=monotonic,
        )
        number = progress.add_task(printable(label), total=total)
        task, due = progress.tasks[0], _FIRST_LINE_SECONDS

        def advance(amount: float) -> None:
            nonlocal due
            if total is not None:  # a total may be an estimate, and only the end is the end
                amount = max(min(amount, total - 1 - task.completed), 0)
            progress.advance(number, amount)
            if not live and amount and (elapsed := task.elapsed or 0) >= due:
                due, left = elapsed + _LINE_SECONDS, task.time_remaining
                rest = "" if left is None else f", about {timedelta(seconds=left)} left"
                self.say(f"{label}: {_count(task)}{rest}")

        with progress:
            advance(0)  # the speed is measured from here
            yield advance
            progress.update(number, total=total or 1, completed=total or 1)

    @contextmanager
    def waiting(self, label: str) -> Iterator[None]:
        """For one long call into a library, which gives nothing to count. A quick one is silent."""
        timer = Timer(_FIRST_LINE_SECONDS, self.say, [f"{label} ..."])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def track(self, label: str, items: Sequence[Item], work: Callable[[Item], Done]) -> list[Done]:
        """Do the work on each item, under a bar."""
        done = []
        with self.bar(label, len(items)) as advance:
            for item in items:
                done.append(work(item))
                advance(1)
        return done


def _count(task: Task) -> str:
    return f"{task.completed:,.0f}/{task.total:,.0f}" if (task.total or 0) > 1 else ""


class _CountColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(_count(task), style="progress.percentage")
