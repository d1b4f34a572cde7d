"""The schema of a scan's summary.json."""

from pydantic import Field

from cuetrace.core.types import Position
from cuetrace.core.version import FORMAT_VERSION
from cuetrace.results.errors import MarkedRow
from cuetrace.results.evidence import StoredEvidence
from cuetrace.results.summary import CueCounts, Member, Origin, Record, SettingsSummary, SideRow


class ScannedCue(Record):
    text: str
    kind: str
    field: str
    label: str | None
    position: Position | None = None
    threshold: float | None = None
    reason: str
    evidence: list[StoredEvidence]
    members: list[Member]
    sides: list[SideRow] = Field(default_factory=list)
    examples: list[MarkedRow] = Field(default_factory=list)
    """A few short rows of its label that hold it."""
    origin: Origin | None
    counts: dict[str, CueCounts]


class ScanSummary(Record):
    format_version: int = FORMAT_VERSION
    data: str
    task: str = "classes"
    text: list[str]
    """The text columns."""
    rows: int
    labels: dict[str, int]
    duplicates: int
    """Rows that repeat an earlier row's text, letter case and spacing aside."""
    conflicting: int
    """Rows whose text also stands with another label."""
    shared_with_eval: int | None
    """Eval rows whose text is in the data."""
    cues: list[ScannedCue]
    warnings: list[str]
    settings: SettingsSummary
