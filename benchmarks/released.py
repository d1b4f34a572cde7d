"""The last release's source, from this repository's history."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

RELEASE = "bc92580"


@contextmanager
def released_source() -> Iterator[str]:
    """A folder for PYTHONPATH."""
    with TemporaryDirectory() as folder:
        packed = subprocess.run(["git", "archive", RELEASE, "src"], capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=packed.stdout, check=True)
        yield f"{folder}/src"
