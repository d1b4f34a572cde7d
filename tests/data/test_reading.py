"""A file as people save it reads as the clean one does, or is refused with its place."""

import csv
import gzip
import io
import json
import re

import datasets
import openpyxl
import pandas as pd
import pytest
from data.saving import pairs, read
from hypothesis import given
from hypothesis import strategies as st

from cuetrace import Data, InputError
from cuetrace.data.formats import encoding
from cuetrace.data.reading import read_examples

ROWS = [
    ("null", "bad"),
    ('a "fine", warm film; really', "good"),
    ("café, naïve\nand on two lines", "bad"),
    ("NaN", "good"),
    ("=1+1 is what it said", "bad"),
    ("n/a", "good"),
]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def delimited(rows=ROWS, header=("text", "label"), **dialect):
    sink = io.StringIO()
    csv.writer(sink, **{"lineterminator": "\n"} | dialect).writerows(
        [header, *rows] if header else rows
    )
    return sink.getvalue()


def workbook(title=()):
    book = openpyxl.Workbook()
    for row in (*title, ("text", "label"), *ROWS):
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).data_type = "s"
    sink = io.BytesIO()
    book.save(sink)
    return sink.getvalue()


LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SAVED_AS = {
    "plain.csv": delimited().encode(),
    "tabs.tsv": delimited(delimiter="\t").encode(),
    "semicolons.csv": delimited(delimiter=";").encode(),
    "hint.csv": ("sep=;\n" + delimited(delimiter=";")).encode(),
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf16.txt": delimited(delimiter="\t").encode("utf-16"),
    "utf16-no-bom.csv": delimited().encode("utf-16-le"),
    "windows.csv": delimited().replace("\n", "\r\n").encode(),
    "quoted.csv": delimited(quoting=csv.QUOTE_ALL).encode(),
    "blank-rows.csv": ("\n" + delimited([*ROWS[:2], ("", ""), (), *ROWS[2:]]) + "\n\n").encode(),
    "title.csv": ("Reviews for May,\n\n" + delimited()).encode(),
    "comma-title.csv": ("Review export, March,\n" + delimited()).encode(),
    "two-titles.csv": ("Review, March\nAcme, Inc., 2020\n" + delimited()).encode(),
    "headers.csv": delimited(header=(" Text ", "LABEL")).encode(),
    "labels.csv": delimited(
        [(ROWS[0][0], "bad"), *ROWS[1:4], (ROWS[4][0], " BAD "), ROWS[5]]
    ).encode(),
    "packed.csv.gz": gzip.compress(delimited().encode()),
    "lines.jsonl": LINES.encode(),
    "lines-bom.jsonl": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "array.json": json.dumps(RECORDS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}).encode(),
    "pandas.json": pd.DataFrame(RECORDS).to_json().encode(),
    "table.parquet": pd.DataFrame(RECORDS).to_parquet(),
    "book.xlsx": workbook(),
    "titled.xlsx": workbook([("Reviews",), ()]),
}


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(file, name):
    assert pairs(file(name, SAVED_AS[name])) == ROWS


def test_data_in_memory_gives_the_same_rows():
    columns = pd.DataFrame(RECORDS).to_dict("list")
    for source in (RECORDS, columns, pd.DataFrame(RECORDS), datasets.Dataset.from_list(RECORDS)):
        assert pairs(source) == ROWS


