"""Set the model beside the cue-blind reference, or recall how that came out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import TypeAdapter

from cuetrace.analyses.analysis import Context
from cuetrace.analyses.plan import Plan, class_scores
from cuetrace.core.digest import digest
from cuetrace.core.types import Floats, Labelled
from cuetrace.cues.evidence import Moves, compare
from cuetrace.cues.kind import Cue
from cuetrace.cues.reference import Features, fit_reference, reference_pool, siblings
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.trials import Trial
from cuetrace.models.adapters.pretrained import base_fingerprint, base_reader
from cuetrace.models.measurer import Measurer
from cuetrace.models.state_cache import StateCache

_COMPARISON = TypeAdapter[Moves | None](Moves | None)


@dataclass
class ReferenceTest:
    """The base is loaded only if need be."""

    plan: Plan
    search: SearchData
    context: Context
    measurer: Measurer

    def compare_all(self, trials: Sequence[Trial]) -> dict[Cue, Moves | None]:
        trials = [trial for trial in trials if trial.cue.test == "edit"]
        if self.context.subject.base is None or not trials:
            return {}
        comparisons = {}
        with self.context.reporter.bar("Asking the cue-blind reference", len(trials)) as advance:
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
        rows = [self._pool, self.search.evaluation]
        return digest(
            base_fingerprint(str(self.context.subject.base)),
            [(t.cue.stored(), self.measurer.encoder.prepare(t.inputs)) for t in trials],
            [(self.measurer.encoder.prepare(part.inputs), part.classes.tolist()) for part in rows],
            [data.whole.fingerprint for data in self.plan.datasets.values()],
            self.plan.classes.of_model,
            self.search.seed,
        )

    def _compare(self, trial: Trial, followed: Sequence[Trial]) -> Moves | None:
        others = siblings(trial.cue, [other.cue for other in followed], self.search)
        reference = fit_reference(
            trial.cue, others, self._pool, self._features, len(self.plan.classes.names)
        )
        if reference is None:
            return None
        predict = class_scores(self.measurer, self.plan.classes)
        return compare(trial, self.search, predict, reference)

    @cached_property
    def _pool(self) -> Labelled:
        return reference_pool(self.search)

    @cached_property
    def _features(self) -> Features:
        subject = self.context.subject
        reader = base_reader(str(subject.base), subject.last, subject.options)
        collector = self.measurer.collector
        if collector is None:
            return Features(reader.embed)
        state_cache = StateCache(
            self.measurer.saved, collector.pooling, base_fingerprint(str(self.context.subject.base))
        )

        def embed(texts: Sequence[str]) -> Floats:
            vectors = reader.embed(texts, collector)
            state_cache.put(collector)
            return vectors

        return Features(embed)
