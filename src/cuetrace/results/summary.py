"""The schema of summary.json. Keys may be added to it, and never renamed or removed."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from cuetrace.core.types import FLAGGED_GRADES, PAIRED, Grade, Position, Test, Verdict
from cuetrace.core.version import FORMAT_VERSION
from cuetrace.results.abstentions import AbstentionSummary
from cuetrace.results.errors import ErrorSummary
from cuetrace.results.evidence import StoredEvidence

Interval = tuple[float, float]
Probe = Literal["lr", "ccs", "top_component", "label", "output"]
Control = Literal[
    "shuffled_labels",
    "bag_of_words",
    "base_model",
    "held_out_groups",
    "bag_of_words_held_out",
    "without_cue",
]


class Record(BaseModel):
    # Unknown keys are ignored, so that a release can read what a later one has added.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class DataSummary(Record):
    rows: int
    skipped: int
    seen_in_training: int | None = None
    """Rows that were left out for that. None for an audit that did not leave them out."""
    truncated: int
    """Of the rows used."""
    used: int
    text: list[str]
    label: str
    label_map: dict[str, list[str]]
    high_from: float | None = None
    """For scores, the lowest label that counts as high."""


class LabelSummary(Record):
    label: str
    rows: int
    accuracy: float
    accuracy_ci: Interval
    drift: float | None = None
    drift_ci: Interval | None = None


class LabelRates(Record):
    """A rate is None if the dataset has no row to take it on."""

    dataset: str
    label: str
    rows: int
    """Those that have the label."""
    recall: float | None = None
    recall_ci: Interval | None = None
    fpr: float | None = None
    """The false-positive rate: the share of the other rows that are given the label."""
    fpr_ci: Interval | None = None


class CheckpointSummary(Record):
    name: str
    step: int | None
    epoch: float | None = None
    learning_rate: float | None = None
    eval_rows: int | None = None
    """The eval rows that it was scored on, if it was stopped before the end."""
    accuracy: dict[str, float] = {}
    accuracy_ci: dict[str, Interval] = {}
    balanced_accuracy: dict[str, float] = {}
    balanced_accuracy_ci: dict[str, Interval] = {}
    correlation: dict[str, float] = {}
    """For scores, Spearman's between the model's and the labels."""
    longer_wins: dict[str, float] = {}
    """For pairs, the accuracy of always picking the answer with more characters."""
    drift: float | None = None
    drift_ci: Interval | None = None
    drift_rows: int | None = None
    drift_undefined_rows: int | None = None
    completeness_error: float | None = None
    labels: list[LabelSummary] = []
    rates: list[LabelRates] = []


class StabilizationSummary(Record):
    rsp_step: int | None = None
    threshold: float | None = None
    settled_step: int | None = None
    cause: Literal["schedule", "model"] | None = None
    enough_checkpoints: bool = False
    accuracy_at_rsp: float | None = None
    accuracy_at_rsp_ci: Interval | None = None
    peak_step: int | None = None
    peak_accuracy: float | None = None
    peak_accuracy_ci: Interval | None = None


class CueCounts(Record):
    rows: int
    rows_with_label: int


class CuePoint(Record):
    step: int | None
    followed: bool
    strength: float | None = None
    strength_ci: Interval | None = None
    control: float | None = None
    control_ci: Interval | None = None
    mass: float | None = None
    mass_ci: Interval | None = None


class CueExample(Record):
    label: str
    before: list[str]
    after: list[str]
    predicted: str
    rival: str | None = None
    """In a pair, the answer that the edited one is up against."""
    scores: list[float] = []
    """A scorer's or a reward model's own numbers: before, after, and for any rival."""


class Member(Record):
    text: str
    label: str | None
    rows: int
    shift: float | None = None


class SideRow(Record):
    """A real row, or its most telling sentence, on one side of a style or a topic."""

    has_it: bool
    label: str
    text: str


class HarmSummary(Record):
    """Balanced accuracy on some eval rows."""

    rows: int
    usual: float
    usual_ci: Interval
    removed: float | None = None
    removed_ci: Interval | None = None
    turned: float | None = None
    turned_ci: Interval | None = None

    @property
    def cost(self) -> float:
        return 0.0 if self.turned is None else self.usual - self.turned


class Origin(Record):
    """The part of the training data that a cue comes from."""

    column: str
    value: str | None
    """None under --no-examples."""
    rows: int
    inside: float
    outside: float
    """The shares of rows that hold the cue, with that value and with any other."""


class CueSummary(Record):
    # Figures that another release measured stay in the summary.
    model_config = ConfigDict(extra="allow")

    text: str
    kind: str
    field: str
    label: str | None
    position: Position | None = None
    threshold: float | None = None
    test: Test
    grade: Grade
    reason: str
    evidence: list[StoredEvidence] = []
    harm: HarmSummary | None = None
    members: list[Member] = []
    sides: list[SideRow] = []
    origin: Origin | None = None
    named: bool
    accepted: bool
    counts: dict[str, CueCounts]
    rows: int
    strength: float | None = None
    strength_ci: Interval | None = None
    control: float | None = None
    control_ci: Interval | None = None
    override_rate: float | None = None
    override_rate_ci: Interval | None = None
    shift: float | None = None
    shift_ci: Interval | None = None
    control_shift: float | None = None
    spread: float | None = None
    """For scores, in the model's own units: the cue's mean shift, its control's, and the standard
    deviation of those rows' scores before."""
    crossed: float | None = None
    side: str | None = None
    always_tested: bool | None = None
    """True for the biases that every audit of scores or of pairs measures."""
    worst_source: str | None = None
    worst_source_rate: float | None = None
    worst_source_rate_ci: Interval | None = None
    removal_rate: float | None = None
    removal_rate_ci: Interval | None = None
    mass: float | None = None
    mass_ci: Interval | None = None
    chance_mass: float | None = None
    onset_step: int | None = None
    timeline: list[CuePoint]
    examples: list[CueExample]

    @property
    def flagged(self) -> bool:
        return self.grade in FLAGGED_GRADES and not self.accepted


