"""Audit a run or a model."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cuetrace.api.accepting import read_accepted
from cuetrace.api.folders import folder_for, temporary_folder
from cuetrace.api.result import Audit, Inputs
from cuetrace.auditing.cluster import Cluster, runner
from cuetrace.auditing.loading import PendingData
from cuetrace.auditing.preflight import preflight
from cuetrace.auditing.saved import run_audit
from cuetrace.core.errors import InputError
from cuetrace.core.options import taking
from cuetrace.core.progress import Reporter
from cuetrace.core.run import Run
from cuetrace.core.settings import DEFAULT_CAP, AuditOptions, AuditSettings, PathLike
from cuetrace.core.urls import has_url
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import name_sources
from cuetrace.models.context import Context
from cuetrace.models.model import open_target
from cuetrace.report.writing import write_audit


@taking(AuditOptions)
def audit(
    run: Any,
    *,
    eval_data: Any,
    train_data: Any = None,
    challenge_data: Any = None,
    out: PathLike | None = None,
    **options: Any,
) -> Audit:
    """Find what a classifier leans on, when it learned to, and what to do about it.

    Args:
        run: A Trainer's output folder, one model's folder or hub id, a model in memory, an
            estimator, a pipeline, a function from a list of texts to probabilities or labels, a
            server's URL, or a list of those, earliest first.
        eval_data: Labelled rows that the model was not trained on: a path, a DataFrame, a
            `datasets.Dataset`, a list of dicts or a `Data`.
        train_data: The training rows, where cues are looked for.
        challenge_data: A dataset built to mislead, a list of them, or a dict of them by name.
        out: The audit folder. Without one, nothing is kept on disk, unless the audit stops
            with answers that may have been paid for.
        **options:

    Raises:
        InputError: On bad input, with its cause, place and remedy.
    """
    sources = name_sources(eval_data, train_data, challenge_data)
    if kept := None if out is None else folder_for(out, run, sources, options):
        kept.withdraw()
    chosen = AuditOptions.checked(**options)
    reporter, accepted = Reporter(quiet=chosen.quiet), read_accepted(chosen.accept)
    is_served = has_url(run)
    cluster = Cluster.asked(chosen)
    if cluster and is_served:
        raise InputError("A server does its own work, so leave out --ray. See --concurrency.")
    if is_served and chosen.max_calls is None:
        chosen = chosen.model_copy(update={"max_calls": DEFAULT_CAP})
    if cluster and chosen.max_calls:
        raise InputError("Tasks on Ray cannot share a cap. Leave out --ray or --max-calls.")
    with reporter.waiting("Reading the data"):
        data = PendingData(sources, chosen)
    with ExitStack() as stack:
        with reporter.waiting("Loading the model"):
            target = stack.enter_context(open_target(run, chosen))
        folder = kept or stack.enter_context(temporary_folder(run, is_costly=target.last.may_vary))
        loaded, settings = data.suited_to(target.last, reporter), AuditSettings.among(chosen)
        _refuse_inside(target.run, folder.path)
        stack.enter_context(folder.claimed())
        context = Context(target, folder, reporter)
        stack.enter_context(preflight(context, loaded))
        elsewhere = stack.enter_context(runner(cluster)) if cluster else None
        results = run_audit(context, loaded, Policy(settings, accepted), elsewhere)
        if kept is not None:
            write_audit(results, kept, reporter)
    return Audit(results, kept.path if kept else None, Inputs.of(run, sources, chosen))


def _refuse_inside(run: Run, out: Path) -> None:
    """A Trainer deletes checkpoints by their folders' dates, which writing would change."""
    for path in (c.path for c in run.checkpoints if c.path is not None):
        if out.resolve().is_relative_to(path) and path.name.startswith("checkpoint-"):
            raise InputError(f"{out} is inside the checkpoint {path}. Choose another --out.")
