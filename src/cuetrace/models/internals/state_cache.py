"""Hidden states, from the pass that scores or explains a row until the probes have read them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cuetrace.core.digest import digest
from cuetrace.core.progress import Advance
from cuetrace.core.settings import Pooling
from cuetrace.core.types import Floats, Input
from cuetrace.results.measurements import Measurements

if TYPE_CHECKING:
    from cuetrace.models.internals.backbone import StateCollector
    from cuetrace.models.internals.states import StateReader

_PREFIX = "states_"


@dataclass(frozen=True)
class StateCache:
    """They wait on disk, so memory stays flat over checkpoints and a Ray worker can leave them."""

    saved: Measurements
    pooling: Pooling
    model: str = "own"
    """Or the fingerprint of the base."""

    def put(self, collector: StateCollector) -> None:
        rows = {
            digest(item): {"states": states.ravel(), "shape": np.array(states.shape)}
            for item, states in collector.kept.items()
        }
        collector.kept.clear()
        if rows:
            self.saved.add_rows(self._kind, rows)

    def read(
        self, inputs: Sequence[Input], reader: Callable[[], StateReader], advance: Advance
    ) -> Floats:
        """[rows, layers, width]. The model is opened only for rows that are not here."""
        known = self.saved.rows(self._kind)
        rows = {item: known.get(digest(item)) for item in inputs}
        states = {item: row["states"].reshape(row["shape"]) for item, row in rows.items() if row}
        missing = [item for item in rows if item not in states]
        advance(len(inputs) - len(missing))
        if len(missing) == len(inputs):
            return reader().read(inputs, self.pooling, advance)
        if missing:
            states.update(zip(missing, reader().read(missing, self.pooling, advance), strict=True))
        return np.array([states[item] for item in inputs])

    @property
    def _kind(self) -> str:
        return f"{_PREFIX}{self.model}_{self.pooling}"


def clear_state_caches(saved: Measurements) -> None:
    saved.drop(_PREFIX)
