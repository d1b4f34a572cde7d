"""A model and its tokenizer, checked against the model's own plain forward pass."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from cuetrace.core.errors import InputError, first_line
from cuetrace.core.progress import Advance
from cuetrace.core.settings import Pooling
from cuetrace.core.types import Floats, Input
from cuetrace.models.backbone import Keeper, overhearing, pool, probed_part
from cuetrace.models.batching import Batch, Batcher, Grouping, Result
from cuetrace.models.encoding import Encoded, Encoder, find_config
from cuetrace.models.kernels import OneDnnLinear, onednn_may_help
from cuetrace.models.skipping import Recording, SkippedWorkWasReadError, Skipping, Skips

CHECK_TEXTS: list[Input] = [
    ("it is",),
    ("it is",),
    ("the one of a kind , and not the other one that we had in mind",),
]

_FAULTS = (ValueError, TypeError, RuntimeError, AssertionError, SkippedWorkWasReadError)


class Classifier:
    def __init__(self, model: nn.Module, encoder: Encoder, name: str) -> None:
        self.model, self.encoder, self.name = model, encoder, name
        self._config = find_config(model)
        self._keywords = _accepted_keywords(model)
        self._onednn = False
        self._skips: Skips = {}
        self._audible: dict[Pooling, bool] = {}
        pad_id = getattr(self._config, "pad_token_id", None)
        device = next(model.parameters()).device
        self.batcher = Batcher.for_device(device, encoder.baseline_id if pad_id is None else pad_id)
        rows = encoder.encode(CHECK_TEXTS)
        with torch.no_grad():
            self.embedding = self._find_embedding(self.batcher.collate(rows[-1:]))
            plain = torch.cat([self._raw_logits(self.batcher.collate([row])) for row in rows])
        self.labels = self._name_labels(plain.shape[1])
        self.check_logits: Floats = _two_sided(plain).cpu().numpy()
        self._choose_fastest_faithful_way(device)

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [rows, labels]. Call it within `map`, which recovers if skipping fails."""
        with ExitStack() as modes:
            if self._onednn:
                modes.enter_context(OneDnnLinear())
            if self._skips:
                modes.enter_context(Skipping(batch["attention_mask"], self._skips))
            return _two_sided(self._raw_logits(batch))

    def map(
        self,
        work: Callable[[Batch, list[int]], Sequence[Result]],
        rows: Sequence[Encoded],
        advance: Advance | None = None,
        keeper: Keeper | None = None,
    ) -> list[Result]:
        """As `Batcher.map`. The keeper gets the states of each batch's first pass."""

        def attempt(batch: Batch, indices: list[int]) -> Sequence[Result]:
            inputs = [rows[index].source for index in indices]
            if keeper is None or keeper.wanted.isdisjoint(inputs) or not self._is_audible(keeper):
                return work(batch, indices)
            with self._overheard(keeper.pooling) as layers:
                results = work(batch, indices)
            keeper.take(inputs, layers, batch["attention_mask"])
            return results

        def guarded(batch: Batch, indices: list[int]) -> Sequence[Result]:
            try:
                return attempt(batch, indices)
            except SkippedWorkWasReadError:
                self._skips = {}
            return attempt(batch, indices)

        return self.batcher.map(guarded, rows, advance)

    def logits(
        self, inputs: Sequence[Input], advance: Advance | None = None, keeper: Keeper | None = None
    ) -> Floats:
        with torch.no_grad():
            rows = self.map(
                lambda batch, _: list(self.forward(batch).cpu().numpy()),
                self.encoder.encode(inputs),
                advance,
                keeper,
            )
        return np.array(rows, dtype=np.float32).reshape(len(inputs), len(self.labels))

    @contextmanager
    def differentiating(self, at: Tensor | None = None) -> Iterator[list[Tensor]]:
        """One pass from leaf embeddings, the real ones unless `at` is given. Yields the leaf."""
        leaves: list[Tensor] = []

        def swap(real: Tensor) -> Tensor:
            leaves.append((real if at is None else at).detach().requires_grad_())
            return leaves[0].clone()  # some models add positions in place

        with torch.enable_grad(), self._swapping_embeddings(swap):
            yield leaves

    @contextmanager
    def _swapping_embeddings(self, swap: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """Replace the word embeddings of one forward pass, leaving the real ids in place.

        Passing `inputs_embeds` instead would change positions and pooling in several families.
        """
        calls = 0

        def hook(_module: nn.Module, _args: Any, output: Tensor) -> Tensor:
            nonlocal calls
            calls += 1
            return swap(output) if calls == 1 else output  # a decoder may share the table

        with self.embedding.register_forward_hook(hook):
            yield
        if not calls:
            raise InputError(f"{self.name} ran without calling its word embeddings.")

    def _raw_logits(self, batch: Batch) -> Tensor:
        wanted = {k: v for k, v in batch.items() if self._keywords is None or k in self._keywords}
        output = self.model(**wanted)
        if isinstance(output, Mapping):
            output = output.get("logits")
        elif isinstance(output, tuple | list):
            output = next((part for part in output if getattr(part, "ndim", 0) > 0), None)
        logits = getattr(output, "logits", output)
        if not isinstance(logits, Tensor) or logits.ndim > 2:
            raise InputError(
                f"{self.name} does not return one row of logits per text. Pass a sequence "
                "classifier; a pretrained model with no head goes in --base."
            )
        if not torch.isfinite(logits).all():
            if self._skips:
                raise SkippedWorkWasReadError
            raise InputError(
                f"{self.name} gives NaN or infinite logits, so training probably diverged. Audit "
                "the checkpoints before it, named with --checkpoint."
            )
        return logits.float().reshape(len(batch["input_ids"]), -1)

    def _find_embedding(self, batch: Batch) -> nn.Module:
        """The outermost table that is really called on the input ids."""
        declared = [m for m in self.model.modules() if hasattr(m, "get_input_embeddings")][:1]
        tables = [m for m in self.model.modules() if isinstance(m, nn.Embedding)]
        tables += [model.get_input_embeddings() for model in declared]  # type: ignore[operator]
        called: list[nn.Module] = []
        tokens = len(self.encoder.tokenizer)

        def note(module: nn.Module, args: tuple[Any, ...]) -> None:
            if args and torch.equal(args[0].flatten(), batch["input_ids"].flatten()):
                called.append(module)
                self._check_vocabulary(tokens, getattr(module, "num_embeddings", tokens))

        handles = [table.register_forward_pre_hook(note) for table in tables]
        try:
            self._raw_logits(batch)
        except TypeError as error:
            raise InputError(
                f"Cannot call {self.name} with input_ids and attention_mask: {first_line(error)}. "
                "Give its forward method those keywords, and defaults for the rest."
            ) from error
        finally:
            for handle in handles:
                handle.remove()
        if not called:
            raise InputError(f"{self.name} has no word embedding that is called on input_ids.")
        return called[0]

    def _check_vocabulary(self, tokens: int, rows: int) -> None:
        # Tables are often padded to a round size, but never to twice the vocabulary.
        if not rows / 2 < tokens <= rows:
            raise InputError(
                f"The tokenizer has {tokens:,} tokens and {self.name} has embeddings for "
                f"{rows:,}. Use the tokenizer that the model was trained with."
            )

    def _name_labels(self, width: int) -> tuple[str, ...]:
        problem = getattr(self._config, "problem_type", None)
        if problem == "regression" or (problem == "multi_label_classification" and width > 1):
            kind = "regression" if problem == "regression" else "multi-label"
            raise InputError(
                f"{self.name} has a {kind} head (problem_type is {problem!r}). cuetrace audits "
                "classifiers that give each text one class."
            )
        names = self._config.id2label or {}
        if len(set(names.values())) == width > 1 and sorted(names) == list(range(width)):
            return tuple(str(names[index]) for index in range(width))
        return tuple(f"LABEL_{index}" for index in range(max(width, 2)))

    def _choose_fastest_faithful_way(self, device: torch.device) -> None:
        """Padding, the fast kernel and skipping are each kept only if they change nothing."""
        for grouping in get_args(Grouping):
            self.batcher.grouping = grouping
            if self._matches_plain_pass():
                break
        else:
            raise InputError(
                f"{self.name} gives different logits for the same text, even in eval mode. Turn "
                "off whatever is random in its forward pass."
            )
        batch = self.batcher.collate(self.encoder.encode(CHECK_TEXTS[-1:]))
        try:
            with self.differentiating(), Recording(batch["attention_mask"]) as recording:
                logit = self.forward(batch)[0, -1]
            skips, plain = recording.unread_by(logit), self._slope(batch)
        except _FAULTS:  # with no gradients, nothing shows what the head reads
            return
        self._onednn = onednn_may_help(device)
        self._onednn = self._onednn and self._matches_plain_pass(batch, plain)
        self._skips = skips
        self._skips = skips if skips and self._matches_plain_pass(batch, plain) else {}

    def _matches_plain_pass(self, batch: Batch | None = None, slope: Floats | None = None) -> bool:
        rows = self.encoder.encode(CHECK_TEXTS)
        together = {"padded": [0, 1, 2], "equal_length": [0, 1], "single": [0]}[
            self.batcher.grouping
        ]
        try:
            with torch.no_grad():
                logits = self.forward(self.batcher.collate([rows[i] for i in together]))
            same_slope = batch is None or slope is None or _close(self._slope(batch), slope)
        except _FAULTS:
            return False
        return same_slope and _close(logits.cpu().numpy(), self.check_logits[together])

    def _slope(self, batch: Batch) -> Floats:
        with self.differentiating() as leaves:
            return torch.autograd.grad(self.forward(batch)[0, -1], leaves)[0].cpu().numpy()

    @contextmanager
    def _overheard(self, pooling: Pooling) -> Iterator[list[Tensor]]:
        skips = self._skips
        self._skips = skips if set(skips.values()) == {pooling} else {}
        try:
            with overhearing(probed_part(self.model)) as layers:
                yield layers
        finally:
            self._skips = skips

    def _is_audible(self, keeper: Keeper) -> bool:
        """Whether a pass of the whole model shows the states that its backbone gives alone."""
        pooling = keeper.pooling
        if pooling not in self._audible:
            batch = self.batcher.collate(self.encoder.encode(CHECK_TEXTS[-1:]))
            try:
                with torch.no_grad():
                    with self._overheard(pooling) as heard:
                        logits = self.forward(batch).cpu().numpy()
                    own = probed_part(self.model)(**batch, output_hidden_states=True).hidden_states
                states = [pool(one, batch["attention_mask"], pooling) for one in (heard, own)]
                self._audible[pooling] = _close(*states) and _close(logits, self.check_logits[-1:])
            except (*_FAULTS, AttributeError):
                self._audible[pooling] = False
        return self._audible[pooling]


def _close(found: Floats, expected: Floats) -> bool:
    return found.shape == expected.shape and bool(
        np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max() + 1e-6
    )


def _two_sided(logits: Tensor) -> Tensor:
    """A one-logit head speaks for class 1; its negative speaks for class 0."""
    return torch.cat([-logits, logits], dim=1) if logits.shape[1] == 1 else logits


def _accepted_keywords(model: nn.Module) -> set[str] | None:
    parameters = inspect.signature(model.forward).parameters
    takes_any = any(p.kind is inspect.Parameter.VAR_KEYWORD for p in parameters.values())
    return None if takes_any else set(parameters)
