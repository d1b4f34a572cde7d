"""Which rows every checkpoint is measured on, and the measuring of one checkpoint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cuetrace.core.classes import Classes
from cuetrace.core.cue import Cue
from cuetrace.core.digest import rng_for
from cuetrace.core.run import Checkpoint
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Attributed, Bools, Floats, Input, Ints, Labelled, Predict
from cuetrace.cues.effects import Effect, measure_cure, measure_effect
from cuetrace.cues.trials import Trial
from cuetrace.data.edits import holds
from cuetrace.data.sampling import stratified
from cuetrace.data.text import find
from cuetrace.measures.drift import counted_tokens, row_drifts, span_mass
from cuetrace.measures.intervals import Estimate
from cuetrace.pipeline.datasets import EVAL, TRAIN, Dataset
from cuetrace.pipeline.measurer import Measurer, attribution_cost

_SALIENCE_ROWS = 200


@dataclass(frozen=True)
class Tracked:
    """A cue with its rows."""

    trial: Trial
    mass_rows: Labelled
    named: bool
    throughout: bool
    """Whether it is measured at every checkpoint, or only at the last."""


@dataclass(frozen=True)
class Plan:
    settings: AuditSettings
    datasets: dict[str, Dataset]
    cues: Sequence[Tracked] = ()
    notes: tuple[str, ...] = ()

    @property
    def evaluation(self) -> Dataset:
        return self.datasets[EVAL]

    @property
    def classes(self) -> Classes:
        return self.evaluation.classes

    @property
    def scored(self) -> dict[str, Dataset]:
        return {name: data for name, data in self.datasets.items() if name != TRAIN}

    @cached_property
    def probe_rows(self) -> Ints:
        """No seed reaches these, so runs that differ in seed are probed on the same rows."""
        labels = self.evaluation.examples.labels
        return stratified(labels, self.settings.drift_rows, rng_for("probe set"))

    @property
    def probe(self) -> Labelled:
        return self.evaluation.rows.take(self.probe_rows)

    @property
    def salience(self) -> Labelled:
        """The rows whose attributions nominate words. Drift needs them explained anyway."""
        return self.probe.take(stratified(self.probe.classes, _SALIENCE_ROWS, rng_for("salience")))

    def cues_at(self, *, last: bool) -> Iterator[tuple[Trial, Labelled]]:
        for tracked in self.cues:
            if last or tracked.throughout:
                yield tracked.trial if last else tracked.trial.without_removal(), tracked.mass_rows

    def cost(self, *, last: bool) -> int:
        """The work at one checkpoint, in forward passes of one row."""
        plain = sum(len(data.rows) for data in self.scored.values())
        plain += sum(len(trial.inputs) for trial, _ in self.cues_at(last=last))
        explained = sum(len(rows) for _, rows in self.cues_at(last=last))
        explained += len(self.probe_rows) * ("drift" in self.settings.only)
        return plain + explained * attribution_cost(self.settings)


@dataclass(frozen=True)
class Reading:
    checkpoint: Checkpoint
    top_labels: dict[str, Ints]
    """For each scored dataset, the model label that each row is given."""
    drifts: Floats | None = None
    """Each probe row's drift from the checkpoint before; NaN where it is undefined."""
    completeness_error: float | None = None
    effects: dict[Cue, Effect] = field(default_factory=dict)
    masses: dict[Cue, Floats] = field(default_factory=dict)
    """[rows, 2]: a cue's share of each row's attribution, and of its tokens."""
    cures: dict[tuple[str, Cue], Estimate] = field(default_factory=dict)
    """By challenge set: how often taking a cue away ends the errors that it predicts."""

    def predicted(self, data: Dataset, classes: Classes | None = None) -> Ints:
        """Each row's predicted class, among the dataset's own classes unless others are given."""
        found: Ints = np.array((classes or data.classes).of_model)[self.top_labels[data.whole.name]]
        return found

    def misled_by(self, cue: Cue, data: Dataset, classes: Classes) -> Bools:
        """The rows that hold the cue and were wrongly given its label, one of `classes`."""
        rows: Bools = (self.predicted(data) != data.rows.classes) & (
            self.predicted(data, classes) == cue.target
        )
        rows[rows] = holds(cue, data.rows.take(np.flatnonzero(rows)).inputs)
        return rows


def class_scores(measurer: Measurer, classes: Classes) -> Predict:
    def predict(inputs: Sequence[Input]) -> Floats:
        logits = measurer.logits(inputs).reshape(len(inputs), len(classes.of_model))
        return classes.scores(logits)

    return predict


def explain(plan: Plan, measurer: Measurer, rows: Labelled) -> list[Attributed]:
    return measurer.attributions(rows.inputs, plan.classes.targets(rows.classes), plan.settings)


def read_checkpoint(
    plan: Plan,
    checkpoint: Checkpoint,
    measurer: Measurer,
    before: Sequence[Attributed],
    *,
    last: bool,
) -> tuple[Reading, list[Attributed]]:
    """Also returns the probe set's attributions, which are the next checkpoint's `before`."""
    probe = explain(plan, measurer, plan.probe) if "drift" in plan.settings.only else []
    # Explaining comes first, since its pass scores a row too.
    masses = {
        trial.cue: _masses(plan, measurer, trial.cue, rows)
        for trial, rows in plan.cues_at(last=last)
        if len(rows)
    }
    top_labels = {
        name: measurer.logits(data.rows.inputs).argmax(axis=1).astype(np.int32)
        for name, data in plan.scored.items()
    }
    errors = [abs(row.completeness_error) for row in probe if row.completeness_error is not None]
    drifts = _drifts(plan.settings, before, probe) if before else None
    error = float(np.mean(errors)) if errors else None
    reading = Reading(checkpoint, top_labels, drifts, error, masses=masses)
    trials = [trial for trial, _ in plan.cues_at(last=last)]
    measurer.logits([item for trial in trials for item in trial.inputs])  # in tighter batches
    for trial in trials:
        reading.effects[trial.cue] = measure_effect(trial, class_scores(measurer, plan.classes))
    if last:
        reading.cures.update(_cures(plan, reading, class_scores(measurer, plan.classes)))
    return reading, probe


def _cures(
    plan: Plan, reading: Reading, predict: Predict
) -> Iterator[tuple[tuple[str, Cue], Estimate]]:
    for name, data in plan.scored.items():
        for cue in reading.effects if name != EVAL else ():
            misled = data.rows.take(
                np.flatnonzero(reading.misled_by(cue, data, plan.classes))
            ).inputs
            if cure := measure_cure(cue, misled, data.rows.inputs, predict):
                yield (name, cue), cure


def _drifts(settings: AuditSettings, *pair: Sequence[Attributed]) -> Floats:
    before, after = (
        [row.scores[counted_tokens(row, settings.special_tokens)] for row in rows] for rows in pair
    )
    return row_drifts(before, after, settings.similarity)


def _masses(plan: Plan, measurer: Measurer, cue: Cue, rows: Labelled) -> Floats:
    texts = [item[cue.field] for item in measurer.encoder.prepare(rows.inputs)]
    masses = np.array(
        [
            span_mass(row, cue.field, find(text, cue.text), plan.settings.special_tokens)
            for row, text in zip(explain(plan, measurer, rows), texts, strict=True)
        ]
    )
    read: Floats = masses[masses[:, 1] > 0]  # truncation or clean-up may have taken the cue
    return read
