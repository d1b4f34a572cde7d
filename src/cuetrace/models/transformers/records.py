"""What training left beside the weights, and the model's own config does not hold."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import transformers
from torch import nn

from cuetrace.core.run import RUN_FILE
from cuetrace.models.transformers.files import (
    ADAPTER_CONFIG,
    model_folder,
    read_json,
    weight_shapes,
)
from cuetrace.models.transformers.inspection import find_config
from cuetrace.results.notes import Note, note

_MODEL_ARGS = "model_args.json"
"""simpletransformers' settings."""


def recorded_length(folder: Path) -> tuple[int, str] | None:
    """The length that training cut texts at, and the file that says so."""
    records = [(folder / _MODEL_ARGS, "max_seq_length")]
    if folder.name.startswith("checkpoint-"):
        records += [(folder.parent / _MODEL_ARGS, "max_seq_length")]
        records += [(folder.parent / RUN_FILE, "max_length")]
    for path, key in records:
        if isinstance(length := read_json(path).get(key), int) and length > 0:
            return length, f"from {path.name}"
    return None


def is_by_trl(folder: Path) -> bool:
    """RewardTrainer tags the model card that it writes at the top of a run."""
    cards = [
        one / "README.md"
        for one in (folder, folder.parent)[: 1 + folder.name.startswith("checkpoint-")]
    ]
    return any(card.is_file() and b"- reward-trainer" in card.read_bytes() for card in cards)


def recorded_head(folder: Path) -> dict[str, Any]:
    """`id2label` and `problem_type`, as far as a file other than the model's config has them."""
    if (folder / ADAPTER_CONFIG).is_file():
        config = _config_beside_adapter(folder)
        names = {int(at): name for at, name in (config.get("id2label") or {}).items()}
        problem = config.get("problem_type")
    else:
        args = read_json(folder / _MODEL_ARGS)
        # Its map's keys are the labels. Without one, labels are their own numbers.
        names = {at: str(name) for name, at in (args.get("labels_map") or {}).items()}
        is_multi_label = "MultiLabel" in str(args.get("model_class"))
        problem = "multi_label_classification" if is_multi_label else None
        problem = "regression" if args.get("regression") else problem
    return {key: x for key, x in (("id2label", names), ("problem_type", problem)) if x}


def _config_beside_adapter(folder: Path) -> dict[str, Any]:
    """It is saved once, so it may be at the top of the run."""
    runs = [one.parent for one in (folder, folder.parent) if one.name.startswith("checkpoint-")]
    return next(filter(None, (read_json(one / "config.json") for one in (folder, *runs))), {})


def _is_decoder_adapter(model: nn.Module, path: Path) -> bool:
    """A decoder's head, `score`, reads the last token that is not the config's pad token."""
    return (path / ADAPTER_CONFIG).is_file() and hasattr(model, "score")


def pool_as_trained(model: nn.Module, path: Path, tokenizer: Any) -> list[str]:
    """Give the base's config the adapter's pad token. Returns what that adds to a fingerprint."""
    config = find_config(model)
    pad_id = _config_beside_adapter(path).get("pad_token_id", tokenizer.pad_token_id)
    is_set = pad_id in (None, getattr(config, "pad_token_id", None))
    if is_set or not _is_decoder_adapter(model, path):
        return []
    config.pad_token_id = config.get_text_config().pad_token_id = pad_id
    return [f"pad {pad_id}"]


def pooled_token_is_unknown(model: nn.Module, path: Path, tokenizer: Any) -> bool:
    """Training may have padded with the end token, and then the head read the one before it."""
    if not _is_decoder_adapter(model, path):
        return False
    if getattr(model.config, "pad_token_id", None) is not None:
        return False
    last_id = tokenizer.encode("it")[-1]
    return last_id == tokenizer.eos_token_id and "pad_token_id" not in _config_beside_adapter(path)


def has_the_bases_names(path: Path, labels: Sequence[str]) -> bool:
    """An adapter saves its head, and no names for it."""
    if not (path / ADAPTER_CONFIG).is_file() or "id2label" in recorded_head(path):
        return False
    saves_head = any(re.search(r"\.(classif|score)", name) for name in weight_shapes(path))
    return saves_head and labels[0] != "LABEL_0"


def recorded_caveats(
    folder: Path, base: str | None, loaded_as: str, *, length_is_asked: bool
) -> list[Note]:
    if (folder / ADAPTER_CONFIG).is_file() and base:
        plain = "quantization_config" not in read_json(model_folder(base) / "config.json")
        is_guess = plain or "problem_type" not in recorded_head(folder)
        return [note("adapter", plain_base=plain)] if is_guess else []
    if args := read_json(folder / _MODEL_ARGS):  # its classes run as those of transformers do
        has_windows = args.get("sliding_window") and not length_is_asked
        return [note("sliding_window")] if has_windows else []
    saved_as = read_json(folder / "config.json").get("architectures") or [loaded_as]
    name = saved_as[0].removeprefix("FSDP")
    return [] if name in (loaded_as, *dir(transformers)) else [note("own_class", name=name)]
