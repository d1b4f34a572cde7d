"""The user's own margins: how far a measure may worsen before it counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Self

from cuetrace.core.errors import InputError, did_you_mean, listed
from cuetrace.results.rates import RATE_NAMES

MarginsLike = Mapping[str, float] | Sequence[str]


@dataclass(frozen=True)
class Margins:
    shares: dict[str, float] = field(default_factory=dict)
    """By [DATASET:]MEASURE[:LABEL], in lower case."""

    @classmethod
    def parse(
        cls, flags: MarginsLike, labels: Mapping[str, Sequence[str]], grades: Sequence[str] = ()
    ) -> Self:
        """`labels` has those of each scored dataset."""
        known = [*grades, *(x for dataset in labels for x in _spellings(dataset, "accuracy"))]
        for dataset, names in labels.items():
            known += [x for r in RATE_NAMES for name in names for x in _spellings(dataset, r, name)]
        shares = {}
        for flag in as_flags(flags):
            measure, _, number = flag.rpartition("=")
            try:
                points = float(number)
            except ValueError:
                points = nan
            if not measure or not 0 <= points <= 100:
                raise InputError(
                    f"--margin takes MEASURE=POINTS, with 0 to 100 points, as in fpr=2. It got "
                    f"{flag!r}."
                )
            if (key := measure.strip().lower()) not in known:
                every_label = dict.fromkeys(name for names in labels.values() for name in names)
                raise InputError(
                    f"--margin has no measure {measure!r}.{did_you_mean(key, known)} Give "
                    f"[DATASET:]accuracy, [DATASET:]recall[:LABEL], [DATASET:]fpr[:LABEL]"
                    f"{''.join(f', {grade}' for grade in grades)}. The datasets are "
                    f"{listed(labels)}, and the labels {listed(every_label)}."
                )
            shares[key] = points / 100
        return cls(shares)

    def of_accuracy(self, dataset: str, default: float) -> float:
        found = self._narrowest([_spellings(dataset, "accuracy")])
        return default if found is None else found

    def of_rate(self, dataset: str, names: Sequence[tuple[str, str]]) -> float | None:
        """`names` has each rate and label that stands for the same errors."""
        return self._narrowest([_spellings(dataset, *name) for name in names])

    def _narrowest(self, spellings: Sequence[Sequence[str]]) -> float | None:
        """The margin that names the measure most exactly, and of two such the smaller."""
        for equals in zip(*spellings, strict=True):
            if found := [self.shares[key] for key in equals if key in self.shares]:
                return min(found)
        return None


def as_flags(margins: MarginsLike) -> list[str]:
    """Each as MEASURE=POINTS."""
    if isinstance(margins, Mapping):
        return [f"{measure}={points}" for measure, points in margins.items()]
    return [*map(str, margins)] if isinstance(margins, list | tuple) else [str(margins)]


def _spellings(dataset: str, measure: str, label: str | None = None) -> list[str]:
    """The most exact first."""
    tails = [measure] if label is None else [f"{measure}:{label}", measure]
    return [f"{head}{tail}".lower() for tail in tails for head in (f"{dataset}:", "")]
