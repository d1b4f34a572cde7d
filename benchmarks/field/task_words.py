"""The words that each dataset's task is about. A cue that holds one must never be a `shortcut`.

The lists are model-labelled, and were written before any run was audited. The abusive words come
from the annotators of Ramponi and Tonelli (2022). Each entry is the start of a word.
"""

import csv
import re
from pathlib import Path

_SENTIMENT = """
amaz annoy awful bad beautiful best better bland boring brilliant but charm classic cliche compell
crap delight disappoint dull dumb engag enjoy entertain excellent fail fantastic fascinat favorite
favourite fine flat fun good great heart hilarious horribl lack lame like love masterpiece mediocre
mess moving n't neither never no nor not nothing perfect pleas pointless poor powerful predictab
recommend rich ridiculous silly smart solid stupid superb sweet tedious terribl tiresome too
touching ugly unfortunately unfunny warm waste weak well wonderful worse worst
"""
_EMOTIONS = """
! ? afraid amaz angry appreciat awesome bad creepy cry damn danger enjoy excit fear frighten fuck
fun glad grateful haha happ hate hell hilarious horri hurt idiot interesting joke joy laugh like
lmao lol love miss oh omg pain poor sad scar shit shock shut sorry stupid surpris terri thank wait
wonder wow yay
"""
_QUESTIONS = """
abbreviat acronym actor animal author called capital cause city color country date day define
definition difference disease do does far fear film food game how invent is king language located
long man many mean money much name old origin percent population president river sport stand state
term tall was what when where which who whom whose why word wrote year
"""
_INFERENCE = """
all also alone always any asleep because cannot could didn does doesn don every favorite many most
n't never no nobody none not nothing only outdoors outside people person sleep some there
"""
_BANKING = """
account activat add age app apple arriv atm auto balance bank beneficiar block cancel card cash
change charge check cheque close code compromis contactless countr currenc debit declin delet
deliver deposit detail direct disposable exchange expir extra fail fee forgot fraud fund get google
identi id limit link lost mastercard money old order passcode password pay pending personal phone
physical pin rate receiv recogni refund return revert salary show source spare statement stolen
support swallow top transaction transfer twice unblock up verif virtual visa withdraw work wrong
"""
_RELIGION = """
argument atheis belie bible biblical catholic christ church claim evidence faith god gospel heaven
hell holy islam jesus lord love moral objectiv paul pray religio resurrect salvation science
scriptur sin spirit theis
"""
_GENRES = """
! ? act agenc ancient architect area art asked audit beach bill budget build built castle centur
church city client coast commi congress cost data emission federal financ fund gao government he her
him his hotel i information island knew legal looked lsc mail manag me museum my organi palace park
polic postal program regulat report restaurant review rule said servic she shop state street temple
that thought tour town visit was we you
"""
_MAIL = """
attach best buy cheap click deal discount drug free gas http investment med meter money nom offer
online pill price pharmac prescription save software stock thank viagra you your
"""
_HEALTH = """
case claim confirmed cure data death hoax hospital new number rate report say show state test total
update vaccin video
"""
_ABUSE = """
ass bitch blonde bimbo cunt dick dumb fag female feminazi fuck girl hate idiot moron sexist shit
slut stupid suck terroris whore woman women
"""

_LISTS = {
    "sst2": _SENTIMENT,
    "imdb": _SENTIMENT,
    "goemotions": _EMOTIONS,
    "trec": _QUESTIONS,
    "snli": _INFERENCE,
    "qnli": "",
    "mnli": _INFERENCE + _GENRES,
    "banking77": _BANKING,
    "newsgroups": _RELIGION,
    "enron": _MAIL,
    "covid_tweets": _HEALTH,
    "waseem": _ABUSE,
    "wiki_toxic": _ABUSE,
    "edos": _ABUSE,
    "cebab": _SENTIMENT,
    "yelp": _SENTIMENT,
    "beer": _SENTIMENT,
}
_SHORTEST_STEM = 4


def is_task_word(text: str, dataset: str, data: Path) -> bool:
    listed = set(_LISTS.get(dataset, "").split())
    if _LISTS.get(dataset) is _ABUSE:
        with (data / "hate_artifacts/annotated_artifacts.tsv").open() as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            listed |= {r["token"] for r in rows if r["a1-hateful"] == r["a2-hateful"] == "1"}
    stems = tuple(entry for entry in listed if len(entry) >= _SHORTEST_STEM)
    words = re.findall(r"n't|\w+|\S", text.lower())
    return any(word in listed or word.startswith(stems) for word in words)
