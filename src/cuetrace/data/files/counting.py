"""Count a text file's rows from its bytes."""

import numpy as np
from numpy.typing import NDArray

_WRAPPING_LEVELS = 4
_STEPS = np.array([(code in b"{[") - (code in b"}]") for code in range(256)], np.int8)


class RowCounter:
    """Counts the rows that end in each chunk of a file, without parsing them."""

    def __init__(self) -> None:
        self._quotes = self._depth = self._level = 0
        self._escape = b""
        self._commas: list[int] = []
        self._has_ended = False
        self.longest = 0
        """The most items in one JSON list or object, until the first outermost object ends."""
        self.in_quoted_cell = False

    def lines(self, chunk: bytes) -> int:
        ends = self._unquoted(chunk, b"\n" if b"\n" in chunk else b"\r")
        if (last := chunk.rfind(b'"')) >= 0:
            self.in_quoted_cell = bool(self._quotes) and chunk[last - 1] in b",;|\r\n"
        # The shortest row is "a,0"; anything shorter is a blank line.
        return int(np.count_nonzero(np.diff(ends, prepend=-4) > 3))

    def objects(self, chunk: bytes) -> int:
        chunk = self._unescaped(chunk)
        wanted = b"{}" if self._has_ended else b"{}[],"
        marks = np.frombuffer(chunk, np.uint8)[self._unquoted(chunk, wanted)]
        if not self._has_ended:  # the first object may hold all of the rows
            self._count_items(_STEPS.take(marks))
            marks = np.extract(marks >= ord("{"), marks)
        depths = self._depth + np.cumsum(_STEPS.take(marks), dtype=np.int32)
        self._depth = int(depths[-1]) if len(depths) else self._depth
        ended = int(np.count_nonzero(depths == 0))
        self._has_ended |= ended > 0
        return ended

    def _count_items(self, steps: NDArray[np.int8]) -> None:
        """Only a list or object that outlasts a chunk can be too long."""
        levels = self._level + np.cumsum(steps, dtype=np.int32)
        final, commas = int(levels[-1]) if len(levels) else self._level, []
        for level in range(min(max(len(self._commas), final), _WRAPPING_LEVELS)):
            is_comma, is_closed = (steps == 0) & (levels == level + 1), levels <= level
            before = self._commas[level] if level < len(self._commas) else 0
            if is_closed.any():
                whole = before + np.count_nonzero(is_comma[: is_closed.argmax()])
                commas.append(np.count_nonzero(is_comma[len(steps) - is_closed[::-1].argmax() :]))
            else:
                commas.append(whole := before + np.count_nonzero(is_comma))
            self.longest = max(self.longest, int(whole) + 1)
        self._commas, self._level = [*map(int, commas[:final])], final

    def _unescaped(self, chunk: bytes) -> bytes:
        chunk = self._escape + chunk
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" if chunk.endswith(b"\\") else b""
        return chunk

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
