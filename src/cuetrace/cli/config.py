"""An audit's flags, from --config or from [tool.cuetrace] in pyproject.toml."""

import re
import tomllib
from pathlib import Path
from typing import Any

import typer
from pydantic import ConfigDict, StrictBool, TypeAdapter, ValidationError

from cuetrace.core.errors import InputError, did_you_mean
from cuetrace.core.options import OneOrMany
from cuetrace.core.urls import is_url

_PATHS = {
    *("run", "checkpoint", "base", "tokenizer", "reference"),
    *("eval", "train", "challenge", "out", "accept", "terms", "prompt"),
}
_COMMA_LISTS = ("only", "classes")

# Values become the strings of a command line, so each flag checks its own type.
_AS_TEXT = ConfigDict(coerce_numbers_to_str=True)
_SWITCH = TypeAdapter(StrictBool), "Give it true or false"
_ONE = TypeAdapter(str, config=_AS_TEXT), "It takes one value, a text or a number"
_MANY = (
    TypeAdapter[Any](dict[str, OneOrMany[str]] | OneOrMany[str], config=_AS_TEXT),
    "Give it a text, a number or a list of them",
)


def load_config(context: typer.Context, named: Path | None) -> Path | None:
    """Make the file's values the flags' defaults, so that a flag overrides them."""
    path = named or Path("pyproject.toml")
    if named is not None and not path.is_file():
        raise InputError(f"There is no file {path}. --config takes a TOML file of settings.")
    table = _settings_in(path) if path.is_file() else {}
    parameters = [one for one in context.command.params if one.name != "config"]
    flags = {key: one for one in parameters for key in (str(one.name), _key(one.opts[0]))}
    context.default_map = {}
    for key, value in table.items():
        if (flag := flags.get(_key(key))) is None:
            raise InputError(
                f"{path} has the unknown key {key!r}.{did_you_mean(_key(key), flags)} The keys "
                "are the flags of cuetrace audit, without their dashes."
            )
        context.default_map[str(flag.name)] = _default(flag, key, value, path)
    return path if table else None


def _key(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def _default(flag: Any, key: str, value: Any, path: Path) -> object:
    name, is_switch = _key(flag.opts[0]), getattr(flag, "is_flag", False)
    kind, advice = (
        _SWITCH if is_switch else _MANY if flag.multiple or name in _COMMA_LISTS else _ONE
    )
    try:
        value = kind.validate_python(value)
    except ValidationError:
        raise InputError(f"{path}: {key} cannot be {value!r}. {advice}.") from None
    if is_switch:
        return not value if name == f"no_{_key(key)}" else value
    if isinstance(value, dict):  # as --challenge and --label-map take them
        value = [f"{left}={right}" for left, values in value.items() for right in values]
    texts = [value] if isinstance(value, str) else value
    texts = [_beside(path, name, text) if name in _PATHS else text for text in texts]
    return texts if flag.multiple else ",".join(texts)


def _settings_in(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path} is not in UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}. Mend that line.") from None
    tools = table.get("tool")
    if path.name == "pyproject.toml" or isinstance(tools, dict):
        table = tools.get("cuetrace", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.cuetrace must be a table of settings.")
    return table


def _beside(file: Path, key: str, value: str) -> str:
    """A path starts from the file's folder. One that is not there may be a hub id or a name."""
    name, equals, rest = value.partition("=") if key == "challenge" else ("", "", "")
    path = rest if equals else value
    is_module = key == "run" and re.fullmatch(r"[\w.]+(?<!\.py):[\w.]+", path)
    if is_module or is_url(path) or (key, path) == ("reference", "none"):
        return value
    start = file.parent / Path(re.split(r"[:*?]", path)[0]).expanduser()
    is_there = start.is_file() if key == "terms" else start.exists()
    if key == "out" or is_there or re.search(r"[*?]", path):
        path = str(file.parent / Path(path).expanduser())
    return f"{name}={path}" if equals else path
