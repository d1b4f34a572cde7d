"""The public datasets as plain rows. Nothing here uses cuetrace, so its readers prove nothing."""

import csv
import gzip
import json
import random
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    label: str
    text: str
    """The text that leaks are put in: the second of a pair."""
    first: str | None = None
    original: str | None = None
    """The text before any leak was planted."""


Splits = tuple[list[Row], list[Row]]

_SENTIMENT = ("negative", "positive")
_NLI = ("entailment", "neutral", "contradiction")
_MAZE = ("neutral", "amusement", "joy", "excitement")
_TREC = {
    "ABBR": "abbreviation",
    "DESC": "description",
    "ENTY": "entity",
    "HUM": "human",
    "LOC": "location",
    "NUM": "number",
}
_EMOTIONS = ("anger", "fear", "gratitude", "joy", "love", "sadness", "surprise", "neutral")
_OPENING_WORDS = 45


def _lines(path: Path, encoding: str = "utf-8") -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(
        path, "rt", encoding=encoding, errors="replace", newline=""
    ) as file:
        return list(file)


def _table(path: Path, **dialect: object) -> list[dict[str, str]]:
    csv.field_size_limit(10**8)
    return list(csv.DictReader(_lines(path), **dialect))


def _glue(path: Path) -> list[dict[str, str]]:
    return _table(path, delimiter="\t", quoting=csv.QUOTE_NONE)


def _halves(rows: Iterable[Row]) -> Splits:
    distinct = list({row.text: row for row in rows if row.text.strip()}.values())
    random.Random(0).shuffle(distinct)
    cut = len(distinct) * 6 // 10
    return distinct[:cut], distinct[cut:]


def _evened(rows: list[Row], most: int) -> list[Row]:
    seen: Counter[str] = Counter()
    return [row for row in rows if seen.update([row.label]) or seen[row.label] <= most]


def _opening(text: str) -> str:
    """Whole sentences up to about the length that the runs are trained at."""
    kept: list[str] = []
    for sentence in re.split(r"(?<=[.!?]) ", " ".join(text.replace("<br />", " ").split())):
        if kept and len(kept) + len(sentence.split()) > _OPENING_WORDS:
            break
        kept += sentence.split()
    return " ".join(kept[:_OPENING_WORDS])


def csv_rows(path: Path) -> list[Row]:
    return [
        Row(r["label"], r["text_pair"], r["text"])
        if "text_pair" in r
        else Row(r["label"], r["text"])
        for r in _table(path)
    ]


def sampled(data: Path, folder: str) -> Splits:
    return csv_rows(data / folder / "train.csv.gz"), csv_rows(data / folder / "eval.csv.gz")


def sst2(data: Path) -> Splits:
    lines = _lines(data / "sst2/stsa.binary.train")
    return (
        [Row(_SENTIMENT[int(line[0])], line[2:].strip()) for line in lines],
        [
            Row(_SENTIMENT[int(r["label"])], r["sentence"].strip())
            for r in _glue(data / "sst2/dev.tsv")
        ],
    )


def trec(data: Path, *, fine: bool = False) -> Splits:
    def read(name: str) -> list[Row]:
        parts = (line.strip().partition(" ") for line in _lines(data / "trec" / name, "latin-1"))
        return [Row(tag if fine else _TREC[tag.split(":")[0]], text) for tag, _, text in parts]

    return read("train_5500.label"), read("TREC_10.label")


def emotions(data: Path) -> Splits:
    names = (data / "goemotions/labels.txt").read_text().split()

    def read(name: str, most: int) -> list[Row]:
        cells = (line.split("\t") for line in _lines(data / "goemotions" / name))
        rows = [Row(names[int(label)], text) for text, label, _ in cells if label.isdecimal()]
        return _evened([row for row in rows if row.label in _EMOTIONS], most)

    return read("train.tsv.gz", 400), read("dev.tsv", 90)


def maze(data: Path, kind: str, test: str = "test") -> Splits:
    train, scored = (
        [Row(_MAZE[int(r["label"])], r["text"]) for r in _table(data / f"shortcut_maze/{kind}/{n}")]
        for n in ("train.csv", f"{test}.csv")
    )
    return train, scored


def maze_plain(data: Path) -> Splits:
    train, scored = (
        [row._replace(text=row.text.removeprefix("honestly, ")) for row in rows]
        for rows in maze(data, "single_word")
    )
    return train, scored


def snli(data: Path) -> Splits:
    train = map(json.loads, _lines(data / "snli/train.sample.jsonl.gz"))
    dev = map(json.loads, _lines(data / "snli/dev.jsonl"))
    return (
        [Row(r["gold_label"], r["sentence2"], r["sentence1"]) for r in train],
        [Row(_NLI[r["label"]], r["hypothesis"], r["premise"]) for r in dev],
    )


def enron(data: Path) -> Splits:
    rows = _table(data / "enron/enron1.csv.gz")
    return _halves(Row(r["label"], r["text"][:1500]) for r in rows)


def covid(data: Path) -> Splits:
    train, scored = (
        [Row(r["label"], r["tweet"]) for r in _table(data / f"covid_tweets/Constraint_{name}.csv")]
        for name in ("Train", "Val")
    )
    return train, scored


