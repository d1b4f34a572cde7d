"""Tell a lack of memory from other faults."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cuetrace.core.errors import InputError

# The CPU's allocator, MPS and CUDA's libraries raise a plain RuntimeError.
_OUT_OF_MEMORY = re.compile(
    r"out of memory|not enough memory|(can't|cannot) allocate memory|_ALLOC_FAILED|bad_alloc"
    r"|invalid buffer size",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    is_named = isinstance(error, RuntimeError | OSError) and _OUT_OF_MEMORY.search(str(error))
    return bool(is_named) or isinstance(error, MemoryError | torch.OutOfMemoryError)


@contextmanager
def must_fit(name: object, device: object) -> Iterator[None]:
    """Around the loading, moving or copying of a model's weights."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"{name} does not fit in the free memory of {device}. It is measured in fp32, at 4 "
            "bytes a weight. Free some memory, choose another --device, or pass a pipeline or a "
            "function that runs it as it is."
        ) from error
