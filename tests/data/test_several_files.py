"""One dataset may be a folder, an archive, a pattern or a list of paths."""

import gzip
import io
import re
import shutil
import zipfile

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest
from data.saving import as_csv, as_lines, copy_with, pairs, read, save

from cuetrace import InputError
from cuetrace.data.source import challenge_name

ROWS = [(f"film number {n}", "bad" if n < 3 else "good") for n in range(6)]
OTHERS = [("another film", "bad"), ("one more film", "good")]


def frame(rows):
    return pd.DataFrame(rows, columns=["text", "label"])


def table(rows):
    return as_csv([("text", "label"), *rows])


def parquet(rows):
    return frame(rows).to_parquet()


def by_class(rows, above=""):
    return {f"{above}{label}/{n}.txt": text for n, (text, label) in enumerate(rows, 8)}


LAYOUTS = {
    "one-file": ({"eval.csv": table(ROWS), "__MACOSX/._eval.csv": b"\0\5"}, ""),
    "hub": (
        {
            "README.md": "A dataset.",
            ".gitattributes": "*.parquet filter=lfs",
            "dataset_infos.json": "{}",
            "data/test-00000-of-00002-0a1b2c3d4e5f6a7b.parquet": parquet(ROWS[:3]),
            "data/test-00001-of-00002-ffeeddccbbaa9988.parquet": parquet(ROWS[3:]),
        },
        "",
    ),
    "splits": ({"data/train-0.csv": table(OTHERS), "data/test-0.csv": table(ROWS)}, ":test"),
    "configs": (
        {"en/test.csv": table(ROWS), "en/train.csv": table(OTHERS), "de/test.csv": table(OTHERS)},
        ":en:test",
    ),
    "months": ({"april.csv": table(ROWS[:3]), "may.csv": table(ROWS[3:])}, ":*"),
    "parts": (
        {
            "_SUCCESS": "",
            "part-1.jsonl.gz": gzip.compress(b""),
            "part-2.jsonl.gz": gzip.compress(as_lines(frame(ROWS[:3]).to_dict("records")).encode()),
            "part-10.jsonl.gz": gzip.compress(
                as_lines(frame(ROWS[3:]).to_dict("records")).encode()
            ),
        },
        "",
    ),
    "partitions": (
        {
            f"label={label}/part-0.parquet": rows[["text"]].to_parquet(index=False)
            for label, rows in frame(ROWS).groupby("label")
        },
        "",
    ),
    "classes": (by_class(ROWS) | {"bad/.DS_Store": b"\0", "README.txt": "Films."}, ""),
    "classes-in-splits": (
        by_class(ROWS, "imdb/train/")
        | by_class(OTHERS * 2, "imdb/test/")
        | {"imdb/train/unsup/0.txt": "no label", "imdb/train/urls.txt": "a list"},
        ":train",
    ),
}


def lay_out(folder, files):
    for name, content in files.items():
        save(folder / name, content)
    return folder


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_and_its_archive_read_as_one_file_does(tmp_path, layout, packing):
    files, part = LAYOUTS[layout]
    source = lay_out(tmp_path / "films", files)
    if packing:
        source = shutil.make_archive(source, packing, source)
    assert pairs(f"{source}{part}") == ROWS
    copy = copy_with(f"{source}{part}", tmp_path / "copy.csv", {4: "new"})
    assert pairs(copy) == [*ROWS[:4], ("new", "good"), ROWS[5]]


def test_a_pattern_or_a_list_reads_every_file_named(tmp_path):
    a = save(tmp_path / "a.csv", table(ROWS[:3]))
    b = save(tmp_path / "b.csv", as_csv([("Label", "Text"), *(row[::-1] for row in ROWS[3:])]))
    c = save(tmp_path / "c.parquet", parquet(OTHERS))
    assert pairs(tmp_path / "*.csv") == pairs([a, b, a]) == ROWS
    assert pairs((c, f"{tmp_path}/**/*.csv")) == OTHERS + ROWS
    assert pairs(lay_out(tmp_path / "films", by_class(ROWS)) / "*" / "*.txt") == ROWS
    assert pairs(copy_with([b, a], tmp_path / "d.jsonl", {0: "new"}))[0] == ("new", "good")
    assert [challenge_name(one) for one in ([a, b], "hans-*.csv")] == ["a", "hans"]


