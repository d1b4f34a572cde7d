"""The tables of several files as one."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from cuetrace.data.table import Edits, Record, Table, name_key


def join_tables(tables: Sequence[Table], origin: str) -> Table:
    """Rows in the order given, and columns matched by name."""
    if len(tables) == 1:
        return tables[0]
    pieces = tuple(piece for table in tables for piece in table.pieces or [table])
    keyed = [_keys(piece) for piece in pieces]
    names: dict[tuple[str, int], str] = {}
    for piece, keys in zip(pieces, keyed, strict=True):
        for key, column in keys.items():
            names.setdefault(key, piece.columns[column])
    # Files that number their classes differently agree only on the names.
    agree = all(piece.class_names == pieces[0].class_names for piece in pieces)
    starts, order = [0, *accumulate(map(len, pieces))], list(names)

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

    return Table(
        origin,
        list(names.values()),
        [
            [
                cell
                for piece, keys in zip(pieces, keyed, strict=True)
                for cell in _column(piece, keys.get(key), name_classes=not agree)
            ]
            for key in order
        ],
        class_names=pieces[0].class_names if agree else {},
        notes=tuple(note for table in tables for note in table.notes),
        typed_records=typed_records,
        schema=pieces[0].schema if agree and _share_a_schema(pieces) else None,
        pieces=pieces,
    )


def _keys(table: Table) -> dict[tuple[str, int], int]:
    """Each column's number, by its name and by how many of that name came before it."""
    seen: Counter[str] = Counter()
    keys = {}
    for column, key in enumerate(map(name_key, table.columns)):
        keys[key, seen[key]] = column
        seen[key] += 1
    return keys


def _column(table: Table, column: int | None, *, name_classes: bool) -> list[str]:
    if column is None:
        return [""] * len(table)
    names = table.names_by_code(table.columns[column]) if name_classes else {}
    names |= {f"[{code}]": name for code, name in names.items()}
    return [names.get(cell, cell) for cell in table.cells[column]]


def _share_a_schema(tables: Sequence[Table]) -> bool:
    return all(one.schema is not None for one in tables) and all(
        one.schema.equals(tables[0].schema) for one in tables
    )
