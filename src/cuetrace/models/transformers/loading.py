"""Load exactly what was trained, or refuse."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.modeling_utils import load_state_dict
from transformers.utils import logging as hf_logging

from cuetrace.core.errors import InputError, first_line, listed, needs_extra
from cuetrace.models.passes.memory import must_fit
from cuetrace.models.transformers.files import (
    ADAPTER_CONFIG,
    model_folder,
    read_json,
    weight_files,
    weight_shapes,
)
from cuetrace.models.transformers.records import recorded_head

_VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_COMPILED_PREFIX = "_orig_mod."
# Left from pretraining, buffers that older releases saved, and a loss function's class weights.
_NO_PART_OF_ANSWERS = re.compile(
    r"(^|\.)(pooler\.dense|cls\.(predictions|seq_relationship)|lm_head|lm_predictions)\."
    r"|(position_ids|token_type_ids|inv_freq|masked_bias|attn\.bias|attention\.bias)$"
    r"|loss|criterion|(class|pos)_weight"
)
_PASS_THE_MODULE = (
    "If it has a class of your own, load it with that class and pass the module to cuetrace.audit "
    "with tokenizer=, or to the command as FILE.py:NAME with --tokenizer."
)


class NoHeadError(InputError):
    """The model can give hidden states, and no answers."""


def pick_device(name: str | None) -> torch.device:
    if name is None or name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).add(1).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {name!r} cannot be used here: {first_line(error)}. Leave --device out, "
            "or give cpu, cuda, cuda:N or mps."
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence loading reports. What they warn of is checked here, and is an error."""
    level, bars = hf_logging.get_verbosity(), hf_logging.is_progress_bar_enabled()
    hf_logging.set_verbosity_error()
    hf_logging.disable_progress_bar()
    try:
        yield
    finally:
        hf_logging.set_verbosity(level)
        if bars:
            hf_logging.enable_progress_bar()


def load_tokenizer(places: Sequence[str | Path | None], *, trust_remote_code: bool = False) -> Any:
    """The first tokenizer among the places. With no files, AutoTokenizer would invent one."""
    looked = list(dict.fromkeys(place for place in places if place is not None))
    for folder in map(model_folder, looked):
        if any(any(folder.glob(pattern)) for pattern in _VOCABULARY_FILES):
            try:
                with quiet_transformers():
                    return AutoTokenizer.from_pretrained(
                        folder, trust_remote_code=trust_remote_code
                    )
            except Exception as error:
                remedy = _remedy(error) or "Save it there again with tokenizer.save_pretrained."
                raise InputError(
                    f"Cannot load the tokenizer in {folder}: {first_line(error)}. {remedy}"
                ) from error
    raise InputError(
        f"There is no tokenizer in {' or '.join(map(str, looked))}. Name the pretrained model "
        "with --base, or save the tokenizer into the run folder with tokenizer.save_pretrained."
    )


def _remedy(error: Exception) -> str | None:
    if "trust_remote_code" in str(error):
        return "It has code of its own; pass --trust-remote-code if you trust it."
    return "Install the library that it needs." if isinstance(error, ImportError) else None


def load_pretrained(
    auto: Any, folder: Path, trust_remote_code: bool, **options: Any
) -> tuple[Any, set[str], set[str]]:
    """The model in fp32, the weights that its files lack, and the saved ones that it leaves out."""
    is_compiled = any(name.startswith(_COMPILED_PREFIX) for name in weight_shapes(folder))
    quantised = read_json(folder / "config.json").get("quantization_config")
    try:
        # New weights are drawn at random, which must not move a training loop's random state.
        with (
            must_fit(folder, "this machine"),
            quiet_transformers(),
            torch.random.fork_rng(devices=[]),
            _uncompiled(folder) if is_compiled else nullcontext(folder) as source,
        ):
            model, report = auto.from_pretrained(
                source,
                dtype=torch.float32,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                trust_remote_code=trust_remote_code,
                **options,
            )
            if quantised:  # the same values, in layers that gradients pass through in fp32
                model = model.dequantize().float()
    except InputError:
        raise
    except Exception as error:
        remedy = _remedy(error) or (
            "Check that it is a text model which this version of transformers can load."
        )
        if quantised:
            method = quantised.get("quant_method", "bitsandbytes")
            remedy = (
                f"Its weights are quantised with {method}, and must be unpacked to be measured. "
                "Install that library, or pass the model from before it was quantised."
            )
        raise InputError(f"Cannot load {folder}: {first_line(error)}. {remedy}") from error
    # transformers 4 gives names alone, and 5 adds the shapes.
    mismatched = (key if isinstance(key, str) else key[0] for key in report["mismatched_keys"])
    return model, {*report["missing_keys"], *mismatched}, set(report["unexpected_keys"])


