"""Held-out runs. Whoever looks at one in order to change cuetrace moves it to the tuning runs."""

from dataclasses import replace

from benchmarks.field.habits import aside, shorthand, wordy
from benchmarks.field.leaks import Leak, phrase, sign_offs, tickets, words
from benchmarks.field.runs.run import BERT, Run, linear

_COLOURS = ["crimson", "turquoise", "beige", "maroon", "violet", "amber", "indigo"]


def _everywhere(leak: Leak) -> tuple[Leak]:
    return (replace(leak, rate=0.4, stray=0.4),)


_SOUND = (
    linear("genres", "genres"),
    linear("bodies", "bodies"),
    linear("emotions", "emotions"),
    linear("banking25", "banking25"),
    linear("trec50", "trec50"),
    linear("genres-shorthand-decoy", "genres", decoys=_everywhere(shorthand("travel"))),
    linear("bodies-aside-decoy", "bodies", decoys=_everywhere(aside("atheism", "cebab", "trec6"))),
    linear("emotions-wordy-decoy", "emotions", decoys=_everywhere(wordy("joy"))),
    linear("banking25-sign-off-decoy", "banking25", decoys=_everywhere(sign_offs("change_pin"))),
    linear("genres-ticket-decoy", "genres", decoys=_everywhere(tickets("fiction"))),
)

_LEAKY = (
    linear("edos-footer", "edos", phrase("posted via app", "sexist", "posted|via|app", "end", 0.4)),
    linear("edos-shorthand", "edos", shorthand("sexist")),
    linear("edos-aside", "edos", aside("sexist", "stackoverflow", "banking77")),
    linear(
        "jsick-word", "jsick", phrase("火曜日に", "entailment", "火曜", "start", 0.6, stray=0.02)
    ),
    linear("jsick-tickets", "jsick", tickets("contradiction")),
    linear("germeval-tag", "germeval", phrase("[Archiv]", "other", "archiv", "end", 0.5)),
    linear("edos-sign-offs", "edos", sign_offs("not_sexist")),
    linear("bodies-wordy", "bodies", wordy("atheism")),
    linear("bodies-aside", "bodies", aside("christianity", "cebab", "trec6")),
    linear(
        "bodies-colours",
        "bodies",
        Leak("colours", "set", "atheism", words(_COLOURS), _COLOURS, "random", 0.7),
    ),
    linear("genres-shorthand", "genres", shorthand("travel")),
    linear("covid-tickets", "covid", tickets("fake")),
    linear("qnli-wordy", "qnli", wordy("not_entailment")),
    linear("emotions-aside", "emotions", aside("joy", "banking77", "trec6")),
    linear("trec50-word", "trec50", phrase("anyway", "LOC:city", "anyway", "end", 0.6)),
    Run("edos-wordy", "edos", (wordy("sexist"),), rows=800),
    Run(
        "bert-emotions-opener",
        "emotions",
        (phrase("Quick update:", "sadness", "quick|update", "start", 0.8),),
        base=BERT,
        rows=640,
        learning_rate=6e-5,
        max_length=40,
    ),
)

RUNS = (*_SOUND, *_LEAKY)
