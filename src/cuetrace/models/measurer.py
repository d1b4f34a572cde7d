"""One model's outputs: from the audit folder if they are there, else from the model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cuetrace.core.digest import digest
from cuetrace.core.progress import Advance, printable
from cuetrace.core.run import Checkpoint
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Attributed, Bools, Floats, Input
from cuetrace.models.answers import Abstention, AnswerError
from cuetrace.models.budget import CallBudget
from cuetrace.models.internals.quadrature import USUAL_STEPS
from cuetrace.models.internals.state_cache import StateCache
from cuetrace.models.model import Model
from cuetrace.models.preparing import Preparer
from cuetrace.results.measurements import Measurements, Row

if TYPE_CHECKING:
    from cuetrace.models.internals.backbone import StateCollector

SAMPLE = "sample"
"""A few of the inputs that a model which may vary has answered."""

_ABSTENTIONS = "logits_missing"  # named so that it is dropped with them
_SAMPLE_INPUTS = 64


@dataclass(frozen=True)
class Request:
    """Rows to put through a model: for attributions if they have targets, else for logits."""

    inputs: list[Input]
    targets: Bools | None = None
    is_rough: bool = False

    def part(self, rows: slice) -> Request:
        targets = None if self.targets is None else self.targets[rows]
        return Request(self.inputs[rows], targets, self.is_rough)

    def run(
        self,
        model: Model,
        settings: AuditSettings,
        advance: Advance | None = None,
        collector: StateCollector | None = None,
    ) -> list[Row]:
        if self.is_rough:
            return [{"logits": row} for row in model.rough_logits(self.inputs, advance)]
        if self.targets is None:
            return [{"logits": row} for row in model.logits(self.inputs, advance, collector)]
        results = model.explain(self.inputs, self.targets, settings, advance, collector)
        return [_to_row(result) for result in results]


Share = Callable[[Request, Callable[[Request], list[Row]]], list[Row]]
"""Gets a request done, given the means to do any part of it in this process."""


def alone(request: Request, do: Callable[[Request], list[Row]]) -> list[Row]:
    return do(request)


def attribution_cost(settings: AuditSettings) -> int:
    """Roughly how many forward passes one row's attribution is worth."""
    if settings.method != "integrated_gradients":
        return 2
    return 2 * (USUAL_STEPS if settings.ig_steps is None else settings.ig_steps + 2)


