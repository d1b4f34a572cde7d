"""A fingerprint of a user's object: its code, and all the data that the code can reach."""

from __future__ import annotations

import hashlib
import pickle
import sys
import sysconfig
from functools import cache
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def code_state(given: object) -> str | None:
    """None if it cannot be taken. Nothing is ever unpickled."""
    hashed = hashlib.sha256()
    try:
        _Walker(SimpleNamespace(write=hashed.update), protocol=4).dump(given)
    except Exception:
        return None
    return hashed.hexdigest()


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    import torch

    return tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data


class _Walker(pickle.Pickler):
    """Pickle names a function, where this reads it. And it must not depend on the process."""

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, set | frozenset):
            return tuple(sorted(obj, key=repr))
        if (torch := sys.modules.get("torch")) and isinstance(obj, torch.Tensor):
            return hashlib.sha256(tensor_bytes(obj)).hexdigest()
        return None

    def reducer_override(self, obj: Any) -> Any:
        if obj is dict or obj is str:  # what stands in for the others
            return NotImplemented
        if isinstance(obj, FunctionType | type | ModuleType | CodeType):
            return dict, (), None, None, iter(_parts(obj).items())
        if isinstance(obj, staticmethod | classmethod | property):
            inner = obj.fget if isinstance(obj, property) else obj.__func__
            return dict, (), None, None, iter([("function", inner)])
        try:
            return obj.__reduce_ex__(4)
        except Exception:  # a lock, a socket, an open file
            return str, (type(obj).__name__,)


def _parts(obj: Any) -> dict[str, Any]:
    if isinstance(obj, CodeType):
        return {"code": obj.co_code, "constants": obj.co_consts, "names": obj.co_names}
    module = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__
    parts: dict[str, Any] = {"name": f"{module} {getattr(obj, '__qualname__', '')}"}
    if isinstance(obj, FunctionType):  # a library's decorator may hold the user's function
        parts["closure"] = [cell.cell_contents for cell in obj.__closure__ or ()]
    if _is_library(module):
        package = sys.modules.get(module.partition(".")[0])
        return parts | {"version": str(getattr(package, "__version__", ""))}
    if isinstance(obj, FunctionType):
        used = {n: obj.__globals__[n] for n in _names(obj.__code__) if n in obj.__globals__}
        defaults = obj.__defaults__, obj.__kwdefaults__
        return parts | {"code": obj.__code__, "defaults": defaults, "globals": used}
    own = {k: v for k, v in vars(obj).items() if not k.startswith("__") or callable(v)}
    return parts | {"own": own, "bases": getattr(obj, "__bases__", ())}


def _names(code: CodeType) -> list[str]:
    inner = [name for one in code.co_consts if isinstance(one, CodeType) for name in _names(one)]
    return [*code.co_names, *inner]


@cache
def _is_library(module: str | None) -> bool:
    top = str(module).partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    is_known = top in sys.stdlib_module_names or top == "cuetrace"
    return top != "__main__" and (is_known or file.startswith(_LIBRARIES))
