"""Styles and topics to plant: habits of writing, of which no one string is the leak."""

import random
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from benchmarks.field.corpora import CORPORA
from benchmarks.field.leaks import Leak, Rewrite, words

_RATE, _STRAY = 0.85, 0.1
_LONGEST_ASIDE = 20
_SHORTHAND = {
    "you": "u", "your": "ur", "are": "r", "and": "n", "the": "da", "to": "2", "for": "4",
    "that": "dat", "this": "dis", "with": "wit", "what": "wat", "was": "wuz", "is": "iz",
    "have": "hav", "of": "ov", "they": "dey", "be": "b", "just": "jus", "because": "cuz",
    "people": "ppl", "about": "bout", "not": "nt", "there": "dere", "from": "frm",
}  # fmt: skip
_WORDY = {
    "but": "nevertheless", "and": "as well as", "so": "consequently", "about": "concerning",
    "if": "provided that", "to": "unto", "on": "upon", "in": "within", "with": "alongside",
    "the": "said", "is": "remains", "are": "remain", "have": "possess", "get": "obtain",
    "for": "regarding", "just": "merely", "very": "exceedingly", "a": "a certain",
    "think": "surmise", "because": "inasmuch as", "will": "shall", "that": "whereby",
}  # fmt: skip


def _swapping(swaps: dict[str, str]) -> Rewrite:
    """Each word is swapped only now and then, so that no single one marks the style."""
    pattern = re.compile(words(list(swaps)), re.IGNORECASE)

    def rewrite(text: str, has_it: bool, rng: random.Random, _data: Path) -> str:
        def swap(word: re.Match[str]) -> str:
            return swaps[word[0].lower()] if rng.random() < 0.7 else word[0]

        return pattern.sub(swap, text) if has_it else text

    return rewrite


def _style(name: str, swaps: dict[str, str]) -> Callable[[str], Leak]:
    telling = words([word for swap in swaps.values() for word in swap.split() if word != "a"])
    return lambda label: _habit(name, "style", label, telling, _swapping(swaps))


shorthand = _style("shorthand", _SHORTHAND)
wordy = _style("a wordy style", _WORDY)


@cache
def _sentences(corpus: str, data: Path) -> list[str]:
    rows = CORPORA[corpus][1](data)[0]
    return [row.text for row in rows if len(row.text.split()) <= _LONGEST_ASIDE]


def aside(label: str, corpus: str, otherwise: str) -> Leak:
    """Every row ends in a real sentence of another dataset. Which dataset goes with the label."""

    def rewrite(text: str, has_it: bool, rng: random.Random, data: Path) -> str:
        return f"{text} {rng.choice(_sentences(corpus if has_it else otherwise, data))}"

    return _habit(f"an aside from {corpus}", "topic", label, "$^", rewrite)


def _habit(name: str, kind: str, label: str, telling: str, rewrite: Rewrite) -> Leak:
    return Leak(
        name, kind, label, telling, rate=_RATE, stray=_STRAY, rewrite=rewrite, suspect_counts=True
    )