class Measurer:
    def __init__(
        self,
        checkpoint: Checkpoint,
        saved: Measurements,
        encoder: Preparer,
        load: Callable[[Checkpoint], Model],
        audit_id: str,
        share: Share = alone,
        budget: CallBudget | None = None,
    ) -> None:
        self.saved, self.budget = saved, budget or CallBudget()
        self.encoder, self._load, self._share = encoder, load, share
        self.checkpoint, self._audit_id = checkpoint, audit_id
        self._advance: Advance = lambda _: None
        self._expected: tuple[dict[Input, Bools], AuditSettings] = ({}, AuditSettings())
        self._keys: dict[Input, str] = {}
        self.collector: StateCollector | None = None
        """Names the rows whose states are kept for the probes, as they pass."""

    @cached_property
    def model(self) -> Model:
        """Loaded only once something is missing."""
        return self._load(self.checkpoint)

    def release(self, load: Callable[[Checkpoint], Model]) -> None:
        """Let go of the weights, and keep the answers."""
        vars(self).pop("model", None)
        self._load = load

    @contextmanager
    def advancing(self, advance: Advance) -> Iterator[None]:
        """Report progress, in forward passes of one row."""
        before, self._advance = self._advance, advance
        try:
            yield
        finally:
            self._advance = before

    def will_explain(
        self, inputs: Sequence[Input], targets: Bools, settings: AuditSettings
    ) -> None:
        """If these rows' logits are asked for first, explain them in the same pass."""
        if settings.method in ("grad_x_input", "grad_l2"):  # the others take many passes anyway
            self._expected = self._expected[0] | dict(zip(inputs, targets, strict=True)), settings

    def logits(self, inputs: Sequence[Input]) -> Floats:
        """As the model gives them, before any threshold or choice of one label."""
        expected, settings = self._expected
        if early := {item: expected.pop(item) for item in inputs if item in expected}:
            with self.advancing(lambda _: None):
                self.attributions([*early], np.array([*early.values()]), settings)
        request = Request(self.encoder.prepare(inputs))
        found = self._rows("logits", self._keys_of(request.inputs), request, settings)
        return np.array([row["logits"] for row in found])

    def rough_logits(self, inputs: Sequence[Input]) -> Floats:
        """In low precision. They are saved apart, so that no figure is ever taken from them."""
        request = Request(self.encoder.prepare(inputs), is_rough=True)
        found = self._rows("rough", self._keys_of(request.inputs), request, AuditSettings())
        return np.array([row["logits"] for row in found])

    def attributions(
        self, inputs: Sequence[Input], targets: Bools, settings: AuditSettings
    ) -> list[Attributed]:
        request = Request(self.encoder.prepare(inputs), targets)
        # Nothing says whether a user's function is the same one as in an earlier audit.
        variant = {"integrated_gradients": settings.ig_steps, "custom": self._audit_id}
        keys = [
            digest(item, target.tolist(), variant.get(settings.method_name))
            for item, target in zip(request.inputs, targets, strict=True)
        ]
        return [_from_row(row) for row in self._rows(settings.method_name, keys, request, settings)]

    def _keys_of(self, inputs: Sequence[Input]) -> list[str]:
        self._keys |= {item: digest(item) for item in inputs if item not in self._keys}
        return [self._keys[item] for item in inputs]

    def _rows(
        self, kind: str, keys: list[str], request: Request, settings: AuditSettings
    ) -> list[Row]:
        known = self.saved.rows(kind)
        cost = 1 if request.targets is None else attribution_cost(settings)
        self.budget.take((self.checkpoint.name, key) for key in keys)
        missing = list({key: row for row, key in enumerate(keys) if key not in known}.values())

        def do(part: Request) -> list[Row]:
            return part.run(
                self.model, settings, lambda done: self._advance(done * cost), self.collector
            )

        # On a CPU, fixed chunks give a resumed audit the very batches of an unbroken one.
        at_once = self._rows_at_once if missing else 1
        for start in range(0, len(missing), at_once):
            rows = missing[start : start + at_once]
            targets = None if request.targets is None else request.targets[rows]
            chunk = Request([request.inputs[row] for row in rows], targets, request.is_rough)
            try:
                results = self._share(chunk, do)
            except AnswerError as error:
                self._keep_logits([*error.kept], [{"logits": x} for x in error.kept.values()])
                raise
            self._keep_sample(chunk.inputs)
            self._keep_abstentions(chunk.inputs)
            if self.collector is not None:
                StateCache(self.saved, self.collector.pooling).put(self.collector)
            if request.targets is not None:
                self._keep_logits(chunk.inputs, results)
            self.saved.add_rows(kind, {keys[r]: x for r, x in zip(rows, results, strict=True)})
        self._advance((len(keys) - len(missing)) * cost)
        return [known[key] for key in keys]

    @property
    def _rows_at_once(self) -> int:
        """Where ranks share the work, this one's model is fetched only inside that exchange."""
        return self.model.rows_at_once if self._share is alone else Model.rows_at_once

    def _keep_sample(self, inputs: Sequence[Input]) -> None:
        if self._share is alone and self.model.may_vary:
            sample = [*(self.saved.result(SAMPLE, "") or []), *inputs[:: 1 + len(inputs) // 3]]
            self.saved.add_result(SAMPLE, "", sorted(sample, key=digest)[:_SAMPLE_INPUTS])

    def _keep_abstentions(self, inputs: Sequence[Input]) -> None:
        found = self.model.abstentions if self._share is alone else {}
        if why := {digest(x): astuple(found[x]) for x in inputs if x in found}:
            spelt = {key: {"why": np.array([*map(printable, x)])} for key, x in why.items()}
            self.saved.add_rows(_ABSTENTIONS, spelt)

    def abstentions(self, inputs: Sequence[Input] | None = None) -> list[Abstention | None]:
        """Why each has no answer, if it has none. By default, of all that it has been asked."""
        asked = self.asked if inputs is None else self.encoder.prepare(inputs)
        saved = self.saved.rows(_ABSTENTIONS)
        return [Abstention(*saved[k]["why"]) if k in saved else None for k in self._keys_of(asked)]

    @property
    def asked(self) -> list[Input]:
        """The inputs that it has answered, as the model got them."""
        known = self.saved.rows("logits")
        return [item for item, key in self._keys.items() if key in known]

    def _keep_logits(self, inputs: Sequence[Input], results: Sequence[Row]) -> None:
        """The pass that explains a row has scored it too."""
        known, keys = self.saved.rows("logits"), self._keys_of(inputs)
        logits = {key: row.pop("logits") for key, row in zip(keys, results, strict=True)}
        if new := {k: {"logits": v} for k, v in logits.items() if v is not None and k not in known}:
            self.saved.add_rows("logits", new)


def _to_row(result: Attributed) -> Row:
    error = [] if result.completeness_error is None else [result.completeness_error]
    return {
        "logits": result.logits,
        "scores": result.scores,
        "fields": result.fields,
        "spans": result.spans.ravel(),
        "completeness_error": np.array(error, dtype=np.float64),
    }


def _from_row(row: Row) -> Attributed:
    error = next(iter(row["completeness_error"].tolist()), None)
    return Attributed(row["scores"], row["fields"], row["spans"].reshape(-1, 2), error)