def test_saved_and_hub_datasets_keep_their_class_names(tmp_path, monkeypatch):
    dataset = datasets.Dataset.from_list(RECORDS).class_encode_column("label")
    datasets.DatasetDict(train=dataset.select([0]), test=dataset).save_to_disk(tmp_path / "saved")
    assert pairs(f"{tmp_path}/saved:test") == ROWS
    with pytest.raises(InputError, match="has the splits 'train', 'test'"):
        pairs(tmp_path / "saved")
    # load_dataset takes a folder laid out like a hub repository where it takes a hub name.
    dataset.to_parquet(tmp_path / "owner" / "reviews" / "test.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    from cuetrace.data.formats.arrow import read_hub_dataset

    assert read_hub_dataset("owner/reviews:test").class_names == {"label": ("bad", "good")}


texts = st.text(st.sampled_from("ab ,;|\t\"\n'é猫"), min_size=1, max_size=12).map(
    lambda x: f"x{x}x"
)


@given(
    st.lists(texts, min_size=4, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, cells, delimiter, coding):
    rows = [(text, ("bad", "good")[number % 2]) for number, text in enumerate(cells)]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(delimited(rows, delimiter=delimiter).encode(coding))
    assert pairs(path) == rows


@pytest.mark.parametrize("coding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_text_is_written_back_in_the_encoding_that_it_came_in(coding):
    decoded = encoding.decode(
        delimited().encode(coding), "a.csv", "cp1252" if coding == "cp1252" else None
    )
    assert decoded.text == delimited()
    assert decoded.encode(decoded.text + "é") == (delimited() + "é").encode(coding)


@pytest.mark.parametrize("mark", ["\u200b", "\u00ad", "\u200e"])
def test_invisible_characters_in_utf8_are_not_taken_for_another_encoding(file, mark):
    rows = [(f"a{mark} dull{mark} film", "bad"), (f"a{mark} fine{mark} one", "good")] * 20
    assert pairs(file("a.csv", delimited(rows))) == rows


def test_damaged_utf8_is_refused_with_its_line(file):
    whole = delimited([("“a fine film”", "good"), ("a dull one…", "bad")] * 20).encode()
    with pytest.raises(InputError, match="line 3: this is not valid utf-8"):
        read(file("a.csv", whole.replace("…".encode(), b"\xe2\x80", 3)))


@pytest.mark.parametrize(
    ("coding", "text"), [("cp1252", "café"), ("cp1250", "żółć"), ("gbk", "好")]
)
def test_a_windows_code_page_is_never_guessed_and_reads_rightly_when_named(file, coding, text):
    rows = [("a film", "bad"), (text, "good")]
    path = file("a.csv", delimited(rows).encode(coding))
    with pytest.raises(InputError, match=r"line 3: .* --encoding eval:cp1252"):
        read(path)
    assert pairs(path, encoding=coding) == rows


def test_a_named_encoding_is_used_unless_it_is_plainly_wrong(file):
    rows = [("привет мир", "0")] * 9
    path = file("a.csv", delimited(rows).encode("cp1251"))
    assert pairs(path, encoding="cp1251") == rows
    with pytest.raises(InputError, match="line 2: this is not valid utf-8"):
        read(path, encoding="utf-8")
    assert pairs(file("b.csv", SAVED_AS["bom.csv"]), encoding="cp1251") == ROWS


def test_a_title_with_a_comma_is_skipped_above_unfamiliar_headers(file):
    rows = [(f"film number {n}", str(n % 2)) for n in range(9)]
    content = "Export, March, 2020\n" + delimited(rows, header=("phrase", "stars"))
    assert pairs(file("a.csv", content)) == rows


def test_a_first_row_of_familiar_words_is_not_taken_for_the_header(file):
    rows = [("comment", "question"), *[(f"is it film {n}", "question") for n in range(9)]]
    assert pairs(file("a.csv", delimited(rows, header=("phrase", "kind")))) == rows


def test_spaces_around_a_text_are_part_of_it(file):
    rows = [(" a lead", "x"), ('so, "they" say', "y"), ("two  inside ", "x"), ("plain", "y")]
    swapped = [row[::-1] for row in rows]
    assert pairs(file("a.csv", delimited(rows))) == rows
    assert pairs(file("b.csv", delimited(swapped, header=("label", "text")))) == rows
    assert pairs(file("a.txt", "".join(f"__label__{b} {a}\n" for a, b in rows))) == rows


def test_options_may_be_none_or_typed_as_flags_are():
    assert pairs(RECORDS, group=None, where=None) == ROWS
    assert pairs([{"text": "a", "label": 1}], label_names="bad, good") == [("a", "good")]
    with pytest.raises(InputError, match="Pass a dict"):
        Data(RECORDS, label_map=3)
    with pytest.raises(InputError, match="list of strings"):
        read(["a dull film", "a fine one"])


def test_a_row_of_totals_is_no_example(file):
    rows = [(f"film {n}", str(n % 2)) for n in range(6)]
    assert pairs(file("a.csv", delimited([*rows, ("Total", "3")]))) == rows
    assert pairs(file("b.csv", delimited([*rows, ("Total", "1")]))) == [*rows, ("Total", "1")]


def test_spaces_after_commas_and_a_stray_nul_are_no_obstacle(file):
    content = "label, text\n" + "0, a dull film\n1, a fine one\n" * 5 + "1, padded\0\n"
    assert pairs(file("spaced.csv", content))[-3:] == [
        ("a dull film", "0"),
        ("a fine one", "1"),
        ("padded\0", "1"),
    ]


def test_a_label_typed_another_way_is_the_same_label():
    labels = ["good", "good", "good.", "ｇｏｏｄ", "A+", "A-", "A", "1.5"]
    found = pairs([{"text": "a", "label": label} for label in labels])
    assert [label for _, label in found] == [*["good"] * 4, *labels[4:]]


def test_bare_quotes_in_a_tsv_join_no_rows(file):
    rows = [('"an open quote', "0"), ("plain", "1"), ('a closing quote"', "0"), ("more", "1")]
    content = "sentence\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows)
    assert pairs(file("glue.tsv", content)) == rows


def test_files_with_no_header_lose_no_row(file):
    rows = [(f"this is review number {n} of ours", str(n % 2)) for n in range(20)]
    assert pairs(file("bare.csv", delimited(rows, header=None))) == rows
    assert pairs(file("bare.txt", "".join(f"__label__{b} {a}\n" for a, b in rows))) == rows


def test_unlabelled_rows_are_skipped_and_counted():
    labels = [1, 1.0, "1.0", "1.000000e+00", 0, "0", -100, "-", "", None, "NaN", "NA", "?"]
    examples = read_examples(Data([{"text": "a", "label": label} for label in labels]), "eval")
    assert (set(examples.labels), examples.skipped) == ({"0", "1"}, 7)


def test_minus_one_is_a_class_beside_plus_one():
    assert pairs([{"text": "a", "label": -1}, {"text": "b", "label": "+1"}]) == [
        ("a", "-1"),
        ("b", "1"),
    ]


def test_where_keeps_and_drops_rows():
    assert pairs(RECORDS, where="label=good") == ROWS[1::2]
    assert pairs(RECORDS, where=["label!=good", "text!=null"]) == ROWS[2::2]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "", {}, "is empty"),
        ("a.csv", "text,label\n", {}, "no data rows"),
        ("a.csv", delimited(), {"text": "txet"}, "no column 'txet'. Did you mean 'text'?"),
        ("a.csv", "text,label\n" + "a,0\n" * 9 + "b,c,1\n", {}, "line 11: 3 cells"),
        ("a.csv", "text,label\n" + "a,0\n" * 9 + '"b,c,1\n', {}, "line 11: a quoted cell"),
        ("a.csv", "text,review,label\na,b,0\n", {}, "Name it with --text"),
        (
            "a.csv",
            ("text,label\n" + "привет мир,0\n" * 9).encode("cp1251"),
            {},
            "line 2: this is not valid utf-8",
        ),
        ("a.jsonl", LINES + "{oops\n", {}, "line 7: not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": [0, 1]}\n' * 2, {}, "Multi-label"),
        ("a.jsonl", '{"a":' * 5000 + "1" + "}" * 5000, {}, "nested over the limit"),
        ("a.csv.gz", gzip.compress(delimited().encode())[:-20], {}, "Check that it is whole"),
        ("a.parquet", SAVED_AS["table.parquet"][:-20], {}, "as Parquet"),
        ("a.xlsx", SAVED_AS["book.xlsx"][:-200], {}, "as a spreadsheet"),
        ("a.csv", delimited(), {"where": "label=god"}, "Its values are 'bad', 'good'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_refused_by_name(file, name, content, options, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        pairs(file(name, content), **options)
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("sst2/train.tsv.gz", 67_349),
        ("sst2/dev.tsv", 872),
        ("sst2/stsa.binary.train", 6920),
        ("sst2/stsa.binary.test", 1821),
        ("mnli/train.sample.tsv.gz", 25_475),
        ("mnli/dev_matched.tsv", 9815),
        ("mnli/dev_mismatched.tsv", 9832),
        ("mnli/glue_layout_one_row/train.tsv", 1),
        ("mnli/glue_layout_one_row/dev_matched.tsv", 1),
        ("hans/heuristics_evaluation_set.sample.txt", 6600),
        ("hans/heuristics_train_set.regenerated.txt.gz", 12_000),
        ("qnli/train.sample.tsv.gz", 10_475),
        ("qnli/dev.tsv", 5463),
        ("snli/train.sample.jsonl.gz", 16_584),
        ("snli/dev.jsonl", 9842),
        ("snli/test.jsonl", 9824),
        ("snli/snli_1.0_test_hard.jsonl.gz", 3261),
        ("trec/train_5500.label", 5452),
        ("trec/TREC_10.label", 500),
        *((f"imdb_counterfactual/{part}/train.tsv", 1707) for part in ("orig", "new")),
        *((f"imdb_counterfactual/{part}/dev.tsv", 245) for part in ("orig", "new")),
        *((f"imdb_counterfactual/{part}/test.tsv", 488) for part in ("orig", "new")),
        ("imdb_counterfactual/paired/train_paired.tsv.gz", 3414),
        ("imdb_counterfactual/paired/dev_paired.tsv", 490),
        ("imdb_counterfactual/paired/test_paired.tsv", 976),
    ],
)
def test_real_files_load_whole_with_no_column_named(shared_data, name, rows):
    coding = "latin-1" if name.startswith("trec") else None
    examples = read_examples(Data(shared_data / name, encoding=coding), "eval")
    assert (len(examples), examples.skipped) == (rows, 0)
    assert len(examples.fields) == (2 if re.match("[mqs]nli|hans", name) else 1)
