"""The cue-blind reference: a linear model on frozen word vectors that never saw the cue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Input, Ints, Labelled, ToVectors
from cuetrace.cues.cue import Cue, edit_of, without
from cuetrace.cues.search_data import SearchData
from cuetrace.data.sampling import stratified
from cuetrace.data.text import is_word, tokens

_POOL_ROWS, _MOST_POOL_ROWS = 800, 2000
_POOL_CHARACTERS = 200_000
_POOL_ROWS_A_CLASS = 20
_MOST_RIVALS = _POOL_ROWS // _POOL_ROWS_A_CLASS
_LEAST_CLASS_ROWS = 10
_STRIPPED_ROWS = 30
_PENALTY = 2.0


def features(inputs: Sequence[Input], embed: ToVectors) -> Floats:
    parts = [embed(field) for field in zip(*inputs, strict=True)]
    if len(parts) == 2:  # a linear model cannot relate two texts unless the features do it for it
        parts += [np.abs(parts[0] - parts[1]), np.sqrt(parts[0].shape[1]) * parts[0] * parts[1]]
    return np.concatenate(parts, axis=1)


@dataclass(frozen=True)
class Reference:
    """Class-balanced ridge regression, which is fitted in milliseconds however many the labels."""

    embed: ToVectors
    weights: Floats
    offsets: Floats
    classes: Ints
    stripped: Bools
    """Which of the rows that it was fitted on had held the cue."""
    leave_each_out: Callable[[], Floats]

    @cached_property
    def left_out(self) -> Floats:
        """The scores of each of those rows, from a fit without that row."""
        return self.leave_each_out()

    def scores(self, inputs: Sequence[Input]) -> Floats:
        found: Floats = features(inputs, self.embed) @ self.weights + self.offsets
        return found

    def of_words(self, texts: Sequence[str], field: int) -> Floats:
        """The scores of texts that stand alone in a field."""
        vectors = self.embed(texts)
        found: Floats = (
            vectors @ np.split(self.weights, len(self.weights) // len(vectors[0]))[field]
        )
        return found


class Pool:
    """Rows to fit on, less the headers, tags and other cues that could teach it one another."""

    def __init__(self, search: SearchData, hidden: Sequence[Cue]) -> None:
        source, self._hidden = search.mined, hidden
        size = _POOL_ROWS
        if len(search.fields) == 1:  # short rows teach few words each; a pair's fit is costly
            characters = sum(len(text) for (text,) in source.inputs)
            size = min(len(source) * _POOL_CHARACTERS // max(characters, 1), _MOST_POOL_ROWS)
        size = max(size, _POOL_ROWS, _POOL_ROWS_A_CLASS * len(np.unique(source.classes)))
        self._whole = source.take(stratified(source.classes, size, rng_for("reference")))
        self._bare: dict[int, Input] = {}
        # Against every other label, each cue would cost as much as the labels are many.
        labels = rng_for("rivals").permutation(np.unique(source.classes))
        self._is_rival = np.isin(self._whole.classes, labels[:_MOST_RIVALS])

    def for_judging(self, cue: Cue) -> Labelled:
        """A row stays whole if hiding would leave scraps of the cue, which nothing could find."""
        rows = np.flatnonzero(self._is_rival | (self._whole.classes == cue.target))
        if new := [row for row in rows.tolist() if row not in self._bare]:
            bare = without(self._hidden, [self._whole.inputs[row] for row in new])
            self._bare.update(zip(new, bare, strict=True))
        whole, inputs = self._whole.take(rows).inputs, [self._bare[row] for row in rows.tolist()]
        changed = [row for row, item in enumerate(whole) if item != inputs[row]]
        had, has = (cue.shows([part[row] for row in changed]) for part in (whole, inputs))
        lost = list(compress(changed, had & ~has)) if cue.spellings else []
        rests = without([cue, *self._hidden], [whole[row] for row in lost])
        for row, rest in zip(lost, rests, strict=True):
            if _words(inputs[row]) > _words(rest):
                inputs[row] = whole[row]
        return Labelled(inputs, self._whole.classes[rows])


def _words(item: Input) -> int:
    return sum(is_word(token) for text in item for token in tokens(text))


def strip_some(cue: Cue, rows: Labelled, chosen: Bools) -> list[Input]:
    bare = iter(edit_of(cue).remove(list(compress(rows.inputs, chosen))))
    return [
        next(bare) if strips else item for item, strips in zip(rows.inputs, chosen, strict=True)
    ]


def fit_reference(cue: Cue | None, pool: Labelled, embed: ToVectors, width: int) -> Reference:
    """Fit on rows without the cue, stripping it from a few where a class would be too small."""
    held = np.zeros(len(pool), dtype=bool) if cue is None else cue.shows(pool.inputs)
    left = np.bincount(pool.classes[~held], minlength=width)
    stripped = np.zeros(len(pool), dtype=bool)
    for label in np.flatnonzero(left < _LEAST_CLASS_ROWS):
        stripped[np.flatnonzero(held & (pool.classes == label))[:_STRIPPED_ROWS]] = True
    rows = np.flatnonzero(~held | stripped)
    inputs = (
        pool.take(rows).inputs if cue is None else strip_some(cue, pool.take(rows), stripped[rows])
    )
    vectors, classes = features(inputs, embed).astype(np.float64), pool.classes[rows]
    shares = 1 / np.bincount(classes)[classes]
    shares *= len(rows) / shares.sum()
    wanted = np.eye(width)[classes]
    centre, usual = (shares @ part / len(rows) for part in (vectors, wanted))
    roots = np.sqrt(shares)[:, None]
    scaled = (vectors - centre) * roots
    gram = scaled.T @ scaled
    penalty = _PENALTY * np.trace(gram) / len(rows) + 1e-9  # whatever the encoder's own scale
    factor = cholesky(gram + penalty * np.eye(len(gram)), lower=True)
    weights = cho_solve((factor, True), scaled.T @ ((wanted - usual) * roots))
    offsets = usual - centre @ weights

    def leave_each_out() -> Floats:
        whitened = solve_triangular(factor, scaled.T, lower=True)
        leverage = np.einsum("ij,ij->j", whitened, whitened) + shares / len(rows)
        errors = (wanted - vectors @ weights - offsets) / np.maximum(1 - leverage, 1e-3)[:, None]
        found: Floats = wanted - errors
        return found

    return Reference(embed, weights, offsets, classes, stripped[rows], leave_each_out)
