"""Spreadsheets."""

import io
import zipfile
from collections.abc import Collection
from dataclasses import replace

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from cuetrace.core.errors import InputError, first_line, listed
from cuetrace.data.cells import cell_text, edited
from cuetrace.data.files.limits import check_size
from cuetrace.data.formats.grid import filled_count, filled_width, grid_to_table
from cuetrace.data.formats.workbook_editing import with_texts
from cuetrace.data.table import Edits, Table


def read_workbook(raw: bytes, origin: str, sheet: str | None, named: Collection[str]) -> Table:
    try:
        is_xlsx = _check_archive(raw, origin)
        grids = _read_sheets(raw, origin, sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {origin} as a spreadsheet: {first_line(error)}. Save it again as xlsx "
            "or CSV."
        ) from error
    # A cover page or a sheet of notes is no table.
    tables = [name for name, rows in grids.items() if sum(filled_count(x) > 1 for x in rows) > 2]
    if len(tables) > 1:
        raise InputError(
            f"{origin} has tables on the sheets {listed(tables)}. Choose one, as in "
            f"{origin}:{tables[0]}"
        )
    chosen = tables[0] if tables else next(iter(grids))
    places = [number for number, row in enumerate(grids[chosen], 1) if filled_width(row)]
    table = grid_to_table([grids[chosen][number - 1] for number in places], places, origin, named)

    def rewrite(edits: Edits) -> bytes:
        texts = {
            (table.places[row], column): edited(table.cells[column][row], edit)
            for row, changes in edits.items()
            for column, edit in changes.items()
        }
        return with_texts(raw, origin, chosen, texts)

    return replace(table, rewrite=rewrite if is_xlsx else None)


def _check_archive(raw: bytes, origin: str) -> bool:
    """Refuse a workbook that unpacks past the limit, and say whether it is an xlsx."""
    if not raw.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), origin)
        return "xl/workbook.xml" in archive.namelist()


def _read_sheets(raw: bytes, origin: str, sheet: str | None) -> dict[str, list[list[str]]]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(
            f"{origin} has no sheet {sheet!r}. Choose from {listed(book.sheet_names)}."
        )
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    return {
        name: [
            [cell_text(value) for value in row]
            for row in book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        ]
        for name in ([sheet] if sheet else visible or book.sheet_names)
    }
