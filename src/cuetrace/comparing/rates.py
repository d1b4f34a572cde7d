"""Each label's recall and false-positive rate in several models, and which of them got worse."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import norm

from cuetrace.comparing.margins import Margins
from cuetrace.core.types import Bools, Floats, Input, Ints
from cuetrace.measures.intervals import (
    Z95,
    Estimate,
    balanced_share,
    difference,
    mean,
    paired_difference,
    share,
    stated,
)
from cuetrace.results.comparison import ComparedRate, Score
from cuetrace.results.rates import RATE_NAMES, Rate, rate_rows

# A default margin is a share of the first model's errors, since two points are noise on a rate
# of 30% and a doubling on one of 2%. Past 50% it is a share of the right answers, or a recall
# of 30% could fall to nothing.
_SHARE_OF_ERRORS = 0.5
_LEAST_MARGIN = 0.005


@dataclass(frozen=True)
class Decisions:
    """One model's answers on one dataset. The dicts say, by label, which rows have it."""

    inputs: list[Input]
    gold: dict[str, Bools]
    predicted: dict[str, Bools]

    def take(self, rows: Bools) -> Self:
        gold, predicted = ({k: x[rows] for k, x in d.items()} for d in (self.gold, self.predicted))
        return type(self)([self.inputs[n] for n in np.flatnonzero(rows)], gold, predicted)

    def outcomes(self, rate: Rate, label: str) -> tuple[list[Input], Bools]:
        """The rows that the rate is taken on, and whether each was given the label."""
        if label not in self.gold:
            return [], np.zeros(0, bool)
        rows = rate_rows(self.gold[label])[rate]
        return [self.inputs[n] for n in np.flatnonzero(rows)], self.predicted[label][rows]


def share_scores(outcomes: Sequence[tuple[Sequence[object], Bools]]) -> list[Score]:
    """Given each model's rows and hits. A difference is paired if the rows are the first's."""
    (first_rows, first_hits), scores = outcomes[0], []
    values = [share(hits, len(set(rows))) if len(rows) else None for rows, hits in outcomes]
    for index, ((rows, hits), value) in enumerate(zip(outcomes, values, strict=True)):
        gap, paired = None, False
        if index and value and values[0]:
            if paired := rows == first_rows:
                repeats = len(rows) / len(set(rows))  # a repeated row is no new evidence
                gap = _widened(paired_difference(hits, first_hits), np.sqrt(repeats))
            else:
                gap = difference(value, values[0])
        scores.append(Score(**stated("value", value), **stated("difference", gap), paired=paired))
    return scores


def compare_rates(
    datasets: Mapping[str, Sequence[Decisions]],
    margins: Margins,
    *,
    multi_label: bool,
    odds_gained: Mapping[str, float] | None = None,
) -> list[ComparedRate]:
    """`odds_gained` is how much likelier a label is meant to have become, as a repair makes it."""
    rates = [x for name, models in datasets.items() for x in _scored(name, models, multi_label)]
    # A rate and its mirror are one test.
    tests = sum(0.5 if x.mirror else 1 for x in rates if x.scores[-1].difference is not None)
    usual = {name: _usual_error([x for x in rates if x.dataset == name]) for name in datasets}
    return [
        _judged(x, margins, tests, _odds(x, odds_gained or {}, multi_label), usual[x.dataset])
        for x in rates
    ]


def _usual_error(rates: Sequence[ComparedRate]) -> float:
    """The first model's, with every label counting alike."""
    recalls = [
        x for one in rates if one.rate == "recall" and (x := one.scores[0].value) is not None
    ]
    return 1 - float(np.mean(recalls)) if recalls else 0.0


def _scored(dataset: str, models: Sequence[Decisions], multi_label: bool) -> Iterator[ComparedRate]:
    labels = list(dict.fromkeys(label for model in models for label in model.gold))
    for place, label in enumerate(labels):
        mirror = labels[1 - place] if len(labels) == 2 and not multi_label else None
        for rate in RATE_NAMES:
            scores = share_scores([model.outcomes(rate, label) for model in models])
            if any(score.value is not None for score in scores):
                yield ComparedRate(
                    dataset=dataset, label=label, rate=rate, mirror=mirror, scores=scores
                )


def _odds(one: ComparedRate, gained: Mapping[str, float], multi_label: bool) -> float:
    """A likelier label has more false positives, and takes rows from the other labels."""
    if one.rate == "fpr":
        return gained.get(one.label, 1.0)
    rivals = [odds for label, odds in gained.items() if label != one.label and not multi_label]
    return max(rivals, default=1.0)


def _judged(
    one: ComparedRate, margins: Margins, tests: float, odds: float, usual: float
) -> ComparedRate:
    first, last = one.scores[0], one.scores[-1]
    if first.value is None or not first.value_ci or one.loss is None or not last.difference_ci:
        return one
    errors, most_errors = first.value, first.value_ci[1]
    low, high = last.difference_ci
    if one.rate == "recall":
        errors, most_errors, low, high = 1 - errors, 1 - first.value_ci[0], -high, -low
    names: list[tuple[str, str]] = [(one.rate, one.label)]
    if one.mirror is not None:
        names.append(("recall" if one.rate == "fpr" else "fpr", one.mirror))
    if (margin := margins.of_rate(one.dataset, names)) is None:
        margin = _default_margin(errors)
        if odds > 1:
            whole, doubled = (
                margin + x * most_errors / (1 + (x - 1) * most_errors) - errors for x in (odds, 2)
            )
            # A repair levels the labels. With no bound, a leak in every row would excuse any fall.
            margin = min(whole, max(doubled, usual + _default_margin(usual) - errors))
    is_reliable = is_rise(Estimate(one.loss, low, high), tests)
    return one.model_copy(update={"margin": margin, "worse": is_reliable and one.loss > margin})


def _default_margin(errors: float) -> float:
    return max(_SHARE_OF_ERRORS * min(errors, 1 - errors), _LEAST_MARGIN)


def is_rise(gap: Estimate, tests: float) -> bool:
    """Whether it is reliably above 0, as one of that many tests, by Bonferroni's correction."""
    return _widened(gap, float(norm.isf(0.025 / max(tests, 1))) / Z95).low > 0


def _widened(gap: Estimate, factor: float) -> Estimate:
    low, high = np.clip([gap.value + factor * (end - gap.value) for end in gap.interval], -1, 1)
    return Estimate(gap.value, float(low), float(high))


def balanced_pair(before: Bools | None, after: Bools | None, classes: Ints) -> tuple[Score, Score]:
    """Balanced accuracies. Their difference is balanced too, or a rare label's loss would hide."""
    first, second = (
        {} if hits is None else stated("value", balanced_share(hits, classes))
        for hits in (before, after)
    )
    if before is not None and after is not None:
        change = mean((after.astype(float) - before) * balancing_weights(classes))
        second |= stated("difference", change) | {"paired": True}
    return Score(**first), Score(**second)


def balancing_weights(classes: Ints) -> Floats:
    """Each row's weight, so that the labels count alike. Their mean is 1."""
    sizes = np.bincount(classes)
    weights: Floats = len(classes) / np.count_nonzero(sizes) / sizes[classes]
    return weights
