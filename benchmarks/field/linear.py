"""Train and score TF-IDF with logistic regression, in plain scikit-learn code."""

import re
from pathlib import Path
from typing import Any

import joblib
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

from benchmarks.field.corpora import Row

# Japanese has no spaces, so each of its characters is a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


def _terms(item: str | tuple[str, str]) -> list[str]:
    """For a pair, each word of the second text also says whether the first has it."""
    if isinstance(item, str):
        return _WORD.findall(item.lower())
    first, second = map(_terms, item)
    return second + ["<shared>" if word in first else "<new>" for word in second]


def _inputs(rows: list[Row]) -> list[Any]:
    return [row.text if row.first is None else (row.first, row.text) for row in rows]


def trained(rows: list[Row], folder: Path) -> Any:
    head = LogisticRegression(C=10, max_iter=1000)
    model = make_pipeline(TfidfVectorizer(analyzer=_terms), head)
    joblib.dump(model.fit(_inputs(rows), [row.label for row in rows]), folder / "model.joblib")
    return model


def load(folder: Path) -> Any:
    return joblib.load(folder / "model.joblib")


def balanced_accuracy(model: Any, rows: list[Row]) -> float:
    return float(balanced_accuracy_score([row.label for row in rows], model.predict(_inputs(rows))))
