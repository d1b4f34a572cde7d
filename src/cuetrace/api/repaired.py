"""Training rows with a plan of repair applied, as `repair` and `fix` both use them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cuetrace.core.digest import rng_for
from cuetrace.core.files import write_atomic
from cuetrace.core.types import Examples, Floats, Input
from cuetrace.cues.finder import cue_name
from cuetrace.data.files.spreadsheets import csv_bytes
from cuetrace.data.files.writing import Original
from cuetrace.data.source import Data
from cuetrace.editing.pairs import leaning
from cuetrace.editing.plan import Plan, Revision
from cuetrace.editing.repairing import Strategy
from cuetrace.report.wording import repairs as wording
from cuetrace.results.fix import Change, Preview

_EXAMPLES = 6


@dataclass(frozen=True)
class TrainingData:
    source: Data
    original: Original

    def revise(self, plan: Plan, strategy: Strategy = "balance", seed: int = 0) -> "RepairedRows":
        revision = plan.revise(self.original.examples, self.source.label_map, strategy, seed)
        return RepairedRows(plan, self, revision)


@dataclass
class RepairedRows:
    plan: Plan
    training: TrainingData
    revision: Revision
    path: Path | None = None
    """The file that they were written to, if any."""

    @property
    def examples(self) -> Examples:
        """The rows as they were."""
        return self.training.original.examples

    @property
    def weights(self) -> Floats | None:
        """For each row of the file, even one that the audit skipped."""
        if not self.revision.is_weighted:
            return None
        each, count = np.ones(len(self.training.original.table)), len(self.examples)
        each[self.examples.rows] = self.revision.weights[:count]
        return np.append(each, self.revision.weights[count:])

    def changed(self) -> list[int]:
        old, new = self.examples.inputs, self.revision.inputs
        return [at for at, item in enumerate(new) if at >= len(old) or item != old[at]]

    def change(self, at: int) -> Change:
        source, count = int(self.revision.sources[at]), len(self.examples)
        is_added, before = at >= count, self.examples.inputs[source]
        return Change(
            row=len(self.training.original.table) + at - count
            if is_added
            else self.examples.rows[at],
            label=self.examples.labels[source],
            before=[] if is_added else [*before],
            after=[*self.revision.inputs[at]],
        )

    def preview(self) -> Preview:
        changed, count = self.changed(), len(self.examples)
        added = len(self.revision.inputs) - count
        shown = rng_for("preview").permutation(changed)[:_EXAMPLES].tolist()
        size = wording.size(len(changed) - added, added, len(self.training.original.table))
        return Preview(
            lines=[*self.examples.notes, *self._shares(), size],
            examples=[self.change(at) for at in sorted(shown)]
            if self.plan.results.summary.option("examples") is not False
            else [],
        )

    def _shares(self) -> Iterator[str]:
        plan, revision, old = self.plan, self.revision, self.examples.inputs
        sides: list[tuple[list[Input], Floats]]
        sides = [(old, np.ones(len(old))), (revision.inputs, revision.weights)]
        for column, cues in plan.columns.items():
            for cue in cues:
                name, way = cue_name(cue.text, cue.kind), revision.ways[cue]
                if plan.has_pairs:
                    wins = [
                        (each[lean > 0].sum() + 1e-9) / (each[lean != 0].sum() + 2e-9)
                        for inputs, each in sides
                        for lean in [leaning(cue, inputs)]
                    ]
                    yield wording.of_pairs(name, way, *wins)
                    continue
                names, classes = plan.classes(self.examples, self.training.source.label_map, column)
                shares = [
                    pd.Series(cue.holds(inputs) * each).groupby(groups).sum()
                    / pd.Series(each).groupby(groups).sum()
                    for inputs, each in sides
                    for groups in [np.array(names)[classes[revision.sources[: len(inputs)]]]]
                ]
                by_label = ({str(k): x for k, x in one.items()} for one in shares)
                yield wording.of_labels(name, way, *by_label)

    def write(self, out: Path) -> None:
        revision, self.path = self.revision, out
        self.training.original.write_edited(revision.inputs, out, revision.sources.tolist())
        if (weights := self.weights) is not None:
            content = csv_bytes(["row", "weight"], enumerate(weights.round(5)))
            write_atomic(weights_file(out), content)

    def written(self) -> str:
        assert self.path is not None
        return wording.written(
            self.path, weights_file(self.path) if self.revision.is_weighted else None
        )


def weights_file(out: Path) -> Path:
    return out.with_name(f"{out.name.partition('.')[0]}.weights.csv")
