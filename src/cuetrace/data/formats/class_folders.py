"""A folder for each class, with a file for each text."""

from cuetrace.data.files.layout import natural_order
from cuetrace.data.files.limits import MOST_BYTES_PER_CHARACTER, Tally, check_cell_length
from cuetrace.data.formats.encoding import decode
from cuetrace.data.formats.packing import File
from cuetrace.data.table import Table

_UNLABELLED = ("unsup", "unlabeled", "unlabelled")


def tally_text_file(file: File, tally: Tally) -> None:
    tally.add(rows=1)
    check_cell_length(file.count_bytes(tally) // MOST_BYTES_PER_CHARACTER, file.origin)


def read_class_folders(files: list[File], origin: str, encoding: str | None) -> Table:
    texts = {file.name: decode(file.read(), file.origin, encoding).text for file in files}
    names = sorted(texts, key=natural_order)
    labels = ["" if name.parent.name in _UNLABELLED else name.parent.name for name in names]
    cells = [[texts[name] for name in names], labels, [str(name) for name in names]]
    return Table(origin, ["text", "label", "file"], cells)
