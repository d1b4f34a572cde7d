"""Write a copy of a dataset with some cells changed."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.core.files import write_atomic
from cuetrace.core.types import Examples, Input
from cuetrace.data.cells import Edit
from cuetrace.data.columns import choose_columns
from cuetrace.data.files.converting import CONVERSIONS, convert
from cuetrace.data.files.layout import TABLE_SUFFIXES
from cuetrace.data.files.opening import open_table
from cuetrace.data.formats.packing import ARCHIVE_SUFFIXES, format_suffix, packed_for
from cuetrace.data.labels.marks import find_marks, without_labels
from cuetrace.data.labels.multi_label import multi_label_examples
from cuetrace.data.reading import named_classes, table_to_examples
from cuetrace.data.source import Data
from cuetrace.data.table import Table


@dataclass(frozen=True)
class Original:
    table: Table
    text_columns: tuple[int, ...]
    examples: Examples

    @classmethod
    def read(
        cls,
        data: Data,
        name: str,
        out: Path | None,
        like: tuple[list[str], str] | None = None,
        *,
        multi_label: bool = False,
        classes: Collection[str] = (),
    ) -> "Original":
        """Read a dataset that is to be copied to `out`, which must be new.

        `like` gives text and label columns to take, unless the user named others. `classes` are
        the labels that an audit scored; without them, a label such as -1 is kept if in doubt.
        """
        if out is not None and out.exists():
            raise InputError(f"{out} already exists. Choose another --out, or remove it first.")
        table = open_table(data, name)
        if like and not data.text and all(table.find(c) is not None for c in (*like[0], like[1])):
            pair = data.pair or next(iter(like[0][1:]), None)
            data = replace(data, text=like[0][0], pair=pair, label=data.label or like[1])
        if multi_label:
            examples = multi_label_examples(table, data, name)
            return cls(table, tuple(map(table.columns.index, examples.fields)), examples)
        columns = choose_columns(table, data)
        examples = table_to_examples(table, columns, data, name)
        unlabelled, unclear = find_marks(examples, (*classes, *named_classes(data)))
        marks = unlabelled | unclear if classes else unlabelled
        return cls(table, columns.texts, without_labels(examples, marks))

    def write_edited(self, inputs: list[Input], out: Path) -> None:
        """Write the table with `inputs` in place of the examples' texts.

        The copy keeps the source's format, unless the name of `out` asks for another. A source
        of several files becomes one.
        """
        table, examples, suffix = self.table, self.examples, format_suffix(out)
        edits = {
            row: {
                column: _edit(table.cells[column][row], after)
                for column, before, after in zip(self.text_columns, old, new, strict=True)
                if before != after
            }
            for row, old, new in zip(examples.rows, examples.inputs, inputs, strict=True)
            if old != new
        }
        edits |= {row: edits[first] for row, first in table.repeats.items() if first in edits}
        is_named = suffix in TABLE_SUFFIXES or suffix in ARCHIVE_SUFFIXES
        same = suffix == format_suffix(Path(table.origin)) or not is_named
        if table.rewrite is not None and same:
            content = table.rewrite(edits)
        elif suffix in CONVERSIONS:
            content = convert(table, edits, suffix)
        else:
            other = " or the input's own extension" if table.rewrite is not None else ""
            raise InputError(
                f"Cannot write {table.origin} as {out.name}. The copy is one file: end --out in "
                f"{', '.join(CONVERSIONS)}{other}."
            )
        write_atomic(out, packed_for(out, content))


def _edit(cell: str, text: str) -> Edit:
    """The new text, with the line endings that reading took from the cell."""
    if cell.count("\r\n") == cell.count("\n") > 0:
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    return {(): text}
