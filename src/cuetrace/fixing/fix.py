"""Make a new model in the cheapest way that works, and prove that it does."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from cuetrace.api.compare import with_model
from cuetrace.api.repair import (
    plan_for,
    read_training,
    require_cues,
    require_training,
)
from cuetrace.api.repaired import RepairedRows
from cuetrace.api.result import Audit, AuditLike, as_audit, without_folder
from cuetrace.comparing.margins import Margins, MarginsLike, as_flags
from cuetrace.core.errors import InputError
from cuetrace.core.files import claim_folder, write_atomic
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions, PathLike, TrainSettings
from cuetrace.core.types import FLAGGED_GRADES
from cuetrace.data.source import as_data, as_list, describe_source
from cuetrace.fixing.as_audited import recorded_paths
from cuetrace.fixing.choosing import Maker, best_of, with_repair
from cuetrace.fixing.estimator import refit, save
from cuetrace.fixing.heads.offsets import offset_cues
from cuetrace.fixing.job import Candidate, Job
from cuetrace.fixing.methods import methods_for
from cuetrace.fixing.next_fix import NextFix, left_to_repair
from cuetrace.fixing.result import Fix
from cuetrace.report.fix import write_fix_report
from cuetrace.report.wording.fix import checks, outcome_reasons, to_repair_too, why_not_trained
from cuetrace.results.fix import FixSummary
from cuetrace.results.folder import version_header
from cuetrace.results.outputs import MARKERS, refuse_inside, withdraw_reports


def fix(
    audit: AuditLike,
    *,
    out: PathLike | None = None,
    method: Literal["data", "head"] | None = None,
    train_data: Any = None,
    cue: str | Sequence[str] = (),
    margin: MarginsLike = (),
    model: Any = None,
    new_model: Any = None,
    base: PathLike | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Fix:
    """Make a model that no longer follows an audit's cues, and check that it is no worse.

    The audited model and your files are never changed.

    Args:
        audit: What `audit` returned, or an audit folder.
        out: The fix's folder. The same call carries on after a stop. Without one, nothing is kept
            on disk, which suits only a model in memory.
        method: `head` refits the last linear layer, and `data` trains again on repaired rows.
            Default: the head, and then the data if that is not enough.
        train_data: The training rows. Default: those of the audit.
        cue: Cues to repair besides the shortcuts, whatever their grade.
        margin: The points by which a measure may worsen, as in `{"accuracy": 3, "fpr:spam": 1}`.
        model: The audited model, where `audit` is a folder and that model is not just files.
        new_model: A model that you have made yourself. It is only checked.
        base: The pretrained model to train from. Like the next three, it asks for `data`.
        epochs: Default: as the audited run's files show.
        batch_size: Likewise.
        learning_rate: Likewise.
        device: cpu, cuda, cuda:N or mps. Default: the best there is.
        trust_remote_code: Run code that comes with the model.
        quiet: Print no progress.
        **options: For the audit of `new_model`, where they differ from the first audit's.

    Raises:
        InputError: On bad input, with its cause, place and remedy.
    """
    source = None if train_data is None else as_data(train_data)
    named = [audit.path if isinstance(audit, Audit) else audit, base, model, new_model]
    named += source.paths if source and new_model is None else []  # else no rows are written
    passed = [x for x in named if isinstance(x, str | Path)]
    kept = None if out is None else Path(out).expanduser()
    if kept is not None:
        withdraw_reports(kept, "fix", passed)
    audit, start = as_audit(audit), None if base is None else os.fspath(base)
    settings = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    TrainSettings.checked(**settings)
    AuditOptions.checked(**options)
    options = {name: value for name, value in options.items() if value is not None}
    if new_model is None and options:
        raise InputError(f"--{next(iter(options)).replace('_', '-')} is for a --new-model.")
    old, plan = with_model(audit, model), plan_for(audit, cue)
    if model is None and (old.given is new_model or _is_name(new_model, old.given)):
        old.given = None  # it now stands for the new one
    is_set, is_brought = bool(start or any(settings.values())), new_model is not None
    methods, obstacle = methods_for(old, method, start, is_set, is_brought=is_brought)
    if kept is not None:
        refuse_inside(kept, [*passed, *recorded_paths(old.results)])
    elif not is_brought and (obstacle or old.results.manifest["checkpoints"][-1]["path"]):
        raise InputError("Pass out=, a folder for the repaired rows and the new model.")
    margins, training = Margins.parse(margin, old.labels, FLAGGED_GRADES), None
    if not is_brought:
        training = read_training(plan, require_training(audit, source))
        if "head" in methods and not plan.is_in(training.original.examples):
            methods = ["head"]  # it adds the cue itself
        else:
            require_cues(plan, training)
    with _claimed(kept) as folder:
        shared = Reporter(quiet=quiet), device, trust_remote_code
        job, first = Job(audit, old, plan, training, margins, folder, *shared), old.results.summary
        flags = {"cue": as_list(cue), "margin": as_flags(margin), **job.shared}
        again = NextFix(job, describe_source(source) if source else None, flags)
        summary = FixSummary(
            outcome="not_trained", run=first.run, task=first.task, reasons=[], repair=[]
        )
        makers: list[Maker] = [
            partial(Candidate, "own", "your own", new_model, audit_options=options)
        ]
        if training is not None:
            summary = with_repair(job, summary, repair := training.revise(plan))
            job.ways = repair.revision.ways
            known: dict[str, Maker] = {
                "head": partial(_refit_head, job, repair),
                "last step": partial(_refit_last_step, job, repair),
                "estimator": partial(refit, job, repair),
                "data": partial(_retrain, job, repair, start, settings),
            }
            if "estimator" in methods and not offset_cues(plan, repair.revision):
                methods = ["estimator"]  # it does as well, and by the user's own recipe
            makers = [known[name] for name in methods]
        new, after = None, None
        if obstacle:
            commands = again.past(obstacle)
            reasons = why_not_trained(obstacle, summary.repair[-1], bool(commands))
        else:
            summary, best, after = best_of(job, summary, makers, source, quiet=quiet)
            if "estimator" in methods or "last step" in methods:
                best = replace(best, saved=save(best.model, folder / "model.pkl"))
            saved = best.saved and str(best.saved.resolve())
            summary = summary.model_copy(update={"checks": checks(summary), "model": saved})
            new = _ready(job, best)
            reasons, commands = outcome_reasons(summary), []
            if summary.collapsed_to is not None and best.retry:
                commands = again.with_flags(best.retry)
            elif kept and not is_brought and (left := left_to_repair(summary, first)):
                cues = [one.text for one in summary.cues] + [one.text for one in left]
                commands = again.with_cues(cues, settings | {"method": method, "base": start})
                reasons += [to_repair_too(left)] if commands else []
        summary = summary.model_copy(update={"reasons": reasons, "commands": commands})
        if kept is None:
            summary = summary.model_copy(update={"model": None, "repair": summary.repair[:-1]})
            after = after and without_folder(after)
        else:
            write_fix_report(summary, kept, examples=first.option("examples") is not False)
    return Fix(summary, new, after, kept)


@contextmanager
def _claimed(out: Path | None) -> Iterator[Path]:
    with ExitStack() as stack:
        folder = out or Path(stack.enter_context(TemporaryDirectory(prefix="cuetrace-")))
        stack.enter_context(claim_folder(folder, MARKERS["fix"], "fix"))
        if not (folder / MARKERS["fix"]).is_file():
            write_atomic(folder / MARKERS["fix"], json.dumps(version_header()))
        yield folder


def _refit_head(job: Job, repair: RepairedRows) -> Candidate:
    from cuetrace.fixing.heads.transformer import (
        refit_head,  # other kinds of model never wait for torch
    )

    return refit_head(job, repair)


def _refit_last_step(job: Job, repair: RepairedRows) -> Candidate:
    from cuetrace.fixing.heads.linear import refit_last_step

    return refit_last_step(job, repair)


def _retrain(job: Job, repair: RepairedRows, base: str | None, asked: dict[str, Any]) -> Candidate:
    from cuetrace.fixing.retraining import retrain

    return retrain(job, repair, base, asked)


def _is_name(new: object, old: object) -> bool:
    return isinstance(new, str) and isinstance(old, str) and new == old


def _ready(job: Job, best: Candidate) -> Any:
    """The new model, in the form in which the first one was given."""
    if best.saved is None or not best.saved.is_dir():
        return best.model
    from cuetrace.fixing.retraining import link_run
    from cuetrace.models.transformers.loading import load_classifier

    if best.method == "head":
        link_run(job, best.saved)
    if not isinstance(best.model, Path):
        return best.model
    if job.old.results.manifest["checkpoints"][-1]["path"] or job.old.given is None:
        return best.saved
    module = load_classifier(best.saved, trust_remote_code=job.trust_remote_code)
    return module.requires_grad_(True)
