"""A model and its tokenizer, checked against the model's own plain forward pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.settings import Pooling
from cuetrace.core.types import Floats, Input
from cuetrace.models.internals.backbone import (
    StateCollector,
    all_layers,
    capturing_states,
    noting_inputs,
    pool,
    probed_part,
)
from cuetrace.models.passes.batching import Batch, Batcher, Grouping, Result
from cuetrace.models.passes.checks import CHECK_TEXTS, FAULTS, Check, and_narrower
from cuetrace.models.passes.kernels import LinearMode, OneDnnLinear, agrees, onednn_may_help
from cuetrace.models.passes.memory import is_out_of_memory
from cuetrace.models.passes.skipping import Recording, SkippedWorkWasReadError, Skipping, Skips
from cuetrace.models.transformers.encoding import Encoded, Encoder
from cuetrace.models.transformers.inspection import (
    find_config,
    find_embedding,
    name_labels,
    use_standard_attention,
)
from cuetrace.models.transformers.loading import quiet_transformers
from cuetrace.models.transformers.plain_pass import PlainPass
from cuetrace.results.notes import Note, note

_NO_SKIPS = Skips({})


class Classifier:
    def __init__(self, model: nn.Module, encoder: Encoder, name: str) -> None:
        self.model, self.encoder, self.name = model, encoder, name
        config, self.plain = find_config(model), PlainPass(model, name)
        self.kernel: LinearMode | None = None
        """Stands in for the linear layers' own product."""
        self._onednn = False
        self._skips = _NO_SKIPS
        self._dropped: set[str] = set()
        self._shares_states: dict[Pooling, bool] = {}
        pad_id = getattr(config, "pad_token_id", None)
        device = next(model.parameters()).device
        self.device = str(device)
        self.batcher = Batcher.for_device(device, encoder.baseline_id if pad_id is None else pad_id)
        rows = encoder.encode(CHECK_TEXTS)
        with torch.no_grad(), quiet_transformers(), noting_inputs(model) as passed:
            long = self._first_pass(self.batcher.collate(rows[-1:]))
            self.plain.check_for_swaps(self.batcher.collate(rows[:1]))
        self.added_inputs = sorted(passed - rows[-1].features.keys())
        """What the model gives its backbone beyond the tokenizer's output."""
        self._check = Check(rows, self._one_pass, _two_sided(long).cpu().numpy())
        self.labels = name_labels(config, long.shape[1], name, may_score=True)
        self.one_logit = long.shape[1] == 1
        self.check_logits: Floats = self._check.alone[1:]
        self._choose_fast_paths(device)

    def caveats(self) -> list[Note]:
        paths = {path: path in self._dropped for path in ("padding", "skipping", "onednn")}
        return [note("slow_path", **paths)] if self._dropped else []

    def forward(self, batch: Batch, *, may_skip: bool = True) -> Tensor:
        """Logits, [rows, labels]. With `may_skip`, call it within `map`, which can recover."""
        with ExitStack() as modes:
            if self.kernel or self._onednn:
                modes.enter_context(self.kernel or OneDnnLinear())
            if self._skips.reads and may_skip:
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
            is_wanted = collector and not collector.wanted.isdisjoint(inputs)
            if not (collector and is_wanted and self._can_capture_states(collector)):
                return work(batch, indices)
            with self._captured(batch, collector.pooling) as layers:
                results = work(batch, indices)
            if layers:
                collector.take(inputs, layers, batch["attention_mask"])
            return results

        def guarded(batch: Batch, indices: list[int]) -> Sequence[Result]:
            try:
                return attempt(batch, indices)
            except FAULTS as error:
                # The batcher deals with a lack of memory, and with BART's ValueError.
                is_for_batcher = isinstance(error, ValueError) or is_out_of_memory(error)
                if is_for_batcher or not self._skips.reads:
                    raise
                self._skips = _NO_SKIPS
                self._dropped.add("skipping")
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

    def layer_states(self, batch: Batch) -> Sequence[Tensor]:
        """The backbone is run alone, unless the model hands it inputs of its own making."""
        part, inputs = probed_part(self.model), self._for_backbone(batch)
        if self.added_inputs:
            with capturing_states(part, inputs) as layers:
                self.plain(batch)
            if layers:
                return layers
        with self.plain.keeping_layers():
            return all_layers(part, inputs)

    def _for_backbone(self, batch: Batch) -> Batch:
        """Less what the model never passes on, as segment ids in some wrappers."""
        kept = {"input_ids", "attention_mask", *(self.plain.keywords or batch)}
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
            turned = (0, int(self._tokens_first))
            leaves.append(move(real.detach().transpose(*turned).contiguous()).requires_grad_())
            return leaves[0].transpose(*turned).clone()  # some models add positions in place

        with torch.enable_grad(), self.embedding.register_forward_hook(swap):
            yield leaves
        if not leaves:
            raise InputError(f"{self.name} ran without calling its word embeddings.")

    def _first_pass(self, batch: Batch) -> Tensor:
        def find() -> Tensor:
            ids, tokens = batch["input_ids"], len(self.encoder.tokenizer)
            self.embedding, self._tokens_first, logits = find_embedding(
                self.model, lambda: self._raw_logits(batch), ids, tokens, self.name
            )
            return logits

        try:
            return find()
        except InputError as error:
            if "flash" not in str(error.__cause__).lower():
                raise
        use_standard_attention(self.model)  # flash attention has no fp32 kernel
        return find()

    def _one_pass(self, rows: Sequence[Encoded]) -> Floats:
        with torch.no_grad():
            return self.forward(self.batcher.collate(rows)).cpu().numpy()

    def _raw_logits(self, batch: Batch) -> Tensor:
        logits = self.plain(batch)
        if not torch.isfinite(logits).all():
            if self._skips.reads:
                raise SkippedWorkWasReadError
            raise InputError(
                f"{self.name} gives NaN or infinite logits, so training probably diverged. Audit "
                "the checkpoints before it, named with --checkpoint."
            )
        return logits

    def _choose_fast_paths(self, device: torch.device) -> None:
        """Padding, the fast kernel and skipping are each kept only if they change nothing."""
        if (grouping := self._check.widest_grouping(self._one_pass)) is None:
            raise InputError(
                f"{self.name} gives different logits for the same text, even in eval mode. Turn "
                "off whatever is random in its forward pass."
            )
        if self.plain.swaps_layers:  # its layers depend on the batch's length
            self.batcher.grouping = "single" if grouping == "single" else "equal_length"
            self._dropped.add("padding")
            return
        self.batcher.grouping = grouping
        if grouping != "padded":
            self._dropped.add("padding")
        widest: Grouping = "padded" if grouping == "padded" else "single"
        batch = self.batcher.collate(self._check.rows(widest)[-3:])
        try:
            with self.differentiating() as leaves, Recording(batch["attention_mask"]) as recording:
                logits = self.forward(batch)
                value = logits[:, -1].sum()
            reads, slope = recording.reads(value, leaves[0])
        except FAULTS:  # with no gradients, nothing shows what the head reads
            return
        plain = [logits.detach().cpu().numpy(), slope.cpu().numpy()]

        def is_faithful() -> bool:
            others = (one for one in and_narrower(grouping) if one != widest)
            return self._reproduces(plain, batch) and all(
                self._check.passes(self._one_pass, one) for one in others
            )

        self._onednn = onednn_may_help(device)
        if self._onednn and not self._reproduces(plain, batch):
            self._onednn = False
            self._dropped.add("onednn")
        for skips in (Skips(reads, stay_packed=True), Skips(reads)) if reads else ():
            self._skips = skips
            if is_faithful():
                if "unpadded" in reads.values():
                    self.batcher.widen(self.model)
                return
        self._skips = _NO_SKIPS
        if reads:
            self._dropped.add("skipping")

    def _reproduces(self, plain: Sequence[Floats], batch: Batch) -> bool:
        """Whether a pass now gives those logits and that gradient."""
        try:
            with self.differentiating() as leaves:
                logits = self.forward(batch)
                found = [logits.detach(), *torch.autograd.grad(logits[:, -1].sum(), leaves)]
        except FAULTS:
            return False
        return all(agrees(x.cpu().numpy(), y) for x, y in zip(found, plain, strict=True))

    @contextmanager
    def _captured(self, batch: Batch, pooling: Pooling) -> Iterator[list[Tensor]]:
        skips = self._skips
        self._skips = skips.only(pooling, "unpadded")
        try:
            with capturing_states(probed_part(self.model), self._for_backbone(batch)) as layers:
                yield layers
        finally:
            self._skips = skips

    def _can_capture_states(self, collector: StateCollector) -> bool:
        """Whether a fast pass of the whole model shows the same states as `layer_states`."""
        pooling = collector.pooling
        if pooling not in self._shares_states:
            batch = self.batcher.collate(self._check.rows(self.batcher.grouping))
            try:
                with torch.no_grad():
                    with self._captured(batch, pooling) as captured:
                        logits = self.forward(batch).cpu().numpy()
                    alone = self.layer_states(batch)
                states = [pool(one, batch["attention_mask"], pooling) for one in (captured, alone)]
                is_same = self._check.passes(lambda _: logits, self.batcher.grouping)
                self._shares_states[pooling] = agrees(*states) and is_same
            except (*FAULTS, AttributeError):
                self._shares_states[pooling] = False
        return self._shares_states[pooling]


def _two_sided(logits: Tensor) -> Tensor:
    """A one-logit head speaks for class 1; its negative speaks for class 0."""
    return torch.cat([-logits, logits], dim=1) if logits.shape[1] == 1 else logits
