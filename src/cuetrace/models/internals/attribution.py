"""Token attributions at the word-embedding output."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.settings import Explainer, Method
from cuetrace.core.types import Attributed, Bools, Floats, Input
from cuetrace.models.internals.backbone import StateCollector
from cuetrace.models.internals.quadrature import Point, adaptive, gauss_legendre
from cuetrace.models.passes.batching import Batch
from cuetrace.models.passes.checks import CHECK_TEXTS
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.encoding import Encoded

_BLIND_SHARE = 0.05
_PATH_ROWS = 64


def attribute_rows(
    classifier: Classifier,
    inputs: Sequence[Input],
    targets: Bools,
    method: Method | Explainer,
    ig_steps: int | None,
    advance: Advance | None = None,
    collector: StateCollector | None = None,
) -> list[Attributed]:
    """Explain each row's gold logit. `targets` marks its model labels, [rows, labels].

    Where several labels make up one class, their log-sum-exp stands for its logit.
    """
    encoded = classifier.encoder.encode(inputs)

    if method == "integrated_gradients":
        found = _integrate(classifier, encoded, targets, ig_steps, advance)
    else:

        def work(batch: Batch, indices: list[int]) -> list[Attributed]:
            gold = torch.tensor(targets[indices], device=classifier.batcher.device)
            outputs: Sequence[Floats | None] = [None] * len(indices)
            if callable(method):
                scores = _ask_explainer(classifier, method, batch, gold)
            else:
                logits, real, gradient = _gradient(classifier, batch, gold)
                scores = gradient.norm(dim=-1) if method == "grad_l2" else (gradient * real).sum(-1)
                outputs = list(logits.cpu().numpy())
            rows = zip((encoded[i] for i in indices), scores.cpu().numpy(), outputs, strict=True)
            return [Attributed(x[: len(r)], r.fields, r.spans, None, out) for r, x, out in rows]

        # A user's explainer may not pass the row as it is.
        found = classifier.map(work, encoded, advance, None if callable(method) else collector)
    if not all(np.isfinite(row.scores).all() for row in found):
        raise InputError(
            f"{classifier.name} gives NaN or infinite attributions. Check its weights, or try "
            "another --method."
        )
    return found


def is_blind_to_scale(classifier: Classifier) -> bool:
    """Whether gradient times input is zero but for rounding.

    It measures the effect of stretching an embedding, and some models (DeBERTa-v3, ModernBERT)
    normalise each embedding before anything else is added to it.
    """
    batch = classifier.batcher.collate(classifier.encoder.encode(CHECK_TEXTS[-1:]))
    gold = torch.arange(len(classifier.labels), device=classifier.batcher.device)[None] == 0
    _, embeddings, gradient = _gradient(classifier, batch, gold)
    by_chance = (gradient * embeddings).norm(dim=-1).sum()
    return bool((gradient * embeddings).sum(dim=-1).abs().sum() < _BLIND_SHARE * by_chance)


def _gradient(
    classifier: Classifier,
    batch: Batch,
    gold: Tensor,
    move: Callable[[Tensor], Tensor] = lambda real: real,
) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the embeddings (after `move`) and the gold gradient."""
    with classifier.differentiating(move) as leaves:
        logits = classifier.forward(batch)
        value = _gold_logit(logits, gold)
        gradient = None
        if value.requires_grad:
            (gradient,) = torch.autograd.grad(value.sum(), leaves, allow_unused=True)
    if gradient is None:
        raise InputError(
            f"No gradient reaches the embeddings of {classifier.name}: its forward pass detaches "
            "them or runs under no_grad. Freeze weights with requires_grad_(False) instead."
        )
    return logits.detach(), leaves[0].detach(), gradient


def _gold_logit(logits: Tensor, gold: Tensor) -> Tensor:
    return logits.masked_fill(~gold.to(logits.device), -torch.inf).logsumexp(dim=1)


def _integrate(
    classifier: Classifier,
    encoded: Sequence[Encoded],
    targets: Bools,
    steps: int | None,
    advance: Advance | None,
) -> list[Attributed]:
    """From a baseline of padding between the real special tokens."""
    blanks = [
        np.where(row.fields >= 0, classifier.encoder.baseline_id, row.features["input_ids"])
        for row in encoded
    ]

    def path(wanted: Sequence[tuple[int, float]]) -> list[Point]:
        def work(batch: Batch, indices: list[int]) -> list[Point]:
            rows, places = zip(*(wanted[index] for index in indices), strict=True)
            ids, gold = batch["input_ids"].clone(), torch.tensor(targets[list(rows)])
            for line, row in zip(ids, rows, strict=True):
                line[: len(blanks[row])] = torch.tensor(blanks[row])
            with torch.no_grad():
                start, end = (classifier.embedding(x) for x in (ids, batch["input_ids"]))
            point = start.lerp(end, end.new_tensor(places)[:, None, None])

            def move(real: Tensor) -> Tensor:
                beyond = real.view(len(ids), -1, end.shape[2])[:, end.shape[1] :]  # its own padding
                return torch.cat([point, beyond], dim=1).view_as(real)

            logits, _, gradient = _gradient(classifier, batch, gold.to(ids.device), move)
            gradient = gradient.view(len(ids), -1, end.shape[2])[:, : end.shape[1]]
            values = _gold_logit(logits.cpu(), gold).tolist()
            slopes = (gradient * (end - start)).sum(-1).cpu().double().numpy()
            return [(y, x[: len(blanks[r])]) for y, x, r in zip(values, slopes, rows, strict=True)]

        return classifier.map(work, [encoded[row] for row, _ in wanted])

    found = []
    for first in range(0, len(encoded), _PATH_ROWS):
        part = range(len(encoded))[first : first + _PATH_ROWS]
        totals = adaptive(path, part) if steps is None else gauss_legendre(path, part, steps)
        for row, (rise, scores) in zip((encoded[i] for i in part), totals, strict=True):
            error = float(scores.sum() - rise)
            found.append(Attributed(scores.astype(np.float32), row.fields, row.spans, error))
        if advance is not None:
            advance(len(part))
    return found


def _ask_explainer(
    classifier: Classifier, explainer: Explainer, batch: Batch, gold: Tensor
) -> Tensor:
    with torch.enable_grad():
        scores = torch.as_tensor(explainer(classifier.model, batch, gold.int().argmax(dim=1)))
    if scores.shape != batch["input_ids"].shape:
        raise InputError(
            f"The explainer returned shape {tuple(scores.shape)}. It must return one score per "
            f"token, shaped like input_ids: {tuple(batch['input_ids'].shape)}."
        )
    return scores.detach().float()
