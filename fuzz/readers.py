"""Fuzz the parsing that cuetrace does itself. It needs `pip install atheris`, and is not in CI.

    python fuzz/readers.py CORPUS_FOLDER -max_total_time=120 -timeout=10

Any input must be read or refused with an InputError. If it is read, then a copy with one text
changed must be written or refused likewise, and a JSON Lines copy must give the same examples.
"""

import io
import json
import sys
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cuetrace"]):
    from cuetrace.core.errors import InputError
    from cuetrace.data.files.writing import Original
    from cuetrace.data.labels.maps import parse_label_map, write_label_map
    from cuetrace.data.source import Data

NAMES = ("a.csv", "a.tsv", "a.jsonl", "a.json", "a.txt", "a.zip", "a.tar")


def check(content: bytes) -> None:
    """The first byte chooses the file's name, and whether an encoding is named."""
    choice, body = content[0] if content else 0, content[1:]
    check_label_map(body[:80].decode(errors="replace"))
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        source = Path(folder, NAMES[choice % len(NAMES)])
        source.write_bytes(body)
        check_copies(source, "utf-8" if choice > 127 else None)


def check_label_map(text: str) -> None:
    with suppress(InputError):
        mapping = {name: list(map(str, own)) for name, own in parse_label_map([text]).items()}
        assert parse_label_map([write_label_map(mapping)]) == mapping


def check_copies(source: Path, encoding: str | None) -> None:
    same, lines = source.with_stem("same"), source.with_name("lines.jsonl")
    original = Original.read(Data(source, encoding=encoding), "train", same)
    examples = original.examples
    assert all(text.strip().encode() for item in examples.inputs for text in item)
    inputs = [tuple(f"cue {text}" for text in examples.inputs[0]), *examples.inputs[1:]]
    with suppress(InputError):
        original.write_edited(inputs, same)
    with suppress(InputError):
        original.write_edited(inputs, source.with_name("table.parquet"))
    original.write_edited(inputs, lines)
    text, pair = (*examples.fields, None)[:2]
    data = Data(lines, text=text, pair=pair, label=examples.label_column)
    assert Original.read(data, "train", source.with_name("unused")).examples.inputs == inputs


def seeds() -> dict[str, bytes]:
    def lines(*records: object) -> bytes:
        return "".join(json.dumps(record) + "\n" for record in records).encode()

    table = b'Title, May,\ntext,label\n"a, ""b""\nc",x\nd e f,y\ng h i,x\n'
    chat = [{"role": "user", "content": [{"text": "a b"}]}, {"from": "gpt", "value": "x"}]
    result = [{"from_name": "mood", "value": {"choices": ["x"]}}]
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        for name in ("x/1.txt", "x/2.txt", "y/1.txt"):
            archive.writestr(name, "a b")
    with tarfile.open(fileobj=tarred, mode="w") as tar:
        member = tarfile.TarInfo("k=v/test-0-of-2.csv")
        member.size = len(table)
        tar.addfile(member, io.BytesIO(table))
    return {
        "title.csv": table,
        "chat.csv": f'messages,label\n"{chat}",[1. 0.]\n"{chat}",[0. 1.]\n'.encode(),
        "bare.tsv": b'sentence\tlabel\n"a b\t0\nc d"\t1\ne\t0\n',
        "chat.jsonl": lines({"messages": chat}, {"messages": chat}),
        "prodigy.jsonl": lines(*[{"text": "a", "accept": ["x"], "answer": "accept"}] * 2),
        "cats.jsonl": lines(*[{"text": "é", "cats": {"x": 1.0, "y": 0}}] * 2),
        "studio.json": lines([{"data": {"text": "a"}, "annotations": [{"result": result}]}]),
        "columns.json": lines({"text": {"0": "a", "1": "b"}, "label": {"0": 1, "1": 0}}),
        "fast.txt": b"__label__x a b\n__label__y c d\n",
        "classes.zip": zipped.getvalue(),
        "shard.tar": tarred.getvalue()[:2048],
    }


def main() -> None:
    corpus = Path(sys.argv[1])
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for name, content in seeds().items():
            (corpus / name).write_bytes(bytes([NAMES.index(f"a{Path(name).suffix}")]) + content)
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
