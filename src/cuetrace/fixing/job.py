"""What every way to make a new model is given, and what each gives back."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cuetrace.api.repaired import RepairedRows, TrainingData
from cuetrace.api.result import Audit
from cuetrace.comparing.audited_model import Answering, AuditedModel
from cuetrace.comparing.margins import Margins
from cuetrace.comparing.reopening import reopened
from cuetrace.comparing.versions import Predictors, Versions
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.types import MakeRoom
from cuetrace.cues.cue import Cue
from cuetrace.data.datasets import EVAL
from cuetrace.editing.plan import Plan, Way
from cuetrace.models.measurer import Measurer
from cuetrace.results.fix import MOST_COST, Method


class NoReadoutError(InputError):
    """The model's answers are not what one linear layer gives."""


@dataclass(frozen=True)
class Candidate:
    method: Method
    how: str
    model: Any
    """What `audit` is given."""
    saved: Path | None = None
    repair: RepairedRows | None = None
    """What it was trained on."""
    accuracies: tuple[float | None, float | None] = (None, None)
    """On the judging rows: where the cues give no help, and where they mislead."""
    beaten: Sequence[tuple[str, tuple[float | None, float | None]]] = ()
    """Others of its method that did worse on those rows."""
    is_promising: bool = True
    """False if it still follows a cue, which shows before the cost of an audit."""
    was_chosen: bool = False
    """Whether it is the best of several on the choosing rows."""
    audit_options: dict[str, Any] = field(default_factory=dict)
    has_new_labels: bool = False
    """Whether its labels are the audit's classes, and not the first model's own."""
    training: dict[str, Any] = field(default_factory=dict)
    retry: dict[str, Any] = field(default_factory=dict)
    """The options to try next, should it have collapsed."""
    guessed: list[str] = field(default_factory=list)


@dataclass
class Job:
    audit: Audit
    old: AuditedModel
    plan: Plan
    training: TrainingData | None
    margins: Margins
    out: Path
    reporter: Reporter
    device: str | None
    trust_remote_code: bool
    ways: dict[Cue, Way] | None = None
    _versions: tuple[Versions, Versions, Versions] | None = None

    @property
    def shared(self) -> dict[str, Any]:
        return {"device": self.device, "trust_remote_code": self.trust_remote_code}

    @property
    def most_cost(self) -> float:
        return self.margins.of_accuracy(EVAL, MOST_COST)

    @contextmanager
    def first_model(self) -> Iterator[Measurer]:
        """It is let go of again, so that training has the memory."""
        with ExitStack() as stack:
            try:
                measurer = stack.enter_context(reopened(self.old, **self.shared))
            except InputError as error:
                raise InputError(f"The audited model cannot be used: {error}") from error
            self.old.is_fresh = True
            yield measurer

    def versions(self, make_room: MakeRoom) -> tuple[Versions, Versions, Versions]:
        """Rows to choose by, to judge by, and both. Every model gets the same."""
        self._versions = self._versions or Versions.of(self.old, self.plan, make_room, self.ways)
        return self._versions

    def predictors(self, like_the_first: Answering) -> Predictors:
        return {label: self.old.predictor(label, like_the_first) for label in self.old.questions}

    def merit(self, accuracies: tuple[float | None, float | None], before: float | None) -> float:
        """Their mean, less whatever the first has lost past the margin."""
        cue_free, turned = (accuracies[0] or 0.0), accuracies[1]
        allowed = (before or 0.0) - self.most_cost
        return (cue_free + (cue_free if turned is None else turned)) / 2 - max(
            allowed - cue_free, 0
        )
