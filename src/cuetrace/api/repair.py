"""Make training rows in which an audit's cues no longer predict the label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from cuetrace.api.result import Audit, AuditLike, as_audit
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import write_atomic
from cuetrace.core.settings import PathLike
from cuetrace.core.types import Floats, Input
from cuetrace.core.wording import and_list
from cuetrace.cues.finder import cue_name
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.files.spreadsheets import csv_bytes
from cuetrace.data.files.writing import Original
from cuetrace.data.source import Data, as_data, as_list, recorded_data
from cuetrace.editing.pairs import leaning
from cuetrace.editing.plan import Plan, Revision
from cuetrace.editing.repairing import Strategy
from cuetrace.report.fix import preview_text
from cuetrace.report.wording import repairs as wording
from cuetrace.results.fix import Change, Preview
from cuetrace.tasks.score import with_numbers

_EXAMPLES = 6


@dataclass(frozen=True)
class TrainingData:
    source: Data
    original: Original

    def revise(self, plan: Plan, strategy: Strategy = "balance", seed: int = 0) -> "Repair":
        revision = plan.revise(self.original.examples, self.source.label_map, strategy, seed)
        return Repair(plan, self, revision)


class Repair:
    """Repaired training rows. Printing it says what was changed, with examples."""

    def __init__(self, plan: Plan, training: TrainingData, revision: Revision) -> None:
        self._plan, self._training, self._revision = plan, training, revision
        self._examples = training.original.examples
        self.path: Path | None = None
        """The file that they were written to, if any."""

    @property
    def data(self) -> pd.DataFrame:
        """Every row and column of the training data, with any new rows last."""
        revision = self._revision
        records = self._training.original.records(revision.inputs, revision.sources.tolist())
        return pd.DataFrame(records)

    @property
    def weights(self) -> Floats | None:
        """What to multiply the loss of each row of `data` by. None if no cue needs weights."""
        if not self._revision.is_weighted:
            return None
        each, count = np.ones(len(self._training.original.table)), len(self._examples)
        each[self._examples.rows] = self._revision.weights[:count]
        return np.append(each, self._revision.weights[count:])

    @property
    def changes(self) -> pd.DataFrame:
        """One row for each that was edited or added."""
        records = [self._change(at).as_json() for at in self._changed()]
        return pd.DataFrame(records, columns=list(Change.model_fields))

    def __repr__(self) -> str:
        return preview_text(self._preview())

    def _changed(self) -> list[int]:
        old, new = self._examples.inputs, self._revision.inputs
        return [at for at, item in enumerate(new) if at >= len(old) or item != old[at]]

    def _change(self, at: int) -> Change:
        source, count = int(self._revision.sources[at]), len(self._examples)
        is_added, before = at >= count, self._examples.inputs[source]
        return Change(
            row=len(self._training.original.table) + at - count
            if is_added
            else self._examples.rows[at],
            label=self._examples.labels[source],
            before=[] if is_added else [*before],
            after=[*self._revision.inputs[at]],
        )

    def _preview(self) -> Preview:
        changed, count = self._changed(), len(self._examples)
        added = len(self._revision.inputs) - count
        shown = rng_for("preview").permutation(changed)[:_EXAMPLES].tolist()
        size = wording.size(len(changed) - added, added, len(self._training.original.table))
        return Preview(
            lines=[*self._examples.notes, *self._shares(), size],
            examples=[self._change(at) for at in sorted(shown)]
            if self._plan.results.summary.option("examples") is not False
            else [],
        )

    def _shares(self) -> Iterator[str]:
        plan, revision, old = self._plan, self._revision, self._examples.inputs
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
                names, classes = plan.classes(
                    self._examples, self._training.source.label_map, column
                )
                shares = [
                    pd.Series(cue.holds(inputs) * each).groupby(groups).sum()
                    / pd.Series(each).groupby(groups).sum()
                    for inputs, each in sides
                    for groups in [np.array(names)[classes[revision.sources[: len(inputs)]]]]
                ]
                by_label = ({str(k): x for k, x in one.items()} for one in shares)
                yield wording.of_labels(name, way, *by_label)

    def _write(self, out: Path) -> None:
        revision, self.path = self._revision, out
        self._training.original.write_edited(revision.inputs, out, revision.sources.tolist())
        if (weights := self.weights) is not None:
            content = csv_bytes(["row", "weight"], enumerate(weights.round(5)))
            write_atomic(weights_file(out), content)

    def _written(self) -> str:
        assert self.path is not None
        return wording.written(
            self.path, weights_file(self.path) if self._revision.is_weighted else None
        )


def weights_file(out: Path) -> Path:
    return out.with_name(f"{out.name.partition('.')[0]}.weights.csv")


def repair(
    audit: AuditLike,
    train_data: Any = None,
    *,
    out: PathLike | None = None,
    cue: str | Sequence[str] = (),
    strategy: Strategy = "balance",
    seed: int = 0,
) -> Repair:
    """Make training rows in which an audit's cues no longer predict the label.

    Args:
        audit: What `audit` returned, or an audit folder.
        train_data: The training rows, which are never changed. Default: those of the audit.
        out: A new file to write. Without one, nothing is written.
        cue: Cues to repair besides the shortcuts, whatever their grade.
        strategy: `balance` gives every label the cue alike, `strip` takes it out, and `weigh`
            changes no text.
        seed: Seeds every random choice.
    """
    if strategy not in get_args(Strategy):
        raise InputError(f"strategy cannot be {strategy!r}. Give {listed(get_args(Strategy))}.")
    audit, path = as_audit(audit), None if out is None else Path(out).expanduser()
    plan = plan_for(audit, cue)
    training = read_training(plan, require_training(audit, train_data), path)
    require_cues(plan, training)
    repaired = training.revise(plan, strategy, seed)
    if path is not None:
        weights = weights_file(path)
        if repaired.weights is not None and (weights == path or weights.exists()):
            raise InputError(f"The rows' weights would overwrite {weights}. Choose another --out.")
        repaired._write(path)
    return repaired


def plan_for(audit: Audit, named: str | Sequence[str]) -> Plan:
    if audit._results.summary.task == "judge":
        raise InputError(
            "The audit is of a judge, which has no training rows to repair. Its report says what "
            "to change; audit the new judge, and compare."
        )
    return Plan.of(audit._results, as_list(named))


def training_source(audit: Audit, given: Any) -> Data | None:
    settings = audit._results.summary.settings
    if given is not None:
        return as_data(given)
    if settings and TRAIN in settings.files and settings.files[TRAIN].paths:
        return recorded_data(settings.files[TRAIN])
    return audit._inputs.sources.get(TRAIN) if audit._inputs else None


def require_training(audit: Audit, given: Any) -> Data:
    if (source := training_source(audit, given)) is None:
        raise InputError(
            "The audit records no training file. Pass --train with the rows that the model was "
            "trained on, or train_data= in Python."
        )
    return source


def read_training(plan: Plan, source: Data, out: Path | None = None) -> TrainingData:
    """`out`, if given, must be new."""
    summary = plan.results.summary
    audited = summary.data.get(TRAIN) or summary.data[EVAL]
    original = Original.read(
        source,
        TRAIN,
        out,
        (audited.text, audited.label),
        multi_label=plan.results.manifest.get("multi_label", False),
        classes=["-1"] if summary.task == "score" else audited.label_map,
        pairs=plan.has_pairs,
    )
    if len((examples := original.examples).fields) != len(audited.text):
        raise InputError(
            f"The audit is of the text columns {listed(audited.text)}, and {examples.origin} has "
            f"{listed(examples.fields)}. Name them with --text and --pair."
        )
    if summary.task == "score":
        original = Original(original.table, original.text_columns, with_numbers(examples))
    return TrainingData(source, original)


def require_cues(plan: Plan, training: TrainingData) -> None:
    if not plan.is_in(examples := training.original.examples):
        names = and_list([cue_name(cue.text, cue.kind) for cue in plan.cues])
        raise InputError(
            f"No row of {examples.origin} holds {names}. Give --train the file that the model was "
            "trained on. If this is it, the model knew the cue before, and needs new rows in which "
            "it points the wrong way."
        )
