"""A text file that lists things, one a line."""

from pathlib import Path

from cuetrace.data.formats.encoding import decode, read_bytes


def read_lines(path: Path) -> list[str]:
    """A comment starts with "# ", since "#" alone may be a cue."""
    lines = map(str.strip, decode(read_bytes(path), str(path), None).text.splitlines())
    return [line for line in lines if line and not line.startswith("# ")]
