"""The file of findings that someone has reviewed."""

import os
from collections.abc import Sequence
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.data.files.lines import read_lines


def read_accepted(accept: str | os.PathLike[str] | Sequence[str] | None) -> list[str]:
    if not isinstance(accept, str | os.PathLike):
        return [str(name).strip() for name in accept or () if str(name).strip()]
    path = Path(accept).expanduser()
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. --accept takes a text file with one finding on each line, "
            "named as the report names it."
        )
    return read_lines(path)
