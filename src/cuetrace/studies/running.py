"""Run a study's unfinished cells, and report on all of them."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from cuetrace.api.audit import audit
from cuetrace.auditing.cluster import Cluster, runner
from cuetrace.core.errors import InputError
from cuetrace.core.files import require_shared
from cuetrace.core.progress import Reporter
from cuetrace.core.wording import counted
from cuetrace.models.transformers.loading import pick_device
from cuetrace.results.folder import AuditFolder
from cuetrace.studies import estimate
from cuetrace.studies.definition import StudyFile
from cuetrace.studies.folder import Entry, StudyFolder
from cuetrace.studies.planning import Job
from cuetrace.studies.reporting import write_study_report
from cuetrace.training.train import audit_inputs, fit


def describe_plan(jobs: Sequence[Job], folder: StudyFolder, device: str | None) -> list[str]:
    rate, lines, total = estimate.speed(pick_device(device)), [], 0.0
    waiting = {job.name for job in jobs if any(entry.fault for entry in _entries(job, folder))}
    for job in jobs:
        seconds = estimate.seconds(job, rate) if job.name in waiting else 0.0
        lines.append(f"{_duration(seconds) if seconds else 'finished':>10}  {job.name}")
        total += seconds
    return [
        *lines,
        f"{counted(len(jobs), 'cell')}, {len(waiting)} to run: roughly {_duration(total)} on this "
        "machine, one at a time.",
    ]


def run_study(
    study: StudyFile,
    jobs: Sequence[Job],
    folder: StudyFolder,
    *,
    cluster: Cluster | None,
    device: str | None,
    trust_remote_code: bool,
    reporter: Reporter,
) -> list[Entry]:
    """Returns every audit's entry. A cell that fails is recorded, and the rest go on."""
    with folder.claimed():
        entries = {job.name: _entries(job, folder) for job in jobs}
        waiting = [job for job in jobs if any(entry.fault for entry in entries[job.name])]
        # A cell can take an hour, so one that runs here shows its own steps in place of a bar.
        outer, quiet = (reporter, True) if cluster else (Reporter(quiet=True), reporter.is_quiet)
        work = partial(_run_cell, device=device, trust_remote_code=trust_remote_code, quiet=quiet)
        tasks = [partial(work, job, folder.cell(job.name).resolve()) for job in waiting]

        def record() -> list[Entry]:
            """After every cell, so that the report can be drawn hours before the end."""
            listed = [entry for job in jobs for entry in entries[job.name]]
            folder.record(study.origin, study.text, study.definition.paper, listed)
            return listed

        with (
            runner(cluster if waiting else None) as run,
            outer.bar("Cells", len(tasks)) as advance,
        ):
            for count, (index, fault) in enumerate(run(tasks), 1):
                job, outcome = waiting[index], "done" if fault is None else "failed"
                entries[job.name] = _entries(job, folder, fault)
                reporter.say(f"{job.name}: {outcome} ({count} of {len(tasks)})", keep=job.name)
                record()
                advance(1)
        recorded = record()
        write_study_report(folder, reporter)
    return recorded


def _entries(job: Job, folder: StudyFolder, fault: str | None = None) -> list[Entry]:
    return [
        Entry(
            asdict(job.cell) | {"pooling": settings.pooling or "head"},
            f"cells/{job.name}/{name}",
            None if _is_whole(folder.cell(job.name) / name) else fault or "It has not finished.",
        )
        for name, settings in job.audits.items()
    ]


def _run_cell(job: Job, out: Path, **shared: Any) -> None:
    require_shared(out.parents[1])
    if job.rows:
        run, inputs = str(out), fit(job.model, job.sources, out, job.settings, job.recipe, **shared)
    else:
        run, inputs = job.model, audit_inputs(job.sources, out, job.recipe)
    for name, settings in job.audits.items():
        if not _is_whole(out / name):
            # A study's tables set checkpoints and runs side by side, so all get the same rows.
            chosen: dict[str, Any] = settings.model_dump() | {"exact": True}
            if not job.rows:  # a trained run has its limit saved with the tokenizer
                chosen["max_length"] = settings.max_length or job.settings.max_length
            audit(run, out=out / name, **inputs, **chosen, **shared)


def _is_whole(audit_folder: Path) -> bool:
    try:
        AuditFolder(audit_folder).read_summary()
    except InputError:
        return False
    return True


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1) if seconds else 0:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
