import queue
import re

import pytest

from cuetrace.core import progress
from cuetrace.core.progress import Reporter


@pytest.fixture
def work(monkeypatch):
    """One item's work, which takes a second on a clock that nothing else moves."""
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])

    def one(item):
        now[0] += 1
        return -item

    return one


def test_a_log_gets_a_count_and_the_time_left_now_and_then(work, capsys):
    assert Reporter().track("Asking", range(50), work) == [-item for item in range(50)]
    assert capsys.readouterr().err.splitlines() == [
        "Asking ...",
        "Asking: 2/50, about 0:00:48 left",
        "Asking: 22/50, about 0:00:28 left",
        "Asking: 42/50, about 0:00:08 left",
    ]


def test_a_terminal_gets_a_bar_with_a_count(work, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    Reporter().track("Asking", range(50), work)
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", capsys.readouterr().err)
    assert "50/50 0:00:50" in shown
    assert "left" not in shown


def test_work_beyond_an_estimate_is_not_counted_as_the_end(work, capsys):
    with Reporter().bar("Asking", 3) as advance:
        for item in range(60):
            work(item)
            advance(1)
    assert capsys.readouterr().err.splitlines()[1:] == ["Asking: 2/3, about 0:00:01 left"]


def test_quiet_says_nothing(work, capsys):
    Reporter(quiet=True).track("Asking", range(50), work)
    assert capsys.readouterr().err == ""


def test_a_step_with_nothing_to_count_is_named_only_if_it_lasts(capsys, monkeypatch):
    with Reporter().waiting("Reading"):
        pass
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0)
    reporter, said = Reporter(), queue.Queue()
    monkeypatch.setattr(reporter, "say", said.put)
    with reporter.waiting("Loading"):
        assert said.get(timeout=30) == "Loading ..."
