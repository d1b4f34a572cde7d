"""A file's bytes to text, and back."""

import codecs
import gzip
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from cuetrace.core.errors import InputError, first_line

MAX_BYTES = 4 * 2**30

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    mark: bytes = b""
    notes: tuple[str, ...] = ()

    def encode(self, text: str) -> bytes:
        """Edited text in the file's own encoding."""
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"The file's encoding, {self.encoding}, cannot hold {text[error.start]!r}. "
                "Save the input as UTF-8 and run the command again."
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
    mark, marked = next(((m, name) for m, name in _MARKS if raw.startswith(m)), (b"", None))
    known = marked or encoding or _unmarked_utf16(raw)
    body = raw[len(mark) :]
    try:
        decoded = Decoded(body.decode(known or "utf-8"), known or "utf-8", mark)
    except LookupError as error:
        raise InputError(
            f"{origin}: there is no encoding {encoding!r}. Give --encoding a name such as "
            "utf-8 or cp1252."
        ) from error
    except UnicodeDecodeError as error:
        line = body.count(b"\n", 0, error.start) + 1
        if known or not _looks_western(body):
            guess = None if known else from_bytes(body[: 2**18]).best()
            raise InputError(
                f"{origin}, line {line}: this is not valid {known or 'UTF-8'} text. Save the "
                "file as UTF-8, or name its encoding with --encoding"
                + (f" (it may be {guess.encoding})." if guess else ".")
            ) from error
        # Windows-1252 leaves five bytes undefined; Latin-1 agrees with it on letters.
        name = "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", body) else "cp1252"
        note = f"{origin} is not UTF-8 and was read as {name}; --encoding overrides that."
        decoded = Decoded(body.decode(name), name, notes=(note,))
    if decoded.text.count("\0", 0, 4096) > min(len(decoded.text), 4096) / 50:
        raise InputError(
            f"{origin} is not a text file. Pass CSV, TSV, JSON, JSON Lines, Parquet or xlsx."
        )
    return decoded


def _unmarked_utf16(raw: bytes) -> str | None:
    head = raw[:2000]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _looks_western(raw: bytes) -> bool:
    """Accents and smart quotes stand alone; other scripts, and damaged UTF-8, come in runs."""
    runs = re.findall(rb"[\x80-\xff]+", raw)
    valid_utf8 = sum("\ufffd" not in run.decode(errors="replace") for run in runs)
    in_long_runs = sum(len(run) for run in runs if len(run) > 3)
    return valid_utf8 < len(runs) / 4 and in_long_runs < sum(map(len, runs)) / 2
