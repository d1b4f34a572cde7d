"""The command that runs a grid."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cuetrace.cli.options import flag, flags
from cuetrace.core.masking import mask
from cuetrace.core.settings import AuditOptions

CELLS_FAILED = 1


@flags(AuditOptions, "ray", "ray_cpus", "ray_gpus", "device", "trust_remote_code", "quiet")
def study(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME|FILE.toml",
            help="A study file, or rsp, probing, rsp-reduced or probing-reduced.",
        ),
    ],
    out: Annotated[Path, flag("--out", "DIR", "The study's folder. The same command resumes it.")],
    data: Annotated[
        Path | None, flag("--data", "DIR", "Read the datasets from this folder.")
    ] = None,
    dry_run: Annotated[
        bool, flag("--dry-run", None, "Check it, print the plan, and stop.")
    ] = False,
    **options: Any,
) -> None:
    """Train and audit a grid of models, sizes and seeds, and report on them together."""
    from cuetrace.studies.builtin import open_study

    file = open_study(name, data)
    from cuetrace.auditing.cluster import Cluster
    from cuetrace.core.progress import Reporter, printable
    from cuetrace.studies.folder import StudyFolder
    from cuetrace.studies.planning import Planner
    from cuetrace.studies.running import describe_plan, run_study

    chosen = AuditOptions.checked(**options)
    cluster, folder = Cluster.asked(chosen), StudyFolder(out)
    folder.check_writable()
    jobs = Planner(file, data).jobs()
    for line in describe_plan(jobs, folder, None if cluster else chosen.device):
        typer.echo(printable(line))
    if dry_run:
        return
    entries = run_study(
        file,
        jobs,
        folder,
        cluster=cluster,
        device=chosen.device,
        trust_remote_code=chosen.trust_remote_code,
        reporter=Reporter(quiet=chosen.quiet),
    )
    failed = [entry for entry in entries if entry.fault is not None]
    for entry in failed:
        typer.echo(printable(f"Failed: {entry.audit}: {mask(str(entry.fault))}"))
    typer.echo(printable(f"Report: {out / 'report.html'}"))
    if failed:
        raise typer.Exit(CELLS_FAILED)
