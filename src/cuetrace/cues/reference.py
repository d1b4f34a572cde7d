"""The cue-blind reference: what a cue means to a model that never saw it with a label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Embed, Floats, Input, Labelled
from cuetrace.cues.kind import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import is_needed, sentence_fit
from cuetrace.data.sampling import stratified
from cuetrace.data.text import tokens

POOL_ROWS = 2000

_LEAST_CLASS_ROWS = 20
_FOLDS = 4
_REGULARISATION = 0.01


class Features:
    """Inputs to feature vectors, embedding each text once."""

    def __init__(self, embed: Embed) -> None:
        self._embed = embed
        self._known: dict[str, Floats] = {}

    def __call__(self, inputs: Sequence[Input]) -> Floats:
        texts = dict.fromkeys(text for item in inputs for text in item)
        if new := [text for text in texts if text not in self._known]:
            self._known.update(zip(new, self._embed(new), strict=True))
        parts = [
            np.array([self._known[text] for text in field]) for field in zip(*inputs, strict=True)
        ]
        if len(parts) == 2:
            # A linear model cannot relate two texts unless the features do it for it.
            parts += [np.abs(parts[0] - parts[1]), parts[0] * parts[1]]
        return np.concatenate(parts, axis=1)


@dataclass(frozen=True)
class Reference:
    features: Features
    models: list[Any]
    fold_of: dict[Input, int]
    """For each row of the pool, the model that was fitted without it."""
    width: int

    def scores(self, inputs: Sequence[Input], originals: Sequence[Input]) -> Floats:
        """Class scores for (edited) inputs, each from a model that never saw its original."""
        vectors = self.features(inputs)
        folds = np.array([self.fold_of.get(item, 0) for item in originals])
        scores = np.full((len(inputs), self.width), np.nan)
        for fold in np.unique(folds):
            model, rows = self.models[fold], np.flatnonzero(folds == fold)
            values = model.decision_function(vectors[rows])
            values = np.stack([0 * values, values], axis=1) if values.ndim == 1 else values
            scores[np.ix_(rows, model.classes_)] = values
        return scores


def reference_pool(search: SearchData) -> Labelled:
    source = search.mined
    return source.take(stratified(source.classes, POOL_ROWS, rng_for("reference", search.seed)))


def siblings(cue: Cue, followed: Sequence[Cue], search: SearchData) -> list[Cue]:
    """Other cues that could teach the reference this one: headers, footers and near copies."""

    def could_teach(other: Cue) -> bool:
        alike = other.position != "random" or bool(set(tokens(other.text)) & set(tokens(cue.text)))
        return alike and not is_needed(sentence_fit(other, search.corpora[other.field]))

    return [other for other in followed if other != cue and other.wording and could_teach(other)]


def fit_reference(
    cue: Cue, others: Sequence[Cue], pool: Labelled, features: Features, width: int
) -> Reference | None:
    """Fit on rows with none of the cues, stripping them where a class would be left too small."""
    hidden = [cue, *others]
    held = np.any([one.holds(pool.inputs) for one in hidden], axis=0)
    sizes = np.bincount(pool.classes)
    left = np.bincount(pool.classes[~held], minlength=len(sizes))
    vanishing = left < np.minimum(_LEAST_CLASS_ROWS, sizes / 2)
    kept = pool.take(np.flatnonzero(~held | vanishing[pool.classes]))
    vectors = features([reduce(lambda x, one: one.strip(x), hidden, item) for item in kept.inputs])
    by_class = np.argsort(kept.classes, kind="stable")
    fold_of = {kept.inputs[row]: rank % _FOLDS for rank, row in enumerate(by_class)}
    folds = np.array([fold_of[item] for item in kept.inputs])
    models = []
    for fold in range(_FOLDS):
        classes = kept.classes[folds != fold]
        if cue.target not in classes or len(set(classes)) < 2:
            return None
        linear = LogisticRegression(
            C=_REGULARISATION, class_weight="balanced", tol=1e-3, max_iter=1000
        )
        models.append(make_pipeline(StandardScaler(), linear).fit(vectors[folds != fold], classes))
    return Reference(features, models, fold_of, width)
