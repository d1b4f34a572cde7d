"""Put texts into cells of an xlsx file and leave the rest of it as it is.

openpyxl would rebuild the workbook, dropping the saved values of formulas, charts and images.
"""

import io
import re
import zipfile
from collections.abc import Mapping
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from cuetrace.core.errors import InputError

_CELL = re.compile(rb"<(\w+:|)c(\s[^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/][^>]*")
_CHAIN = "xl/calcChain.xml"
_CHAIN_ENTRY = re.compile(rb"<[^<>]*calcChain\.xml[^<>]*/>")
_LISTS_OF_PARTS = ("[Content_Types].xml", "xl/_rels/workbook.xml.rels")
# What XML cannot hold is written _x0001_, so a text that looks like that is escaped too.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def with_texts(raw: bytes, origin: str, sheet: str, texts: Mapping[tuple[int, int], str]) -> bytes:
    """`texts` is keyed by the row's number from 1 and the column's from 0."""
    pending = {f"{_letters(column)}{row}": text for (row, column), text in texts.items()}
    overwrote_formula = False

    def replace(cell: re.Match[bytes]) -> bytes:
        nonlocal overwrote_formula
        address = re.search(rb"""\sr=["'](\w+)""", cell[2])
        if address is None or address[1].decode() not in pending:
            return cell[0]
        if formula := _FORMULA.search(cell[3] or b""):
            if b"ref=" in formula[0]:  # other cells share it
                return cell[0]
            overwrote_formula = True
        return _text_cell(cell[1].decode(), cell[2].decode(), pending.pop(address[1].decode()))

    sink = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(raw)) as old, zipfile.ZipFile(sink, "w") as new:
        path = _sheet_path(old, sheet)
        rows = _CELL.sub(replace, old.read(path))
        if pending:
            raise InputError(
                f"{origin}, cell {next(iter(pending))}: cannot replace its text without changing "
                "other cells, which may share its formula. Give --out a .csv name to convert it."
            )
        for entry in old.infolist():
            content = rows if entry.filename == path else old.read(entry)
            # Excel takes a stale list of formulas for damage, but rebuilds a missing one.
            if overwrote_formula and entry.filename in _LISTS_OF_PARTS:
                content = _CHAIN_ENTRY.sub(b"", content)
            if not (overwrote_formula and entry.filename == _CHAIN):
                new.writestr(entry, content)
    return sink.getvalue()


def _text_cell(prefix: str, attributes: str, text: str) -> bytes:
    kept = re.sub(r"""\st=["']\w+["']""", "", attributes)
    safe = escape(_UNWRITABLE.sub(lambda c: f"_x{ord(c[0]):04X}_", text), {"\r": "&#13;"})
    inner = f'<{prefix}is><{prefix}t xml:space="preserve">{safe}</{prefix}t></{prefix}is>'
    return f'<{prefix}c{kept} t="inlineStr">{inner}</{prefix}c>'.encode()


def _letters(column: int) -> str:
    more, last = divmod(column, 26)
    return (_letters(more - 1) if more else "") + chr(ord("A") + last)


def _sheet_path(archive: zipfile.ZipFile, name: str) -> str:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheet = next(one for one in book.iterfind(".//{*}sheet") if one.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read(_LISTS_OF_PARTS[1]))
    target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"
