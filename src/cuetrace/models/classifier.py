"""A model and its tokenizer, checked against the model's own plain forward pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.settings import Pooling
from cuetrace.core.types import Floats, Input
from cuetrace.models.backbone import StateCollector, all_layers, overhearing, pool, probed_part
from cuetrace.models.batching import Batch, Batcher, Grouping, Result
from cuetrace.models.encoding import Encoded, Encoder, find_config
from cuetrace.models.inspection import accepted_keywords, find_embedding, logits_of, name_labels
from cuetrace.models.kernels import OneDnnLinear, agrees, onednn_may_help
from cuetrace.models.skipping import Recording, SkippedWorkWasReadError, Skipping, Skips

CHECK_TEXTS: list[Input] = [
    ("it is",),
    ("it is",),
    ("the one of a kind , and not the other one that we had in mind",),
]

_NO_SKIPS = Skips({})
_FAULTS = (ValueError, TypeError, RuntimeError, AssertionError, SkippedWorkWasReadError)


class Classifier:
    def __init__(self, model: nn.Module, encoder: Encoder, name: str) -> None:
        self.model, self.encoder, self.name = model, encoder, name
        config = find_config(model)
        self._keywords = accepted_keywords(model)
        self._onednn = False
        self._skips = _NO_SKIPS
        self._audible: dict[Pooling, bool] = {}
        pad_id = getattr(config, "pad_token_id", None)
        device = next(model.parameters()).device
        self.device = str(device)
        self.batcher = Batcher.for_device(device, encoder.baseline_id if pad_id is None else pad_id)
        rows = encoder.encode(CHECK_TEXTS)
        batch, tokens = self.batcher.collate(rows[-1:]), len(encoder.tokenizer)
        with torch.no_grad():
            self.embedding, long = find_embedding(
                model, lambda: self._raw_logits(batch), batch["input_ids"], tokens, name
            )
            short = self._raw_logits(self.batcher.collate(rows[:1]))
        plain = torch.cat([short, short, long])
        self.labels = name_labels(config, plain.shape[1], name)
        self.check_logits: Floats = _two_sided(plain).cpu().numpy()
        self._choose_fastest_faithful_way(device)

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [rows, labels]. Call it within `map`, which recovers if skipping fails."""
        with ExitStack() as modes:
            if self._onednn:
                modes.enter_context(OneDnnLinear())
            if self._skips.reads:
                modes.enter_context(Skipping(batch["attention_mask"], self._skips))
            return _two_sided(self._raw_logits(batch))

    def map(
        self,
        work: Callable[[Batch, list[int]], Sequence[Result]],
        rows: Sequence[Encoded],
        advance: Advance | None = None,
        collector: StateCollector | None = None,
    ) -> list[Result]:
        """As `Batcher.map`. The collector gets the states of each batch's first pass."""

        def attempt(batch: Batch, indices: list[int]) -> Sequence[Result]:
            inputs = [rows[index].source for index in indices]
            if (
                collector is None
                or collector.wanted.isdisjoint(inputs)
                or not self._is_audible(collector)
            ):
                return work(batch, indices)
            with self._overheard(batch, collector.pooling) as layers:
                results = work(batch, indices)
            if layers:
                collector.take(inputs, layers, batch["attention_mask"])
            return results

        def guarded(batch: Batch, indices: list[int]) -> Sequence[Result]:
            try:
                return attempt(batch, indices)
            except SkippedWorkWasReadError:
                self._skips = _NO_SKIPS
            return attempt(batch, indices)

        return self.batcher.map(guarded, rows, advance)

    def logits(
        self,
        inputs: Sequence[Input],
        advance: Advance | None = None,
        collector: StateCollector | None = None,
    ) -> Floats:
        with torch.no_grad():
            rows = self.map(
                lambda batch, _: list(self.forward(batch).cpu().numpy()),
                self.encoder.encode(inputs),
                advance,
                collector,
            )
        return np.array(rows, dtype=np.float32).reshape(len(inputs), len(self.labels))

    def for_backbone(self, batch: Batch) -> Batch:
        """Less what the model never passes on, as segment ids in some wrappers."""
        kept = {"input_ids", "attention_mask", *(self._keywords or batch)}
        return {name: values for name, values in batch.items() if name in kept}

    @contextmanager
    def differentiating(
        self, move: Callable[[Tensor], Tensor] = lambda real: real
    ) -> Iterator[list[Tensor]]:
        """One pass from leaf embeddings, which `move` may change. Yields the leaf.

        The real ids stay: `inputs_embeds` would change positions and pooling in several families.
        """
        leaves: list[Tensor] = []

        def swap(_module: nn.Module, _args: Any, real: Tensor) -> Tensor:
            if leaves:  # a decoder may share the table
                return real
            leaves.append(move(real.detach()).requires_grad_())
            return leaves[0].clone()  # some models add positions in place

        with torch.enable_grad(), self.embedding.register_forward_hook(swap):
            yield leaves
        if not leaves:
            raise InputError(f"{self.name} ran without calling its word embeddings.")

    def _raw_logits(self, batch: Batch) -> Tensor:
        wanted = {k: v for k, v in batch.items() if self._keywords is None or k in self._keywords}
        logits = logits_of(self.model(**wanted), self.name)
        if not torch.isfinite(logits).all():
            if self._skips.reads:
                raise SkippedWorkWasReadError
            raise InputError(
                f"{self.name} gives NaN or infinite logits, so training probably diverged. Audit "
                "the checkpoints before it, named with --checkpoint."
            )
        return logits.float().reshape(len(batch["input_ids"]), -1)

    def _choose_fastest_faithful_way(self, device: torch.device) -> None:
        """Padding, the fast kernel and skipping are each kept only if they change nothing."""
        rows = self.encoder.encode(CHECK_TEXTS)
        self.batcher.grouping = self._widest_grouping(rows)
        batch = self.batcher.collate(rows if self.batcher.grouping == "padded" else rows[-1:])
        try:
            with self.differentiating() as leaves, Recording(batch["attention_mask"]) as recording:
                logits = self.forward(batch)
                value = logits[:, -1].sum()
            reads, slope = recording.reads(value, leaves[0])
        except _FAULTS:  # with no gradients, nothing shows what the head reads
            return
        plain = [logits.detach().cpu().numpy(), slope.cpu().numpy()]
        self._onednn = onednn_may_help(device)
        self._onednn = self._onednn and self._gives(plain, batch)
        for skips in (Skips(reads, stay_packed=True), Skips(reads)) if reads else ():
            self._skips = skips
            if self._gives(plain, batch):
                if "unpadded" in reads.values():
                    self.batcher.widen(self.model)
                return
        self._skips = _NO_SKIPS

    def _widest_grouping(self, rows: Sequence[Encoded]) -> Grouping:
        trials: dict[Grouping, int] = {"padded": 3, "equal_length": 2, "single": 1}
        for grouping, count in trials.items():
            with suppress(*_FAULTS), torch.no_grad():
                logits = self.forward(self.batcher.collate(rows[:count])).cpu().numpy()
                if agrees(logits, self.check_logits[:count]):
                    return grouping
        raise InputError(
            f"{self.name} gives different logits for the same text, even in eval mode. Turn off "
            "whatever is random in its forward pass."
        )

    def _gives(self, plain: Sequence[Floats], batch: Batch) -> bool:
        """Whether a pass now gives those logits and that gradient."""
        try:
            with self.differentiating() as leaves:
                logits = self.forward(batch)
                found = [logits.detach(), *torch.autograd.grad(logits[:, -1].sum(), leaves)]
        except (*_FAULTS, IndexError):
            return False
        return all(agrees(x.cpu().numpy(), own) for x, own in zip(found, plain, strict=True))

    @contextmanager
    def _overheard(self, batch: Batch, pooling: Pooling) -> Iterator[list[Tensor]]:
        skips = self._skips
        self._skips = skips.only(pooling, "unpadded")
        try:
            with overhearing(probed_part(self.model), self.for_backbone(batch)) as layers:
                yield layers
        finally:
            self._skips = skips

    def _is_audible(self, collector: StateCollector) -> bool:
        """Whether a pass of the whole model shows the states that its backbone gives alone."""
        pooling = collector.pooling
        if pooling not in self._audible:
            batch = self.batcher.collate(self.encoder.encode(CHECK_TEXTS[-1:]))
            try:
                with torch.no_grad():
                    with self._overheard(batch, pooling) as heard:
                        logits = self.forward(batch).cpu().numpy()
                    own = all_layers(probed_part(self.model), self.for_backbone(batch))
                states = [pool(one, batch["attention_mask"], pooling) for one in (heard, own)]
                self._audible[pooling] = agrees(*states) and agrees(logits, self.check_logits[-1:])
            except (*_FAULTS, AttributeError):
                self._audible[pooling] = False
        return self._audible[pooling]


def _two_sided(logits: Tensor) -> Tensor:
    """A one-logit head speaks for class 1; its negative speaks for class 0."""
    return torch.cat([-logits, logits], dim=1) if logits.shape[1] == 1 else logits
