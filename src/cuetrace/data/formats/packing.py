"""Files on disk, compressed, or inside zip and tar archives. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, Self

from cuetrace.core.errors import InputError, first_line
from cuetrace.data.files.limits import Tally, check_file_count, check_size

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz")

_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_PACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}
_DAMAGE = (
    *(OSError, EOFError, UnicodeDecodeError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_HEAD_BYTES = 512


@dataclass(frozen=True)
class File:
    name: PurePosixPath
    """Its path inside the folder or archive that was named."""
    origin: str
    size: int
    """On disk or in its archive, where it may still be compressed."""
    opener: Callable[[], Any]

    @classmethod
    def at(cls, path: Path, root: Path | None = None) -> Self:
        name = PurePosixPath(path.relative_to(root or path.parent).as_posix())
        with _reading(str(path)):
            if path.is_file():
                return cls(name, str(path), path.stat().st_size, partial(path.open, "rb"))
            content = path.read_bytes()  # a pipe can be read only once
            return cls(name, str(path), len(content), partial(io.BytesIO, content))

    @contextmanager
    def unpacked(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The content, and the stream that it is unpacked from."""
        check_size(self.size, self.origin)
        with _reading(self.origin), ExitStack() as stack:
            stream = packed = stack.enter_context(self.opener())
            head = peek(stream)
            for start, opener in _OPENERS.items():
                if re.match(start, head):
                    stream = stack.enter_context(opener(stream))
            yield stream, packed

    def read(self) -> bytes:
        """The whole content, whose size the caller has checked."""
        with self.unpacked() as (stream, _):
            return stream.read()

    def count_bytes(self, tally: Tally) -> int:
        """Add its unpacked size to the tally, and return it."""
        before = tally.size
        with self.unpacked() as (stream, _):
            tally.add_stream(stream)
        return tally.size - before


def peek(stream: Any) -> bytes:
    # Seeking back in a compressed archive would unpack it again from its start.
    head = stream.peek(_HEAD_BYTES) if hasattr(stream, "peek") else stream.getvalue()
    return bytes(head[:_HEAD_BYTES])


@contextmanager
def archived_files(file: File) -> Iterator[list[File] | None]:
    """The files in an archive, in the order that is fastest to read. None for any other file."""
    with file.unpacked() as (stream, _):
        head = peek(stream)
        if head[257:262] == b"ustar" and b"\0" in head[:257]:
            with tarfile.open(fileobj=stream, mode="r:") as tar:
                yield list(_tar_files(tar, file.origin))
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not _named_as_workbook(file):
            with zipfile.ZipFile(stream) as archive:
                is_workbook = _WORKBOOK_PARTS & set(archive.namelist())
                yield None if is_workbook else _zip_files(archive, file.origin)
        else:
            yield None


def format_suffix(path: PurePath) -> str:
    """The extension that names the format, looking past that of the compression."""
    name = PurePath(path.name.lower())
    return PurePath(name.stem).suffix if name.suffix in _PACKERS else name.suffix


def packed_for(path: Path, content: bytes) -> bytes:
    """The content, compressed if the name says so."""
    return _PACKERS.get(path.suffix.lower(), bytes)(content)


def _named_as_workbook(file: File) -> bool:
    return format_suffix(file.name) in (".xlsx", ".xlsm", ".ods")


def _tar_files(tar: tarfile.TarFile, origin: str) -> Iterator[File]:
    size = 0
    for count, member in enumerate(tar, 1):
        size += member.size
        check_size(size, origin)
        check_file_count(count, origin)
        if member.isfile() or member.islnk():
            name = PurePosixPath(member.name)
            yield File(name, f"{origin}:{name}", member.size, partial(tar.extractfile, member))


def _zip_files(archive: zipfile.ZipFile, origin: str) -> list[File]:
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
    check_size(sum(entry.file_size for entry in entries), origin)
    check_file_count(len(entries), origin)
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{origin} needs a password. Unpack it and name the folder.")
    names = [PurePosixPath(entry.filename.replace("\\", "/")) for entry in entries]
    return [
        File(name, f"{origin}:{name}", entry.file_size, partial(archive.open, entry))
        for name, entry in zip(names, entries, strict=True)
    ]


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:  # a kind of zip that Python lacks
        raise InputError(f"Cannot read {origin}: {first_line(error)}. Unpack it first.") from error
    except _DAMAGE as error:
        raise InputError(
            f"Cannot read {origin}: {first_line(error)}. Check that it is whole and readable."
        ) from error
