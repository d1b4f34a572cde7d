"""The file of findings that someone has reviewed."""

import os
from collections.abc import Sequence
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.data.formats.encoding import decode, read_bytes


def read_accepted(accept: str | os.PathLike[str] | Sequence[str] | None) -> list[str]:
    """One finding a line. A comment starts with "# ", since "#" alone may be a cue."""
    if not isinstance(accept, str | os.PathLike):
        return [str(name).strip() for name in accept or () if str(name).strip()]
    path = Path(accept).expanduser()
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. --accept takes a text file with one finding on each line, "
            "named as the report names it."
        )
    lines = (line.strip() for line in decode(read_bytes(path), str(path), None).text.splitlines())
    return [line for line in lines if line and not line.startswith("# ")]
