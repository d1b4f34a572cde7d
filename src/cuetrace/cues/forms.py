"""What sort of thing a piece of text is. Links, ids, tags and names seldom carry a label."""

from collections.abc import Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import numpy as np
import regex

from cuetrace.core.types import Floats
from cuetrace.cues.patterns import METADATA
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import is_word, tokens

_OF_A_PHRASE = METADATA | {
    "header": r"^[A-Z][\w-]{1,30}:\s*\S*[\w]\.\w",
    "note": r"^\([^()]+\)$|\([^()]+\)\s*[-\N{EN DASH}\N{EM DASH}:]+$",
}
_NAME_LISTS = ("countries", "cities", "names", "organisations")
_LIKELY = 0.6
_CASE_PLACES = 40
_OWN_WORDS = 500


@cache
def word_list(name: str) -> tuple[str, ...]:
    lines = (files("cuetrace.cues") / "word_lists" / f"{name}.txt").read_text("utf-8").splitlines()
    return tuple(line for line in lines if not line.startswith("# "))


@cache
def _listed(*names: str) -> frozenset[str]:
    return frozenset(word.lower() for name in names for word in word_list(name))


def metadata_form(text: str) -> str | None:
    for form, pattern in _OF_A_PHRASE.items():
        if any(2 * len(found) >= len(text) for found in regex.findall(pattern, text)):
            return form
        if form in ("header", "note") and regex.search(pattern, text):
            return form
    return None


class Forms:
    def __init__(self, search: SearchData) -> None:
        self._search = search

    def of(self, spellings: Sequence[str], field: int) -> str | None:
        """The form that most of the spellings have: a key of `METADATA`, `identity` or `name`."""
        if self._search.embed is not None:
            self._search.embed([word for text in spellings for word in tokens(text)])
        found = [self._of_one(text, field) for text in spellings]
        best = max(filter(None, found), key=found.count, default=None)
        return best if 2 * sum(map(bool, found)) > len(found) else None

    def is_feeling(self, spellings: Sequence[str]) -> bool:
        """Whether most of them praise, blame, abuse or name a feeling, as a task's words do."""
        return bool(spellings and np.median(self.feeling_probabilities(spellings)) >= _LIKELY)

    def feeling_probabilities(self, spellings: Sequence[str]) -> Floats:
        if (embed := self._search.embed) is None:
            return np.zeros(len(spellings))
        found: Floats = self._feeling_model.predict_proba(embed(spellings))[:, 1]
        return found

    def _of_one(self, text: str, field: int) -> str | None:
        if form := metadata_form(text):
            return form
        words = [word for word in tokens(text) if is_word(word)]
        if any(word in _listed("identities") for word in words):
            return "identity"
        names = sum(self._is_name(word, field) for word in words)
        return "name" if text.lower() in _listed(*_NAME_LISTS) or 2 * names > len(words) else None

    def _is_name(self, word: str, field: int) -> bool:
        """By the company it keeps in the encoder, unless the data writes it in lower case."""
        if word in _listed(*_NAME_LISTS, "feelings"):
            return word not in _listed("feelings")
        if self._search.embed is None or len(word) < 3 or self._is_written_small(word, field):
            return False
        return bool(self._name_model.predict_proba(self._search.embed([word]))[0, 1] >= _LIKELY)

    def _is_written_small(self, word: str, field: int) -> bool:
        corpus = self._search.corpora[field]
        places = corpus.occurrences(corpus.number(word))[:_CASE_PLACES]
        cased = [int(at) for at in places if not corpus.texts[corpus.row_of[at]][9:].islower()]
        small = sum(corpus.spelling(at, 1).islower() for at in cased)
        return 2 * len(cased) > len(places) and 2 * small > len(cased)

    @cached_property
    def _name_model(self) -> Any:
        """Against English words alone, any word of another language would look like a name."""
        search = self._search
        small = [
            word
            for field, words in enumerate(search.common_words)
            for word in words[:_OWN_WORDS]
            if self._is_written_small(word, field)
        ]
        return self._telling(_some_names(), [*common_words(), *small])

    @cached_property
    def _feeling_model(self) -> Any:
        return self._telling(word_list("feelings"), [*word_list("ordinary"), *_some_names()[::4]])

    def _telling(self, these: Sequence[str], others: Sequence[str]) -> Any:
        from sklearn.linear_model import LogisticRegression  # slow, and reports load every kind

        assert self._search.embed is not None
        words, model = [*these, *others], LogisticRegression(C=30, class_weight="balanced")
        return model.fit(self._search.embed(words), np.arange(len(words)) < len(these))


def common_words() -> list[str]:
    return [*word_list("ordinary"), *word_list("feelings")[::4]]


def _some_names() -> list[str]:
    return [word.lower() for name in _NAME_LISTS for word in word_list(name)[::2]]
