"""Find a model's logits, word embeddings and labels, or say why it cannot be audited."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from cuetrace.core.errors import InputError, first_line


def accepted_keywords(model: nn.Module) -> set[str] | None:
    parameters = inspect.signature(model.forward).parameters
    takes_any = any(p.kind is inspect.Parameter.VAR_KEYWORD for p in parameters.values())
    return None if takes_any else set(parameters)


def logits_of(output: Any, name: str) -> Tensor:
    if isinstance(output, Mapping):
        output = output.get("logits")
    elif isinstance(output, tuple | list):
        output = next((part for part in output if getattr(part, "ndim", 0) > 0), None)
    logits = getattr(output, "logits", output)
    if not isinstance(logits, Tensor) or logits.ndim > 2:
        raise InputError(
            f"{name} does not return one row of logits per text. Pass a sequence classifier; a "
            "pretrained model with no head goes in --base."
        )
    return logits


def find_embedding(
    model: nn.Module, run: Callable[[], Tensor], ids: Tensor, tokens: int, name: str
) -> tuple[nn.Module, Tensor]:
    """The outermost table that `run` really calls on the input ids, and what `run` gave."""
    declared = [m for m in model.modules() if hasattr(m, "get_input_embeddings")][:1]
    tables = [m for m in model.modules() if isinstance(m, nn.Embedding)]
    tables += [one.get_input_embeddings() for one in declared]  # type: ignore[operator]
    called: list[nn.Module] = []

    def note(module: nn.Module, args: tuple[Any, ...]) -> None:
        if args and torch.equal(args[0].flatten(), ids.flatten()):
            called.append(module)
            _check_vocabulary(tokens, getattr(module, "num_embeddings", tokens), name)

    handles = [table.register_forward_pre_hook(note) for table in tables]
    try:
        logits = run()
    except TypeError as error:
        raise InputError(
            f"Cannot call {name} with input_ids and attention_mask: {first_line(error)}. Give its "
            "forward method those keywords, and defaults for the rest."
        ) from error
    finally:
        for handle in handles:
            handle.remove()
    if not called:
        raise InputError(f"{name} has no word embedding that is called on input_ids.")
    return called[0], logits


def _check_vocabulary(tokens: int, rows: int, name: str) -> None:
    # Tables are often padded to a round size, but never to twice the vocabulary.
    if not rows / 2 < tokens <= rows:
        raise InputError(
            f"The tokenizer has {tokens:,} tokens and {name} has embeddings for {rows:,}. Use the "
            "tokenizer that the model was trained with."
        )


def name_labels(config: Any, width: int, name: str) -> tuple[str, ...]:
    problem = getattr(config, "problem_type", None)
    if problem == "regression" or (problem == "multi_label_classification" and width > 1):
        kind = "regression" if problem == "regression" else "multi-label"
        raise InputError(
            f"{name} has a {kind} head (problem_type is {problem!r}). cuetrace audits classifiers "
            "that give each text one class."
        )
    names = config.id2label or {}
    if len(set(names.values())) == width > 1 and sorted(names) == list(range(width)):
        return tuple(str(names[index]) for index in range(width))
    return tuple(f"LABEL_{index}" for index in range(max(width, 2)))
