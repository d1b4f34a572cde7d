"""Two words that go with a label only together, wherever in the text each stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Input, Ints
from cuetrace.cues.corpus import LEAST_ROWS, Corpus, association
from cuetrace.cues.cue import Cue, edit_of
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.data.text import Span, find, insert, is_word, remove_spans
from cuetrace.finders.phrase import Phrase
from cuetrace.interventions.text_edit import TextEdit, neutral_phrase

_LEAST_SHARE = 0.05
_COMMONEST = 0.6
_WORDS_A_LABEL = 400
_BETTER_Z = 3.0
_LEFT_TO_ONE = 0.25
_ALWAYS_TOGETHER = 0.7
_ONE_DISTANCE = 0.5
_MOST_A_LABEL = 3
_MOST_PAIRS = 8
_TRIED_ROWS = 16
_LEAST_GAIN = 0.15


class PairEdit(TextEdit["WordPair"]):
    name, has_control = "Adding both words", True
    control_name = "Adding just one of them"

    def add(self, text: str, draw: float) -> str:
        return self._insert(text, self.cue.words, draw)

    def add_control(
        self, text: str, draw: float, rng: np.random.Generator, neutral: Sequence[str]
    ) -> str:
        """The word that does more by itself, so that neither word alone can explain the effect."""
        others = [word for word in neutral if word not in self.cue.words] or ["."]
        both = [neutral_phrase(word, others, rng) for word in self.cue.words]
        both[self.cue.stronger] = self.cue.words[self.cue.stronger]
        return self._insert(text, both, draw)

    def strip(self, text: str) -> str:
        return remove_spans(text, self.cue.spans(text))

    def applies_to(self, inputs: Sequence[Input]) -> Bools:
        """In a row that has one of the words, the control could complete the pair."""
        first, second = (part.holds(inputs) for part in self.cue.parts)
        return ~(first | second)

    @staticmethod
    def _insert(text: str, both: Sequence[str], draw: float) -> str:
        """In their usual order, and half of the text apart."""
        first, second = both
        text = insert(text, first, "random", draw / 2)
        return insert(text, second, "random", (1 + draw) / 2)


@dataclass(frozen=True)
class WordPair(Cue):
    kind, edit = "word_pair", PairEdit

    words: tuple[str, ...] = ()
    stronger: int = 0
    """Which of the two moves the model more by itself."""

    @property
    def wording(self) -> str:
        return " ".join(self.words)

    @property
    def parts(self) -> tuple[Cue, ...]:
        return tuple(Phrase(word, self.field, self.target) for word in self.words)

    def holds(self, inputs: Sequence[Input]) -> Bools:
        first, second = (part.holds(inputs) for part in self.parts)
        return first & second

    def spans(self, text: str) -> list[Span]:
        first, second = (find(text, word) for word in self.words)
        return sorted(first + second) if first and second else []

    def described(self) -> dict[str, Any]:
        return {"position": self.position}


@FINDERS.register
class WordPairFinder(Finder):
    cue = WordPair

    @property
    def can_search(self) -> bool:
        return self.search.may_explore

    def nominate(self) -> Iterator[Nominee]:
        found = [one for corpus in self.search.corpora for one in _in_data(corpus)]
        found = [one for one in found if not self.search.other_labels or one.cue.target]
        found.sort(key=lambda one: -one.z)
        best = {one.cue.target: one for one in reversed(found)}
        for rank, one in enumerate(found):
            if rank >= _MOST_PAIRS and best[one.cue.target] is not one:
                continue
            assert isinstance(one.cue, WordPair)
            if cue := self._with_stronger_word(one.cue):
                yield replace(one, cue=cue)

    def _with_stronger_word(self, cue: WordPair) -> WordPair | None:
        """None if that word does as much as both, or they do nothing."""
        search, predict = self.search, self.search.predict
        if predict is None or cue.target is None:
            return cue
        some = search.evaluation.take(search.screening_rows[: 10 * _TRIED_ROWS])
        usable = (some.classes != cue.target) & edit_of(cue).applies_to(some.inputs)
        usable &= predict(some.inputs).argmax(axis=1) == some.classes
        rows = some.take(np.flatnonzero(usable)[:_TRIED_ROWS]).inputs
        before, roomy = predict(rows), search.make_room(rows, cue.wording)
        draws = rng_for("word pairs", search.seed).random(len(rows)).tolist()

        def moves(added: Cue) -> tuple[float, float]:
            """The share of answers that it changes, and for a tie how far it moves the scores."""
            assert cue.target is not None
            after = predict(edit_of(added).treat(roomy, draws))
            flips = search.moved(before, after, cue.target).sum() / max(len(rows), 1)
            return flips, float(np.nansum(after[:, cue.target] - after.mean(axis=1)))

        if (both := moves(cue)[0]) < _LEAST_GAIN:
            return None
        alone = [moves(part) for part in cue.parts]
        is_needed = both - max(alone)[0] >= _LEAST_GAIN
        return replace(cue, stronger=alone.index(max(alone))) if is_needed else None


def _in_data(corpus: Corpus) -> Iterator[Nominee]:
    """Each label's best pairs, of which no two share a word."""
    counts, sizes, total = corpus.word_counts.tocsc(), corpus.class_sizes, len(corpus.texts)
    usable = np.array([bool(word) and is_word(word) for word in corpus.words])
    usable &= corpus.word_rows <= _COMMONEST * total
    for label in np.flatnonzero((sizes >= LEAST_ROWS) & (sizes < total)).tolist():
        own = counts[:, [label]].toarray()[:, 0]
        least = max(_LEAST_SHARE * sizes[label], LEAST_ROWS)
        numbers = np.flatnonzero(usable & (own >= least))
        numbers = numbers[np.argsort(-own[numbers], kind="stable")[:_WORDS_A_LABEL]]
        bags = corpus.bags[:, numbers].tocsr()
        inside, held = (_together(part) for part in (bags[corpus.classes == label], bags))
        first, second = np.nonzero(np.triu(inside >= least, 1))
        z = _pair_scores(first, second, inside, held, sizes[label], total)
        taken, tests = set[int](), len(first) * len(sizes)
        for at in np.argsort(-z, kind="stable")[: int((z > 0).sum())]:
            pair = numbers[[first[at], second[at]]].tolist()
            if taken.isdisjoint(pair) and (spelt := _apart(corpus, pair, label)):
                taken.update(pair)
                name = f"“{spelt[0]}” together with “{spelt[1]}”"
                yield Nominee(WordPair(name, corpus.field, label, words=spelt), float(z[at]), tests)
            if len(taken) == 2 * _MOST_A_LABEL:
                break


