"""Refit the linear step that ends an estimator, on features that are computed once."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

from cuetrace.api.repaired import RepairedRows
from cuetrace.comparing.reopening import reopened
from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Ints
from cuetrace.fixing.as_audited import model_targets
from cuetrace.fixing.heads.offsets import offset_cues, offsets
from cuetrace.fixing.job import Candidate, Job, NoReadoutError
from cuetrace.models.adapters.estimator import Estimator

_FOLDS, _ENOUGH_HELD_OUT = 4, 3000
_FREEDOMS = (1, 3, 10, 30, 100, 300, 1000)
"""scikit-learn's C, for rows of length 1."""
_STRONGEST = 2.0
_STEPS = 200


@dataclass(frozen=True)
class Rows:
    features: Any
    """An array, dense or sparse."""
    classes: Ints
    weights: Floats
    offsets: Floats

    def take(self, chosen: Bools) -> Self:
        return type(self)(*(part[chosen] for part in vars(self).values()))

    def scores(self, head: Floats) -> Floats:
        """A head is [features + 1, classes], with the intercepts last."""
        return np.asarray(self.features @ head[:-1] + head[-1])

    def losses(self, head: Floats, strength: float) -> tuple[float, Floats]:
        """The summed log loss with the offsets, and its gradient in each row's scores."""
        logs = log_softmax(self.scores(head) + strength * self.offsets, axis=1)
        slopes, own = np.exp(logs), (np.arange(len(logs)), self.classes)
        slopes[own] -= 1
        return float(-self.weights @ logs[own]), slopes * self.weights[:, None]

    def fit(self, freedom: float, strength: float, start: Floats | None = None) -> Floats:
        """Logistic regression. scikit-learn's takes no offsets."""
        shape = self.features.shape[1] + 1, self.offsets.shape[1]

        def objective(flat: Floats) -> tuple[float, Floats]:
            head = flat.reshape(shape)
            loss, slopes = self.losses(head, strength)
            gradient = np.vstack([self.features.T @ slopes + head[:-1] / freedom, slopes.sum(0)])
            return loss + np.square(head[:-1]).sum() / freedom / 2, gradient.ravel()

        first = np.zeros(shape) if start is None else start
        limits: Any = {"maxiter": _STEPS, "ftol": 1e-6, "maxcor": 5}
        found = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=limits)
        return np.asarray(found.x.reshape(shape))


def refit_last_step(job: Job, repair: RepairedRows) -> Candidate:
    """Cues that an edit takes out are repaired in the rows, and the others by offsets."""
    plan, training, cues = job.plan, repair.training, offset_cues(job.plan, repair.revision)
    revision = training.revise(plan.without(cues)).revision
    with job.first_model() as first, job.reporter.bar("Fitting the head", None):
        estimator = first.model
        assert isinstance(estimator, Estimator)
        *earlier, last = _steps(estimator.head)
        picks_one = not (plan.results.summary.is_ranking or job.old.is_multi_label)
        if not (picks_one and _is_linear(last)):
            raise NoReadoutError(
                f"{estimator.name} does not end in a linear classifier that picks one label, so it "
                "has no head to refit. Use --method data."
            )
        features = estimator.features(estimator.encoder.prepare(revision.inputs))
        for step in earlier:
            features = step.transform(features)
        answers = estimator.answers(model_targets(plan.results, training))[revision.sources]
        targets = (answers[:, None] == last.classes_).astype(float)
        rows = Rows(
            (sparse.csr_array if sparse.issparse(features) else np.asarray)(features, dtype=float),
            targets.argmax(axis=1),
            revision.weights * compute_sample_weight(getattr(last, "class_weight", None), answers),
            offsets(cues, revision.inputs, targets),
        )
        freedom, strength = choose_settings(rows, revision.sources)
        fitted = estimator.with_head(_with_weights(estimator.head, rows.fit(freedom, strength)))
        judging = job.versions(first.encoder.make_room)[1]
    with reopened(replace(job.old, given=fitted), **job.shared) as measurer:
        accuracies = judging.accuracies(job.predictors(measurer))
    return Candidate(
        "head",
        "a new last step",
        fitted,
        accuracies=accuracies,
        training={"C": freedom, "offset_strength": strength},
    )


def _steps(estimator: Any) -> list[Any]:
    """Those that a row goes through. A resampler acts only in training."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    steps = [step for _, one in estimator.steps for step in _steps(one)]
    return [*(step for step in steps[:-1] if hasattr(step, "transform")), steps[-1]]


def _is_linear(step: Any) -> bool:
    """Whether it answers by its own `coef_`. A kernel machine only derives one."""
    is_known = type(step).__module__.startswith("sklearn.") and hasattr(step, "decision_function")
    return is_known and {"coef_", "intercept_", "classes_"} <= vars(step).keys()


def _with_weights(estimator: Any, head: Floats) -> Any:
    copied = copy.deepcopy(estimator)
    last = _steps(copied)[-1]
    head = head[:, 1:] - head[:, :1] if len(last.classes_) == 2 else head
    last.coef_ = head[:-1].T.reshape(last.coef_.shape).astype(last.coef_.dtype)
    last.intercept_ = head[-1]
    return copied


def choose_settings(rows: Rows, sources: Ints) -> tuple[float, float]:
    """By training rows that are held out in turn, each with its copies.

    The penalty is the one that predicts them best. Where a cue is found imperfectly its offsets
    are too weak, so they are raised until it no longer sways those rows.
    """
    fold_of = rng_for("folds").permutation(sources.max() + 1)[sources] % _FOLDS
    count = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // len(sources)))
    folds = [(rows.take(fold_of != n), rows.take(fold_of == n)) for n in range(count)]
    heads = [np.zeros((rows.features.shape[1] + 1, rows.offsets.shape[1]))] * count
    least, freedom = np.inf, 1.0
    for each in np.array(_FREEDOMS) / _mean_square(rows.features):
        tried = [own.fit(each, 1, head) for (own, _), head in zip(folds, heads, strict=True)]
        loss = sum(held.losses(x, 1)[0] for (_, held), x in zip(folds, tried, strict=True))
        if loss >= least:
            break
        heads, least, freedom = tried, loss, float(each)
    pairs = [*zip(folds, heads, strict=True)]
    if (left := sum(_sway(held, head) for (_, held), head in pairs)) <= 0:
        return freedom, 1.0
    past = sum(_sway(held, own.fit(freedom, _STRONGEST, head)) for (own, held), head in pairs)
    return freedom, 1 + (_STRONGEST - 1) * left / (left - min(past, 0))


def _sway(rows: Rows, head: Floats) -> float:
    """Among rows of one label, how far its probabilities go with the offsets."""
    usual = pd.DataFrame(rows.offsets).groupby(rows.classes).transform("mean").to_numpy()
    return float(((rows.offsets - usual) * softmax(rows.scores(head), axis=1)).sum())


def _mean_square(features: Any) -> float:
    """Of a row's distance from the mean row."""
    spread = (features * features).mean(axis=0) - np.square(features.mean(axis=0))
    return max(float(spread.sum()), 1e-12)
