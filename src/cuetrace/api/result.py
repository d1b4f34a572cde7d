"""A finished audit."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Self
from weakref import ref

import pandas as pd

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Verdict
from cuetrace.data.source import Data
from cuetrace.report.terminal import summary_text
from cuetrace.results.folder import AuditFolder, Results
from cuetrace.results.masking import as_stored
from cuetrace.results.summary import (
    CheckpointSummary,
    CueSummary,
    GroupSummary,
    LayerSummary,
    Record,
)


@dataclass(frozen=True)
class Inputs:
    """What an audit was given, which `fix`, `repair` and `compare` would otherwise ask for."""

    model: Callable[[], Any]
    sources: Mapping[str, Data]
    options: AuditOptions

    @classmethod
    def of(cls, run: Any, sources: Mapping[str, Data], options: AuditOptions) -> Self:
        """A result must not keep a module's weights on a GPU once its user has let go of them."""
        run = run[-1] if isinstance(run, list | tuple) else run
        return cls(ref(run) if hasattr(run, "state_dict") else lambda: run, sources, options)


class Audit:
    """What `audit` found. Get one from `audit` or `load`; printing it gives a short summary."""

    def __init__(self, results: Results, path: Path | None, inputs: Inputs | None = None) -> None:
        self._results = results
        self.path = path
        """The audit folder, or None if nothing was kept."""
        self._inputs = inputs

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inputs": None}  # a function may not pickle

    @property
    def verdict(self) -> Verdict | None:
        """`shortcut`, `suspect` or `none_found`; None if nothing that bears on it ran."""
        return self._results.summary.verdict

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return as_stored(self._results.summary).as_json()

    @property
    def checkpoints(self) -> pd.DataFrame:
        """One row per checkpoint. A score on a dataset is named like `accuracy.eval`."""
        return _frame(self._results.summary.checkpoints, CheckpointSummary)

    @property
    def cues(self) -> pd.DataFrame:
        """One row per cue, most worrying first."""
        return _frame(self._results.summary.cues, CueSummary)

    @property
    def groups(self) -> pd.DataFrame:
        """One row per checkpoint, dataset, group and label."""
        return _frame(self._results.summary.groups, GroupSummary)

    @property
    def layers(self) -> pd.DataFrame:
        """One row per probed checkpoint, dataset, layer, probe and control."""
        return _frame(self._results.summary.layers, LayerSummary)

    @property
    def predictions(self) -> pd.DataFrame:
        """One row per checkpoint and scored row, with its text, label, prediction and scores."""
        return self._results.predictions.merge(self._results.rows, on=["dataset", "row"])

    def __repr__(self) -> str:
        return summary_text(self._results.summary, self.path)

    def _repr_html_(self) -> str:
        from cuetrace.report.page import render_page

        page = render_page(self._results.summary, self._results.highlights, self.path)
        return (
            f'<iframe title="cuetrace report" sandbox="allow-scripts" srcdoc="{escape(page)}" '
            'style="width:100%;height:48rem;border:0"></iframe>'
        )


def load(path: str | os.PathLike[str]) -> Audit:
    """Open an audit folder. No model is loaded."""
    folder = AuditFolder(Path(path).expanduser())
    return Audit(folder.read(), folder.path)


AuditLike = Audit | str | os.PathLike[str]


def as_audit(audit: AuditLike) -> Audit:
    """One that has finished."""
    if isinstance(audit, Audit):
        return audit
    if not isinstance(audit, str | os.PathLike):
        raise InputError(
            f"A {type(audit).__name__} is no audit. Pass what cuetrace.audit returned, or the "
            "folder that it wrote."
        )
    folder = AuditFolder(Path(audit).expanduser())
    return Audit(folder.read_finished(), folder.path)


def without_folder(audit: Audit) -> Audit:
    """For one whose folder is about to be deleted."""
    return Audit(audit._results, None, audit._inputs)


def _frame(records: Sequence[Record], kind: type[Record]) -> pd.DataFrame:
    if not records:
        return pd.DataFrame(columns=list(kind.model_fields))
    return pd.json_normalize([record.as_json() for record in records])
