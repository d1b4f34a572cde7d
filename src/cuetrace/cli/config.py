"""An audit's flags, from --config or from [tool.cuetrace] in pyproject.toml."""

import re
import tomllib
from pathlib import Path
from typing import Any

import typer

from cuetrace.core.errors import InputError, did_you_mean

_PATHS = (
    "run",
    "checkpoint",
    "eval",
    "train",
    "challenge",
    "out",
    "accept",
    "terms",
    "base",
    "tokenizer",
    "reference",
)


def load_config(context: typer.Context, given: Path | None) -> Path | None:
    """Make the file's values the flags' defaults, so that a flag overrides them."""
    path = given or Path("pyproject.toml")
    if given is not None and not path.is_file():
        raise InputError(f"There is no file {path}. --config takes a TOML file of settings.")
    table = _settings_in(path) if path.is_file() else {}
    flags = {one.opts[0].lstrip("-").replace("-", "_"): one for one in context.command.params}
    flags = {key: one for key, one in flags.items() if key != "config"}
    names, defaults = {one.name: key for key, one in flags.items()}, dict[Any, object]()
    for spelt, value in table.items():
        key = spelt.replace("-", "_")
        if key not in flags and key not in names:
            raise InputError(
                f"{path} has the unknown key "
                f"{spelt!r}.{did_you_mean(key, [*flags, *map(str, names)])} The keys are the flags "
                "of cuetrace audit, without their dashes."
            )
        own = key if key in flags else names[key]
        flag = flags[own]
        if isinstance(value, bool) != getattr(flag, "is_flag", False):
            wanted = "a text, a number or a list" if isinstance(value, bool) else "true or false"
            raise InputError(f"{path}: {spelt} cannot be {value!r}. Give it {wanted}.")
        if isinstance(value, bool):
            defaults[flag.name] = value != (own == f"no_{key}")
            continue
        values = [_beside(path, own, one) if own in _PATHS else one for one in _as_typed(value)]
        if values[1:] and not flag.multiple and own not in ("only", "classes"):
            raise InputError(f"{path}: {spelt} takes one value, and has {len(values)}.")
        is_joined = not flag.multiple or own == "label_names"
        defaults[flag.name] = (
            ([",".join(values)] if flag.multiple else ",".join(values)) if is_joined else values
        )
    context.default_map = defaults
    return path if table else None


def _settings_in(path: Path) -> dict[str, Any]:
    from cuetrace.data.formats.encoding import decode, read_bytes

    try:
        whole = tomllib.loads(decode(read_bytes(path), str(path), None).text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}. Mend that line.") from None
    tools = whole.get("tool")
    if path.name == "pyproject.toml" or isinstance(tools, dict):
        whole = tools.get("cuetrace", {}) if isinstance(tools, dict) else {}
    if not isinstance(whole, dict):
        raise InputError(f"{path}: tool.cuetrace must be a table of settings.")
    return whole


def _as_typed(value: Any) -> list[str]:
    """A table is a list of NAME=VALUE, as --challenge and --label-map take them."""
    if isinstance(value, dict):
        return [f"{name}={one}" for name, own in value.items() for one in _as_typed(own)]
    return [str(one) for one in (value if isinstance(value, list) else [value])]


def _beside(file: Path, key: str, value: str) -> str:
    """A path is from the file's folder. What is not there may be a hub id or a list's name."""
    name, equals, rest = value.partition("=") if key == "challenge" else ("", "", "")
    path = rest if equals else value
    is_module = key == "run" and re.fullmatch(r"[\w.]+(?<!\.py):[\w.]+", path)
    if is_module or (key, path) == ("reference", "none"):
        return value
    start = file.parent / Path(re.split(r"[:*?]", path)[0]).expanduser()
    is_there = start.is_file() if key == "terms" else start.exists()
    if key == "out" or is_there or re.search(r"[*?]", path):
        path = str(file.parent / Path(path).expanduser())
    return f"{name}={path}" if equals else path
