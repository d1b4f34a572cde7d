"""Hold what was guessed about a model against the eval data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import roc_curve

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.core.digest import digest, rng_for
from cuetrace.core.types import Bools, Floats, Ints
from cuetrace.data.sampling import stratified
from cuetrace.models.measurer import Measurer
from cuetrace.models.target import AuditTarget

_RELIABLE_Z = 3.0
_FAR_BETTER = 0.1
_LENGTH_GAIN = 0.03
_LENGTH_ROWS = 300
_ROWS_A_ROUND = 32
_SURE_LOGIT = float(logit(0.9))
_MANY_ROWS = 0.2


@ANALYSES.register
class Guesses(Analysis[None]):
    """Warns where another threshold, length or kind of head would fit the data far better."""

    order, costly, needs_labels = 12, True, True

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        target, rows = context.target, self.plan.evaluation.rows
        own = context.measurer(readings[-1].checkpoint)
        logits, of_model = own.logits(rows.inputs), np.array(self.plan.classes.of_model)
        if target.column is not None:
            return
        if len(of_model) == 2 == len(set(rows.classes)) and target.decision.threshold is None:
            second = rows.classes == of_model[1]
            if better := _better_threshold(logits[:, 1] - logits[:, 0], second):
                found.warn("better_threshold", **better)
        if target.last.head_is_guess:
            if outside := _label_outside_data(logits, of_model, rows.classes, target.last.labels):
                found.warn("label_outside_data", **outside)
            elif target.decision.threshold is None and (odd := _not_one(logits)) >= _MANY_ROWS:
                found.warn("several_labels", share=odd)
        if target.encoder.length_is_guess and not target.limited_by:
            right = of_model[logits.argmax(axis=1)] == rows.classes
            if better := self._better_length(target, own, right):
                used, origin = target.encoder.max_length, target.encoder.length_origin
                found.warn("better_length", used=used, origin=origin, **better)

    def _better_length(self, target: AuditTarget, own: Measurer, right: Bools) -> dict[str, Any]:
        """Only a gain counts, since almost any model loses by a cut that is short enough."""
        rows, of_model = self.plan.evaluation.rows, np.array(self.plan.classes.of_model)
        chosen = stratified(rows.classes, _LENGTH_ROWS, rng_for("length check"))
        rows, right = rows.take(chosen), right[chosen]
        inputs = target.encoder.prepare(rows.inputs)

        def hits(length: int, which: Ints) -> int:
            logits = target.last.cutting_at(length).logits([inputs[row] for row in which])
            answers = of_model[target.decision.scores(logits).argmax(axis=1)]
            return int((answers == rows.classes[which]).sum())

        def gain(length: int, changed: Bools) -> int:
            """The wrong rows go first: mostly too few come right, and the rest need no pass."""
            wrong, at_risk = np.flatnonzero(changed & ~right), np.flatnonzero(changed & right)
            if not _is_gain(len(wrong), 0, len(rows)):
                return 0
            mended, broken = hits(length, wrong), 0
            while len(at_risk) and _is_gain(mended, broken, len(rows)):
                part, at_risk = at_risk[:_ROWS_A_ROUND], at_risk[_ROWS_A_ROUND:]
                broken += len(part) - hits(length, part)
            return mended - broken if _is_gain(mended, broken, len(rows)) else 0

        if not (rivals := target.encoder.rival_lengths(inputs)):
            return {}
        key = digest(inputs, rows.classes.tolist(), of_model.tolist(), list(rivals))
        if (gains := own.saved.result("lengths", key)) is None:
            gains = [(gain(length, changed), length) for length, changed in rivals.items()]
            own.saved.add_result("lengths", key, gains)
        most, length = max(gains)
        now, could = right.mean(), right.mean() + most / len(rows)
        return {"rows": len(rows), "now": now, "could": could, "length": length} if most else {}


def _is_gain(mended: int, broken: int, rows: int) -> bool:
    """Large enough to matter, and reliable by a sign test."""
    least = max(_LENGTH_GAIN * rows, _RELIABLE_Z * (mended + broken) ** 0.5)
    return bool(mended - broken >= least)


def _better_threshold(log_odds: Floats, second: Bools) -> dict[str, Any]:
    false, true, cuts = roc_curve(second, log_odds, drop_intermediate=False)
    best = int(np.argmax(true - false))
    if not 0 < best < len(cuts) - 1:
        return {}
    # Rounded only as far as it still parts the same rows.
    high, low = expit(cuts[best : best + 2].astype(np.float64))
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(2, 17))
    threshold = next((one for one in rounded if low < one < high), None)
    weights = 0.5 / np.bincount(second)[second.astype(int)]
    now, could = (weights * (given == second) for given in (log_odds > 0, log_odds >= cuts[best]))
    least = max(_FAR_BETTER, _RELIABLE_Z * float(np.linalg.norm(could - now)))
    # The best of many cuts beats chance by luck, so it must do so clearly.
    is_luck = could.sum() - 0.5 < _RELIABLE_Z * np.linalg.norm(weights) / 2
    if threshold is None or is_luck or (could - now).sum() < least:
        return {}
    return {"now": now.sum(), "could": could.sum(), "threshold": threshold}


def _label_outside_data(
    logits: Floats, of_model: Ints, classes: Ints, labels: Sequence[str]
) -> dict[str, Any]:
    """Such a label may be one that goes beside the others, so the data cannot settle the head."""
    in_data, top = np.isin(of_model, classes), logits.argmax(axis=1)
    within = np.where(in_data, logits, -np.inf).argmax(axis=1)
    now, could = ((of_model[answers] == classes).mean() for answers in (top, within))
    if len(set(classes)) < 2 or in_data.all():
        return {}
    names = [labels[index] for index in np.flatnonzero(~in_data).tolist()]
    return {"labels": names, "now": now, "could": could, "differs": could - now >= 0.01}


def _not_one(logits: Floats) -> float:
    """The share of rows that, read through a sigmoid, surely have several labels or none.

    Training through a softmax leaves a row's logits summing to about zero, so it gives few.
    """
    second, top = np.sort(logits, axis=1)[:, -2:].T
    several = (second > _SURE_LOGIT) & (logits.mean(axis=1) > _SURE_LOGIT / 2)
    return float((several | (top < -_SURE_LOGIT)).mean())
