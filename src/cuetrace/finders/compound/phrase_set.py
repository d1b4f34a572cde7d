"""Stock phrases that stand in for one another, such as a dozen different footers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import poisson

from cuetrace.core.types import Bools, Ints
from cuetrace.cues.corpus import Corpus, association
from cuetrace.cues.cue import Cue
from cuetrace.cues.family import MOST_MEMBERS, Family
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.patterns import any_of
from cuetrace.cues.phrase_mining import edge_phrases
from cuetrace.cues.sentence_fit import is_whole, sentence_fit
from cuetrace.data.text import is_word, tokens
from cuetrace.finders.phrase import Phrase

_MOST_SETS = 3
_LEAST_MEMBERS = 3
_LEAST_SHARE = 0.1
_ONE_MEMBER = 0.6
_LEAST_LIFT = 2.5
_LEAST_PURITY = 0.4
_SAME_ROWS = 0.8
_NEARLY_ALL = 0.75
_OF_CHANCE = 0.5
_ERROR = 0.001


@dataclass(frozen=True)
class PhraseSet(Family):
    kind = "phrase_set"

    @property
    def parts(self) -> tuple[Cue, ...]:
        return tuple(Phrase(x, self.field, self.target, self.position) for x in self.members)


@dataclass(frozen=True, eq=False)
class _Member:
    phrase: Phrase
    rows: Ints
    spaced: str
    """Its tokens, with a space on both sides of each."""


@FINDERS.register
class PhraseSetFinder(Finder):
    """What the phrases mean plays no part here, or it could be no evidence on the set."""

    cue = PhraseSet

    def nominate(self) -> Iterator[Nominee]:
        for corpus, mined in zip(self.search.corpora, self.search.phrases, strict=True):
            by_label = defaultdict[int, list[Phrase]](list)
            for one in (*mined.phrases, *edge_phrases(corpus)):
                if not self.search.accepts(one.text) and any(map(is_word, tokens(one.text))):
                    phrase = Phrase(one.text, corpus.field, one.target, one.position)
                    by_label[one.target].append(phrase)
            for target, phrases in by_label.items():
                own = corpus.classes == target
                if len(phrases) >= _LEAST_MEMBERS:
                    for members in _sets(_marking(phrases, corpus, own), corpus, own):
                        yield _nominee(members, own)


def _marking(phrases: Sequence[Phrase], corpus: Corpus, own: Bools) -> list[_Member]:
    """Those that mark the label, less edges that their texts need, commonest first."""
    found, sizes = list[_Member](), np.maximum(corpus.class_sizes, 1)
    for phrase in {tuple(tokens(one.text)): one for one in reversed(phrases)}.values():
        rows = np.unique(corpus.row_of[corpus.occurrences(corpus.number(phrase.text))])
        rates = np.bincount(corpus.classes[rows], minlength=len(sizes)) / sizes
        elsewhere = (~own[rows]).sum() / max((~own).sum(), 1)
        if rates[phrase.target] <= max(_LEAST_LIFT * elsewhere, _LEAST_PURITY * rates.sum()):
            continue
        if phrase.position == "random" or is_whole(sentence_fit(phrase, corpus)):
            found.append(_Member(phrase, rows, f" {' '.join(tokens(phrase.text))} "))
    return sorted(_each_once(found), key=lambda one: -len(one.rows))[:MOST_MEMBERS]


def _each_once(found: Sequence[_Member]) -> list[_Member]:
    """Less a piece that longer phrases account for, and then less what extends one that is left."""
    whole = []
    for one in found:
        longer = [other.rows for other in found if other is not one and one.spaced in other.spaced]
        if not longer or np.isin(one.rows, np.concatenate(longer)).mean() < _SAME_ROWS:
            whole.append(one)
    return [x for x in whole if not any(y is not x and y.spaced in x.spaced for y in whole)]


def _sets(found: Sequence[_Member], corpus: Corpus, own: Bools) -> Iterator[list[_Member]]:
    """Headers are one set and footers another. Elsewhere, only seldom sharing a row makes a set."""
    edges = [
        _seldom_together([one for one in found if one.phrase.position == side], own)
        for side in ("start", "end")
    ]
    edges = [members for members in edges if _is_set(members, own)]
    for members in _anywhere(found, corpus, own):
        # A few words of the task may keep apart from the footers by chance.
        rows = _uses(members, own) > 0
        shares = [(_uses(edge, own) > 0)[rows].mean() for edge in edges]
        if max(shares, default=0) < _SAME_ROWS:
            edges = [edge for edge in edges if edge[0] not in members]
            yield members
    yield from edges


def _anywhere(found: Sequence[_Member], corpus: Corpus, own: Bools) -> Iterator[list[_Member]]:
    """The task's own words may keep apart too, so the search goes on among what a set leaves."""
    for _ in range(_MOST_SETS):
        if not _is_set(members := _seldom_together(found, own), own):
            return
        found = [one for one in found if one not in members]
        members = [one for one in members if is_whole(sentence_fit(one.phrase, corpus))]
        if not (_is_set(members, own) and _is_beyond_chance(members, own)):
            continue
        # Single words of which nearly every row has one are the label's vocabulary.
        are_words = np.median([len(one.spaced.split()) for one in members]) < 2
        if not are_words or (_uses(members, own) > 0).sum() < _NEARLY_ALL * own.sum():
            yield members


def _uses(members: Sequence[_Member], own: Bools) -> Ints:
    """How many of them each of the label's rows holds."""
    rows = np.concatenate([np.zeros(0, dtype=int), *(one.rows for one in members)])
    found: Ints = np.bincount(rows, minlength=len(own)) * own
    return found


def _seldom_together(found: Sequence[_Member], own: Bools) -> list[_Member]:
    """Drop whichever shares its rows most, until none does half as often as chance would."""
    members = list(found)
    while len(members) >= _LEAST_MEMBERS:
        uses, ratios = _uses(members, own), []
        for one in members:
            others = uses[one.rows[own[one.rows]]] - 1
            ratios.append(others.mean() / max((uses.sum() - len(others)) / own.sum(), 1e-9))
        if max(ratios) <= _OF_CHANCE:
            break
        del members[int(np.argmax(ratios))]
    return members


def _is_set(members: Sequence[_Member], own: Bools) -> bool:
    """One that outweighs the rest is a cue of its own."""
    inside = int((_uses(members, own) > 0).sum())
    if len(members) < _LEAST_MEMBERS or inside < _LEAST_SHARE * own.sum():
        return False
    return bool(max(own[one.rows].sum() for one in members) <= _ONE_MEMBER * inside)


def _is_beyond_chance(members: Sequence[_Member], own: Bools) -> bool:
    """Whether reliably fewer rows hold two of them than if they fell independently."""
    rates = np.array([own[one.rows].sum() for one in members]) / own.sum()
    none = np.prod(1 - rates)
    expected = own.sum() * (1 - none - none * (rates / (1 - rates)).sum())
    return bool(poisson.cdf((_uses(members, own) > 1).sum(), expected) <= _ERROR)


def _nominee(members: Sequence[_Member], own: Bools) -> Nominee:
    first, spelt = members[0].phrase, tuple(one.phrase.text for one in members)
    place = Counter(one.phrase.position for one in members).most_common(1)[0][0]
    name = f"phrases like “{first.text}”"
    rows = np.unique(np.concatenate([one.rows for one in members]))
    z = association(own[rows].sum(), len(rows), own.sum(), len(own))
    cue = PhraseSet(name, first.field, first.target, place, any_of(spelt), spelt)
    return Nominee(cue, float(z), tests=1)
