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

_LEAST_MEMBERS = 3
_LEAST_SHARE = 0.1
_ONE_MEMBER = 0.6
_LEAST_LIFT = 2.5
_LEAST_PURITY = 0.4
_SAME_ROWS = 0.8
_OF_CHANCE = 0.5
_ERROR = 0.001


@dataclass(frozen=True)
class PhraseSet(Family):
    kind = "phrase_set"

    @property
    def parts(self) -> tuple[Cue, ...]:
        return tuple(Phrase(x, self.field, self.target, self.position) for x in self.members)


@dataclass(frozen=True)
class _Member:
    phrase: Phrase
    rows: Ints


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
    """Those that mark the label, less pieces of another and edges that their texts need."""
    found, sizes = list[_Member](), np.maximum(corpus.class_sizes, 1)
    for phrase in phrases:
        rows = np.unique(corpus.row_of[corpus.occurrences(corpus.number(phrase.text))])
        rates = np.bincount(corpus.classes[rows], minlength=len(sizes)) / sizes
        elsewhere = (~own[rows]).sum() / max((~own).sum(), 1)
        if rates[phrase.target] <= max(_LEAST_LIFT * elsewhere, _LEAST_PURITY * rates.sum()):
            continue
        is_piece = any(np.isin(rows, other.rows).mean() >= _SAME_ROWS for other in found)
        if not is_piece and (phrase.position == "random" or is_whole(sentence_fit(phrase, corpus))):
            found.append(_Member(phrase, rows))
        if len(found) == MOST_MEMBERS:
            break
    return found


def _sets(found: Sequence[_Member], corpus: Corpus, own: Bools) -> Iterator[list[_Member]]:
    """Headers are one set and footers another. Elsewhere, only never sharing a row makes a set."""
    anywhere = _seldom_together(found, own)
    if _is_set(anywhere, own):  # the fit is slow, and most labels have no set
        anywhere = [one for one in anywhere if is_whole(sentence_fit(one.phrase, corpus))]
    if not (_is_set(anywhere, own) and _is_beyond_chance(anywhere, own)):
        anywhere = []
    edges = [
        _seldom_together([one for one in found if one.phrase.position == side], own)
        for side in ("start", "end")
    ]
    edges = [members for members in edges if _is_set(members, own)]
    # A few words of the task may keep apart from the footers by chance.
    rows = _uses(anywhere, own) > 0
    is_one_edge = any((_uses(x, own) > 0)[rows].sum() >= _SAME_ROWS * rows.sum() for x in edges)
    yield from edges if is_one_edge or not anywhere else [anywhere]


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
    members = sorted(members, key=lambda one: -len(one.rows))
    first, spelt = members[0].phrase, tuple(one.phrase.text for one in members)
    place = Counter(one.phrase.position for one in members).most_common(1)[0][0]
    name = f"phrases like “{first.text}”"
    rows = np.unique(np.concatenate([one.rows for one in members]))
    z = association(own[rows].sum(), len(rows), own.sum(), len(own))
    cue = PhraseSet(name, first.field, first.target, place, any_of(spelt), spelt)
    return Nominee(cue, float(z), tests=1)
