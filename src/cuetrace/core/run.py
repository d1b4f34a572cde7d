"""A training run's checkpoints, as found on disk."""

from dataclasses import dataclass
from pathlib import Path

RUN_FILE = "cuetrace-run.json"
"""What `cuetrace train` leaves in its folder: the base model, the data and the settings."""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    path: Path | None = None
    """None for a model in memory."""
    step: int | None = None
    epoch: float | None = None
    learning_rate: float | None = None


@dataclass(frozen=True)
class Run:
    name: str
    checkpoints: tuple[Checkpoint, ...]
    folder: Path | None = None
    base: str | None = None
    """The pretrained model, where the run itself records it."""
    opening_learning_rate: float | None = None
    notes: tuple[str, ...] = ()
