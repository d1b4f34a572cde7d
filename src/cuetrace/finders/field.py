"""One text of a pair being enough. It points to no class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cuetrace.core.digest import digest
from cuetrace.core.types import EVERY_SHAPE, Bools, Input, Test
from cuetrace.cues.corpus import Corpus
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.measures.intervals import balanced_share

_LEAST_MARGIN = 0.03


@dataclass(frozen=True)
class FieldAlone(Cue):
    kind, of_one_field = "field", False

    @property
    def test(self) -> Test:
        return "swap"

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.ones(len(inputs), dtype=bool)


@FINDERS.register
class FieldFinder(Finder):
    cue = FieldAlone
    shapes = EVERY_SHAPE

    @property
    def can_search(self) -> bool:
        return len(self.search.fields) == 2

    def nominate(self) -> Iterator[Nominee]:
        fields = self.search.fields
        for corpus in self.search.corpora:
            if _predicts_alone(corpus):
                yield Nominee(FieldAlone(f"{fields[corpus.field]} alone", corpus.field), 0.0)


def _predicts_alone(corpus: Corpus) -> bool:
    """Whether a bag of this field's words beats chance on rows that it was not fitted to."""
    from sklearn.naive_bayes import MultinomialNB  # slow to import, and reports load every kind

    bags = sparse.csr_array((np.ones(len(corpus.flat)), (corpus.row_of, corpus.flat))).sign()
    # Equal texts stay on one side, or a premise seen with other labels would mislead the fit.
    side = np.array([int(digest(text), 16) % 2 for text in corpus.texts])
    fitting, testing = np.flatnonzero(side == 0), np.flatnonzero(side == 1)
    gold = corpus.classes[testing]
    if len(np.unique(gold)) < 2 or not len(fitting):
        return False
    model = MultinomialNB(fit_prior=False).fit(bags[fitting], corpus.classes[fitting])
    accuracy = balanced_share(model.predict(bags[testing]) == gold, gold)
    return accuracy.low >= 1 / len(np.unique(gold)) + _LEAST_MARGIN