def _together(bags: sparse.csr_array) -> Floats:
    """[words, words]: the rows that hold both, with each word's own on the diagonal."""
    found: Floats = (bags.T @ bags).toarray()
    return found


def _pair_scores(
    first: Ints, second: Ints, inside: Floats, held: Floats, size: int, total: int
) -> Floats:
    """Each pair's z-score, or 0 if a word tells the label nearly as well without the other."""
    own, both, usual = inside[first, second], held[first, second], size / total
    is_unexplained = np.ones(len(own), dtype=bool)
    for word in (first, second):
        word_own, word_all = inside[word, word], held[word, word]
        alone = (word_own - own) / np.maximum(word_all - both, 1)
        is_unexplained &= association(own, both, word_own, word_all) >= _BETTER_Z
        is_unexplained &= alone - usual <= _LEFT_TO_ONE * (own / both - usual)
    # Where they are hardly ever apart, only the model can say whether it needs both.
    is_unexplained |= both >= _ALWAYS_TOGETHER * (held[first, first] + held[second, second] - both)
    return np.where(is_unexplained, association(own, both, size, total), 0)


def _apart(corpus: Corpus, pair: Sequence[int], label: int) -> tuple[str, ...] | None:
    """The words in their usual order. None if they keep one distance, as those of a phrase do."""
    places = [corpus.occurrences([number]) for number in pair]
    places = [own[corpus.classes[corpus.row_of[own]] == label] for own in places]
    rows = [corpus.row_of[own] for own in places]
    _, *firsts = np.intersect1d(rows[0], rows[1], return_indices=True)
    one, other = (own[at] for own, at in zip(places, firsts, strict=True))
    if np.unique(other - one, return_counts=True)[1].max() >= _ONE_DISTANCE * len(one):
        return None
    spelt = tuple(corpus.words[number] for number in pair)
    return spelt if np.median(other - one) > 0 else spelt[::-1]
