"""A model's files: where they are, whether they are whole, and their fingerprint."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from cuetrace.core.digest import digest_files
from cuetrace.core.errors import InputError, first_line
from cuetrace.models.transformers.hub import download_config, download_model

ADAPTER_CONFIG = "adapter_config.json"

_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?(@[\w./-]+)?")
_PICKLES = (".ckpt", ".pt", ".pth")
_WEIGHT_PATTERNS = (
    "adapter_model.safetensors",
    "adapter_model.bin",
    "model*.safetensors",
    "pytorch_model*.bin",
)


@cache
def _download(name: str) -> Path:
    """Asked of the hub once, so that one audit sees one revision."""
    return download_model(name, weight_files)


def is_hub_id(spec: str | Path) -> bool:
    """Whether it is NAME or NAME@REVISION, and no path on this machine."""
    path = Path(spec).expanduser()
    is_local = path.exists() or (path.parent.name and path.parent.is_dir())
    return not is_local and bool(_HUB_ID.fullmatch(str(spec)))


def model_folder(spec: str | Path) -> Path:
    """The folder that a path or a hub id stands for."""
    path = Path(spec).expanduser()
    if path.is_dir():
        return path
    if path.exists():
        refuse_pickle(path)
        raise InputError(f"{spec} is a file. Pass the folder that holds the model or the run.")
    if not is_hub_id(spec):
        raise InputError(f"There is no folder {spec}. Check the path.")
    return _download(str(spec))


def refuse_pickle(path: Path) -> None:
    if path.suffix in (".pkl", ".pickle", ".joblib"):
        raise InputError(
            f"{path} is a pickle, which can run any code, so cuetrace never opens one. Load it in "
            "a Python file of your own, as `model = joblib.load(...)`, and audit FILE.py:model."
        )
    if path.suffix in _PICKLES:
        how = "YourModule.load_from_checkpoint" if path.suffix == ".ckpt" else "torch.load"
        raise InputError(
            f"{path} is a Lightning or PyTorch checkpoint, which only your own code can rebuild. "
            f"Load it with {how}, then pass the module to cuetrace.audit(model, tokenizer=..., "
            "eval_data=...), or write the transformers classifier in it to a folder with "
            "save_pretrained."
        )


def model_config(spec: str | Path) -> dict[str, Any]:
    """A model's config, without downloading its weights."""
    if Path(spec).is_dir():
        weight_shapes(Path(spec))
        return read_json(Path(spec) / "config.json")
    return read_json(download_config(str(spec)))


def weight_files(folder: Path) -> list[Path]:
    found = (sorted(folder.glob(pattern)) for pattern in _WEIGHT_PATTERNS)
    return next((files for files in found if files), [])


def read_json(path: Path) -> dict[str, Any]:
    """The object in a JSON file, or an empty one if there is no file."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {first_line(error)}. Restore the file, or move its checkpoint "
            "out of the run."
        ) from error
    return content if isinstance(content, dict) else {}


def weight_shapes(folder: Path) -> dict[str, tuple[int, ...]]:
    """Each saved tensor's shape, from the headers alone. Refuses files that are not whole."""
    remedy = "Restore it, move it out of the run, or name the good checkpoints with --checkpoint."
    files = weight_files(folder)
    if not files:
        raise InputError(f"{folder} has no weights file; it may be half written. {remedy}")
    if not (folder / "config.json").is_file() and not (folder / ADAPTER_CONFIG).is_file():
        raise InputError(
            f"{folder} has no config.json. If the model is your own nn.Module, load it and pass "
            f"it to cuetrace.audit in Python. If it is half written: {remedy}"
        )
    index = "model.safetensors" if files[0].suffix == ".safetensors" else "pytorch_model.bin"
    shards = read_json(folder / f"{index}.index.json").get("weight_map", {}).values()
    if lost := sorted(name for name in shards if not (folder / name).is_file()):
        raise InputError(f"{folder} lacks its shard {lost[0]}. {remedy}")
    shapes: dict[str, tuple[int, ...]] = {}
    for path in files:
        try:
            shapes |= _shapes_in(path)
        except (SafetensorError, OSError, RuntimeError, EOFError) as error:
            raise InputError(
                f"{path} is cut off or damaged ({first_line(error)}). {remedy}"
            ) from error
    return shapes


def has_head(folder: Path) -> bool:
    return any(name.startswith(("classif", "score")) for name in weight_shapes(folder))


def _shapes_in(path: Path) -> dict[str, tuple[int, ...]]:
    if path.suffix == ".bin":
        import pickle

        import torch

        try:
            tensors = torch.load(path, map_location="meta", weights_only=True)
        except pickle.UnpicklingError as error:
            raise RuntimeError("it holds something other than tensors") from error
        return {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    with safe_open(path, "np") as file:
        return {name: tuple(file.get_slice(name).get_shape()) for name in list(file.keys())}


def weights_fingerprint(folder: Path) -> str:
    """Covers everything in the folder that decides the model's output."""
    described = [folder / "config.json", folder / ADAPTER_CONFIG, *folder.glob("modeling*.py")]
    return digest_files([*weight_files(folder), *(path for path in described if path.is_file())])
