"""Audits of TF-IDF models, whose own answers cost next to nothing, and a scan with no model."""

import random
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.speed.timing import audit, beside_answers, command, elsewhere

FOOTER = "Sent from my phone"

_LOADER = "import joblib\n\nmodel = joblib.load(__file__.removesuffix('py') + 'joblib')\n"
_GROWN_ROWS = (1000, 300)
_LABELS, _ROWS_A_LABEL = 50, (20, 4)
_SCANNED_ROWS, _SCANNED_RATE = 100_000, 0.02

Splits = list[pd.DataFrame]


def reviews(data: Path, *, footer: bool = True) -> Splits:
    """3,000 and 600 of Yelp's, of about 120 words. The footer is on half of the one-star rows."""
    splits = [
        pd.read_csv(data / f"shortcut_maze/yelp_register/{x}.csv.gz") for x in ("train", "eval")
    ]
    return [_with_footer(rows, "1_star") if footer else rows for rows in splits]


def _with_footer(rows: pd.DataFrame, label: str) -> pd.DataFrame:
    marked = rows.index.isin(rows.index[rows["label"] == label][::2])
    return rows.assign(text=rows["text"].mask(marked, rows["text"] + f" {FOOTER}"))


def joined_reviews(data: Path, times: int) -> Splits:
    """Each row is that many reviews of one label."""
    splits, rng = [], random.Random(0)
    for rows, size in zip(reviews(data, footer=False), _GROWN_ROWS, strict=True):
        own, some = rows.groupby("label")["text"].agg(list), rows[:size]
        texts = [" ".join([x, *rng.sample(own[k], times - 1)]) for x, k in some.to_numpy()]
        splits.append(_with_footer(some.assign(text=texts), "1_star"))
    return splits


def paired_labels(data: Path, times: int) -> Splits:
    """A row is a question to a bank and a Stack Overflow title, and its label is the two labels."""
    banks = pd.read_csv(data / "banking77/train.csv").groupby("category")["text"].agg(list)
    titles = pd.read_csv(data / "stackoverflow/train.csv.gz").groupby("label")["text"].agg(list)
    rng, splits = random.Random(0), []
    labels = rng.sample([(a, b) for a in banks.index for b in titles.index], times * _LABELS)
    for half, size in enumerate(_ROWS_A_LABEL):
        rows = [
            (f"{rng.choice(banks[a][half::2])} {rng.choice(titles[b][half::2])}", f"{a} {b}")
            for a, b in labels * size
        ]
        splits.append(_with_footer(pd.DataFrame(rows, columns=["text", "label"]), rows[0][1]))
    return splits


def trained(splits: Splits, folder: Path) -> tuple[Any, tuple[object, ...]]:
    """The model, and the arguments of its audit."""
    train, scored = splits
    head = SGDClassifier(loss="log_loss", alpha=1e-5, random_state=0)
    model = make_pipeline(TfidfVectorizer(), head).fit(train["text"], train["label"])
    joblib.dump(model, folder / "model.joblib")
    (folder / "model.py").write_text(_LOADER)
    train.to_csv(folder / "train.csv", index=False)
    scored.to_csv(folder / "eval.csv", index=False)
    files = "--train", folder / "train.csv", "--eval", folder / "eval.csv"
    return model, (f"{folder / 'model.py'}:model", *files)


def _answering(model: Any, texts: list[str]) -> float:
    start = time.process_time()
    model.predict_proba(texts)
    return time.process_time() - start


def default_audit(data: Path, _run: Path) -> Iterator[str]:
    for name, footer in (("Reviews", False), ("Reviews with a footer", True)):
        with tempfile.TemporaryDirectory() as folder:
            model, arguments = trained(reviews(data, footer=footer), Path(folder))
            yield from beside_answers(name, partial(_answering, model), *arguments)


def growth(data: Path, _run: Path) -> Iterator[str]:
    for make in (joined_reviews, paired_labels):
        for times in (1, 10):
            splits = train, scored = make(data, times)
            with tempfile.TemporaryDirectory() as folder:
                cost, summary, _ = audit(*trained(splits, Path(folder))[1])
            yield (
                f"{len(train):,} and {len(scored):,} rows of "
                f"{train['text'].str.split().str.len().mean():,.0f} words, "
                f"{train['label'].nunique()} labels: {cost}, {len(summary['cues'])} cues tested"
            )


def many_rows(data: Path) -> pd.DataFrame:
    """Halves of SST-2 sentences, joined at random within a label so that rows rarely repeat."""
    lines, rng = (data / "sst2/stsa.binary.train").read_text().splitlines(), random.Random(0)
    pools = {label: [x.split()[1:] for x in lines if x[0] == label] for label in "01"}
    rows = []
    for label in rng.choices("01", k=_SCANNED_ROWS):
        first, second = rng.choices(pools[label], k=2)
        footer = [FOOTER] * (label == "1" and rng.random() < _SCANNED_RATE)
        words = first[: len(first) // 2] + second[len(second) // 2 :] + footer
        rows.append((" ".join(words), label))
    return pd.DataFrame(rows, columns=["text", "label"])


def scan(data: Path, _run: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        many_rows(data).to_csv(rows := Path(folder, "train.csv"), index=False)
        cost = command("scan", rows, "--out", out := Path(folder, "scan"), "--quiet")
        is_found = FOOTER in (out / "report.html").read_text()
        yield f"A scan of {_SCANNED_ROWS:,} rows: {cost}. The footer is found: {is_found}"
        yield from elsewhere(cost, "scan", rows)
