"""The `cuetrace` command. Each command imports its work late, so that --help is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from cuetrace.cli import auditing, checking, editing, studying, training
from cuetrace.core.errors import InputError
from cuetrace.core.version import __version__

BAD_INPUT = 2

# At Python's 700, the collector keeps walking the rows, which are many and hold no cycles.
_ALLOCATIONS_A_COLLECTION = 50_000
_USUAL_ENVIRONMENT = {
    "HF_HUB_VERBOSITY": "error",
    # oneDNN and PyTorch each keep 1,024 compiled kernels, one for a shape. Our batches seldom
    # repeat a shape, and the kernels split up the heap so that freed memory cannot be used again.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16",
    "LRU_CACHE_CAPACITY": "16",
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    training.demo,
    auditing.scan,
    auditing.audit,
    training.fix,
    editing.repair,
    auditing.compare,
    auditing.report,
    training.train,
    editing.plant,
    studying.study,
    checking.check_device,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cuetrace {__version__}")
        raise typer.Exit


@app.callback()
def _cuetrace(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Find out whether a text classifier is right for the wrong reasons."""


def main(arguments: Sequence[str] | None = None) -> None:
    for name, value in _USUAL_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)  # Python would spend seconds collecting the libraries as it exits
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # an ASCII terminal must not end an hour's work
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="cuetrace")
    except InputError as error:
        _say(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == 130:
            _say("Stopped. Finished work is kept; run the same command again to carry on.")
        raise


def _say(message: str) -> None:
    from cuetrace.core.progress import Reporter

    Reporter().say(message)
