"""The tables of several files as one."""

from collections.abc import Sequence
from itertools import accumulate

from cuetrace.data.table import Edits, Record, Table, distinct_names, name_key


def join_tables(tables: Sequence[Table], origin: str) -> Table:
    """Rows in the order given, and columns matched by name."""
    if len(tables) == 1:
        return tables[0]
    pieces = tuple(piece for table in tables for piece in table.pieces or [table])
    keyed = [
        {key: column for column, key in enumerate(distinct_names(map(name_key, piece.columns)))}
        for piece in pieces
    ]
    names: dict[str, str] = {}
    for piece, keys in zip(pieces, keyed, strict=True):
        for key, column in keys.items():
            names.setdefault(key, piece.columns[column])
    # Files that number their classes differently agree only on the names.
    agree = all(piece.class_names == pieces[0].class_names for piece in pieces)
    starts, order, schema = [0, *accumulate(map(len, pieces))], list(names), pieces[0].schema

    def typed_records(edits: Edits) -> list[Record]:
        records = []
        for piece, keys, start in zip(pieces, keyed, starts, strict=False):
            piece_edits = {
                row: {keys[order[column]]: edit for column, edit in edits[start + row].items()}
                for row in range(len(piece))
                if start + row in edits
            }
            records += piece.records(piece_edits, name_classes=not agree)
        return records

    cells: list[list[str]] = [[] for _ in order]
    for piece, keys in zip(pieces, keyed, strict=True):
        for joined, key in zip(cells, order, strict=True):
            joined += _column(piece, keys.get(key), name_classes=not agree)
    return Table(
        origin,
        list(names.values()),
        cells,
        class_names=pieces[0].class_names if agree else {},
        notes=tuple(note for table in tables for note in table.notes),
        typed_records=typed_records,
        schema=schema if agree and all(piece.schema == schema for piece in pieces) else None,
        pieces=pieces,
    )


def _column(table: Table, column: int | None, *, name_classes: bool) -> list[str]:
    if column is None:
        return [""] * len(table)
    names = table.names_by_code(table.columns[column]) if name_classes else {}
    names |= {f"[{code}]": name for code, name in names.items()}
    return [names.get(cell, cell) for cell in table.cells[column]]
