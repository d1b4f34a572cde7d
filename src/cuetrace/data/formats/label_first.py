"""Files whose lines are a label, a space and a text, as TREC's and fastText's are."""

import io
import re

from cuetrace.core.errors import InputError
from cuetrace.data.cells import cell_text, edited
from cuetrace.data.formats.encoding import Decoded
from cuetrace.data.table import Edits, NoRowsError, Table

_LINE = re.compile(r"\s*((?:__label__\S+ +(?=__label__))*\S+)( +)([^\r\n]*)")


def read_label_first(decoded: Decoded, origin: str) -> Table:
    lines = io.StringIO(decoded.text, newline="").readlines()
    places = [number for number, line in enumerate(lines, 1) if line.strip()]
    if not places:
        raise NoRowsError(f"{origin} is empty.")
    matches = [match for number in places if (match := _LINE.match(lines[number - 1]))]
    labels = [_label(match[1]) for match in matches]
    # First words of plain sentences repeat too, but most of the different ones occur only once.
    marked = all(match[1].startswith("__label__") for match in matches)
    if len(matches) < len(places) or (len(set(labels)) > max(2, len(labels) / 8) and not marked):
        raise InputError(
            f"{origin}: found no columns. Its lines share no delimiter (tab, comma, semicolon "
            "or |) and do not each start with a label. Save it as CSV with a text column and "
            "a label column."
        )
    # Spaces beyond those that every line has belong to the text, unless they line texts up.
    aligned = len({match.end(2) for match in matches}) == 1
    gap = min(len(match[2]) for match in matches)
    starts = [match.end(2) if aligned else match.start(2) + gap for match in matches]
    texts = [match.string[i : match.end()] for match, i in zip(matches, starts, strict=True)]

    def rewrite(edits: Edits) -> bytes:
        changed = list(lines)
        for row, changes in edits.items():
            line, text = matches[row].string, edited(texts[row], changes[1])
            one_line = re.sub(r"\r\n?|\n", " ", text)
            changed[places[row] - 1] = line[: starts[row]] + one_line + line[matches[row].end() :]
        return decoded.encode("".join(changed))

    columns, cells = ["label", "text"], [labels, texts]
    if all(":" in label for label in labels):
        columns.append("coarse")
        cells.append([label.partition(":")[0] for label in labels])
    return Table(origin, columns, cells, places, notes=decoded.notes, rewrite=rewrite)


def _label(start: str) -> str:
    names = [word.removeprefix("__label__") for word in start.split()]
    return names[0] if len(names) == 1 else cell_text(names)
