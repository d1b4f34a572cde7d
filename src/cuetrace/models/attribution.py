"""Token attributions at the word-embedding output."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.settings import Explainer, Method
from cuetrace.core.types import Attributed, Bools, Floats, Input, Ints
from cuetrace.models.backbone import Keeper
from cuetrace.models.batching import Batch
from cuetrace.models.classifier import CHECK_TEXTS, Classifier
from cuetrace.models.quadrature import adaptive, gauss_legendre

BLIND_TO_SCALE = (
    "This model normalises each word embedding on its own, so gradient times input is zero but "
    "for rounding."
)

_BLIND_SHARE = 0.05


def attribute_rows(
    classifier: Classifier,
    inputs: Sequence[Input],
    targets: Bools,
    method: Method | Explainer,
    ig_steps: int | None,
    advance: Advance | None = None,
    keeper: Keeper | None = None,
) -> list[Attributed]:
    """Explain each row's gold logit. `targets` marks its model labels, [rows, labels].

    Where several labels make up one class, their log-sum-exp stands for its logit.
    """
    encoded = classifier.encoder.encode(inputs)

    def work(batch: Batch, indices: list[int]) -> list[Attributed]:
        gold = torch.tensor(targets[indices], device=classifier.batcher.device)
        errors: list[float] | list[None] = [None] * len(indices)
        logits: Tensor | None = None
        if callable(method):
            scores = _ask_explainer(classifier, method, batch, gold)
        elif method == "integrated_gradients":
            is_text = torch.zeros_like(batch["input_ids"], dtype=torch.bool)
            for row, index in enumerate(indices):
                is_text[row, : len(encoded[index])] = torch.tensor(encoded[index].fields >= 0)
            logits, scores, errors = _integrate(classifier, batch, gold, is_text, ig_steps)
        else:
            logits, embeddings, gradient = _gradient(classifier, batch, gold)
            scores = (
                gradient.norm(dim=-1) if method == "grad_l2" else (gradient * embeddings).sum(-1)
            )
        kept = [
            row[: len(encoded[i])] for row, i in zip(scores.cpu().numpy(), indices, strict=True)
        ]
        if not all(np.isfinite(row).all() for row in kept):
            raise InputError(
                f"{classifier.name} gives NaN or infinite attributions. Check its weights, or "
                "try another --method."
            )
        outputs = [None] * len(indices) if logits is None else list(logits.cpu().numpy())
        return [
            Attributed(row, encoded[i].fields, encoded[i].spans, error, output)
            for row, i, error, output in zip(kept, indices, errors, outputs, strict=True)
        ]

    # A user's explainer may not pass the row as it is.
    return classifier.map(work, encoded, advance, None if callable(method) else keeper)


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
    classifier: Classifier, batch: Batch, gold: Tensor, at: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the embeddings (the real ones unless `at` is given) and the gold gradient."""
    with classifier.differentiating(at) as leaves:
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
    return logits.masked_fill(~gold, -torch.inf).logsumexp(dim=1)


def _integrate(
    classifier: Classifier, batch: Batch, gold: Tensor, is_text: Tensor, steps: int | None
) -> tuple[Tensor, Tensor, list[float]]:
    """Logits, scores and completeness errors, from padding between the real special tokens."""
    logits, end, end_gradient = _gradient(classifier, batch, gold)
    with torch.no_grad():
        blank = batch["input_ids"].masked_fill(is_text, classifier.encoder.baseline_id)
        span = end - classifier.embedding(blank).reshape(end.shape)

    def path(rows: Ints, places: Floats) -> tuple[Floats, Floats]:
        at = torch.tensor(rows, device=end.device)
        if (places == 1).all():
            found, gradient = logits[at], end_gradient[at]
        else:
            short = end.new_tensor(1 - places)[:, None, None] * span[at]
            part = {name: values[at] for name, values in batch.items()}
            found, _, gradient = _gradient(classifier, part, gold[at], end[at] - short)
        slopes = (gradient * span[at]).sum(-1).cpu().numpy()
        return _gold_logit(found, gold[at]).cpu().numpy(), slopes

    rows = np.arange(len(gold))
    scores, rise = adaptive(path, rows) if steps is None else gauss_legendre(path, rows, steps)
    return logits, torch.tensor(scores).float(), (scores.sum(axis=1) - rise).tolist()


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
