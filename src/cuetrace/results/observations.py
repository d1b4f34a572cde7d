"""The log of a live audit: which weights were seen at which step."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cuetrace.core.errors import InputError, first_line
from cuetrace.core.files import write_atomic

_FILE = "observations.json"


@dataclass(frozen=True)
class Observation:
    step: int
    epoch: float | None = None
    learning_rate: float | None = None
    fingerprint: str | None = None
    fault: str | None = None
    """Why nothing was measured."""


@dataclass
class Observations:
    folder: Path
    entries: list[Observation] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "Observations":
        path = folder / _FILE
        try:
            saved = json.loads(path.read_bytes()) if path.exists() else []
            return cls(folder, [Observation(**entry) for entry in saved])
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot read {path}: {first_line(error)}. Restore it, or choose another out."
            ) from error

    def forget_from(self, step: int) -> None:
        self.entries = [entry for entry in self.entries if entry.step < step]

    def save(self) -> None:
        write_atomic(self.folder / _FILE, json.dumps([asdict(entry) for entry in self.entries]))
