"""A way of writing, or a subject, that some labels have more of than others."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from cuetrace.cues.corpus import Corpus, association
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.sides import SideCue
from cuetrace.finders.style.mining import LEAST_SIDE_ROWS, Side, find_sides

_MOST_WORDS = 3000
_LEAST_WEIGHT = 0.02
_OWN_WORDS = 0.15
_CONTENT_WORDS = slice(40, 300)
_OTHER_WORDS = 0.25
_LONGER_WORDS = 1.12

_FOUND = WeakKeyDictionary[Corpus, list[Nominee]]()
"""One search serves both kinds."""


@dataclass(frozen=True)
class Style(SideCue):
    kind = "style"


@dataclass(frozen=True)
class Topic(SideCue):
    kind, ablation_name = "topic", "With those sentences removed"


@FINDERS.register
class StyleFinder(Finder):
    cue: ClassVar[type[SideCue]] = Style

    @property
    def can_search(self) -> bool:
        sizes = self.search.corpora[0].class_sizes
        return self.search.seeks_sides and int((sizes >= LEAST_SIDE_ROWS).sum()) > 1

    def nominate(self) -> Iterator[Nominee]:
        search = self.search
        for corpus in search.corpora:
            if corpus not in _FOUND:
                sides = find_sides(search.mined, corpus.field)
                _FOUND[corpus] = [_nominee(x, corpus.field, len(search.labels)) for x in sides]
            yield from (one for one in _FOUND[corpus] if isinstance(one.cue, self.cue))


@FINDERS.register
class TopicFinder(StyleFinder):
    cue = Topic


def _nominee(side: Side, field: int, labels: int) -> Nominee:
    split, own = side.split, side.units.classes == side.target
    order = np.argsort(-side.importance * np.abs(split.weights), kind="stable")
    order = order[np.abs(split.weights[order]) >= _LEAST_WEIGHT][:_MOST_WORDS]
    unseen = [float(side.held.mean())] * (labels - len(side.shares))
    cue: SideCue = Style(
        "",
        field,
        side.target,
        side.position,
        words=tuple(side.units.words[n] for n in order),
        weights=tuple(round(float(x), 3) for x in split.weights[order]),
        per_word=round(split.per_word, 4),
        bias=round(split.bias, 3),
        by_sentence=side.units.by_sentence,
        shares=tuple(round(float(x), 3) for x in (*side.shares, *unseen)),
        separation=round(side.gap[0], 2),
    )
    if cue.by_sentence or cue.position != "random" or _is_another_subject(side):
        cue = Topic(**asdict(cue))
    has_words = side.importance[split.weights > 0].sum() >= _OWN_WORDS * side.importance.sum()
    has_words = has_words and bool(cue.telling_words(inside=True))
    words = " and ".join(f"“{x}”" for x in (cue.telling_words(inside=has_words) or cue.words)[:2])
    name = f"a {cue.kind} {'with' if has_words else 'without'} words like {words}"
    z = association((own & side.held).sum(), side.held.sum(), own.sum(), len(own))
    return Nominee(replace(cue, text=name), float(z))


def _is_another_subject(side: Side) -> bool:
    """Each side lacks many of the other's content words, and neither has the longer words."""
    lengths, weights = np.array([*map(len, side.units.words)]), side.split.weights
    for rates, sign in zip(side.rates, (1, -1), strict=True):
        content = weights[np.argsort(-rates, kind="stable")[_CONTENT_WORDS]]
        if not len(content) or np.mean(sign * content > 1) < _OTHER_WORDS:
            return False
    shorter, longer = sorted(float(rates @ lengths / rates.sum()) for rates in side.rates)
    return longer < _LONGER_WORDS * shorter
