"""Share measuring between the processes of data-parallel training.

The first rank decides everything and writes everything. The others do the rows that they are
sent, so a fault on any rank cannot leave the rest waiting in different places.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch.distributed as dist

from cuetrace.core.errors import InputError, first_line
from cuetrace.models.measurer import Request
from cuetrace.results.measurements import Row

Result = TypeVar("Result")
Do = Callable[[Request], list[Row]]

# The others wait while the first rank fits probes, which can outlast the usual time limit.
_PATIENCE = timedelta(hours=6)


class Ranks:
    def __init__(self) -> None:
        together = dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1
        self._group = dist.new_group(backend="gloo", timeout=_PATIENCE) if together else None
        self._rank, self._count = (dist.get_rank(), dist.get_world_size()) if together else (0, 1)

    @property
    def leads(self) -> bool:
        return self._rank == 0

    def together(self, lead: Callable[[], Result], do: Do) -> Result:
        """Run `lead` on the first rank, and give every rank its result or its error."""
        if self._group is None:
            return lead()
        message: Any = None
        if self.leads:
            try:
                message = ("done", lead())
            except Exception as error:
                self._broadcast(("failed", _portable(error)))
                raise
        while isinstance(message := self._broadcast(message), Request):
            self._gather(message, do)
        if message[0] == "failed":
            raise message[1]
        result: Result = message[1]
        return result

    def share(self, request: Request, do: Do) -> list[Row]:
        if self._group is None:
            return do(request)
        self._broadcast(request)
        rows: list[Any] = [None] * len(request.inputs)
        for rank, part in enumerate(self._gather(request, do)):
            if isinstance(part, Exception):
                raise part
            rows[rank :: self._count] = part
        return rows

    def _broadcast(self, message: Any) -> Any:
        box = [message]
        dist.broadcast_object_list(box, src=0, group=self._group)
        return box[0]

    def _gather(self, request: Request, do: Do) -> list[Any]:
        mine: list[Row] | Exception
        try:
            mine = do(request.part(slice(self._rank, None, self._count)))
        except Exception as error:
            mine = _portable(error)
        parts: list[Any] = [None] * self._count
        dist.gather_object(mine, parts if self.leads else None, dst=0, group=self._group)
        return parts


def _portable(error: Exception) -> Exception:
    """Not every error can be sent to another process."""
    return error if isinstance(error, InputError) else RuntimeError(first_line(error))
