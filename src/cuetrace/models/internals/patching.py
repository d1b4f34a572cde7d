"""Activation patching: copy one layer's states from a row without a cue into the row with it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cuetrace.core.types import Bools, Floats
from cuetrace.models.internals.backbone import probed_part
from cuetrace.models.model import PatchCase
from cuetrace.models.passes.batching import Batch
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.encoding import Encoded


def patched_margins(classifier: Classifier, cases: Sequence[PatchCase]) -> Floats | None:
    """[cases, layers + 1, 2]. First the margins with the cue and clean; then for each layer, the
    margins once the cue's tokens, or all others, are clean. NaN where the cue was cut off.
    """
    if (blocks := _blocks(classifier.model)) is None:
        return None
    rows = classifier.encoder.encode([case.item for case in cases])
    marks = list(map(_at_cue, rows, cases))
    clean = [_cleaned(classifier, *one) for one in zip(rows, cases, marks, strict=True)]

    def work(batch: Batch, indices: list[int]) -> list[Floats]:
        def margins(inputs: Batch) -> Floats:
            logits = classifier.forward(inputs, may_skip=False).cpu().numpy()
            scored = zip(logits, (cases[index] for index in indices), strict=True)
            return np.array([x[c.towards].max() - x[c.away_from].max() for x, c in scored])

        at_cue = torch.zeros_like(batch["input_ids"], dtype=torch.bool)
        for place, index in enumerate(indices):
            at_cue[place, : len(marks[index])] = torch.from_numpy(marks[index])
        states: list[Tensor] = []
        with ExitStack() as hooks:
            for layer in range(len(blocks) + 1):
                hooks.enter_context(_changing(blocks, layer, lambda x: _recorded(x, states)))
            plain = margins(classifier.batcher.collate([clean[index] for index in indices]))
        if len(states) != len(blocks) + 1 or any(x.shape[:2] != at_cue.shape for x in states):
            raise _UnevenLayersError
        found = [margins(batch), plain]
        for layer, clean_states in enumerate(states):
            for where in (at_cue, ~at_cue):
                with _changing(blocks, layer, _copying(clean_states, where)):
                    found.append(margins(batch))
        return list(np.array(found).T.reshape(len(indices), -1, 2))

    try:
        with torch.no_grad():
            result = np.array(classifier.batcher.map(work, rows))
    except _UnevenLayersError:
        return None
    result[[not mark.any() for mark in marks]] = np.nan
    return result


class _UnevenLayersError(Exception):
    """The layers do not each run once, on one state for each token."""


def _blocks(model: nn.Module) -> nn.ModuleList | None:
    part = probed_part(model)
    depth = getattr(part.config, "num_hidden_layers", None)
    lists = (one for one in part.modules() if isinstance(one, nn.ModuleList))
    return next((one for one in lists if len(one) == depth), None)


def _at_cue(row: Encoded, case: PatchCase) -> Bools:
    spans = np.array(case.spans).reshape(-1, 2)
    touching = (row.spans[:, :1] < spans[:, 1]) & (row.spans[:, 1:] > spans[:, 0])
    marked: Bools = touching.any(axis=1) & (row.fields == case.field)
    return marked


def _cleaned(classifier: Classifier, row: Encoded, case: PatchCase, at_cue: Bools) -> Encoded:
    filler = classifier.encoder.tokenizer.encode(f" {case.filler}", add_special_tokens=False)
    ids = np.array(row.features["input_ids"])
    ids[at_cue] = np.resize(filler, at_cue.sum())
    return replace(row, features=row.features | {"input_ids": ids.tolist()})


def _recorded(states: Tensor, into: list[Tensor]) -> Tensor:
    into.append(states.clone())
    return states


def _copying(clean: Tensor, where: Tensor) -> Any:
    return lambda states: torch.where(where[..., None].to(states.device), clean, states)


@contextmanager
def _changing(blocks: nn.ModuleList, layer: int, change: Any) -> Iterator[None]:
    """Layer 0 is what the first block is given, and each later one is what a block returns."""

    def before(_module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        if args:
            return (change(args[0]), *args[1:]), kwargs
        name = next(name for name in ("hidden_states", "x") if name in kwargs)
        return args, kwargs | {name: change(kwargs[name])}

    def after(_module: nn.Module, _args: Any, output: Any) -> Any:
        return change(output) if isinstance(output, Tensor) else (change(output[0]), *output[1:])

    if layer == 0:
        hook = blocks[0].register_forward_pre_hook(before, with_kwargs=True)
    else:
        hook = blocks[layer - 1].register_forward_hook(after)
    with hook:
        yield
