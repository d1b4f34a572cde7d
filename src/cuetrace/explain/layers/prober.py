"""Probe one model at a time, so that memory stays flat."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from cuetrace.core.digest import digest
from cuetrace.core.progress import Advance
from cuetrace.core.settings import AuditSettings, Pooling
from cuetrace.explain.layers.fitting import fit_bag_of_words, fit_base_layer, fit_layer
from cuetrace.explain.layers.probe_tasks import ProbeTask
from cuetrace.explain.layers.scoring import score
from cuetrace.models.internals.state_cache import StateCache
from cuetrace.results.measurements import Measurements
from cuetrace.results.summary import LayerSummary
from cuetrace.tasks.question import Question

if TYPE_CHECKING:
    from cuetrace.models.internals.states import StateReader


@dataclass(frozen=True)
class Prober:
    tasks: Sequence[ProbeTask]
    settings: AuditSettings
    pooling: Pooling

    @property
    def work(self) -> int:
        """What probing one model advances a progress bar by: reading, and then fitting."""
        return 2 * sum(len(task.inputs) for task in self.tasks)

    def bags_of_words(self, question: Question, step: int | None) -> list[LayerSummary]:
        scores = []
        for task in self.tasks:
            rows = question.datasets[task.dataset].rows.take(task.rows).inputs
            texts = rows if task.is_contrast else task.sides[0]
            scores += [score(task, fitted, step) for fitted in fit_bag_of_words(task, texts)]
        return scores

    def probe(
        self,
        saved: Measurements,
        open_reader: Callable[[], StateReader],
        step: int | None,
        advance: Advance,
        *,
        controls: bool = False,
        base: str | None = None,
    ) -> list[LayerSummary]:
        """`base` is the fingerprint of the base model, when that is what the reader reads."""
        states_on_disk = StateCache(saved, self.pooling, base or "own")
        variant = base or f"controls={controls}"
        fit = fit_base_layer if base else partial(fit_layer, controls=controls)
        reader, published = cache(open_reader), self.settings.protocol == "published"
        scores = []
        for task in self.tasks:
            key, rows = digest(task.fingerprint, self.pooling, published, variant), len(task.inputs)
            if (fitted := saved.result("layers", key)) is None:
                states, fitted = states_on_disk.read(task.inputs, reader, advance), []
                for layer in range(states.shape[1]):
                    fitted += fit(task, layer, states[:, layer], published=published)
                    advance(rows / states.shape[1])
                saved.add_result("layers", key, fitted)
                del states
            else:
                advance(2 * rows)
            scores += [score(task, one, step) for one in fitted]
        return scores
