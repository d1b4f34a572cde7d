"""The folder that an audit writes, whether the user named one or not."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from weakref import WeakKeyDictionary

from cuetrace.core.errors import InputError
from cuetrace.core.settings import PathLike
from cuetrace.core.urls import model_name
from cuetrace.data.source import Data, describe_source
from cuetrace.results.folder import AuditFolder

_STOPPED: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()
"""The temporary folders of this process's audits that stopped, by model."""


def folder_for(
    out: PathLike, run: Any, sources: Mapping[str, Data], options: Mapping[str, Any]
) -> AuditFolder:
    named: list[Any] = [path for data in sources.values() for path in describe_source(data).paths]
    terms = options.get("terms") or ()
    named += [options.get("accept"), options.get("prompt")]
    named += [*(terms if isinstance(terms, list | tuple) else [terms])]
    paths = [Path(x).expanduser() for x in named if isinstance(x, str | os.PathLike)]
    out = Path(out).expanduser()
    # A pattern may match the folder's own files too.
    matched = [file for file in out.resolve().glob("*") for path in paths if file.match(str(path))]
    is_named = isinstance(run, str | os.PathLike)
    model = model_name(os.fspath(run), options.get("served_model")) if is_named else None
    return AuditFolder(out, frozenset(path.resolve() for path in (*paths, *matched)), model)


@contextmanager
def temporary_folder(run: Any, *, is_costly: bool) -> Iterator[AuditFolder]:
    """If a costly model's audit stops, its answers stay, and the same call carries on with them."""
    path = None
    with suppress(TypeError):  # not every model can be a key
        path = _STOPPED.pop(run, None)
    path = path or Path(mkdtemp(prefix="cuetrace-"))
    try:
        yield AuditFolder(path)
    except BaseException as error:
        if not (is_costly and any(path.glob("measurements/*/logits-*"))):
            shutil.rmtree(path, ignore_errors=True)
            raise
        with suppress(TypeError):
            _STOPPED[run] = path
        where = f"The audit folder is {path}: pass that as out= to carry on."
        if isinstance(error, InputError):
            error.args = (f"{error} {where}",)
        else:
            error.add_note(where)
        raise
    shutil.rmtree(path, ignore_errors=True)
