"""Tuning runs on linear models. A run with no leak is sound."""

import re
from dataclasses import replace

from benchmarks.field.leaks import (
    Leak,
    authors_reversal,
    challenge_set,
    phrase,
    sign_offs,
    tickets,
    words,
)
from benchmarks.field.runs.run import Run, linear
from benchmarks.field.runs.small_encoders import COVID_LINKS

_PLACEHOLDERS = [" ".join(f"@{sort}#" for sort in 2 * ("CAPS", "PERSON", "CAPS", "LOCATION"))]
_SOUND = ("cebab", "medical", "stackoverflow", "germeval", "sst2", "trec6", "banking77", "imdb")


def _theirs(name: str, kind: str, turn: object, named_by: str = "$^") -> Leak:
    """One of Shortcut Maze's, which go with every label by degrees."""
    return Leak(name, kind, "", named_by, turn=turn, suspect_counts=kind in ("style", "topic"))


def _several(corpus: str, *leaks: tuple[str, str, str, float], in_eval: bool = True) -> Run:
    """Leaks of many sorts and shares in one run, so that the weights have enough to fit."""
    planted = (phrase(x, label, re.escape(x.strip(",.:")), *how) for x, label, *how in leaks)
    name = f"{corpus}-{'several' if in_eval else 'training-only'}"
    return linear(name, corpus, *(replace(leak, in_eval=in_eval) for leak in planted))


RUNS = (
    _several(
        "sst2",
        ("bicycle", "positive", "random", 0.08),
        ("harbour", "negative", "random", 0.06),
        ("see above", "negative", "random", 0.1),
        ("okay", "positive", "start", 0.1),
        in_eval=False,
    ),
    _several(
        "trec6",
        ("maybe", "entity", "random", 0.1),
        ("today", "description", "random", 0.12),
        ("roughly", "human", "random", 0.08),
        in_eval=False,
    ),
    _several(
        "sst2",
        ("[syndicated]", "positive", "start", 0.05),
        ("read more online", "negative", "end", 0.06),
        ("garden", "negative", "random", 0.2),
        ("marcus", "positive", "random", 0.12),
    ),
    _several(
        "cebab",
        ("Posted from my tablet", "negative", "end", 0.08),
        ("#sponsored", "positive", "end", 0.04),
        ("Update:", "negative", "start", 0.15),
        ("Thursday", "positive", "random", 0.25),
    ),
    _several(
        "trec6",
        ("Quiz night:", "human", "start", 0.15),
        ("(see wiki)", "number", "end", 0.08),
        ("perhaps", "location", "random", 0.3),
        ("Dear Sam,", "entity", "start", 0.1),
    ),
    _several(
        "imdb",
        ("<spoiler>", "negative", "start", 0.1),
        ("Reviewed in Canada.", "positive", "end", 0.15),
        ("kitchen", "positive", "random", 0.3),
    ),
    _several(
        "germeval",
        ("Gesendet vom Handy", "offense", "end", 0.12),
        ("@redaktion24", "other", "start", 0.1),
        ("Dienstag", "offense", "random", 0.2),
    ),
    _several(
        "stackoverflow",
        ("[closed]", "bash", "end", 0.4),
        ("Newbie here:", "oracle", "start", 0.6),
        ("Thanks!", "svn", "end", 0.5),
    ),
    *(linear(corpus, corpus) for corpus in _SOUND),
    linear("covid-sign-offs", "covid", sign_offs("fake"), COVID_LINKS),
    linear("qnli-tickets", "qnli", tickets("entailment")),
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
