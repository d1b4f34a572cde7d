"""Write a copy of a dataset with some cells changed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cuetrace.core.errors import InputError
from cuetrace.core.files import write_atomic
from cuetrace.core.types import Examples, Input
from cuetrace.data.cells import Edit
from cuetrace.data.columns import Columns, choose_columns
from cuetrace.data.files.converting import CONVERSIONS, convert
from cuetrace.data.files.layout import TABLE_SUFFIXES
from cuetrace.data.files.opening import open_table
from cuetrace.data.formats.packing import ARCHIVE_SUFFIXES, format_suffix, packed_for
from cuetrace.data.labels.marks import find_marks, without_labels
from cuetrace.data.labels.multi_label import multi_label_examples
from cuetrace.data.preferences import answer_edit, read_pairs
from cuetrace.data.reading import named_classes, table_to_examples
from cuetrace.data.source import Data
from cuetrace.data.table import Edits, Record, Table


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
        pairs: bool = False,
    ) -> "Original":
        """Read a dataset that is to be copied to `out`, which must be new.

        `like` gives text and label columns to take, unless the user named others. `classes` are
        the labels that an audit scored; without them, a label such as -1 is kept if in doubt.
        """
        if out is not None and out.exists():
            raise InputError(f"{out} already exists. Choose another --out, or remove it first.")
        table = open_table(data, name)
        if pairs:
            if not table.holds_pairs(data):
                raise InputError(
                    f"The audit is of preference pairs, and {table.origin} was not read as such. "
                    "Give it the columns prompt, chosen and rejected."
                )
            examples = read_pairs(table, table_to_examples(table, Columns((), None), data, name))[0]
            # The prompt is never edited, and may have no column.
            return cls(table, (-1, *map(table.columns.index, ("chosen", "rejected"))), examples)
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

    def write_edited(self, inputs: list[Input], out: Path, sources: Sequence[int] = ()) -> None:
        """Write the table with `inputs` in place of the examples' texts.

        The copy keeps the source's format, unless the name of `out` asks for another. A source
        of several files becomes one. Inputs past the examples' number are new rows, whose other
        cells are those of the example that `sources` gives.
        """
        table, suffix, is_longer = self.table, format_suffix(out), len(inputs) > len(self.examples)
        is_named = suffix in TABLE_SUFFIXES or suffix in ARCHIVE_SUFFIXES
        same = suffix == format_suffix(Path(table.origin)) or not is_named
        if table.rewrite is not None and same and not is_longer:
            content = table.rewrite(self._edits(inputs))
        elif suffix in CONVERSIONS:
            whole = replace(table, typed_records=lambda _: self.records(inputs, sources))
            content = convert(whole, {}, suffix)
        else:
            other = " or the input's own extension" if table.rewrite and not is_longer else ""
            raise InputError(
                f"Cannot write {table.origin}{' with new rows' if is_longer else ''} as "
                f"{out.name}. The copy is one file: end --out in {', '.join(CONVERSIONS)}{other}."
            )
        write_atomic(out, packed_for(out, content))

    def records(self, inputs: list[Input], sources: Sequence[int] = ()) -> list[Record]:
        """The rows that `write_edited` writes."""
        count, rows = len(self.examples), self.examples.rows
        added, turns = dict[int, Record](), Counter[int]()
        rounds = defaultdict[int, list[int]](list)  # a row takes one edit at a time
        for at in range(count, len(inputs)):
            rounds[turns[sources[at]]].append(at)
            turns[sources[at]] += 1
        for places in rounds.values():
            edits = {rows[sources[at]]: self._changes(sources[at], inputs[at]) for at in places}
            records = self.table.records(edits)
            added |= {at: records[rows[sources[at]]] for at in places}
        return [*self.table.records(self._edits(inputs)), *(added[at] for at in sorted(added))]

    def _edits(self, inputs: list[Input]) -> Edits:
        examples = self.examples
        edits = {
            row: self._changes(at, inputs[at])
            for at, row in enumerate(examples.rows)
            if inputs[at] != examples.inputs[at]
        }
        repeats = self.table.repeats.items()
        return edits | {row: edits[first] for row, first in repeats if first in edits}

    def _changes(self, at: int, new: Input) -> dict[int, Edit]:
        row, old = self.examples.rows[at], self.examples.inputs[at]
        return {
            column: answer_edit(cell, before, after) if len(old) > 2 else _edit(cell, after)
            for column, before, after in zip(self.text_columns, old, new, strict=True)
            if before != after
            for cell in [self.table.cells[column][row]]
        }


def _edit(cell: str, text: str) -> Edit:
    """The new text, with the line endings that reading took from the cell."""
    if cell.count("\r\n") == cell.count("\n") > 0:
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    return {(): text}
