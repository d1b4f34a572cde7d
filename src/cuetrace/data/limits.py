"""The limits on input, checked on a stream so that too much is refused before it is loaded."""

import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from cuetrace.core.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_ROWS = 20_000_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_NESTING = 32
MAX_ARCHIVED_FILES = 200_000

_CHUNK_BYTES = 2**18
_MARGIN_OF_A_FORECAST = 1.1
_MOST_BYTES_PER_CHARACTER = 4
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

    def add_text(self, stream: IO[bytes], origin: str, packed_size: int) -> None:
        chunks = _chunks(stream)
        first = next(chunks, b"")
        is_json = _JSON_START.match(first) is not None
        counter, unbroken, rows = _RowCounter(), 0, 0
        self.rows -= not is_json  # the header
        for chunk in chain([first], chunks):
            ended = counter.objects(chunk) if is_json else counter.lines(chunk)
            rows += ended
            self.add(len(chunk), ended)
            _check_forecast(stream, packed_size, origin)
            if is_json or (counter.in_quoted_cell and b"\t" not in chunk):
                broken = b'"' in chunk
            else:
                broken = b"\n" in chunk or b"\r" in chunk
            unbroken = 0 if broken else unbroken + len(chunk)
            width = _MOST_BYTES_IN_JSON if is_json else _MOST_BYTES_PER_CHARACTER
            check_cell_length(unbroken // width, f"{origin}, near row {max(rows + is_json, 1)}")


def _check_forecast(stream: object, packed_size: int, origin: str) -> None:
    """Unpacking all the way to the limit is slow, so judge a large gzip by its first part."""
    if isinstance(stream, gzip.GzipFile) and stream.tell() > MAX_BYTES / 8:
        done = cast(IO[bytes], stream.fileobj).tell() / packed_size
        check_size(int(stream.tell() / done / _MARGIN_OF_A_FORECAST), origin)


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK_BYTES), b"")


class _RowCounter:
    """Counts the rows that end in each chunk of a file, without parsing them."""

    def __init__(self) -> None:
        self._quotes = self._depth = 0
        self._escape = b""
        self.in_quoted_cell = False

    def lines(self, chunk: bytes) -> int:
        ends = self._unquoted(chunk, b"\n" if b"\n" in chunk else b"\r")
        if (last := chunk.rfind(b'"')) >= 0:
            self.in_quoted_cell = bool(self._quotes) and chunk[last - 1] in b",;|\r\n"
        # The shortest row is "a,0"; anything shorter is a blank line.
        return int(np.count_nonzero(np.diff(ends, prepend=-4) > 3))

    def objects(self, chunk: bytes) -> int:
        chunk = self._escape + chunk
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" * chunk.endswith(b"\\")
        braces = np.frombuffer(chunk, np.uint8)[self._unquoted(chunk, b"{}")]
        depths = self._depth + np.cumsum(np.where(braces == ord("{"), 1, -1))
        self._depth = int(depths[-1]) if len(depths) else self._depth
        return int(np.count_nonzero(depths == 0))

    def _unquoted(self, chunk: bytes, wanted: bytes) -> NDArray[np.intp]:
        codes = np.frombuffer(chunk, np.uint8)
        is_wanted = np.logical_or.reduce([codes == code for code in wanted])
        if b'"' not in chunk:
            return np.flatnonzero(is_wanted & (self._quotes == 0))
        marks = np.flatnonzero(is_wanted | (codes == ord('"')))
        is_quote = codes[marks] == ord('"')
        inside = np.logical_xor.accumulate(is_quote) ^ bool(self._quotes)
        self._quotes = int(inside[-1])
        return np.extract(~(inside | is_quote), marks)
