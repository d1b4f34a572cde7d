"""What training left beside the weights, and the model's own config does not hold."""

from pathlib import Path
from typing import Any

import transformers

from cuetrace.core.run import RUN_FILE
from cuetrace.models.transformers.files import ADAPTER_CONFIG, model_folder, read_json
from cuetrace.results.summary import Evidence, evidence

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


def recorded_head(folder: Path) -> dict[str, Any]:
    """`id2label` and `problem_type`, as far as a file other than the model's config has them."""
    if (folder / ADAPTER_CONFIG).is_file():
        config = config_beside_adapter(folder)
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


def config_beside_adapter(folder: Path) -> dict[str, Any]:
    """It is saved once, so it may be at the top of the run."""
    runs = [one.parent for one in (folder, folder.parent) if one.name.startswith("checkpoint-")]
    return next(filter(None, (read_json(one / "config.json") for one in (folder, *runs))), {})


def trained_pad_id(folder: Path, tokenizer: Any) -> int | None:
    """The pad token that an adapter was trained with, which its own files do not record."""
    pad_id: int | None = config_beside_adapter(folder).get("pad_token_id", tokenizer.pad_token_id)
    return pad_id


def recorded_caveats(
    folder: Path, base: str | None, loaded_as: str, *, length_is_asked: bool
) -> list[Evidence]:
    if (folder / ADAPTER_CONFIG).is_file() and base:
        plain = "quantization_config" not in read_json(model_folder(base) / "config.json")
        is_guess = plain or "problem_type" not in recorded_head(folder)
        return [evidence("adapter", plain_base=plain)] if is_guess else []
    if args := read_json(folder / _MODEL_ARGS):  # its classes run as those of transformers do
        has_windows = args.get("sliding_window") and not length_is_asked
        return [evidence("sliding_window")] if has_windows else []
    saved_as = read_json(folder / "config.json").get("architectures") or [loaded_as]
    name = saved_as[0].removeprefix("FSDP")
    return [] if name in (loaded_as, *dir(transformers)) else [evidence("own_class", name=name)]
