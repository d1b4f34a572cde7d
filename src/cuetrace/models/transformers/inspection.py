"""Find a model's logits, word embeddings and labels, or say why it cannot be audited."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from cuetrace.core.errors import InputError, first_line
from cuetrace.core.types import NUMBER_LABELS


def find_config(model: nn.Module) -> Any:
    """The Hugging Face config of a model, or of the backbone that it wraps."""
    for module in model.modules():
        if hasattr(getattr(module, "config", None), "model_type"):
            return module.config
    raise InputError(
        f"{type(model).__name__} holds no Hugging Face model. Pass a transformers classifier, "
        "or an nn.Module that wraps one and returns logits."
    )


def virtual_tokens(model: nn.Module) -> int:
    """How many a prompt or prefix adapter puts before each text."""
    for module in model.modules():
        if hasattr(type(module), "active_peft_config"):
            return int(getattr(module.active_peft_config, "num_virtual_tokens", 0))
    return 0


def is_quantised(model: nn.Module) -> bool:
    return any(getattr(module, "is_quantized", False) is True for module in model.modules())


def use_standard_attention(model: nn.Module) -> None:
    for part in (one for one in model.modules() if isinstance(one, PreTrainedModel)):
        try:
            part.set_attn_implementation("sdpa")
        except ValueError:
            part.set_attn_implementation("eager")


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
) -> tuple[nn.Module, bool, Tensor]:
    """The outermost table that `run` really calls on one row's ids, and what `run` gave.

    Between them is whether the table gets [tokens, rows], as XLNet's does.
    """
    declared = [m for m in model.modules() if hasattr(m, "get_input_embeddings")][:1]
    tables = [m for m in model.modules() if isinstance(m, nn.Embedding)]
    tables += [one.get_input_embeddings() for one in declared]  # type: ignore[operator]
    called: list[tuple[nn.Module, bool]] = []

    def note(module: nn.Module, args: tuple[Any, ...]) -> None:
        passed = args[0] if args and isinstance(args[0], Tensor) else ids[:0]
        # Longformer pads the row to a whole window first.
        if torch.equal(passed.flatten()[: ids.numel()].to(ids.device), ids.flatten()):
            # In transformers 4, BART's table of positions gets the ids too, after that of words.
            if not any(hasattr(table, "num_embeddings") for table, _ in called):
                _check_vocabulary(tokens, getattr(module, "num_embeddings", tokens), name)
            called.append((module, passed.shape == ids.T.shape))

    handles = [table.register_forward_pre_hook(note) for table in tables]
    try:
        logits = run()
    except TypeError as error:
        raise InputError(
            f"Cannot call {name} with input_ids and attention_mask: {first_line(error)}. Give its "
            "forward method those keywords, and defaults for the rest."
        ) from error
    except InputError:
        raise
    except Exception as error:
        remedy = "Check that it runs on what its tokenizer gives for one short text, in fp32."
        if is_quantised(model):
            remedy = "Its weights are quantised: audit the result of its dequantize method."
        raise InputError(f"{name} fails on a plain text: {first_line(error)}. {remedy}") from error
    finally:
        for handle in handles:
            handle.remove()
    if not called:
        raise InputError(f"{name} has no word embedding that is called on input_ids.")
    return *called[0], logits


def _check_vocabulary(tokens: int, rows: int, name: str) -> None:
    # Tables are often padded to a round size, but never to twice the vocabulary.
    if not rows / 2 < tokens <= rows:
        raise InputError(
            f"The tokenizer has {tokens:,} tokens and {name} has embeddings for {rows:,}. Use the "
            "tokenizer that the model was trained with."
        )


def says_multi_label(config: Any, width: int) -> bool | None:
    """None where the config is silent."""
    problem = getattr(config, "problem_type", None)
    return None if problem is None and width > 1 else "multi" in str(problem) and width > 1


def name_labels(config: Any, width: int, name: str, *, may_score: bool = False) -> tuple[str, ...]:
    if getattr(config, "problem_type", None) == "regression":
        if may_score and width == 1:
            return NUMBER_LABELS
        raise InputError(
            f"{name} has a regression head (problem_type is 'regression') that cuetrace cannot "
            "read in this form. Pass a function that returns one number for each text."
        )
    names = config.id2label or {}
    if len(set(names.values())) == width > 1 and sorted(names) == list(range(width)):
        return tuple(str(names[index]) for index in range(width))
    return tuple(f"LABEL_{index}" for index in range(max(width, 2)))
