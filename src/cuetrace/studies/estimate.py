"""A rough time for each cell, from the model's size and this machine's speed."""

import time

import torch

from cuetrace.core.settings import AuditSettings
from cuetrace.data.datasets import EVAL, MIX, TRAIN
from cuetrace.models.measurer import attribution_cost
from cuetrace.studies.planning import Job

_TOKENS_PER_WORD, _SPECIAL_TOKENS, _TEMPLATE_TOKENS = 1.2, 3, 12
# In forward passes: a training step, a search for cues, and tracking one cue at one checkpoint.
_TRAINING_PASSES, _SEARCH_ROWS, _CUE_ROWS = 3, 8000, 600
_SHARE_OF_PEAK = 0.8
_SECONDS_PER_AUDIT = 10
_CCS_STEPS, _CCS_PRODUCTS = 1000, 80


def speed(device: torch.device) -> float:
    """Floating-point operations a second."""
    size, repeats = 512 if device.type == "cpu" else 4096, 10
    matrix = torch.ones(size, size, device=device)
    (matrix @ matrix)[0, 0].item()
    start = time.perf_counter()
    for _ in range(repeats):
        (matrix @ matrix)[0, 0].item()
    return _SHARE_OF_PEAK * repeats * 2 * size**3 / (time.perf_counter() - start)


def seconds(job: Job, operations_per_second: float) -> float:
    width = _first(job, "hidden_size", "dim", "d_model", "n_embd", default=768)
    depth = _first(job, "num_hidden_layers", "n_layers", "n_layer", "num_layers", default=12)
    tokens = job.rows * job.settings.epochs * _TRAINING_PASSES * _length(job, TRAIN)
    probing = 0.0
    for settings in job.audits.values():
        tokens += _audit_tokens(job, settings)
        if "layers" in settings.only and settings.template:
            rows = settings.repeats * settings.probed_rows * len(_scored(job))
            probing += rows * _CCS_STEPS * _CCS_PRODUCTS
    operations = (tokens * 24 * width + probing) * width * depth
    return operations / operations_per_second + _SECONDS_PER_AUDIT * len(job.audits)


def _audit_tokens(job: Job, settings: AuditSettings) -> float:
    checkpoints = job.settings.epochs if job.rows else 0
    tokens = checkpoints * sum(
        min(job.words[n][0], settings.eval_rows) * _length(job, n) for n in _scored(job)
    )
    rows = checkpoints * _CUE_ROWS * len(settings.cue)
    if "drift" in settings.only:
        explained = min(settings.most_drift_rows, job.words[EVAL][0])
        rows += checkpoints * explained * (attribution_cost(settings) - 1)
    if "cues" in settings.only:
        rows += _SEARCH_ROWS + checkpoints * _CUE_ROWS
    if "layers" in settings.only:
        models = min(checkpoints, settings.layer_checkpoints) + 1
        sides, extra = (2, _TEMPLATE_TOKENS) if settings.template else (1, 0)
        for name in _scored(job):
            probed = min(settings.probed_rows, job.words[name][0])
            tokens += models * sides * probed * (_length(job, name) + extra)
    return tokens + rows * _length(job, EVAL)


def _scored(job: Job) -> list[str]:
    return [name for name in job.words if name not in (TRAIN, MIX)]


def _length(job: Job, name: str) -> float:
    return min(job.words[name][1] * _TOKENS_PER_WORD + _SPECIAL_TOKENS, job.settings.max_length)


def _first(job: Job, *keys: str, default: int) -> int:
    return int(next((job.config[key] for key in keys if key in job.config), default))
