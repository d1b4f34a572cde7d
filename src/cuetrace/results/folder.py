"""The audit folder: what it holds, and writing it so that it is never half old and half new."""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError, first_line
from cuetrace.core.files import check_ours, claim_folder, write_atomic, writing_to
from cuetrace.core.version import FORMAT_VERSION, MEASUREMENTS_VERSION, __version__
from cuetrace.results.masking import as_stored
from cuetrace.results.measurements import Measurements
from cuetrace.results.summary import Highlight, Summary

_MANIFEST = "manifest.json"
_UNMASKED = "unmasked.json"
_TABLES = ("rows", "predictions", "trials")
_REPORTS = ("summary.json", "summary.md", "report.html")
_FOR_PEOPLE = ("cue_rows.csv", "edits.csv")
_PREVIOUS = "previous"
_ONLY_OURS = ("measurements", "trials.parquet")


@dataclass(frozen=True)
class Results:
    """Everything that an audit concluded. Reports are drawn from this alone."""

    manifest: dict[str, Any]
    summary: Summary
    highlights: list[Highlight]
    rows: pd.DataFrame
    predictions: pd.DataFrame
    trials: pd.DataFrame
    cue_rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    edits: pd.DataFrame = field(default_factory=pd.DataFrame)
    """These two are written as CSV for people, and never read back."""


