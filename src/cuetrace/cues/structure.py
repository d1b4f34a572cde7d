"""Nominate cues that are no particular words: case, length, overlap, one field being enough."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
from scipy import sparse
from scipy.stats import norm
from sklearn.naive_bayes import MultinomialNB

from cuetrace.core.cue import Cue, Kind
from cuetrace.core.digest import digest
from cuetrace.core.types import Bools, Floats, Labelled
from cuetrace.cues.corpus import Corpus, association
from cuetrace.cues.phrases import LEAST_ROWS, Nominee
from cuetrace.data.edits import lengths, overlaps
from cuetrace.data.text import Case, case_of
from cuetrace.measures.intervals import balanced_share

_TAILS = (0.05, 0.1, 0.25, 0.5)
_NAMES: dict[tuple[Kind, str], str] = {
    ("length", "high"): "long text",
    ("length", "low"): "short text",
    ("overlap", "high"): "high word overlap",
    ("overlap", "low"): "low word overlap",
}
_FAMILY_ERROR = 0.01
_LEAST_MARGIN_ALONE = 0.03


def nominate_structure(
    rows: Labelled, corpora: Sequence[Corpus], fields: Sequence[str]
) -> list[Nominee]:
    families = [[option] for field in range(len(fields)) for option in _cases(rows, field)]
    for field in range(len(fields)):
        families += _tails("length", field, lengths(rows.inputs, field))
    if len(fields) == 2:
        families += _tails("overlap", 1, overlaps(rows.inputs))
    sizes = np.bincount(rows.classes).astype(np.float64)
    least_z = norm.isf(_FAMILY_ERROR / (sum(map(len, families)) * len(sizes)))
    nominees = []
    for family in families:
        options = [_with_best_class(cue, held, rows, sizes) for cue, held in family]
        if (best := max(options, key=lambda option: option.z)).z >= least_z:
            nominees.append(best)
    if len(fields) == 2:
        alone = [corpus.field for corpus in corpora if _predicts_alone(corpus)]
        nominees += [Nominee(Cue("field", f"{fields[i]} alone", i), 0.0) for i in alone]
    return nominees


def _cases(rows: Labelled, field: int) -> Iterator[tuple[Cue, Bools]]:
    styles = [case_of(item[field]) for item in rows.inputs]
    for case in get_args(Case):
        yield Cue("case", f"{case} case", field, style=case), np.array([s == case for s in styles])


def _tails(kind: Kind, field: int, values: Floats) -> Iterator[list[tuple[Cue, Bools]]]:
    for style, sign in (("high", 1), ("low", -1)):
        cuts = np.quantile(sign * values, [1 - tail for tail in _TAILS], method="higher")
        yield [
            (
                Cue(kind, _NAMES[kind, style], field, style=style, threshold=float(sign * cut)),
                sign * values >= cut,
            )
            for cut in cuts
        ]


def _with_best_class(cue: Cue, held: Bools, rows: Labelled, sizes: Floats) -> Nominee:
    inside = np.bincount(rows.classes[held], minlength=len(sizes)).astype(np.float64)
    z = association(inside, np.full(len(sizes), float(held.sum())), sizes, len(rows))
    z[inside < LEAST_ROWS] = 0
    return Nominee(replace(cue, target=int(z.argmax())), float(z.max()))


def _predicts_alone(corpus: Corpus) -> bool:
    """Whether a bag of this field's words beats chance on rows that it was not fitted to."""
    bags = sparse.csr_array((np.ones(len(corpus.flat)), (corpus.row_of, corpus.flat))).sign()
    # Equal texts stay on one side, or a premise seen with other labels would mislead the fit.
    side = np.array([int(digest(text), 16) % 2 for text in corpus.texts])
    fitting, testing = np.flatnonzero(side == 0), np.flatnonzero(side == 1)
    gold = corpus.classes[testing]
    if len(np.unique(gold)) < 2 or not len(fitting):
        return False
    model = MultinomialNB(fit_prior=False).fit(bags[fitting], corpus.classes[fitting])
    accuracy = balanced_share(model.predict(bags[testing]) == gold, gold)
    return accuracy.low >= 1 / len(np.unique(gold)) + _LEAST_MARGIN_ALONE
