"""The limits on input, checked on a stream so that too much is refused before it is loaded."""

import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import IO

from cuetrace.core.errors import InputError
from cuetrace.data.files.counting import RowCounter

MAX_BYTES = 4 * 2**30
MAX_ROWS = 20_000_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_NESTING = 32
MAX_ARCHIVED_FILES = 200_000
MOST_BYTES_PER_CHARACTER = 4

_CHUNK_BYTES = 2**18
_MARGIN_OF_A_FORECAST = 1.1
_MARGIN_WITH_A_TRAILER = 1.02
_MOST_BYTES_IN_JSON = 12  # a pair of \u escapes
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)*(\{\s*["}]|\[\[)')


def check_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{origin} is over the limit of {MAX_BYTES:,} bytes, unpacked. Pass a sample of it."
        )


def check_row_count(rows: int, origin: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{origin} is over the limit of {MAX_ROWS:,} rows. Pass a sample of it.")


def check_cell_length(characters: int, place: str) -> None:
    if characters > MAX_CELL_CHARACTERS:
        raise InputError(
            f"{place}: a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it "
            "or remove the row."
        )


def check_file_count(files: int, origin: str) -> None:
    if files > MAX_ARCHIVED_FILES:
        raise InputError(
            f"{origin} is over the limit of {MAX_ARCHIVED_FILES:,} files in an archive. Unpack it "
            "and name the folder."
        )


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: nested over the limit of {MAX_NESTING} levels. Flatten it.")


@dataclass
class Tally:
    """A dataset's files so far, with their unpacked bytes and a low estimate of their rows."""

    origin: str
    size: int = 0
    rows: int = 0
    files: list[str] = field(default_factory=list)

    def add(self, size: int = 0, rows: int = 0) -> None:
        self.size += size
        self.rows += rows
        check_size(self.size, self.origin)
        check_row_count(self.rows, self.origin)

    def add_stream(self, stream: IO[bytes]) -> None:
        for chunk in _chunks(stream):
            self.add(len(chunk))

    def add_text(self, stream: IO[bytes], origin: str, packed: IO[bytes], packed_size: int) -> None:
        """`stream` unpacks `packed`, or is the same."""
        chunks = _chunks(stream)
        first = next(chunks, b"")
        is_json = _JSON_START.match(first) is not None
        counter, unbroken, rows = RowCounter(), 0, 0
        self.rows -= not is_json  # the header
        for chunk in chain([first], chunks):
            ended = counter.objects(chunk) if is_json else counter.lines(chunk)
            check_row_count(counter.longest, origin)
            rows += ended
            self.add(len(chunk), ended)
            _check_forecast(stream, packed, packed_size, origin)
            if is_json or (counter.in_quoted_cell and b"\t" not in chunk):
                broken = b'"' in chunk
            else:
                broken = b"\n" in chunk or b"\r" in chunk
            unbroken = 0 if broken else unbroken + len(chunk)
            width = _MOST_BYTES_IN_JSON if is_json else MOST_BYTES_PER_CHARACTER
            check_cell_length(unbroken // width, f"{origin}, near row {max(rows + is_json, 1)}")


def _check_forecast(stream: IO[bytes], packed: IO[bytes], packed_size: int, origin: str) -> None:
    """Unpacking all the way to the limit is slow, so judge a large file by its first part."""
    is_gzip = isinstance(stream, gzip.GzipFile)  # the others are several times as slow
    if stream is packed or stream.tell() <= MAX_BYTES / (16 if is_gzip else 80):
        return
    forecast = stream.tell() * packed_size / packed.tell()
    check_size(int(forecast / _MARGIN_OF_A_FORECAST), origin)
    if is_gzip and isinstance(packed, io.BufferedReader):
        check_size(_size_in_trailer(packed, forecast), origin)


def _size_in_trailer(packed: IO[bytes], forecast: float) -> int:
    """A gzip ends with its size modulo 4 GiB. With several joined, that is only the last's."""
    place = packed.tell()
    packed.seek(-4, io.SEEK_END)
    remainder = int.from_bytes(packed.read(4), "little")
    packed.seek(place)
    size = remainder + round((forecast - remainder) / 2**32) * 2**32
    return size if size <= forecast * _MARGIN_WITH_A_TRAILER else 0


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK_BYTES), b"")
