"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from cuetrace.core.errors import InputError
from cuetrace.data.cells import edited
from cuetrace.data.files import limits
from cuetrace.data.formats.encoding import Decoded
from cuetrace.data.formats.grid import filled_width, grid_to_table
from cuetrace.data.table import Edits, Table

_SAMPLE_ROWS = 500
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?[\r\n]', re.IGNORECASE)


@dataclass(frozen=True)
class _Parsed:
    delimiter: str
    quoted: bool
    spaced: bool
    rows: list[list[str]]
    first_lines: list[int]
    last_lines: list[int]
    broken_line: int | None

    @property
    def width(self) -> int:
        return Counter(map(len, self.rows)).most_common(1)[0][0] if self.rows else 0

    @property
    def ragged(self) -> int:
        width = self.width
        return sum(len(row) < width or filled_width(row) > width for row in self.rows)


def read_delimited(
    decoded: Decoded, origin: str, suffix: str, named: Collection[str]
) -> Table | None:
    """The table in the text, or None if no delimiter divides its lines evenly."""
    delimiter = _find_delimiter(decoded.text, suffix)
    if delimiter is None:
        return None
    parsed = _choose_quoting(decoded.text, delimiter, origin)
    table = grid_to_table(parsed.rows, parsed.first_lines, origin, named)
    ends = {a: b for a, b in zip(parsed.first_lines, parsed.last_lines, strict=True) if a != b}
    rewrite = partial(_rewrite, decoded, table, delimiter, parsed.quoted, parsed.spaced, ends)
    return replace(table, rewrite=rewrite)