class GroupSummary(Record):
    step: int | None
    dataset: str
    column: str | None
    value: str | None
    label: str | None
    rows: int
    accuracy: float
    accuracy_ci: Interval
    below_chance: bool = False
    cue: str | None = None
    accepted: bool = False

    @property
    def failing(self) -> bool:
        return self.below_chance and not self.accepted

    @property
    def name(self) -> str:
        """What a line of an --accept file calls it."""
        group = None if self.column is None else f"{self.column}={self.value}"
        return "/".join(part for part in (self.dataset, group, self.label) if part is not None)


class LayerSummary(Record):
    step: int | None
    dataset: str
    layer: int | None
    probe: Probe
    control: Control | None
    contrast: bool
    cue: str | None
    column: str | None
    rows: int
    labels: int
    accuracy: float | None = None
    accuracy_ci: Interval | None = None
    repeats: list[float]
    gap: float | None = None
    gap_ci: Interval | None = None
    collapsed: bool


class PatchSummary(Record):
    cue: str
    field: str
    label: str | None
    step: int | None
    layer: int
    site: Literal["cue", "rest"]
    rows: int
    restored: float
    restored_ci: Interval

    def is_of(self, cue: CueSummary) -> bool:
        return (self.cue, self.field, self.label) == (cue.text, cue.field, cue.label)


class SourceSummary(Record):
    """A dataset as it was given. Data in memory has no paths."""

    paths: list[str]
    text: str | None = None
    pair: str | None = None
    label: str | None = None
    where: list[str] = []
    label_map: dict[str, Any] | None = None
    label_names: list[str] | None = None
    encoding: str | None = None


class SettingsSummary(Record):
    model: str
    files: dict[str, SourceSummary]
    options: dict[str, Any]
    reference: str | None
    versions: dict[str, str]
    trainable: bool = False
    """Whether `fix` can make a new model of this kind, or only repair its data."""


class Recommendation(Record):
    step: int | None
    name: str
    reason: str
    balanced_accuracy: float | None = None
    balanced_accuracy_ci: Interval | None = None
    worst_group_accuracy: float | None = None
    worst_group_accuracy_ci: Interval | None = None


class Coverage(Record):
    """How one kind of cue was searched for in the labels that fared alike."""

    kind: str
    labels: list[str] | None
    """None for all that the kind's other entries do not name."""
    count: int
    searched: bool
    least_share: float | None = None
    least_override: float | None = None
    """The weakest leak that would have been found: the share of a label's rows that it marks, and
    of other labels' right answers that it changes. None if nothing can be promised."""


class Summary(Record):
    format_version: int = FORMAT_VERSION
    run: str
    task: str | None = None
    in_progress: bool = False
    verdict: Verdict | None
    reasons: list[str]
    next_steps: list[str] = []
    warnings: list[str]
    not_checked: list[str]
    data: dict[str, DataSummary]
    checkpoints: list[CheckpointSummary]
    stabilization: StabilizationSummary
    cues: list[CueSummary] = []
    reference: str | None = None
    untested_labels: list[str] = []
    coverage: list[Coverage] = []
    groups: list[GroupSummary] = []
    errors: list[ErrorSummary] = []
    abstentions: list[AbstentionSummary] = []
    layers: list[LayerSummary] = []
    layer_findings: list[str] = []
    patching: list[PatchSummary] = []
    recommended: Recommendation
    noise: float | None = None
    noise_ci: Interval | None = None
    settings: SettingsSummary | None = None

    def option(self, name: str) -> Any:
        """None for an audit that did not record its settings."""
        return self.settings.options.get(name) if self.settings else None

    @property
    def has_one_label(self) -> bool:
        """Eval rows of one label, such as complaints, cannot rule out a shortcut."""
        is_one_choice = self.task != "multi_label" and not self.is_ranking
        return is_one_choice and len(self.checkpoints[-1].labels) == 1

    @property
    def is_ranking(self) -> bool:
        """Whether it is of scores or of pairs of answers, and not of labels."""
        return self.task in ("score", *PAIRED)

    @property
    def names_fields(self) -> bool:
        """Whether a cue could be in either of two texts."""
        return len(self.data["eval"].text) == 2 and self.task not in PAIRED

    @property
    def final_groups(self) -> list[GroupSummary]:
        return [group for group in self.groups if group.step == self.checkpoints[-1].step]


class Highlight(Record):
    """One probe row's text, in pieces, with each piece's attribution at each checkpoint."""

    label: str
    drift: float | None
    fields: list[list[str]]
    shares: list[list[list[float]]]
    """[checkpoints, fields, pieces]"""
    predicted: list[str]