@dataclass(frozen=True)
class AuditFolder:
    path: Path
    inputs: frozenset[Path] = frozenset()
    """The files that the audit reads, resolved. None of them is ever written."""
    model: str | None = None
    """What is audited, if the user gave it by name."""

    def check_writable(self) -> None:
        check_ours(self.path, _MANIFEST, "audit")
        ours = (*_REPORTS, *(f"{name}.parquet" for name in _TABLES), "highlights.json", _PREVIOUS)
        for path in self.inputs:
            if any(path.is_relative_to(self.path.resolve() / name) for name in ours):
                raise InputError(
                    f"{path} is one of the files that an audit into {self.path} writes. Copy it "
                    "elsewhere, or choose another --out."
                )
        if self._has_manifest():
            self._manifest()

    def is_free(self) -> bool:
        """Whether it holds no audit of another model."""
        with suppress(InputError):
            if (held := self._manifest().get("model")) is None:
                settings = self.read_summary().settings
                held = self._relative(settings.model) if settings else None
            return held in (None, self._relative(self.model))
        return True

    def _relative(self, model: str | None) -> str | None:
        """A path is relative to the folder, so that a project can be moved with its audits."""
        if model is None or not os.path.lexists(os.path.expanduser(model.partition(":")[0])):  # noqa: PTH111
            return model
        return os.path.relpath(Path(model).expanduser().resolve(), self.path.resolve())

    def file_for(self, name: str) -> Path:
        """Where a table is written: under its name, or with a number if an input has that."""
        plain = self.path / name
        paths = (plain if n == 1 else plain.with_stem(f"{plain.stem}-{n}") for n in count(1))
        return next(path for path in paths if path.resolve() not in self.inputs)

    def _has_manifest(self) -> bool:
        """A damaged one counts as none, since a new audit writes all of it again."""
        try:
            json.loads((self.path / _MANIFEST).read_bytes())
        except OSError:
            return (self.path / _MANIFEST).is_file()
        except ValueError:
            if not any((self.path / name).exists() for name in _ONLY_OURS):
                check_version(None, self.path / _MANIFEST, "audit")
            return False
        return True

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.check_writable()
        with claim_folder(self.path, _MANIFEST, "audit"):
            if not self._has_manifest():
                self._write_manifest({}, complete=False)
            yield

    def withdraw(self) -> None:
        """Call this first, so that no earlier verdict stands if this audit fails or is stopped."""
        self.check_writable()
        if not (self.path / _MANIFEST).exists():
            return
        with self.claimed(), writing_to(self.path):
            self._write_manifest(self._manifest(), complete=False)
            (self.path / "junit.xml").unlink(missing_ok=True)
            for path in filter(Path.exists, (self.path / name for name in _REPORTS)):
                (self.path / _PREVIOUS).mkdir(exist_ok=True)
                path.replace(self.path / _PREVIOUS / path.name)

    def measurements(self, fingerprint: str) -> Measurements:
        return Measurements(self.path / "measurements" / digest(fingerprint, MEASUREMENTS_VERSION))

    def update(self, results: Results) -> None:
        """Write a live audit's results so far. The folder can be read all the while."""
        self._write(results)
        self._write_manifest(results.manifest, complete=True)

    @contextmanager
    def replacing(self, results: Results) -> Iterator[None]:
        """Write results; the block draws the report. Until it ends, the folder is unfinished."""
        self._write_manifest(results.manifest, complete=False)
        with writing_to(self.path):  # old results must not stand beside half-written new ones
            for name in (*_REPORTS, *_FOR_PEOPLE):
                self.file_for(name).unlink(missing_ok=True)
        self._write(results)
        yield
        self._write_manifest(results.manifest, complete=True)
        shutil.rmtree(self.path / _PREVIOUS, ignore_errors=True)

    def _write(self, results: Results) -> None:
        for name in _TABLES:
            table = pa.Table.from_pandas(getattr(results, name), preserve_index=False)
            content = io.BytesIO()
            pq.write_table(table, content, write_page_checksum=True)
            write_atomic(self.path / f"{name}.parquet", content.getvalue())
        highlights = [highlight.as_json() for highlight in results.highlights]
        write_atomic(self.path / "highlights.json", _json(highlights))
        stored = as_stored(results.summary)
        if stored != results.summary:  # repair, fix and compare need the cues as they are
            write_atomic(self.path / _UNMASKED, _json(results.summary.as_json()))
        else:
            (self.path / _UNMASKED).unlink(missing_ok=True)
        write_atomic(self.path / "summary.json", _json(stored.as_json(), indent=1))

    def read_finished(self) -> Results:
        results = self.read()
        if results.summary.in_progress:
            raise InputError(
                f"The run that {self.path} audits has not finished. Let it finish, or audit its "
                "checkpoints with cuetrace audit."
            )
        return results

    def read_summary(self) -> Summary:
        if not self._manifest().get("complete"):
            raise InputError(
                f"The audit in {self.path} did not finish. Run the same command again; it carries "
                "on from where it stopped."
            )
        with self._reading(
            _UNMASKED if (self.path / _UNMASKED).exists() else "summary.json"
        ) as path:
            return Summary.model_validate_json(path.read_bytes())

    def read(self) -> Results:
        summary, manifest = self.read_summary(), self._manifest()
        with self._reading("highlights.json") as path:
            highlights = [Highlight.model_validate(h) for h in json.loads(path.read_bytes())]
        tables = {}
        for name in _TABLES:
            with self._reading(f"{name}.parquet") as path:
                tables[name] = pq.read_table(path, page_checksum_verification=True).to_pandas()
        return Results(manifest, summary, highlights, **tables)

    def _manifest(self) -> dict[str, Any]:
        if not (self.path / _MANIFEST).is_file():
            inner = self.path / "audit"
            hint = f" Did you mean {inner}?" if (inner / _MANIFEST).is_file() else ""
            raise InputError(
                f"{self.path} is not an audit folder: it has no {_MANIFEST}.{hint} Pass the "
                "folder that cuetrace audit wrote."
            )
        with self._reading(_MANIFEST) as path:
            manifest: dict[str, Any] = json.loads(path.read_bytes())
        check_version(manifest, path, "audit")
        return manifest

    def _write_manifest(self, content: dict[str, Any], *, complete: bool) -> None:
        header = version_header() | {"complete": complete}
        if self.model is not None:
            header["model"] = self._relative(self.model)
        write_atomic(self.path / _MANIFEST, _json(content | header, indent=1))

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (OSError, ValueError, pa.ArrowException) as error:
            raise InputError(
                f"Cannot read {self.path / name}: {first_line(error)}. Restore the file, or run "
                "the audit again."
            ) from error


def version_header() -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "cuetrace": __version__}


def check_version(header: object, file: Path, kind: str) -> None:
    if not isinstance(header, dict) or not version_header().keys() <= header.keys():
        raise InputError(
            f"{file.parent} is not a cuetrace {kind}: its {file.name} belongs to something else. "
            "Choose another folder."
        )
    if header["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{file.parent} has format version {header['format_version']}, from cuetrace "
            f"{header['cuetrace']}; this is cuetrace {__version__}, which reads up to version "
            f"{FORMAT_VERSION}. Upgrade cuetrace."
        )


def _json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, allow_nan=False) + "\n"
