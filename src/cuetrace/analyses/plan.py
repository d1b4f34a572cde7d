"""The rows and cues that every checkpoint is measured on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cuetrace.core.classes import Classes
from cuetrace.core.digest import rng_for
from cuetrace.core.masking import mask
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Attributed, Floats, Input, Ints, Labelled, Predict
from cuetrace.cues.trials import Trial
from cuetrace.data.datasets import EVAL, TRAIN, Dataset
from cuetrace.data.sampling import stratified
from cuetrace.data.text import tokens
from cuetrace.models.measurer import Measurer


@dataclass(frozen=True)
class Tracked:
    """A cue with its rows."""

    trial: Trial
    mass_rows: Labelled
    named: bool
    throughout: bool = True
    """Whether it is measured at every checkpoint, or only at the last."""
    may_explain: bool = True
    """Whether it can be blamed for a challenge set's errors. All of the task's words together
    would be, whatever the cause."""


@dataclass
class Plan:
    settings: AuditSettings
    datasets: dict[str, Dataset]
    accept: Sequence[str] = ()
    cues: list[Tracked] = field(default_factory=list)
    noise: float = 0.0
    """The share of answers that change when nothing that matters does."""
    other_labels: tuple[str, ...] = ()
    """The rest of a multi-label head's, while one is told from its absence."""

    @property
    def evaluation(self) -> Dataset:
        return self.datasets[EVAL]

    @property
    def classes(self) -> Classes:
        return self.evaluation.classes

    @property
    def scored(self) -> dict[str, Dataset]:
        return {name: data for name, data in self.datasets.items() if name != TRAIN}

    @property
    def is_challenged(self) -> bool:
        """A challenge set may yet flag any cue, even one that seems to be the task."""
        return len(self.scored) > 1

    @cached_property
    def probe_rows(self) -> Ints:
        """No seed reaches these, so runs that differ in seed are probed on the same rows."""
        labels = self.evaluation.examples.labels
        return stratified(labels, self.settings.drift_rows, rng_for("probe set"))

    @property
    def probe(self) -> Labelled:
        return self.evaluation.rows.take(self.probe_rows)

    def accepts(self, finding: str | None) -> bool:
        return bool(self.accept) and finding is not None and finding_key(finding) in self._accepted

    @cached_property
    def _accepted(self) -> set[tuple[str, ...]]:
        return set(map(finding_key, self.accept))

    def forbids(self, cue: str) -> bool:
        phrases = map(finding_key, self.settings.forbid)
        return cue in self.settings.forbid_pattern or finding_key(cue) in phrases

    def cues_at(self, *, last: bool) -> Iterator[Tracked]:
        return (tracked for tracked in self.cues if last or tracked.throughout)

    def explain(self, measurer: Measurer, rows: Labelled) -> list[Attributed]:
        return measurer.attributions(rows.inputs, self.classes.targets(rows.classes), self.settings)

    def will_explain(self, measurer: Measurer, rows: Labelled) -> None:
        measurer.will_explain(rows.inputs, self.classes.targets(rows.classes), self.settings)


def finding_key(text: str) -> tuple[str, ...]:
    """What is left of a finding's name once letter case and spacing are set aside.

    A name and its masked form are one. In DATASET/COLUMN=VALUE/LABEL, a link ends at the label.
    """
    parts = text.rpartition("/") if re.match(r"[^/=]+/[^/=]+=", text) else [text]
    return tuple(tokens("".join(map(mask, parts))))


def class_scores(measurer: Measurer, classes: Classes) -> Predict:
    def predict(inputs: Sequence[Input]) -> Floats:
        logits = measurer.logits(inputs).reshape(len(inputs), len(classes.of_model))
        return classes.scores(logits)

    return predict
