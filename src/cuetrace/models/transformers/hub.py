"""Fetch a hub model's files, or find them in the cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError
from huggingface_hub.utils.tqdm import (
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
)

from cuetrace.core.errors import InputError, first_line

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.codes", "*.py"]


def download_model(spec: str, has_weights: Callable[[Path], object]) -> Path:
    with _asking_for(spec) as (name, revision):
        try:
            for weights in ("*model*.safetensors", "*model*.bin"):
                wanted = [*_SMALL_FILES, weights]
                folder = Path(
                    snapshot_download(
                        name, revision=revision, allow_patterns=wanted, ignore_patterns="*/*"
                    )
                )
                if has_weights(folder):
                    break
        except Exception:
            # Offline, the hub refuses a snapshot that lacks any file, and transformers caches
            # only those that it needs.
            for config in ("config.json", "adapter_config.json"):
                cached = try_to_load_from_cache(name, config, revision=revision)
                if isinstance(cached, str) and has_weights(Path(cached).parent):
                    return Path(cached).parent
            raise
    return folder


def download_config(spec: str) -> Path:
    with _asking_for(spec) as (name, revision):
        return Path(hf_hub_download(name, "config.json", revision=revision))


@contextmanager
def _asking_for(spec: str) -> Iterator[tuple[str, str | None]]:
    name, _, revision = spec.partition("@")
    if had_bars := not are_progress_bars_disabled():
        disable_progress_bars()
    try:
        yield name, revision or None
    except GatedRepoError as error:
        raise InputError(
            f"{name} is a gated model. Accept its terms on its page on the hub, then sign in with "
            "hf auth login, or set HF_TOKEN."
        ) from error
    except Exception as error:
        raise InputError(
            f"There is no folder {spec}, and it does not download as a hub model: "
            f"{first_line(error)}. Check the path or the name, and the network. A private model "
            "needs hf auth login."
        ) from error
    finally:
        if had_bars:
            enable_progress_bars()
