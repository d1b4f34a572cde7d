"""One model's outputs: from the audit folder if they are there, else from the model."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from cuetrace.core.digest import digest
from cuetrace.core.progress import Advance
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Attributed, Bools, Floats, Input
from cuetrace.models.attribution import attribute_rows
from cuetrace.models.classifier import Classifier
from cuetrace.models.encoding import Encoder
from cuetrace.store.measurements import Measurements, Row

_ROWS_PER_FILE = 1024


def attribution_cost(settings: AuditSettings) -> int:
    """Roughly how many forward passes one row's attribution is worth."""
    return 2 * (settings.ig_steps + 2 if settings.method == "integrated_gradients" else 1)


class Measurer:
    def __init__(
        self, saved: Measurements, encoder: Encoder, load: Callable[[], Classifier]
    ) -> None:
        self.saved, self.encoder, self._load = saved, encoder, load
        self._advance: Advance = lambda _: None
        # Nothing says whether a user's function is the same one as last time.
        self._this_call = uuid.uuid4().hex

    @cached_property
    def classifier(self) -> Classifier:
        """Loaded only once something is missing."""
        return self._load()

    @contextmanager
    def advancing(self, advance: Advance) -> Iterator[None]:
        """Report progress, in forward passes of one row."""
        before, self._advance = self._advance, advance
        try:
            yield
        finally:
            self._advance = before

    def logits(self, inputs: Sequence[Input]) -> Floats:
        prepared = self.encoder.prepare(inputs)

        def measure(rows: list[int], advance: Advance) -> list[Row]:
            logits = self.classifier.logits([prepared[row] for row in rows], advance)
            return [{"logits": row} for row in logits]

        found = self._rows("logits", [digest(item) for item in prepared], measure, cost=1)
        return np.array([row["logits"] for row in found])

    def attributions(
        self, inputs: Sequence[Input], targets: Bools, settings: AuditSettings
    ) -> list[Attributed]:
        prepared, method = self.encoder.prepare(inputs), settings.method
        variant = {"integrated_gradients": settings.ig_steps, "custom": self._this_call}
        keys = [
            digest(item, target.tolist(), variant.get(settings.method_name))
            for item, target in zip(prepared, targets, strict=True)
        ]

        def measure(rows: list[int], advance: Advance) -> list[Row]:
            chosen = [prepared[row] for row in rows]
            results = attribute_rows(
                self.classifier, chosen, targets[rows], method, settings.ig_steps, advance
            )
            return [_to_row(result) for result in results]

        found = self._rows(settings.method_name, keys, measure, attribution_cost(settings))
        return [_from_row(row) for row in found]

    def _rows(
        self,
        kind: str,
        keys: list[str],
        measure: Callable[[list[int], Advance], list[Row]],
        cost: int,
    ) -> list[Row]:
        known = self.saved.rows(kind)
        missing = list({key: row for row, key in enumerate(keys) if key not in known}.values())
        # Fixed chunks give a resumed audit the very batches that an unbroken one would have had.
        for start in range(0, len(missing), _ROWS_PER_FILE):
            rows = missing[start : start + _ROWS_PER_FILE]
            results = measure(rows, lambda done: self._advance(done * cost))
            self.saved.add_rows(kind, {keys[r]: x for r, x in zip(rows, results, strict=True)})
        self._advance((len(keys) - len(missing)) * cost)
        return [known[key] for key in keys]


def _to_row(result: Attributed) -> Row:
    error = [] if result.completeness_error is None else [result.completeness_error]
    return {
        "scores": result.scores,
        "fields": result.fields,
        "spans": result.spans.ravel(),
        "completeness_error": np.array(error, dtype=np.float64),
    }


def _from_row(row: Row) -> Attributed:
    error = next(iter(row["completeness_error"].tolist()), None)
    return Attributed(row["scores"], row["fields"], row["spans"].reshape(-1, 2), error)
