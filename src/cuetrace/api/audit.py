"""Audit a run or a model."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cuetrace.api.accepting import read_accepted
from cuetrace.api.result import Audit
from cuetrace.auditing.cluster import Cluster, runner
from cuetrace.auditing.loading import PendingData
from cuetrace.auditing.preflight import preflight
from cuetrace.auditing.saved import run_audit
from cuetrace.core.errors import InputError
from cuetrace.core.options import taking
from cuetrace.core.progress import Reporter
from cuetrace.core.run import Run
from cuetrace.core.settings import AuditOptions, AuditSettings, PathLike
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import name_sources
from cuetrace.models.context import Context
from cuetrace.models.model import open_target
from cuetrace.report.writing import write_records, write_report
from cuetrace.results.folder import AuditFolder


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
            estimator, a pipeline, a function from a list of texts to probabilities or labels, or
            a list of those, earliest first.
        eval_data: Labelled rows that the model was not trained on: a path, a DataFrame, a
            `datasets.Dataset`, a list of dicts or a `Data`.
        train_data: The training rows, where cues are looked for.
        challenge_data: A dataset built to mislead, a list of them, or a dict of them by name.
        out: The audit folder. Without one, nothing is kept on disk.
        **options:

    Raises:
        InputError: On bad input, with its cause, place and remedy.
    """
    chosen = AuditOptions.checked(**options)
    reporter, accepted = Reporter(quiet=chosen.quiet), read_accepted(chosen.accept)
    cluster = Cluster.asked(chosen)
    kept = None if out is None else AuditFolder(Path(out).expanduser())
    if kept is not None:
        kept.check_writable()
    if cluster and chosen.max_calls:
        raise InputError("Tasks on Ray cannot share a cap. Leave out --ray or --max-calls.")
    data = PendingData(name_sources(eval_data, train_data, challenge_data), chosen)
    with ExitStack() as stack:
        folder = kept or AuditFolder(Path(stack.enter_context(TemporaryDirectory())))
        target = stack.enter_context(open_target(run, chosen))
        loaded, settings = data.suited_to(target.last, reporter), AuditSettings.among(chosen)
        _refuse_inside(target.run, folder.path)
        stack.enter_context(folder.claimed())
        context = Context(target, folder, reporter)
        stack.enter_context(preflight(context, loaded))
        elsewhere = stack.enter_context(runner(cluster)) if cluster else None
        results = run_audit(context, loaded, Policy(settings, accepted), elsewhere)
        if kept is not None:
            with kept.replacing(results):
                write_records(results, kept.path)
                write_report(results.summary, results.highlights, kept.path, reporter)
    return Audit(results, kept.path if kept else None)


def _refuse_inside(run: Run, out: Path) -> None:
    """A Trainer deletes checkpoints by their folders' dates, which writing would change."""
    for path in (c.path for c in run.checkpoints if c.path is not None):
        if out.resolve().is_relative_to(path) and path.name.startswith("checkpoint-"):
            raise InputError(f"{out} is inside the checkpoint {path}. Choose another --out.")
