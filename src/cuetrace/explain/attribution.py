"""Rows whose attributions are measured, each with the logits to explain."""

from dataclasses import dataclass

from cuetrace.core.classes import Classes
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Attributed, Bools, Input, Ints, Labelled
from cuetrace.models.measurer import Measurer, attribution_cost


@dataclass(frozen=True)
class ExplainedRows:
    inputs: list[Input]
    targets: Bools
    settings: AuditSettings

    @classmethod
    def of(cls, rows: Labelled, classes: Classes, settings: AuditSettings) -> "ExplainedRows":
        return cls(rows.inputs, classes.targets(rows.classes), settings)

    def take(self, rows: Ints) -> "ExplainedRows":
        return ExplainedRows([self.inputs[row] for row in rows], self.targets[rows], self.settings)

    @property
    def cost(self) -> int:
        """In forward passes of one row."""
        return len(self.inputs) * attribution_cost(self.settings)

    def announce(self, measurer: Measurer) -> None:
        """So that the pass which first scores a row explains it too."""
        measurer.will_explain(self.inputs, self.targets, self.settings)

    def attributions(self, measurer: Measurer) -> list[Attributed]:
        return measurer.attributions(self.inputs, self.targets, self.settings)