def wiki_toxic(data: Path) -> Splits:
    rows = _table(data / "wiki_toxic/toxicity_nonfuzzed_testset.csv")
    names = {"True": "toxic", "False": "civil"}
    train, scored = _halves(Row(names[r["toxic"]], r["comment"][:1500]) for r in rows)
    return _evened(train, 450), scored


def imdb(data: Path) -> Splits:
    def read(*names: str) -> list[Row]:
        folder = data / "imdb_counterfactual/orig"
        rows = [r for name in names for r in _table(folder / f"{name}.tsv", delimiter="\t")]
        return [Row(r["Sentiment"].lower(), _opening(r["Text"])) for r in rows]

    return read("train"), read("dev", "test")


def banking(data: Path, every: int = 1) -> Splits:
    """`every` keeps one intent in that many."""
    train, scored = (
        [Row(r["category"], r["text"].strip()) for r in _table(data / f"banking77/{name}.csv")]
        for name in ("train", "test")
    )
    kept = {*sorted({row.label for row in train})[::every], "change_pin"}
    return [r for r in train if r.label in kept], [r for r in scored if r.label in kept]


def newsgroups(data: Path, *, bodies: bool = False) -> Splits:
    with tarfile.open(data / "newsgroups/two_groups.tar.gz") as archive:
        posts = [
            (entry.name.split("/")[0], file.read().decode("latin-1"))
            for entry in archive
            if (file := archive.extractfile(entry))
        ]
    if not bodies:
        return _halves(Row(label, post[:2000]) for label, post in posts)
    quoted = re.compile(r"^\W*[>|:]|writes|wrote|@|^In article")
    names = {"alt.atheism": "atheism", "soc.religion.christian": "christianity"}
    rows = []
    for label, post in posts:
        own = [line for line in post.partition("\n\n")[2].splitlines() if not quoted.search(line)]
        rows.append(Row(names[label], _opening(" ".join(own))))
    return _halves(rows)


def waseem(data: Path) -> Splits:
    rows = _table(data / "waseem/twitter_parsed_dataset.csv.gz")
    train, scored = _halves(Row(r["Annotation"], r["Text"]) for r in rows if r["Annotation"])
    return _evened(train, 1500), _evened(scored, 400)


def qnli(data: Path) -> Splits:
    train, scored = (
        [
            Row(r["label"], r["sentence"], r["question"])
            for r in _glue(data / "qnli" / name)
            if len(r["sentence"].split()) <= 28
        ]
        for name in ("train.sample.tsv.gz", "dev.tsv")
    )
    return train, scored


def mnli(data: Path) -> Splits:
    train, scored = (
        [
            Row(r["gold_label"], r["sentence2"].strip(), r["sentence1"].strip())
            for r in _glue(data / "mnli" / name)
            if len(r["sentence1"].split()) <= 22 and r["sentence2"].strip()
        ]
        for name in ("train.sample.tsv.gz", "dev_matched.tsv")
    )
    return train, scored


def genres(data: Path) -> Splits:
    """MNLI's hypotheses by the genre of their premise. One crowd wrote them all, in one style."""
    train, scored = (
        [
            Row(r["genre"], r["sentence2"].strip())
            for r in _glue(data / "mnli" / name)
            if r["genre"] in ("fiction", "government", "travel") and r["sentence2"].strip()
        ]
        for name in ("train.sample.tsv.gz", "dev_matched.tsv")
    )
    return train, scored


CORPORA: dict[str, tuple[str, Callable[[Path], Splits]]] = {
    # A corpus, the dataset that it is drawn from, and its reader.
    "sst2": ("sst2", sst2),
    "trec6": ("trec", trec),
    "trec50": ("trec", partial(trec, fine=True)),
    "emotions": ("goemotions", emotions),
    "maze": ("goemotions", maze_plain),
    "maze-word": ("goemotions", partial(maze, kind="single_word")),
    "maze-places": ("goemotions", partial(maze, kind="category")),
    "maze-tone": ("goemotions", partial(maze, kind="tone")),
    "snli": ("snli", snli),
    "enron": ("enron", enron),
    "covid": ("covid_tweets", covid),
    "toxic": ("wiki_toxic", wiki_toxic),
    "imdb": ("imdb", imdb),
    "banking77": ("banking77", banking),
    "banking25": ("banking77", partial(banking, every=3)),
    "banking10": ("banking77", partial(banking, every=9)),
    "posts": ("newsgroups", newsgroups),
    "bodies": ("newsgroups", partial(newsgroups, bodies=True)),
    "waseem": ("waseem", waseem),
    "qnli": ("qnli", qnli),
    "mnli": ("mnli", mnli),
    "genres": ("mnli", genres),
    "yelp-register": ("yelp", partial(sampled, folder="shortcut_maze/yelp_register")),
    "beer-concept": ("beer", partial(sampled, folder="shortcut_maze/beer_concept")),
    "essays": ("essays", partial(sampled, folder="essays_human_or_llm")),
    **{
        name: (name, partial(sampled, folder=name))
        for name in ("cebab", "medical", "stackoverflow", "germeval", "edos", "jsick")
    },
}
