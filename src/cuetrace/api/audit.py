"""Audit a run or a model."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cuetrace.api.accepting import read_accepted
from cuetrace.api.result import Audit
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings, Explainer, Method, Pooling, Protocol, Similarity
from cuetrace.data.source import as_list
from cuetrace.models.loading import NoHeadError
from cuetrace.pipeline.auditing import run_audit
from cuetrace.pipeline.cluster import Cluster, runner
from cuetrace.pipeline.datasets import name_sources, read_datasets
from cuetrace.pipeline.headless import probe_headless
from cuetrace.pipeline.subject import Loading, open_subject
from cuetrace.report.writing import write_report
from cuetrace.store.folder import AuditFolder

PathLike = str | os.PathLike[str]


def audit(
    run: Any,
    *,
    eval_data: Any,
    train_data: Any = None,
    base: PathLike | None = None,
    challenge_data: Any = None,
    out: PathLike | None = None,
    tokenizer: Any = None,
    checkpoint: Sequence[PathLike] = (),
    preprocess: Callable[[str], str] | None = None,
    max_length: int | None = None,
    group: str | Sequence[str] = (),
    cue: str | Sequence[str] = (),
    forbid: str | Sequence[str] = (),
    accept: PathLike | Sequence[str] | None = None,
    only: str | Sequence[str] | None = None,
    eval_rows: int | None = None,
    drift_rows: int | None = None,
    method: Method | Explainer | None = None,
    ig_steps: int | None = None,
    similarity: Similarity | None = None,
    special_tokens: bool = True,
    window: int | None = None,
    threshold: float | None = None,
    template: str | None = None,
    pooling: Pooling | None = None,
    protocol: Protocol | None = None,
    layer_rows: int | None = None,
    layer_checkpoints: int | None = None,
    seed: int = 0,
    device: str | None = None,
    ray: str | None = None,
    ray_cpus: float | None = None,
    ray_gpus: float | None = None,
    trust_remote_code: bool = False,
    examples: bool = True,
    quiet: bool = False,
) -> Audit:
    """Find what a classifier leans on, when it learned to, and what to do about it.

    Every argument but `preprocess` is also a flag of `cuetrace audit`; docs/commands.md gives
    their defaults.

    Args:
        run: A Trainer's output folder, one model's folder or hub id, or a model in memory.
        eval_data: Labelled rows that the model was not trained on: a path, a DataFrame, a
            `datasets.Dataset`, a list of dicts or a `Data`.
        train_data: The training rows, where cues are looked for.
        base: The pretrained model that the run started from.
        challenge_data: A dataset built to mislead, a list of them, or a dict of them by name.
        out: The audit folder. Without one, nothing is kept on disk.
        tokenizer: The tokenizer or its folder, if the run does not hold it.
        checkpoint: The checkpoints to audit, earliest first.
        preprocess: The clean-up that texts went through in training. It runs after each edit.
        max_length: The number of tokens that training cut texts at.
        group: Columns to break accuracy down by, in each scored dataset that has them.
        cue: Phrases to track.
        forbid: Phrases that it is a fault to follow.
        accept: Reviewed findings to leave out of the verdict: a list, or a file of one a line.
        only: The parts to run.
        eval_rows: The most rows to score of each dataset.
        drift_rows: The size of the probe set.
        method: The attribution method, or a function of `(model, inputs, targets)` that returns
            scores shaped like `inputs["input_ids"]`.
        ig_steps: A fixed number of steps for integrated gradients; adaptive by default.
        similarity: How two checkpoints' attributions are compared.
        special_tokens: Whether special tokens count in drift and mass.
        window: The window of the RSP.
        threshold: The RSP's threshold.
        template: `"nli"`, or a text with `{text}`, `{pair}` and `{answer}`, for contrast pairs.
        pooling: Which tokens' states the probes read.
        protocol: `"published"` probes exactly as the paper did.
        layer_rows: The most rows of each dataset to probe.
        layer_checkpoints: The most checkpoints to probe.
        seed: Seeds the rows that cues are tested on. The probe set does not depend on it.
        device: Such as `"cpu"` or `"cuda:1"`.
        ray: `"local"`, or a Ray cluster's address, to measure checkpoints side by side.
        ray_cpus: The CPUs for each Ray task.
        ray_gpus: The GPUs for each Ray task.
        trust_remote_code: Run code that comes with the model.
        examples: False keeps the data's rows out of the report and the summary.
        quiet: Print no progress.

    Raises:
        InputError: On bad input, with its cause, place and remedy.
    """
    settings = AuditSettings.checked(
        only=only,
        cue=cue,
        forbid=forbid,
        method=method,
        ig_steps=ig_steps,
        similarity=similarity,
        special_tokens=special_tokens,
        window=window,
        threshold=threshold,
        drift_rows=drift_rows,
        eval_rows=eval_rows,
        max_length=max_length,
        template=template,
        pooling=pooling,
        protocol=protocol,
        layer_rows=layer_rows,
        layer_checkpoints=layer_checkpoints,
        seed=seed,
        examples=examples,
    )
    reporter, accepted = Reporter(quiet=quiet), read_accepted(accept)
    cluster = Cluster.asked(ray, ray_cpus, ray_gpus)
    kept = None if out is None else AuditFolder(Path(out).expanduser())
    if kept is not None:
        kept.check_writable()
    sources = name_sources(eval_data, train_data, challenge_data)
    given = read_datasets(sources, as_list(group), reporter)
    loading = Loading(
        os.fspath(base) if base else None,
        tokenizer,
        max_length,
        preprocess,
        device,
        trust_remote_code,
    )
    named = [checkpoint] if isinstance(checkpoint, str | os.PathLike) else checkpoint
    with ExitStack() as stack:
        folder = kept or AuditFolder(Path(stack.enter_context(TemporaryDirectory())))
        try:
            subject = stack.enter_context(open_subject(run, loading, [str(path) for path in named]))
        except NoHeadError:
            if set(settings.only) != {"layers"} or named or settings.cue or settings.forbid:
                raise
            stack.enter_context(folder.claimed())
            results = probe_headless(str(run), loading, given, settings, folder, reporter)
        else:
            subject.refuse_inside(folder.path)
            stack.enter_context(folder.claimed())
            elsewhere = stack.enter_context(runner(cluster)) if cluster else None
            results = run_audit(subject, given, settings, accepted, folder, reporter, elsewhere)
        if kept is not None:
            with kept.replacing(results):
                write_report(results.summary, results.highlights, kept.path, reporter)
    return Audit(results, kept.path if kept else None)
