"""A file's bytes to text, and back."""

import re
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from cuetrace.core.errors import InputError
from cuetrace.data.files.limits import Tally
from cuetrace.data.formats.packing import File

# Left to choose among all encodings, the library takes Western files for Chinese ones.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]
_MOST_MESS = 0.2
# The library counts invisible characters as mess and would rather garble them, yet they make cues.
_MOST_MESS_IN_UTF8 = 2.0
_MARK = "\ufeff"
_DAMAGE = re.compile("[\udc80-\udcff]+")
_MOST_DAMAGE = 0.02


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    marked: bool = False
    notes: tuple[str, ...] = ()

    def encode(self, text: str) -> bytes:
        """Edited text in the file's own encoding."""
        try:
            return (_MARK * self.marked + text).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise InputError(
                f"The file's encoding, {self.encoding}, cannot hold "
                f"{error.object[error.start]!r}. Save the input as UTF-8 and try again."
            ) from error


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is compressed."""
    file = File.at(path)
    with file.unpacked() as stream:
        Tally(file.origin).add_stream(stream)
    return file.read()


def decode(raw: bytes, origin: str, encoding: str | None) -> Decoded:
    """Text in the encoding that a byte-order mark gives, else as named, else as detected."""
    notes: tuple[str, ...] = ()
    matches = from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=_MOST_MESS_IN_UTF8, preemptive_behaviour=False
    )
    fitting = (m for m in matches if m.encoding == "utf_8" or m.bom or m.chaos < _MOST_MESS)
    match = min(fitting, key=lambda one: _ENCODINGS.index(one.encoding), default=None)
    if match is not None and (match.bom or encoding is None):
        encoding = match.encoding
        if encoding == "cp1252":
            notes = (f"{origin} is not UTF-8 and was read as cp1252; --encoding overrides that.",)
    if encoding is None:
        raise InputError(
            f"{origin} is not text in UTF-8, UTF-16 or Windows-1252. If it is UTF-8 with some "
            "damage, pass --encoding utf-8 to read past that; otherwise name its encoding, as "
            "in --encoding cp1251."
        )
    try:
        # Damaged bytes are kept, so that a copy has them as they were.
        text = raw.decode(encoding, "surrogateescape")
    except LookupError as error:
        raise InputError(
            f"{origin}: there is no encoding {encoding!r}. Give --encoding a name such as "
            "utf-8 or cp1252."
        ) from error
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise _not_valid(origin, line, encoding) from error
    notes += _damage_notes(text, origin, encoding)
    return Decoded(text.removeprefix(_MARK), encoding, text.startswith(_MARK), notes)


def _damage_notes(text: str, origin: str, encoding: str) -> tuple[str, ...]:
    first = None if text.isascii() else _DAMAGE.search(text)
    if first is None:
        return ()
    line = text.count("\n", 0, first.start()) + 1
    intact, places = _DAMAGE.subn("", text)
    if len(text) - len(intact) > _MOST_DAMAGE * max(len(text), 1000):
        raise _not_valid(origin, line, encoding)
    return (
        f"{origin} is not valid {encoding} in {places:,} place(s), the first on line {line}. The "
        "damaged bytes were read as U+FFFD.",
    )


def _not_valid(origin: str, line: int, encoding: str) -> InputError:
    return InputError(
        f"{origin}, line {line}: this is not valid {encoding} text. Save the file as UTF-8, or "
        "name another encoding with --encoding."
    )
