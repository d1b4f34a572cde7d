"""A file's bytes to text, and back."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from cuetrace.core.errors import InputError, first_line

MAX_BYTES = 4 * 2**30

# Left to choose among all encodings, the library takes Western files for Chinese ones.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_MARK = "\ufeff"


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    marked: bool = False
    notes: tuple[str, ...] = ()

    def encode(self, text: str) -> bytes:
        """Edited text in the file's own encoding."""
        try:
            return (_MARK * self.marked + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"The file's encoding, {self.encoding}, cannot hold "
                f"{error.object[error.start]!r}. Save the input as UTF-8 and try again."
            ) from error


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    try:
        with path.open("rb") as file:
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            stream = gzip.GzipFile(fileobj=file) if packed else file
            chunks, size = [], path.stat().st_size if not packed else 0
            while size <= MAX_BYTES and (chunk := stream.read(2**24)):
                chunks.append(chunk)
                size += len(chunk) if packed else 0
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {first_line(error)}. Check that it is whole and readable."
        ) from error
    if size > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES:,} bytes, unpacked. Pass a sample of it."
        )
    return b"".join(chunks)


def decode(raw: bytes, origin: str, encoding: str | None) -> Decoded:
    """Text in the encoding that a byte-order mark gives, else as named, else as detected."""
    notes: tuple[str, ...] = ()
    match = from_bytes(raw, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is not None and (match.bom or encoding is None):
        encoding = match.encoding
        if encoding == "cp1252":
            notes = (f"{origin} is not UTF-8 and was read as cp1252; --encoding overrides that.",)
    if encoding is None:
        raise InputError(
            f"{origin} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or name "
            "its encoding with --encoding."
        )
    try:
        text = raw.decode(encoding)
    except LookupError as error:
        raise InputError(
            f"{origin}: there is no encoding {encoding!r}. Give --encoding a name such as "
            "utf-8 or cp1252."
        ) from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{origin}, line {line}: this is not valid {encoding} text. Save the file as UTF-8, "
            "or name another encoding with --encoding."
        ) from error
    return Decoded(text.removeprefix(_MARK), encoding, text.startswith(_MARK), notes)
