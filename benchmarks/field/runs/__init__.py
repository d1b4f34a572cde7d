"""Every run of the benchmark."""

from dataclasses import replace

from benchmarks.field.runs import held_out, linear_models, small_encoders
from benchmarks.field.runs.run import LINEAR, Run

__all__ = ["LINEAR", "RUNS", "Run"]

_ALL = (
    *small_encoders.RUNS,
    *linear_models.RUNS,
    *(replace(run, held_out=True) for run in held_out.RUNS),
)
RUNS = {run.name: run for run in _ALL}
