"""vl-convert, in a process of its own.

Its JavaScript engine reserves over 64 GiB of address space, and aborts the process if it cannot.
It is slow to start, so one process serves every report.
"""

import atexit
import base64
import gzip
import json
import os
import subprocess
import sys
import threading
import zlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cuetrace.core.errors import InputError, first_line
from cuetrace.core.files import write_atomic

_PATIENCE_SECONDS = 300
_one_at_a_time = threading.Lock()


class DrawingError(Exception):
    """The results stand, and only their charts are missing."""


def svg_png_pdf(spec: dict[str, Any]) -> list[bytes]:
    return _ask(spec)


def chart_library() -> str:
    """The script that draws a page's charts, or nothing if it cannot be had."""
    try:
        return _bundle()
    except DrawingError:
        return ""


@cache
def _bundle() -> str:
    """It takes seconds to build and is the same for every page, so it is kept if it can be."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    kept = Path(home, "cuetrace", f"charts-{version('vl-convert-python')}.js.gz")
    with suppress(OSError, EOFError, zlib.error):
        return gzip.decompress(kept.read_bytes()).decode()
    script = _ask(None)[0]
    with suppress(OSError, InputError):
        if kept.is_absolute():
            write_atomic(kept, gzip.compress(script, 1))
    return script.decode()


def _ask(request: dict[str, Any] | None) -> list[bytes]:
    with _one_at_a_time:
        try:
            reply = _exchange(json.dumps(request))
        except (OSError, ValueError, RuntimeError) as error:
            raise DrawingError("the drawing process did not start, or died") from error
    if "fault" in reply:
        raise DrawingError(first_line(Exception(reply["fault"])))
    return [base64.b64decode(file) for file in reply["files"]]


def _exchange(line: str) -> Any:
    if _process(os.getpid()).poll() is not None:
        _process.cache_clear()
    process = _process(os.getpid())
    assert process.stdin and process.stdout
    watchdog = threading.Timer(_PATIENCE_SECONDS, process.kill)
    try:
        watchdog.start()
        print(line, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())
    except BaseException:
        _stop(process, os.getpid())  # its late answer would be taken for the next one
        raise
    finally:
        watchdog.cancel()


@cache
def _process(owner: int) -> "subprocess.Popen[str]":
    """Cached by the caller's process id, so that a fork starts a converter of its own."""
    process = subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("converter_process.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
    )
    atexit.register(_stop, process, owner)
    return process


def _stop(process: "subprocess.Popen[str]", owner: int) -> None:
    if owner == os.getpid():
        with suppress(OSError), process:
            process.kill()
