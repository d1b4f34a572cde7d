"""What is fixed before any checkpoint is measured."""

from dataclasses import dataclass, replace

from cuetrace.core.digest import rng_for
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Ints
from cuetrace.cues.policy import Policy
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.sampling import stratified
from cuetrace.explain.attribution import ExplainedRows
from cuetrace.explain.layers.probing import LayerProbes
from cuetrace.models.model import Ability
from cuetrace.models.preparing import Preparer
from cuetrace.models.target import AuditTarget
from cuetrace.tasks.question import Question
from cuetrace.tasks.task import Task

_LEAST_DRIFT_ROWS, _DRIFT_ROWS_A_LABEL = 100, 20
_SMALL_EVAL_ROWS = 500


@dataclass(frozen=True)
class Setup:
    """Ray is sent it, so it holds no model."""

    task: Task
    policy: Policy
    abilities: frozenset[Ability]
    probe_pool: Ints
    probe_rows: Ints
    """The eval rows whose attributions are compared between checkpoints, out of that pool."""
    layers: LayerProbes | None
    is_one_model: bool = False
    stops_early: bool = False
    """Whether earlier checkpoints may be spared rows. A live audit cannot go back for more."""

    @classmethod
    def of(cls, task: Task, policy: Policy, target: AuditTarget, *, live: bool) -> "Setup":
        settings, layers = policy.settings, None
        can_probe = "hidden states" in target.abilities and task.looks_inside
        if can_probe and "layers" in settings.only and not settings.unlabelled:
            layers = LayerProbes.of(task.questions[0], settings, target, live=live)
        # No seed reaches these, so runs that differ in seed are probed on the same rows.
        labels = task.gold_labels(EVAL, as_in_file=True)
        rows = stratified(labels, settings.most_drift_rows, rng_for("probe set"))
        is_one_model = not live and len(target.run.checkpoints) == 1
        stops_early = not (live or is_one_model or settings.exact)
        setup = cls(task, policy, target.abilities, rows, rows, layers, is_one_model, stops_early)
        # A few rows of a multi-label task would leave its rare labels with none.
        if not setup.samples_rows or settings.drift_rows or len(task.questions) > 1:
            return setup
        labels_need = _DRIFT_ROWS_A_LABEL * len(task.label_shares())
        return setup.with_probe_rows(max(_LEAST_DRIFT_ROWS, labels_need))

    def with_probe_rows(self, size: int) -> "Setup":
        """More rows always include the fewer."""
        classes = self.task.questions[0].evaluation.rows.classes[self.probe_pool]
        rows = self.probe_pool[stratified(classes, size, rng_for("salience"))]
        return replace(self, probe_rows=rows)

    @property
    def settings(self) -> AuditSettings:
        return self.policy.settings

    @property
    def samples_rows(self) -> bool:
        """A small eval set is cheap, and its intervals are wide enough as they are."""
        return self.stops_early and len(self.task.datasets[EVAL].rows) > _SMALL_EVAL_ROWS

    @property
    def has_head(self) -> bool:
        return "answers" in self.abilities

    @property
    def measures_drift(self) -> bool:
        return {"answers", "gradients"} <= self.abilities and "drift" in self.settings.only

    @property
    def explains_probe_set(self) -> bool:
        """One model has no drift. The error of integrated gradients is still taken over the set."""
        is_needed = not self.is_one_model or self.settings.method == "integrated_gradients"
        return self.measures_drift and is_needed

    @property
    def attributes_to_cues(self) -> bool:
        return {"answers", "gradients"} <= self.abilities and self.task.looks_inside

    @property
    def explains_errors(self) -> bool:
        return "cues" in self.settings.only and self.task.shape == "classes"

    @property
    def probe(self) -> ExplainedRows:
        inputs = self.task.datasets[EVAL].rows.take(self.probe_rows).inputs
        return ExplainedRows(inputs, self.task.explained_outputs(self.probe_rows), self.settings)

    def search_data(self, question: Question, encoder: Preparer) -> SearchData:
        training = question.datasets.get(TRAIN)
        return SearchData(
            question.evaluation.whole.fields,
            question.evaluation.rows,
            training.rows if training else None,
            encoder.make_room,
            self.settings.seed,
            question.classes.names,
            accepts=self.policy.accepts,
            max_override=self.settings.max_override,
            other_labels=question.other_labels,
            moved=question.moved,
            shape=question.shape,
        )

    def without_training_rows(self) -> "Setup":
        questions = tuple(replace(one, datasets=one.scored) for one in self.task.questions)
        layers = self.layers and replace(self.layers, question=questions[0])
        return replace(self, task=replace(self.task, questions=questions), layers=layers)
