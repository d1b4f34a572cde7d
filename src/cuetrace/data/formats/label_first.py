"""Files whose lines are a label, a space and a text, as TREC's and fastText's are."""

import io
import re

from cuetrace.core.errors import InputError
from cuetrace.data.formats.encoding import Decoded
from cuetrace.data.table import Edits, Table

_LINE = re.compile(r"\s*(?:__label__)?(\S+) +([^\r\n]*)")


def read_label_first(decoded: Decoded, origin: str) -> Table:
    lines = io.StringIO(decoded.text, newline="").readlines()
    places = [number for number, line in enumerate(lines, 1) if line.strip()]
    if not places:
        raise InputError(f"{origin} is empty. Check that it is the right file.")
    matches = [match for number in places if (match := _LINE.match(lines[number - 1]))]
    labels = [match[1] for match in matches]
    # First words of plain sentences repeat too, but most of the different ones occur only once.
    if len(matches) < len(places) or len(set(labels)) > max(2, len(labels) / 8):
        raise InputError(
            f"{origin}: found no columns. Its lines share no delimiter (tab, comma, semicolon "
            "or |) and do not each start with a label. Save it as CSV with a text column and "
            "a label column."
        )

    def rewrite(edits: Edits) -> bytes:
        edited = list(lines)
        for row, changes in edits.items():
            match, text = matches[row], " ".join(changes[1].splitlines())
            line = match.string
            edited[places[row] - 1] = line[: match.start(2)] + text + line[match.end(2) :]
        return decoded.encode("".join(edited))

    columns, cells = ["label", "text"], [labels, [match[2] for match in matches]]
    if all(":" in label for label in labels):
        columns.append("coarse")
        cells.append([label.partition(":")[0] for label in labels])
    return Table(origin, columns, cells, places, notes=decoded.notes, rewrite=rewrite)
