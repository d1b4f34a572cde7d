"""A scikit-learn estimator, or anything else with `predict`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Bools, Floats, Input
from cuetrace.models.answers import following
from cuetrace.models.black_box import BlackBox, is_not_top
from cuetrace.models.model import MODELS
from cuetrace.models.retrying import as_texts


@MODELS.register
class Estimator(BlackBox):
    may_vary, rows_at_once = True, 256
    refits = "clone"

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        classes = getattr(self.head, "classes_", None)
        # One that was fitted on a 0/1 matrix has a list of arrays here, or numbers for columns.
        self._classes = (
            [] if classes is None or np.ndim(classes[0]) else np.asarray(classes).tolist()
        )
        if names := self._label_names():
            self.name_outputs(names)
        self.picks_label = hasattr(self.head, "predict") and classes is not None
        self._input_names = list(getattr(given, "feature_names_in_", ()))
        """The estimator's name for each of a row's texts."""
        self._asking = (self._has_threshold, self._is_capped, self._input_names)

    @classmethod
    def accepts(cls, given: Any) -> bool:
        has_weights = hasattr(given, "state_dict")
        return not has_weights and (hasattr(given, "predict") or hasattr(given, "predict_proba"))

    @property
    def head(self) -> Any:
        return self.given

    def _label_names(self) -> Sequence[object]:
        return self._classes

    def expect_fields(self, fields: Sequence[str]) -> None:
        super().expect_fields(fields)
        names = self._input_names
        if not (fields and names):
            return
        unmatched = [name for name in names if name not in fields]
        if len(fields) != len(names) or len(unmatched) > 1:
            raise InputError(
                f"{self.name} was fitted on the columns {listed(names)}, and the data's texts are "
                f"in {listed(fields)}. Name its columns with --text and --pair, or pass a function "
                "that builds its input."
            )
        names[:] = [field if field in names else unmatched[0] for field in fields]

    def _features(self, texts: list[Any]) -> Any:
        if not self._input_names:
            return texts
        return pd.DataFrame(texts, columns=self._input_names)[list(self.given.feature_names_in_)]

    def ask(self, texts: list[Any]) -> Any:
        """`predict` gives the answer, which a tuned threshold moves from the likeliest class."""
        head, rows = self.head, self._features(texts)
        needs_predict = self.picks_label and not self._has_threshold
        # Asking both ways would send each text twice.
        if not hasattr(head, "predict_proba") or (needs_predict and self._is_capped):
            answers = self._places(head.predict(rows))
            by_place = self._classes and np.ndim(answers) == 1
            return [self.columns[place] for place in answers] if by_place else answers
        probabilities = head.predict_proba(rows)
        if isinstance(probabilities, list) and np.ndim(probabilities[0]) == 2:  # one for each label
            probabilities = np.stack([one[:, -1] for one in probabilities], axis=1)
        if not needs_predict:
            return probabilities
        answers = self._places(head.predict(rows))
        if self.multi_label and np.ndim(answers) == 1:
            return probabilities
        return following(probabilities, answers)

    def features(self, inputs: Sequence[Input]) -> Any:
        """What `head` is given for these rows."""
        return self._features(as_texts(inputs))

    def with_head(self, head: Any) -> Any:
        """The model as it was given, with another estimator in it."""
        return head

    def answers(self, targets: Floats) -> Any:
        """As `fit` takes them. `targets` marks each row's labels, or is its number."""
        if self.multi_label or targets.ndim == 1:
            return targets.astype(int) if self.multi_label else targets
        own = dict(zip(self.columns, self._classes, strict=False))
        return np.array([own.get(x, x) for x in self.labels])[targets.argmax(axis=1)]

    def refitted(self, inputs: Sequence[Input], targets: Floats, weights: Floats | None) -> Any:
        """A clone, fitted on these rows."""
        # Slow to import, and every audit loads every adapter.
        from sklearn import config_context
        from sklearn.base import clone
        from sklearn.pipeline import Pipeline
        from sklearn.utils.validation import has_fit_parameter

        fresh = last = clone(self.head)
        prefix, rows, given = "", np.arange(len(inputs)), {}
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        if weights is not None and has_fit_parameter(last, "sample_weight"):
            given = {f"{prefix}sample_weight": weights}
        elif weights is not None:  # each row is repeated as often as its weight, give or take one
            rows = rows.repeat((weights + rng_for("resample").random(len(rows))).astype(int))
        features = self.features([inputs[n] for n in rows.tolist()])
        with config_context(enable_metadata_routing=False):
            fresh.fit(features, self.answers(targets)[rows], **given)
        return self.with_head(fresh)

    def _places(self, answers: Any) -> Any:
        """By their place among the classes, which the user may have renamed."""
        answers = answers.toarray() if hasattr(answers, "toarray") else answers
        if not self._classes or np.ndim(answers) != 1:
            return answers
        return [self._classes.index(label) for label in np.asarray(answers).tolist()]

    def differs_as_served(self, texts: list[Any], scores: Floats) -> Bools:
        """With no `classes_`, each of `predict`'s labels must at least go with one column."""
        has_both = hasattr(self.given, "predict") and hasattr(self.given, "predict_proba")
        is_unchecked = has_both and not hasattr(self.given, "classes_")
        if not is_unchecked or self._has_threshold or self.multi_label:
            return super().differs_as_served(texts, scores)
        answers = self.given.predict(self._features(texts))
        tops = pd.Series(scores.argmax(axis=1))
        usual = tops.groupby(list(map(str, answers))).transform(lambda column: column.mode()[0])
        return is_not_top(scores, usual.tolist())
