"""What a typed path stands for on disk."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from cuetrace.data.formats.packing import File


def split_part(spec: str) -> tuple[Path, str | None]:
    """The path in PATH or PATH:PART, where the part is a split, a sheet or a file inside."""
    colons = [index for index, char in enumerate(spec) if index and char == ":"]
    for end in reversed([*colons, len(spec)]):
        if exists(path := _at_home(spec[:end])):
            return path, spec[end + 1 :] or None
    return _at_home(spec), None


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path raises on a name that is too long


def files_under(folder: Path) -> list[File]:
    return [File.at(path, folder) for path in _walk(folder)]


def files_matching(pattern: Path) -> list[File]:
    found = glob.glob(str(pattern.absolute()), recursive=True)  # noqa: PTH207 - it is absolute
    matches = [Path(os.path.normpath(match)) for match in found]
    if not matches:
        return []
    root = Path(os.path.commonpath([match.parent for match in matches]))
    paths = sorted({path for match in matches for path in _walk(match)})
    return [File.at(path, root) for path in paths]


def _at_home(spec: str) -> Path:
    return Path(os.path.expanduser(spec))  # noqa: PTH111 - Path raises on an unknown user


def _walk(path: Path) -> Iterator[Path]:
    """Files at any depth, outside hidden folders. Links are followed, but never in a circle."""
    if path.is_file():
        yield path
    seen = {path.resolve()}
    for folder, folders, names in os.walk(path, followlinks=True):
        real = {name: Path(folder, name).resolve() for name in folders if name[0] != "."}
        folders[:] = sorted(name for name in real if real[name] not in seen)
        seen.update(real.values())
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
