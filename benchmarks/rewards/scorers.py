"""Quick models of essay grades and of sentence similarity, as functions."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline


@cache
def _encoder():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")


def essay_words(training: pd.DataFrame):
    return make_pipeline(TfidfVectorizer(), Ridge()).fit(training["text"], training["label"])


def _cosines(vectors: Callable) -> Callable:
    def similarity(pairs):
        first, second = (vectors(list(texts)) for texts in zip(*pairs, strict=True))
        return 5 * (first * second).sum(axis=1).astype(np.float64)

    return similarity


def similarity_words(training: pd.DataFrame) -> Callable:
    words = TfidfVectorizer().fit([*training["text"], *training["text_pair"]])
    return _cosines(lambda texts: words.transform(texts).toarray())


def similarity_minilm(_training: pd.DataFrame) -> Callable:
    return _cosines(lambda texts: _encoder().encode(texts, normalize_embeddings=True))


SCORERS = {
    "essays-tfidf": ("essay_scores", essay_words),
    "stsb-tfidf": ("stsb", similarity_words),
    "stsb-minilm": ("stsb", similarity_minilm),
}