def _parse(
    text: str, delimiter: str, *, quoted: bool, spaced: bool = False, most: int | None = None
) -> _Parsed:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_CELL_CHARACTERS))
    reader = csv.reader(
        (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=spaced,
        strict=True,
    )
    rows, first_lines, last_lines, done, broken = [], [], [], 0, None
    try:
        for row in islice(reader, most):
            if filled_width(row) and not (done == 0 and _EXCEL_HINT.match(text)):
                rows.append(row)
                first_lines.append(done + 1)
                last_lines.append(reader.line_num)
            done = reader.line_num
    except csv.Error:
        broken = done + 1
    return _Parsed(delimiter, quoted, spaced, rows, first_lines, last_lines, broken)


def _find_delimiter(text: str, suffix: str) -> str | None:
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    evenness: dict[str, float] = {}
    quotings = ((True, False), (True, True), (False, False))
    for delimiter in (mark for mark in "\t;,|" if mark in text):
        for quoted, spaced in quotings if '"' in text else quotings[:1]:
            sample = _parse(text, delimiter, quoted=quoted, spaced=spaced, most=_SAMPLE_ROWS)
            if sample.width > 1:
                wide = sum(len(row) > 1 for row in sample.rows)
                even = 1 - sample.ragged / len(sample.rows)
                # Titles and trimmed rows are ragged too, so let the most even delimiter through
                # if nearly every line has it; a later check names any line that does not fit.
                if even > 0.8 or (
                    even > 0.5 and (suffix in (".csv", ".tsv") or wide > 0.95 * len(sample.rows))
                ):
                    score = even - (sample.broken_line is not None) / 4
                    evenness[delimiter] = max(evenness.get(delimiter, 0.0), score)
    return max(evenness, key=evenness.__getitem__, default=None)


def _choose_quoting(text: str, delimiter: str, origin: str) -> _Parsed:
    """In GLUE's files a quote is just a character; in a spreadsheet's it wraps a cell."""
    quoted = _parse(text, delimiter, quoted=True)
    if delimiter != "\t" and _is_spaced(quoted.rows[:_SAMPLE_ROWS]):
        quoted = _parse(text, delimiter, quoted=True, spaced=True)
    if '"' not in text and quoted.broken_line is None:
        return quoted
    if delimiter != "\t" and (quoted.broken_line is not None or quoted.ragged):
        spaced = _parse(text, delimiter, quoted=True, spaced=True)
        mends = quoted.broken_line is not None or spaced.ragged < quoted.ragged
        if spaced.broken_line is None and spaced.ragged <= quoted.ragged and mends:
            quoted = spaced
    if delimiter != "\t" and quoted.broken_line is None and not quoted.ragged:
        return quoted
    bare = _parse(text, delimiter, quoted=False)
    if quoted.broken_line is not None:
        if bare.broken_line is None and (delimiter == "\t" or not bare.ragged):
            return bare
        raise InputError(
            f"{origin}, line {quoted.broken_line}: a quoted cell starts in this row and does not "
            f"close properly, or is over {limits.MAX_CELL_CHARACTERS:,} characters. Write a quote "
            'inside a cell as "".'
        )
    if bare.ragged != quoted.ragged:
        return bare if bare.ragged < quoted.ragged else quoted
    # Both fit. Quotes are plain characters if a pair of them would swallow whole rows, or if
    # one stands in an unwrapped cell, which no CSV writer leaves.
    whole = {a for a, b in zip(quoted.first_lines, quoted.last_lines, strict=True) if a == b}
    lone = (row for line, row in zip(bare.first_lines, bare.rows, strict=True) if line in whole)
    stray = any('"' in cell and cell[0] != '"' for row in lone for cell in row)
    return bare if stray or _swallows_rows(quoted, bare) else quoted


def _swallows_rows(quoted: _Parsed, bare: _Parsed) -> bool:
    """Whether some cell's lines each pass for a row, by sharing a label with another row."""
    if len(bare.rows) <= len(quoted.rows):
        return False
    counts = Counter(item for row in bare.rows for item in enumerate(row) if item[1].strip('" '))
    rows = dict(zip(bare.first_lines, bare.rows, strict=True))
    odd = {line for line, row in rows.items() if all(counts[x] < 2 for x in enumerate(row))}
    spans = zip(quoted.first_lines, quoted.last_lines, strict=True)
    return any(first < last and odd.isdisjoint(range(first, last + 1)) for first, last in spans)


def _is_spaced(rows: list[list[str]]) -> bool:
    """Whether a file is written `a, b, c`. In any other, a leading space is part of the text."""
    later = [cell for row in rows for cell in row[1:] if cell]
    before_quotes = sum(cell.startswith(' "') for cell in later)
    return bool(later) and (all(cell[0] == " " for cell in later) or before_quotes > len(rows) / 2)


def _rewrite(
    decoded: Decoded,
    table: Table,
    delimiter: str,
    quoted: bool,
    spaced: bool,
    ends: dict[int, int],
    edits: Edits,
) -> bytes:
    """Splice in the edited cells, so that the others keep their quotes and spaces."""
    lines = io.StringIO(decoded.text, newline="").readlines()
    mark = re.escape(delimiter)
    wrapped = '"(?:[^"]++|"")*+"|' if quoted else ""
    field = re.compile(f"({' *' if spaced else ''})({wrapped}[^{mark}\r\n]*)({mark}|[\r\n]*)")
    for row, changes in edits.items():
        first = table.places[row]
        last = ends.get(first, first)
        fields = [list(parts) for parts in field.findall("".join(lines[first - 1 : last]))]
        for column, edit in changes.items():
            text = edited(table.cells[column][row], edit)
            if not quoted and re.search(f"[{mark}\r\n]", text):
                raise InputError(
                    f"{table.place(row)}: the new text holds a delimiter or a line break, and "
                    "this file has no quoting. Give --out a .jsonl name to convert it."
                )
            always = fields[column][1].startswith('"') or (spaced and text.startswith(" "))
            fields[column][1] = quote(text, delimiter, always=always) if quoted else text
        lines[first - 1 : last] = ["".join(map("".join, fields))] + [""] * (last - first)
    return decoded.encode("".join(lines))


def quote(cell: str, delimiter: str, *, always: bool = False) -> str:
    if always or any(char in cell for char in (delimiter, '"', "\r", "\n")):
        return '"' + cell.replace('"', '""') + '"'
    return cell