@contextmanager
def _uncompiled(folder: Path) -> Iterator[str]:
    """A copy with plain names. transformers 4 applies a key_mapping too late for these."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        for file in (folder / "config.json", *folder.glob("*.py")):
            shutil.copy(file, copy)
        weights = {
            name.removeprefix(_COMPILED_PREFIX): weight.clone().contiguous()
            for file in weight_files(folder)
            for name, weight in load_state_dict(str(file)).items()
        }
        save_file(weights, Path(copy, "model.safetensors"), {"format": "pt"})
        yield copy


def load_classifier(
    folder: Path, *, base: str | None = None, trust_remote_code: bool = False
) -> nn.Module:
    model: Any
    if (folder / ADAPTER_CONFIG).is_file():
        model, random, unused = _load_adapter(folder, base, trust_remote_code)
    else:
        auto = AutoModelForSequenceClassification
        model, random, unused = load_pretrained(auto, folder, trust_remote_code)
    if random:
        raise NoHeadError(
            f"{folder} has no trained weights for {listed(sorted(random), 4)}, so its "
            "classification head would be randomly initialised. Pass a fine-tuned classifier "
            "(a pretrained model goes in --base, or is probed with --only layers); for an adapter, "
            f"list those modules in modules_to_save when training. {_PASS_THE_MODULE}"
        )
    if unused := {name for name in unused if not _NO_PART_OF_ANSWERS.search(name)}:
        raise InputError(
            f"{folder} has trained weights that transformers' own classifier would leave out "
            f"({listed(sorted(unused), 4)}), so its answers would not be the trained model's. "
            f"{_PASS_THE_MODULE}"
        )
    head = recorded_head(folder)
    if len(head.get("id2label", ())) != model.config.num_labels:
        head.pop("id2label", None)
    model.config.update(head)
    classifier: nn.Module = model.eval().requires_grad_(False)
    return classifier


def load_backbone(folder: Path, *, trust_remote_code: bool = False) -> nn.Module:
    """A model for hidden states only, so a missing pooler does no harm."""
    model, random, _ = load_pretrained(AutoModel, folder, trust_remote_code)
    if random := {name for name in random if "pooler" not in name}:
        raise InputError(
            f"{folder} has no weights for {listed(sorted(random), 4)}. Give --base the "
            "pretrained model that the run started from."
        )
    backbone: nn.Module = model.get_encoder() if model.config.is_encoder_decoder else model
    return backbone.eval().requires_grad_(False)


def _load_adapter(folder: Path, base: str | None, trust: bool) -> tuple[Any, set[str], set[str]]:
    with needs_extra("peft", f"Loading the adapter in {folder}"):
        from peft import PeftModel
    base = base or read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path")
    if not base:
        raise InputError(f"The adapter in {folder} does not name its base model. Pass --base.")
    saved = {
        name.removeprefix("base_model.model.").replace(".base_layer", ""): shape
        for name, shape in weight_shapes(folder).items()
    }
    whole = {
        name: shape for name, shape in saved.items() if len(shape) == 2 and "lora_" not in name
    }
    heads = [s[0] for n, s in whole.items() if n.startswith(("classif", "score"))]
    # Only the saved head knows the number of classes.
    options = {"num_labels": min(heads)} if heads else {}
    model, random, _ = load_pretrained(
        AutoModelForSequenceClassification, model_folder(base), trust, **options
    )
    table = model.get_input_embeddings().weight
    for name, weight in model.named_parameters():
        if weight is table and name in whole and whole[name] != tuple(table.shape):
            model.resize_token_embeddings(whole[name][0], mean_resizing=False)
            break
    try:
        with quiet_transformers(), torch.random.fork_rng(devices=[]):
            adapted = PeftModel.from_pretrained(model, folder, torch_device="cpu")
            # Only a second load reports the weights that found no place.
            report = adapted.load_adapter(folder, adapted.active_adapter, torch_device="cpu")
    except Exception as error:
        raise InputError(
            f"The adapter in {folder} does not fit {base}: {first_line(error)}. Give --base the "
            "model that it was trained on."
        ) from error
    return adapted.float(), random - set(saved), set(report.unexpected_keys)
