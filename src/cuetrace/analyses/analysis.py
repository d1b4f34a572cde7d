"""What an analysis is: it says what it needs, measures one checkpoint, and summarises them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from cuetrace.analyses.plan import Plan
from cuetrace.core.progress import Reporter
from cuetrace.core.registry import Registry
from cuetrace.core.run import Checkpoint
from cuetrace.core.settings import Part
from cuetrace.cues.effects import Failure
from cuetrace.cues.kind import Cue
from cuetrace.cues.trials import Trial
from cuetrace.models.measurer import Measurer, Share, alone
from cuetrace.models.model import Ability, Model
from cuetrace.models.target import AuditTarget
from cuetrace.report.wording.caveats import warning
from cuetrace.results.folder import AuditFolder
from cuetrace.results.summary import CheckpointSummary, Evidence, Highlight, Summary, evidence

Measured = TypeVar("Measured")
Kept = TypeVar("Kept")


@dataclass
class Context:
    """The model, and where the audit keeps its work and tells its progress."""

    target: AuditTarget
    folder: AuditFolder
    reporter: Reporter
    share: Share = alone
    held: dict[str, Any] | None = None
    """Keeps what has been read or loaded, for several audits of one model."""

    def once(self, key: str, make: Callable[[], Kept]) -> Kept:
        if self.held is None:
            return make()
        if key not in self.held:
            self.held[key] = make()
        kept: Kept = self.held[key]
        return kept

    def measurer(self, checkpoint: Checkpoint) -> Measurer:
        target = self.target

        def load(wanted: Checkpoint) -> Model:
            return target.last if wanted == target.run.checkpoints[-1] else target.load(wanted)

        weights = target.fingerprint(checkpoint)
        saved = self.once(weights, lambda: self.folder.measurements(weights))
        shared = target.audit_id, self.share, target.decision, target.budget
        return Measurer(checkpoint, saved, target.encoder, load, *shared)


@dataclass
class Reading:
    """What the analyses measured at one checkpoint."""

    checkpoint: Checkpoint
    summary: CheckpointSummary
    last: bool = False
    measured: dict[type, Any] = field(default_factory=dict)

    def __getitem__(self, analysis: "type[Analysis[Measured]]") -> Measured:
        found: Measured = self.measured[analysis]
        return found

    def get(self, analysis: "type[Analysis[Measured]]") -> Measured | None:
        return self.measured.get(analysis)

    def state(self, **keys: Any) -> None:
        self.summary = self.summary.model_copy(update=keys)


@dataclass
class Findings:
    """The results so far. Each analysis adds its own, and may read those before it."""

    summary: Summary
    left_out: list[Evidence] = field(default_factory=list)
    highlights: list[Highlight] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    """In the order of the summary's cues."""
    failures: dict[Cue, Failure] = field(default_factory=dict)

    def state(self, **keys: Any) -> None:
        self.summary = self.summary.model_copy(update=keys)

    def warn(self, code: str, **figures: Any) -> None:
        self.summary.warnings.append(warning(code, **figures))

    def leave_out(self, code: str, **figures: Any) -> None:
        self.left_out.append(evidence(code, **figures))

    @property
    def worrying(self) -> list[Cue]:
        """The cues that the probes and highlights explain, worst first."""
        return [
            trial.cue
            for told, trial in zip(self.summary.cues, self.trials, strict=True)
            if told.flagged or (told.named and told.grade != "unused")
        ]


class Analysis(Generic[Measured]):
    """Every step is optional. An instance is sent to Ray to measure, so it holds no model."""

    order: ClassVar[int] = 100
    """Analyses run from the lowest up."""
    needs: ClassVar[frozenset[Ability]] = frozenset({"answers"})
    title: ClassVar[str] = ""
    """What `not_checked` calls it when the model lacks a need."""
    part: ClassVar[Part | None] = None
    """What --only calls it."""
    needs_labels: ClassVar[bool] = False
    costly: ClassVar[bool] = False
    """Whether `summarise` runs a model, and so waits until training has ended."""
    follows_search: ClassVar[bool] = False
    """Whether `measure` depends on the cues that the search finds."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @property
    def asked(self) -> bool:
        return self.part is None or self.part in self.plan.settings.only

    def prepare(self, context: Context, *, live: bool) -> None:
        """Refuse bad settings and choose rows, before any long work."""

    def expect(self, measurer: Measurer) -> None:
        """Say what will be asked of each row, so that one pass answers it all."""

    def search(self, context: Context, last: Measurer, expect: Callable[[], None]) -> None:
        """Choose what to measure, from the last checkpoint. Call `expect` once the plan has it."""

    def cost(self, *, last: bool) -> int:
        """The work of `measure`, in forward passes of one row."""
        return 0

    def measure(self, reading: Reading, own: Measurer, before: Measurer | None) -> Measured | None:
        """What this gives is `reading[type(self)]` from then on."""
        return None

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        """Add to the findings."""


ANALYSES = Registry[Analysis[Any]]("cuetrace.analyses")
