"""Words that stand in for one another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from cuetrace.core.errors import InputError
from cuetrace.core.types import EVERY_SHAPE, Bools, Floats, Input, Ints, Position
from cuetrace.cues.corpus import Corpus, association
from cuetrace.cues.family import MOST_MEMBERS, Family, usual_position
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.nominating import strongest
from cuetrace.cues.patterns import any_of
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import is_word
from cuetrace.interventions.family_edit import FamilyEdit, pick

_LEANING_Z = 2.5
_LEAST_LIFT = 3.0
_WORDS_A_LABEL = 60
_LEAST_MEMBERS = 3
_FURTHEST = 0.72
_ONE_MEMBER = 0.5
_MARKS_ALONE = 0.35
_MOST_SETS = 8


class SetEdit(FamilyEdit["WordSet"]):
    name = "Adding some of them"

    def add(self, text: str, draw: float) -> str:
        if self.cue.doses:
            return super().add(text, draw)
        return self._insert_some(text, self.cue.members, draw)

    def add_control(
        self, text: str, draw: float, rng: np.random.Generator, neutral: Sequence[str]
    ) -> str:
        if self.cue.doses:
            return super().add_control(text, draw, rng, neutral)
        chosen = rng.integers(len(neutral), size=self.cue.at_once)
        return self._insert_some(text, [neutral[word] for word in chosen], draw)

    def _insert_some(self, text: str, members: Sequence[str], draw: float) -> str:
        for _ in range(self.cue.at_once):
            text = self.insert(text, pick(members, draw), draw)
            draw = draw * 7919 % 1
        return text

    @property
    def repairs(self) -> bool:
        """A style is more than the words that show it."""
        return self.cue.at_once == 1


@dataclass(frozen=True)
class WordSet(Family):
    kind, edit = "set", SetEdit

    at_once: int = 1
    """One word is no style, so a style's words are added a few at a time."""

    @property
    def wording(self) -> str:
        return " ".join([super().wording] * self.at_once)

    def strata(self, inputs: Sequence[Input]) -> Ints:
        return np.minimum([len(self.spans(x[self.field])) for x in inputs], 2 * self.at_once)

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return self.strata(inputs) >= self.at_once


@FINDERS.register
class SetFinder(Finder):
    cue = WordSet
    shapes = EVERY_SHAPE

    @property
    def can_search(self) -> bool:
        return self.search.embed is not None

    def nominate(self) -> Iterator[Nominee]:
        for corpus in self.search.corpora:
            z, lifts, numbers = _leanings(corpus, self.search)
            groups = []
            for label in range(z.shape[1]):
                order = np.argsort(-z[:, label], kind="stable")
                leaning = order[z[order, label] >= _LEANING_Z]
                rows = corpus.word_counts[numbers[leaning]].toarray()[:, label]
                is_own_cue = rows >= _MARKS_ALONE * corpus.class_sizes[label]
                strong = leaning[(lifts[leaning, label] >= _LEAST_LIFT) & ~is_own_cue]
                groups.append(numbers[strong[:_WORDS_A_LABEL]])
            sets = [self._of(one, corpus) for one in _clusters(groups, corpus, self.search)]
            yield from sorted(sets, key=lambda one: -one.z)[:_MOST_SETS]

    def _of(self, numbers: Ints, corpus: Corpus) -> Nominee:
        numbers = numbers[np.argsort(-corpus.word_rows[numbers], kind="stable")][:MOST_MEMBERS]
        members = tuple(corpus.words[number] for number in numbers)
        places = np.sort(np.concatenate([corpus.occurrences([number]) for number in numbers]))
        rows, pattern = corpus.row_of[places], any_of(members)
        uses = np.bincount(rows, minlength=len(corpus.texts))
        cue = WordSet(f"words like “{members[0]}”", corpus.field, pattern=pattern, members=members)
        texts = [corpus.texts[row] for row in rows[:100]]
        spans = {text: cue.spans(text) for text in set(texts)}
        place = usual_position([(text, span) for text in texts for span in spans[text]])
        return strongest([(replace(cue, position=place), uses > 0)], self.search.mined)

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> WordSet:
        members = tuple(filter(None, map(str.strip, text.split(","))))
        if len(members) < 2:
            raise InputError(f"--set {text!r} needs two words or more, as in 'thus,hence=LABEL'.")
        return WordSet(text, field, None, position, r"(?!)", members)


def _leanings(corpus: Corpus, search: SearchData) -> tuple[Floats, Floats, Ints]:
    """[words, classes]: each word's z-score, and its rate in the class over its rate elsewhere."""
    common = np.argsort(-corpus.word_rows, kind="stable")[:5000]
    words = [n for n in common if corpus.word_rows[n] > 2 and is_word(corpus.words[n])]
    numbers = np.array([n for n in words if not search.accepts(corpus.words[n])], dtype=int)
    inside, held = corpus.word_counts[numbers].toarray(), corpus.word_rows[numbers, None]
    sizes, rows = corpus.class_sizes, len(corpus.texts)
    elsewhere = (held - inside + 0.5) / np.maximum(rows - sizes, 1)
    lifts = inside / np.maximum(sizes, 1) / elsewhere
    return association(inside, held, sizes, rows), lifts, numbers


def _clusters(groups: Sequence[Ints], corpus: Corpus, search: SearchData) -> Iterator[Ints]:
    """Words that the encoder puts together. One that outweighs the rest is a cue of its own."""
    groups = [numbers for numbers in groups if len(numbers) >= _LEAST_MEMBERS]
    if search.embed is None or not groups:
        return
    centre = search.embed(search.common_words[corpus.field]).mean(axis=0)
    every = np.unique(np.concatenate(groups))
    vectors = search.embed([corpus.words[number] for number in every]) - centre + 1e-9
    for numbers in groups:
        tree = linkage(vectors[np.searchsorted(every, numbers)], "average", "cosine")
        found, rows = fcluster(tree, _FURTHEST, "distance"), corpus.word_rows
        for own in (numbers[found == cluster] for cluster in np.unique(found)):
            while len(own) and rows[own].max() > _ONE_MEMBER * rows[own].sum():
                own = np.delete(own, rows[own].argmax())
            if len(own) >= _LEAST_MEMBERS:
                yield own
