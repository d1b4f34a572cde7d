"""`FILE.py:NAME` or `MODULE:NAME`: a model that the user's own code builds."""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from cuetrace.core.errors import InputError, did_you_mean, first_line
from cuetrace.core.settings import AuditOptions
from cuetrace.core.urls import has_url
from cuetrace.models.model import MODELS, Model, open_target
from cuetrace.models.target import AuditTarget

_SPEC = re.compile(r"(?P<home>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)", re.DOTALL)


@MODELS.register
class Imported(Model):
    """It finds the object, which another adapter then takes."""

    @classmethod
    def accepts(cls, given: Any) -> bool:
        if not isinstance(given, str | os.PathLike) or Path(given).is_dir():
            return False
        return bool(_SPEC.fullmatch(os.fspath(given))) or Path(given).suffix == ".py"

    @classmethod
    @contextmanager
    def open(cls, given: Any, options: AuditOptions) -> Iterator[AuditTarget]:
        if not (spec := _SPEC.fullmatch(os.fspath(given))):
            raise InputError(f"Name the function or model in {given}, as in {given}:predict.")
        home, name = spec["home"], spec["name"]
        file = Path(home).expanduser().resolve() if home.endswith(".py") else None
        folder = str(file.parent if file else Path.cwd())
        sys.path.insert(0, folder)  # as for a script, so that it finds the modules beside it
        try:
            if has_url(found := _find(_load(home, file), home, name)) and not options.max_calls:
                raise InputError(f"{name} is a URL. Pass the URL itself, or give --max-calls.")
            with open_target(found, options) as target:
                target.run = replace(target.run, name=f"{Path(home).name}:{name}")
                target.place = f"{file or home}:{name}"
                yield target
        finally:
            sys.path.remove(folder)


def _load(home: str, file: Path | None) -> ModuleType:
    if file and not file.is_file():
        raise InputError(f"There is no file {home}. Check the path.")
    try:
        if file is None:
            return importlib.import_module(home)
        # From its source, since cached bytecode can outlive a quick edit.
        module = ModuleType(f"cuetrace_model_{file.stem}")
        module.__file__ = str(file)
        sys.modules[module.__name__] = module
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        finally:
            del sys.modules[module.__name__]  # so that Ray sends its functions whole
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Importing {home} raised {type(error).__name__}: {first_line(error)}. Check that "
            "Python can import it from this folder."
        ) from error
    return module


def _find(module: ModuleType, home: str, name: str) -> Any:
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InputError(
            f"{home} defines no {name!r}.{did_you_mean(name, vars(module))} After the colon, name "
            "a function or a model at its top level."
        ) from None
