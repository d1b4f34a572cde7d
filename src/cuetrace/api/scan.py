"""Scan a dataset before any training."""

import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from cuetrace.auditing.describing import versions
from cuetrace.auditing.scanning import count_repeats, scan_cues
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import check_ours, claim_folder, write_atomic
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings, PathLike
from cuetrace.core.types import Examples, Shape
from cuetrace.data.datasets import EVAL, TRAIN, read_datasets
from cuetrace.data.source import as_data
from cuetrace.models.rewards import as_number
from cuetrace.models.sentence_encoder import SentenceEncoder, choose_encoder
from cuetrace.models.transformers.files import read_json
from cuetrace.report.scan import scan_page, scan_text
from cuetrace.report.wording.caveats import warning
from cuetrace.results.folder import AuditFolder, version_header
from cuetrace.results.masking import masked
from cuetrace.results.outputs import MARKERS, first_free, withdraw_reports
from cuetrace.results.scan import ScannedCue, ScanSummary
from cuetrace.results.summary import SettingsSummary
from cuetrace.tasks.preference import Preference
from cuetrace.tasks.score import as_levels, even_split, with_numbers

_MARKER = MARKERS["scan"]
_LANGUAGE_ROWS = 500
_MANY_NUMBERS = 10


class Scan:
    """What `scan` found. These are risks in the data, and not findings about a model."""

    def __init__(self, summary: ScanSummary, path: Path | None) -> None:
        self._summary, self.path = summary, path

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return self._summary.as_json()

    @property
    def cues(self) -> pd.DataFrame:
        """One row per cue, the riskiest first."""
        cues = self.summary["cues"]
        return pd.json_normalize(cues) if cues else pd.DataFrame(columns=[*ScannedCue.model_fields])

    def __repr__(self) -> str:
        return scan_text(self._summary)


def scan(
    data: Any,
    *,
    eval_data: Any = None,
    out: PathLike | None = None,
    reference: PathLike | None = None,
    examples: bool = True,
    quiet: bool = False,
) -> Scan:
    """Find what goes with the labels, and count repeats. It needs no classifier.

    Args:
        data: The training rows, in any form that `audit` takes.
        eval_data: Held-out rows, to count those that the data shares.
        out: A folder for the report. Without one, nothing is kept on disk.
        reference: The encoder that says what a cue means, or `"none"`.
        examples: Show example rows, the members of families, and the values of columns.
        quiet: Print no progress.
    """
    kept = None if out is None else Path(out).expanduser()
    sources = {TRAIN: as_data(data)} | ({} if eval_data is None else {EVAL: as_data(eval_data)})
    if kept is not None:
        withdraw_reports(kept, "scan", [path for one in sources.values() for path in one.paths])
        check_ours(kept, _MARKER, "scan")
    asked, reporter = AuditSettings.checked(reference=reference).reference, Reporter(quiet=quiet)
    with reporter.waiting("Reading the data"):
        datasets = read_datasets(sources, (), reporter)
    rows, held_out = datasets[TRAIN].examples, datasets[EVAL].examples if EVAL in datasets else None
    repeats, size = count_repeats(rows, held_out), len(rows)
    shape, rows, held_out = _as_classes(rows, held_out)
    if len(labels := pd.Series(rows.labels).value_counts()) < 2:
        raise InputError(
            f"{rows.origin} has only the label {listed(labels.index)}, so nothing can go with one "
            "label more than another. Pass rows of every label."
        )
    texts = [text for item in rows.inputs[:: 1 + len(rows) // _LANGUAGE_ROWS] for text in item]
    encoder, missing = choose_encoder(asked, texts, None)
    notes = [note for one in datasets.values() for note in one.examples.notes]
    if encoder is None:
        notes.append(warning("unranked", model=missing))
    with ExitStack() as stack:
        folder = kept or Path(stack.enter_context(TemporaryDirectory()))
        stack.enter_context(claim_folder(folder, _MARKER, "scan"))
        header = version_header() | {"data": _relative(sources[TRAIN].paths, folder)}
        write_atomic(folder / _MARKER, json.dumps(header))
        saved = AuditFolder(folder).measurements
        embed = SentenceEncoder(encoder, saved) if encoder else None
        cues = scan_cues(rows, held_out, embed, shape, reporter, examples=examples)
        summary = ScanSummary(
            data=rows.origin,
            text=list(rows.fields),
            rows=size,
            task=shape,
            labels={str(label): int(count) for label, count in labels.items()},
            **repeats,
            cues=cues,
            warnings=notes,
            settings=SettingsSummary(
                model="",
                files={name: one.source for name, one in datasets.items() if one.source},
                options={"examples": examples},
                reference=encoder,
                versions=versions(),
            ),
        )
        summary = summary if examples else masked(summary)
        write_atomic(folder / "summary.json", json.dumps(summary.as_json(), indent=1) + "\n")
        write_atomic(folder / "report.html", scan_page(summary).encode(errors="replace"))
    return Scan(summary, kept)


def _as_classes(
    rows: Examples, held_out: Examples | None
) -> tuple[Shape, Examples, Examples | None]:
    """Answers are chosen or rejected. Labels with fractions are scores, which are high or low."""
    if len(rows.inputs[0]) > len(rows.fields):
        return "preference", Preference.as_rows(rows), held_out and Preference.as_rows(held_out)
    numbers = [*map(as_number, {*rows.labels})]
    if len(numbers) < _MANY_NUMBERS or None in numbers or not any(x and x % 1 for x in numbers):
        return "classes", rows, held_out
    cut = even_split(rows)
    return "score", as_levels(rows, cut), held_out and as_levels(with_numbers(held_out), cut)


def default_folder(paths: Sequence[str]) -> Path:
    """The data's name plus -scan, with a number if a scan of other data has that name."""
    name = Path(paths[0]).resolve().name.partition(".")[0] or "data"
    return first_free(
        f"{name}-scan", lambda x: read_json(x / _MARKER).get("data") in (None, _relative(paths, x))
    )


def _relative(paths: Sequence[str], folder: Path) -> list[str]:
    """Relative, so that a project can be moved with its scans."""
    return [os.path.relpath(Path(path).expanduser().resolve(), folder.resolve()) for path in paths]
