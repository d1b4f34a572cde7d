"""What is audited: a run, or one model."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.core.run import Checkpoint, Run
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import NUMBER_LABELS
from cuetrace.models.budget import CallBudget
from cuetrace.models.preparing import Preparer

if TYPE_CHECKING:
    from cuetrace.models.model import Ability, Model


class WeightsGoneError(InputError):
    """A live audit was asked for more of a step that training has moved on from."""


def _gone(checkpoint: Checkpoint) -> Model:
    raise WeightsGoneError(f"The weights of {checkpoint.name} are gone.")


@dataclass
class AuditTarget:
    """What is audited: a run's checkpoints, with the last one loaded."""

    run: Run
    last: Model
    options: AuditOptions
    base: str | None = None
    load: Callable[[Checkpoint], Model] = _gone
    """Loads an earlier checkpoint. Ray is sent this, so it holds no weights."""
    identify: Callable[[Checkpoint], str | None] | None = None
    """Any checkpoint's fingerprint, where there are several."""
    tokenizer_path: str | None = None
    audit_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    fingerprints: dict[Checkpoint, str] = field(default_factory=dict)
    place: str | None = None
    """The path or name by which it can be found again."""
    budget: CallBudget = field(default_factory=CallBudget)
    varying: tuple[Checkpoint, ...] = ()
    """The earlier checkpoints whose answers may vary."""

    def __post_init__(self) -> None:
        names, own = self.options.classes, self.last.labels
        if names and own not in ((), NUMBER_LABELS) and sorted(names) != sorted(own):
            if len(names) != len(own):
                raise InputError(
                    f"--classes gives {len(names)} names, and {self.last.name} has {len(own)} "
                    "outputs. Name each of them, in order."
                )
            self.last.labels = names

    @property
    def abilities(self) -> frozenset[Ability]:
        """Under a cap on calls, a model is asked for nothing but answers."""
        return self.last.abilities & {"answers"} if self.options.max_calls else self.last.abilities

    @property
    def encoder(self) -> Preparer:
        return self.last.encoder

    def fingerprint(self, checkpoint: Checkpoint) -> str:
        """Covers all that decides a checkpoint's output for a given text."""
        if checkpoint not in self.fingerprints:
            own = self.identify(checkpoint) if self.identify else self.last.fingerprint()
            self.fingerprints[checkpoint] = own or digest(self.audit_id, checkpoint.name)
        return self.fingerprints[checkpoint]

    def has_weights(self, checkpoint: Checkpoint) -> bool:
        return self.load is not _gone or checkpoint == self.run.checkpoints[-1]
