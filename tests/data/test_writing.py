"""A copy differs from its source only in the cells that were edited."""

import csv
import datetime
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.saving import as_csv, copy_with, pairs, save

from cuetrace import InputError

NUMBERS = (
    '{"text":"old one","label":1,"price":19.90,"id":12345678901234567890.5,"big":1e400}\r\n'
    '{ "label": 0, "text": "caf\\u00e9", "price": 1.10, "id": 1, "big": 1E3 }\r\n'
)
TYPED = [
    {"text": "old one", "label": 1, "tags": ["a"], "ok": True, "x": None, "meta": {"n": 1}},
    {"text": "=1+1 film", "label": 0, "tags": [], "ok": False, "x": 2.5, "meta": {"n": 2}},
]
SOURCES = {
    "numbers.jsonl": NUMBERS,
    "indented.json": json.dumps({"version": 1.50, "data": TYPED}, indent="\t"),
    "columns.json": '{"label":{"0":1.0,"1":0.0},"text":{"0":"old one","1":"b"}}',
    "lists.json": '{"text": ["old one", "b"], "label": [1, 0]}',
    "quoted.csv": as_csv([("id", "text", "label"), ("007", "old one", 1)], quoting=csv.QUOTE_ALL),
    "mixed.csv": 'Title,,\r\nid,text,label\r\n"a ""b""\r\nc",old one,"1",,\r\n2,b,0',
    "spaced.csv": 'id, text, label\n1, "old one", x\n2, "a, b", y\n',
    "bare.tsv": 'id\ttext\tlabel\n"1\told one\tx\n2\t5" disk\ty\n',
    "lines.txt": "__label__x old one\r\n__label__y  b\r\n",
}


@pytest.mark.parametrize("name", SOURCES)
def test_only_the_edited_text_changes(tmp_path, name):
    copy = copy_with(save(tmp_path / name, SOURCES[name]), tmp_path / f"new-{name}", {0: "new"})
    assert copy.read_bytes().decode() == SOURCES[name].replace("old one", "new")


def test_line_endings_inside_an_edited_cell_stay(tmp_path):
    source = save(tmp_path / "a.csv", 'text,label\r\n"a\r\nb",x\r\n')
    copy = copy_with(source, tmp_path / "b.csv", {0: "cue a\nb"})
    assert copy.read_bytes() == b'text,label\r\n"cue a\r\nb",x\r\n'


def test_a_copy_keeps_the_encoding_that_was_named(tmp_path):
    content = "text,label\nold one,x\ncafé,y\n".encode("cp1252")
    source = save(tmp_path / "a.csv", content)
    copy = copy_with(source, tmp_path / "b.csv", {0: "new"}, encoding="cp1252")
    assert copy.read_bytes() == content.replace(b"old one", b"new")


def test_an_object_with_a_key_twice_is_not_edited(tmp_path):
    source = save(tmp_path / "a.jsonl", '{"text": "a", "label": 1, "text": "b"}\n' * 2)
    with pytest.raises(InputError, match="same key twice"):
        copy_with(source, tmp_path / "b.jsonl", {0: "new"})


def test_types_and_nesting_survive_a_change_of_format(tmp_path):
    wanted = [TYPED[0] | {"text": "new"}, TYPED[1]]
    source = save(tmp_path / "a.json", json.dumps(TYPED))
    parquet = copy_with(source, tmp_path / "a.parquet", {0: "new"})
    assert pq.read_table(parquet).to_pylist() == wanted
    lines = copy_with(parquet, tmp_path / "a.jsonl", {}).read_text().splitlines()
    assert [json.loads(line) for line in lines] == wanted


def test_numbers_keep_their_digits_in_another_format(tmp_path):
    source = save(tmp_path / "a.ndjson", NUMBERS)
    row = copy_with(source, tmp_path / "a.csv", {}).read_text().splitlines()[1]
    assert row == "old one,1,19.90,12345678901234567890.5,1e400"
    assert '"price": 19.90' in copy_with(source, tmp_path / "a.jsonl", {}).read_text()
    assert pq.read_table(copy_with(source, tmp_path / "a.parquet", {})).to_pylist()[0] == {
        "text": "old one",
        "label": 1,
        "price": 19.9,
        "id": "12345678901234567890.5",
        "big": "1e400",
    }


def test_a_parquet_copy_keeps_its_types(tmp_path):
    def arrow(text):
        return pa.table(
            {
                "text": pa.array([text, "b"]).dictionary_encode(),
                "label": pa.array([1, 0], pa.int8()),
                "day": [datetime.date(2020, 1, 2), None],
            }
        )

    pq.write_table(arrow("old one"), tmp_path / "a.parquet")
    copy = copy_with(tmp_path / "a.parquet", tmp_path / "b.parquet", {0: "new"})
    assert pq.read_table(copy).equals(arrow("new"))


@pytest.mark.parametrize("name", ["b.csv.gz", "b.csv.bz2", "b.jsonl.xz"])
def test_a_copy_is_compressed_as_its_name_says(tmp_path, name):
    copy = copy_with(TYPED, tmp_path / name, {0: "new"})
    assert b"text" not in copy.read_bytes()[:8]
    assert pairs(copy) == [("new", "1"), ("=1+1 film", "0")]


def with_formulas(path, text_formula=""):
    """A workbook as Excel saves it, with the value of each formula beside it."""
    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet("May & June")
    for row in (["text", "stars", "label"], ["old one", 1, "=B2>3"], ["b", 5, "=B3>3"]):
        sheet.append(row)
    sheet["A2"].font = openpyxl.styles.Font(bold=True)
    sheet["A2"] = "=TEXT" if text_formula else "old one"
    book.save(sink)
    values = {
        "><f>B2&gt;3</f><v />": ' t="str"><f>B2&gt;3</f><v>bad</v>',
        "><f>B3&gt;3</f><v />": ' t="str"><f>B3&gt;3</f><v>good</v>',
        "><f>TEXT</f><v />": f' t="str">{text_formula}<v>old one</v>',
    }
    with zipfile.ZipFile(sink) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name).decode().replace("<v></v>", "<v />").replace("<v/>", "<v />")
            for empty, saved in values.items():
                content = content.replace(empty, saved)
            new.writestr(name, content)
        new.writestr("xl/calcChain.xml", "<calcChain/>")
    return path


@pytest.mark.parametrize("text_formula", ["", '<f>"old "&amp;"one"</f>'])
def test_a_workbook_keeps_its_formulas_their_values_and_its_styles(tmp_path, text_formula):
    source = with_formulas(tmp_path / "a.xlsx", text_formula)
    copy = copy_with(source, tmp_path / "b.xlsx", {0: "=<new> & "})
    assert pairs(copy) == [("=<new> & ", "bad"), ("b", "good")]
    sheet = openpyxl.load_workbook(copy)["May & June"]
    assert (sheet["C2"].value, sheet["A2"].data_type, sheet["A2"].font.b) == ("=B2>3", "s", True)
    with zipfile.ZipFile(copy) as archive:
        assert ("xl/calcChain.xml" in archive.namelist()) == (not text_formula)


def test_a_formula_that_other_cells_share_is_not_overwritten(tmp_path):
    source = with_formulas(tmp_path / "a.xlsx", '<f t="shared" ref="A2:A3" si="0">D2</f>')
    with pytest.raises(InputError, match="cell A2"):
        copy_with(source, tmp_path / "b.xlsx", {0: "new"})
    assert pairs(copy_with(source, tmp_path / "b.csv", {0: "new"}))[0] == ("new", "bad")
