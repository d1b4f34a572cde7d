"""Make training rows in which an audit's cues no longer predict the label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from cuetrace.api.repaired import RepairedRows, TrainingData, weights_file
from cuetrace.api.result import Audit, AuditLike, as_audit
from cuetrace.core.errors import InputError, listed
from cuetrace.core.settings import PathLike
from cuetrace.core.types import Floats
from cuetrace.core.wording import and_list
from cuetrace.cues.finder import cue_name
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.files.writing import Original
from cuetrace.data.source import Data, as_data, as_list, recorded_data
from cuetrace.editing.plan import Plan
from cuetrace.editing.repairing import Strategy
from cuetrace.report.fix import preview_text
from cuetrace.results.fix import Change
from cuetrace.tasks.score import with_numbers


class Repair:
    """Repaired training rows. Printing it says what was changed, with examples."""

    def __init__(self, rows: RepairedRows) -> None:
        self._rows = rows
        self.path = rows.path
        """The file that they were written to, if any."""

    @property
    def data(self) -> pd.DataFrame:
        """Every row and column of the training data, with any new rows last."""
        revision, original = self._rows.revision, self._rows.training.original
        return pd.DataFrame(original.records(revision.inputs, revision.sources.tolist()))

    @property
    def weights(self) -> Floats | None:
        """What to multiply the loss of each row of `data` by. None if no cue needs weights."""
        return self._rows.weights

    @property
    def changes(self) -> pd.DataFrame:
        """One row for each that was edited or added."""
        records = [self._rows.change(at).as_json() for at in self._rows.changed()]
        return pd.DataFrame(records, columns=list(Change.model_fields))

    def __repr__(self) -> str:
        return preview_text(self._rows.preview())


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
    return Repair(repaired_rows(audit, train_data, out, cue, strategy, seed))


def repaired_rows(
    audit: AuditLike,
    train_data: Any,
    out: PathLike | None = None,
    cue: str | Sequence[str] = (),
    strategy: Strategy = "balance",
    seed: int = 0,
) -> RepairedRows:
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
        repaired.write(path)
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
