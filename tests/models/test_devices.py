"""Faults that need a GPU, shown with the meta device or with the errors that a GPU raises."""

import pytest
import torch
import toys
from families import TEXTS
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.internals.backbone import pool_layer
from cuetrace.models.model import open_target
from cuetrace.models.passes.memory import is_out_of_memory
from cuetrace.models.transformers.in_memory import fp32_copy


def run_out(*_args, **_kwargs):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("part", ["classifier", "base", "in memory"])
def test_a_model_too_large_for_its_device_gets_a_clear_error(part, tmp_path, monkeypatch):
    model, options = toys.classifier(), AuditOptions(tokenizer=toys.tokenizer(), only="layers")
    if part == "in memory":
        given = model.half()
        to = torch.Tensor.to
        monkeypatch.setattr(torch.Tensor, "to", lambda x, *a, **k: run_out() if k else to(x, *a))
    else:
        given = toys.save(model.bert if part == "base" else model, tmp_path)
        monkeypatch.setattr(nn.Module, "to", run_out)
    with (
        pytest.raises(cuetrace.InputError, match=r"does not fit in .* cpu.*--device"),
        open_target(given, options),
    ):
        pass


@pytest.mark.parametrize("pooling", ["first", "mean", "last"])
def test_a_layer_is_pooled_on_its_own_device(pooling):
    states, mask = torch.empty(2, 3, 8, device="meta"), torch.tensor([[1, 1, 0], [1, 1, 1]])
    pooled = pool_layer(states, mask, pooling)
    assert (pooled.device.type, pooled.shape) == ("meta", (2, 8))


def test_a_copy_for_another_device_takes_no_memory_on_the_first():
    model, made = toys.classifier().half(), []
    existing = {x.untyped_storage().data_ptr() for x in (*model.parameters(), *model.buffers())}

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, function, _types, args=(), kwargs=None):
            made.append(function(*args, **kwargs or {}))
            return made[-1]

    with Noting():
        twin = fp32_copy(model, torch.device("meta"))
    assert {(x.device.type, x.dtype) for x in twin.parameters()} == {("meta", torch.float32)}
    assert {x.untyped_storage().data_ptr() for x in made if not x.is_meta} <= existing


def test_a_real_lack_of_memory_is_known_on_each_device():
    with pytest.raises(RuntimeError) as on_cpu:
        torch.empty(2**60, dtype=torch.uint8)
    others = ["MPS backend out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"]
    assert all(map(is_out_of_memory, [on_cpu.value, MemoryError(), *map(RuntimeError, others)]))


def test_an_illegal_access_is_not_taken_for_a_lack_of_memory():
    calls = []

    def explainer(*_):
        calls.append(1)
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    with pytest.raises(RuntimeError, match="illegal memory access"):
        cuetrace.attribute(toys.classifier(), toys.tokenizer(), TEXTS, [0] * 3, method=explainer)
    assert len(calls) <= 2  # once more without skipping, and never in halves
