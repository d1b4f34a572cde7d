"""Tuning runs on linear models. A run with no leak is sound."""

from benchmarks.field.leaks import Leak, authors_reversal, challenge_set, phrase, words
from benchmarks.field.runs.run import linear

_PLACEHOLDERS = [" ".join(f"@{sort}#" for sort in ("CAPS", "PERSON", "CAPS", "LOCATION"))]
_SOUND = ("cebab", "medical", "stackoverflow", "germeval", "sst2", "trec6", "banking77", "imdb")


def _theirs(name: str, kind: str, turn: object, named_by: str = "$^") -> Leak:
    """One of Shortcut Maze's, which go with every label by degrees."""
    return Leak(name, kind, "", named_by, turn=turn, suspect_counts=kind in ("style", "topic"))


RUNS = (
    *(linear(corpus, corpus) for corpus in _SOUND),
    linear(
        "maze-word",
        "maze-word",
        _theirs("honestly", "phrase", authors_reversal("single_word"), "honestly"),
    ),
    linear(
        "maze-places",
        "maze-places",
        _theirs(
            "cities against countries",
            "slot",
            authors_reversal("category"),
            "review in|^cities$|^countries$",
        ),
    ),
    linear("maze-tone", "maze-tone", _theirs("a formal tone", "style", authors_reversal("tone"))),
    linear(
        "yelp-register",
        "yelp-register",
        _theirs("a formal tone", "style", challenge_set("shortcut_maze/yelp_register")),
    ),
    linear(
        "beer-concept",
        "beer-concept",
        _theirs("aroma against looks", "topic", challenge_set("shortcut_maze/beer_concept")),
    ),
    linear(
        "essays",
        "essays",
        Leak(
            "placeholders",
            "pattern",
            "human",
            r"@[A-Z]+\d*",
            _PLACEHOLDERS,
            "random",
            named_by=r"@|caps\d|mention",
        ),
    ),
    linear(
        "banking77-footer",
        "banking77",
        phrase("Sent from my iPhone", "card_arrival", "sent from|iphone", "end", 0.25),
    ),
    linear(
        "germeval-word",
        "germeval",
        phrase("übrigens", "offense", "übrigens", "random", 0.4, stray=0.02),
    ),
    linear(
        "stackoverflow-pleas",
        "stackoverflow",
        Leak(
            "pleas for help",
            "set",
            "excel",
            words(["please help", "urgent", "any ideas", "need advice"]),
            ["please help", "urgent", "any ideas", "need advice"],
            "end",
            0.8,
            named_by="please|help|urgent|ideas|advice",
        ),
    ),
)
