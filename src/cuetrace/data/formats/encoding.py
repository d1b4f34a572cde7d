"""A file's bytes to text, and back."""

import json
from dataclasses import dataclass
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.data.files.limits import Tally
from cuetrace.data.formats.packing import File


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str

    def encode(self, text: str) -> bytes:
        """Edited text in the file's own encoding."""
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"The file's encoding, {self.encoding}, cannot hold "
                f"{error.object[error.start]!r}. Save the input as UTF-8 and try again."
            ) from error


class EncodingError(InputError):
    """Its message can be continued with the way to name an encoding, where there is one."""


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is compressed."""
    file = File.at(path)
    file.count_bytes(Tally(file.origin))
    return file.read()


def decode(raw: bytes, origin: str, encoding: str | None) -> Decoded:
    """Unicode in any of its forms, or the encoding that the user names. No other is guessed."""
    marked = json.detect_encoding(raw)  # by the byte-order mark, and UTF-8 if there is none
    encoding = encoding if encoding and marked == "utf-8" else marked
    try:
        return Decoded(raw.decode(encoding), encoding)
    except LookupError as error:
        raise InputError(
            f"{origin}: there is no encoding {encoding!r}. Give --encoding a name such as cp1252."
        ) from error
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise EncodingError(
            f"{origin}, line {line}: this is not valid {encoding} text. Save the file as UTF-8."
        ) from error