def test_a_folder_that_lacks_a_shard_is_refused_and_a_named_shard_is_read(tmp_path):
    shards = sorted(lay_out(tmp_path, LAYOUTS["hub"][0]).glob("data/*"))
    (note,) = read(shards[0]).notes
    assert "1 of the 2 shards" in note
    assert pairs(re.search("pass '(.*)'", note)[1]) == ROWS
    assert read(shards).notes == read(tmp_path).notes == ()
    shards[0].unlink()
    with pytest.raises(InputError, match="holds only 1 of the 2 shards"):
        read(tmp_path)


@pytest.mark.parametrize("layout", [name for name, (_, part) in LAYOUTS.items() if part])
def test_splits_are_never_joined_unasked_and_each_choice_offered_works(tmp_path, layout):
    with pytest.raises(InputError, match="more than one dataset or split") as refusal:
        read(lay_out(tmp_path, LAYOUTS[layout][0]))
    choices = re.findall("'(.*?)'", str(refusal.value).partition("Choose")[0])
    assert sum(len(read(f"{tmp_path}:{one}")) for one in choices) == len(read(f"{tmp_path}:*"))


def test_a_json_file_of_splits_gives_the_one_named(tmp_path):
    splits = {"train": frame(OTHERS).to_dict("records"), "test": frame(ROWS).to_dict("records")}
    path = save(tmp_path / "a.json", as_lines([splits]))
    with pytest.raises(InputError, match=r"a\.json:train"):
        read(path)
    assert pairs(f"{path}:test") == ROWS


def numbered(path, rows, names):
    dataset = datasets.Dataset.from_dict(
        {"text": [text for text, _ in rows], "label": [names.index(label) for _, label in rows]}
    )
    dataset.cast_column("label", datasets.ClassLabel(names=names)).to_parquet(path)
    return path


def test_files_that_number_their_classes_differently_agree_by_name(tmp_path):
    a = numbered(tmp_path / "a.parquet", ROWS, ["bad", "good"])
    b = numbered(tmp_path / "b.parquet", OTHERS, ["good", "bad"])
    assert pairs([a, b]) == pairs(copy_with([a, b], tmp_path / "c.parquet", {})) == ROWS + OTHERS


def test_a_copy_of_shards_keeps_their_schema(tmp_path):
    shards = [numbered(tmp_path / f"{n}.parquet", ROWS, ["good", "bad"]) for n in range(2)]
    copy = copy_with(shards, tmp_path / "copy.parquet", {})
    assert pq.read_schema(copy).equals(pq.read_schema(shards[0]))
    assert pairs(copy) == ROWS * 2
    with pytest.raises(InputError, match=r"one file: end --out in \.csv, .*\.parquet\.$"):
        copy_with(shards, tmp_path / "folder", {})


def zipped(files):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("files", "named", "message"),
    [
        ({"README.md": "Films."}, "", "holds no data files"),
        ({"test.csv": table(ROWS)}, ":dev", "no split, folder or file 'dev'. Choose from 'test'"),
        ({"0.csv": table(ROWS), "1.csv": "text,y\na,b\n"}, "", "1.csv has no column 'label'"),
        ({"0.csv": table(ROWS), "1.csv": table(ROWS) + "cut\n"}, "", "1.csv, line 8: the row ends"),
        ({"0.parquet": "version https://git-lfs.github.com/spec/v1\n"}, "", "git lfs pull"),
        ({"a.zip": zipped({"a.csv": table(ROWS)})[:-30]}, "/a.zip", "Check that it is whole"),
        ({"a.zip": zipped({"é.csv": ""}).replace("é".encode(), b"\xff\xff")}, "/a.zip", "is whole"),
        (by_class(ROWS) | {"odd/deep/1.txt": "a"}, "", "'odd/deep/1.txt' would be left out"),
        ({"a.csv": table(ROWS)}, "/*.tsv", "There is no file"),
    ],
)
def test_a_bad_collection_is_refused_by_name(tmp_path, files, named, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(f"{lay_out(tmp_path, files)}{named}")


def test_a_real_archive_of_class_folders(shared_data):
    examples = read(shared_data / "newsgroups/two_groups.tar.gz", encoding="latin-1")
    assert (len(examples), examples.labels.count("alt.atheism")) == (1997, 1000)
