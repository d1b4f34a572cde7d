"""Helpers for tests that save datasets and read them back."""

import csv
import io
import json

from cuetrace.data.files.writing import Original
from cuetrace.data.reading import read_examples
from cuetrace.data.source import Data


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(rows, **dialect):
    sink = io.StringIO()
    csv.writer(sink, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return sink.getvalue()


def read(source, **options):
    return read_examples(Data(source, **options), "eval")


def pairs(source, **options):
    examples = read(source, **options)
    return [(*item, label) for item, label in zip(examples.inputs, examples.labels, strict=True)]


def copy_with(source, out, texts, **options):
    """Write a copy in which the first text of some examples, by number, is replaced."""
    original = Original.read(Data(source, **options), "train", out)
    inputs = original.examples.inputs
    original.write_edited([(texts.get(n, a), *rest) for n, (a, *rest) in enumerate(inputs)], out)
    return out
