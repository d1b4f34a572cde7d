"""How many tokens a model can read, and how many training gave it."""

from typing import Any, NamedTuple

from torch import nn

from cuetrace.core.errors import InputError
from cuetrace.models.transformers.inspection import find_config, virtual_tokens

_FALLBACK_LENGTH = 512
NO_LIMIT = 10**7
_USUAL_LENGTHS = (16, 32, 64, 128, 256, 512, 1024, 2048)


class Length(NamedTuple):
    tokens: int
    origin: str = "as asked"
    rivals: tuple[int, ...] | None = None
    """If it is a guess, the other lengths that training is likely to have used."""


def _stated_limit(model: nn.Module) -> int:
    stated = getattr(find_config(model), "max_position_embeddings", None) or 0
    return stated if stated > 0 else NO_LIMIT  # XLNet's is -1


def hard_limit(model: nn.Module) -> int:
    """Only a learned table of positions sets one. RoBERTa's starts after the padding id."""
    tables = [
        m.num_embeddings - (0 if m.padding_idx is None else m.padding_idx + 1)
        for name, m in model.named_modules()
        if isinstance(m, nn.Embedding) and ("position" in name or name.endswith("wpe"))
    ]
    return min(_stated_limit(model), *tables) - virtual_tokens(model) if tables else NO_LIMIT


def saved_truncation(tokenizer: Any) -> dict[str, Any]:
    """That of its last call in the process that saved it, which need not have been training's."""
    return getattr(getattr(tokenizer, "backend_tokenizer", None), "truncation", None) or {}


def choose_max_length(
    model: nn.Module, tokenizer: Any, asked: int | None, recorded: tuple[int, str] | None = None
) -> Length:
    return _choose(_stated_limit(model), hard_limit(model), tokenizer, asked, recorded)


def length_from_files(config: dict[str, Any], tokenizer: Any, asked: int | None) -> Length:
    """For a model whose layers cannot be seen."""
    stated = config.get("max_position_embeddings") or NO_LIMIT
    return _choose(min(stated, tokenizer.model_max_length), NO_LIMIT, tokenizer, asked, None)


def _choose(
    stated: int, hard: int, tokenizer: Any, asked: int | None, recorded: tuple[int, str] | None
) -> Length:
    if asked is not None:
        if asked > hard:
            raise InputError(
                f"--max-length {asked} is over this model's limit. Use {hard} or less."
            )
        return Length(asked)
    if recorded is not None:
        return Length(min(recorded[0], hard), recorded[1])
    if saved := saved_truncation(tokenizer):
        tokens, origin = min(saved["max_length"], hard), "saved with the tokenizer"
    else:
        limit = min(hard, stated, getattr(tokenizer, "model_max_length", NO_LIMIT))
        tokens, origin = int(limit) if limit < NO_LIMIT else _FALLBACK_LENGTH, "the model's limit"
    rivals = {min(usual, hard, stated) for usual in _USUAL_LENGTHS} - {tokens}
    return Length(tokens, origin, tuple(sorted(rivals)))
