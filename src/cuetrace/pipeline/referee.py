"""Set the model beside the cue-blind reference, or recall how that came out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from pydantic import TypeAdapter

from cuetrace.core.cue import Cue
from cuetrace.core.digest import digest
from cuetrace.core.progress import Reporter
from cuetrace.core.types import Floats, Labelled
from cuetrace.cues.evidence import Comparison, compare
from cuetrace.cues.reference import Features, fit_reference, reference_pool, siblings
from cuetrace.cues.scene import Scene
from cuetrace.cues.trials import Trial
from cuetrace.pipeline.measurer import Measurer
from cuetrace.pipeline.plan import Plan, class_scores
from cuetrace.pipeline.shelf import Shelf
from cuetrace.pipeline.subject import Subject

_COMPARISON = TypeAdapter[Comparison | None](Comparison | None)


@dataclass
class Referee:
    """The base is loaded only if need be."""

    plan: Plan
    scene: Scene
    subject: Subject
    measurer: Measurer

    def compare_all(
        self, trials: Sequence[Trial], reporter: Reporter
    ) -> dict[Cue, Comparison | None]:
        trials = [trial for trial in trials if trial.cue.test == "edit"]
        if self.subject.base is None or not trials:
            return {}
        comparisons = {}
        with reporter.bar("Asking the cue-blind reference", len(trials)) as advance:
            key = self._key(trials)
            saved = self.measurer.saved.result("reference", key)
            for index, trial in enumerate(trials):
                comparisons[trial.cue] = (
                    _COMPARISON.validate_python(saved[index])
                    if saved
                    else self._compare(trial, trials)
                )
                advance(1)
        if not saved:
            dumped = [_COMPARISON.dump_python(one, mode="json") for one in comparisons.values()]
            self.measurer.saved.add_result("reference", key, dumped)
        return comparisons

    def _key(self, trials: Sequence[Trial]) -> str:
        rows = [self._pool, self.scene.evaluation]
        return digest(
            self.subject.base_fingerprint(),
            [(asdict(t.cue), self.measurer.encoder.prepare(t.inputs)) for t in trials],
            [(self.measurer.encoder.prepare(part.inputs), part.classes.tolist()) for part in rows],
            [data.whole.fingerprint for data in self.plan.datasets.values()],
            self.plan.classes.of_model,
            self.scene.seed,
        )

    def _compare(self, trial: Trial, followed: Sequence[Trial]) -> Comparison | None:
        others = siblings(trial.cue, [other.cue for other in followed], self.scene)
        reference = fit_reference(
            trial.cue, others, self._pool, self._features, len(self.plan.classes.names)
        )
        if reference is None:
            return None
        predict = class_scores(self.measurer, self.plan.classes)
        return compare(trial, self.scene, predict, reference)

    @cached_property
    def _pool(self) -> Labelled:
        return reference_pool(self.scene)

    @cached_property
    def _features(self) -> Features:
        reader, keeper = self.subject.base_reader(), self.measurer.keeper
        if keeper is None:
            return Features(reader.embed)
        shelf = Shelf(self.measurer.saved, keeper.pooling, self.subject.base_fingerprint())

        def embed(texts: Sequence[str]) -> Floats:
            vectors = reader.embed(texts, keeper)
            shelf.put(keeper)
            return vectors

        return Features(embed)
