"""Find out whether a text classifier is right for the wrong reasons.

The names in `__all__` are the public Python interface. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cuetrace.core.version import __version__ as __version__

if TYPE_CHECKING:
    from cuetrace.api.attribute import attribute
    from cuetrace.api.audit import audit
    from cuetrace.api.compare import compare
    from cuetrace.api.repair import repair
    from cuetrace.api.result import Audit, load
    from cuetrace.api.scan import scan
    from cuetrace.core.errors import InputError
    from cuetrace.data.source import Data
    from cuetrace.fixing.fix import fix
    from cuetrace.measures.ccs import CCSProbe
    from cuetrace.measures.stabilization import stabilization
    from cuetrace.training.callback import AuditCallback
    from cuetrace.training.monitor import Monitor

__all__ = [
    "Audit",
    "AuditCallback",
    "CCSProbe",
    "Data",
    "InputError",
    "Monitor",
    "attribute",
    "audit",
    "compare",
    "fix",
    "load",
    "repair",
    "scan",
    "stabilization",
]

# Imported on first use, so that --help and reports never wait for torch.
_HOMES = {
    "Audit": "api.result",
    "AuditCallback": "training.callback",
    "CCSProbe": "measures.ccs",
    "Data": "data.source",
    "InputError": "core.errors",
    "Monitor": "training.monitor",
    "attribute": "api.attribute",
    "audit": "api.audit",
    "compare": "api.compare",
    "fix": "fixing.fix",
    "load": "api.result",
    "repair": "api.repair",
    "scan": "api.scan",
    "stabilization": "measures.stabilization",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cuetrace' has no attribute {name!r}")
    return getattr(import_module(f"cuetrace.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
