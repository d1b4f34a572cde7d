"""The command that runs a grid."""

from pathlib import Path
from typing import Annotated

import typer

from cuetrace.cli import options as o
from cuetrace.cli.options import flag

CELLS_FAILED = 1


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
    ray: o.Ray = None,
    ray_cpus: o.RayCpus = None,
    ray_gpus: o.RayGpus = None,
    device: o.Device = None,
    trust_remote_code: o.TrustRemoteCode = False,
    quiet: o.Quiet = False,
) -> None:
    """Train and audit a grid of models, sizes and seeds, and report on them together."""
    from cuetrace.studies.builtin import open_study

    file = open_study(name, data)
    from cuetrace.core.progress import Reporter, printable
    from cuetrace.pipeline.cluster import Cluster
    from cuetrace.studies.folder import StudyFolder
    from cuetrace.studies.planning import Planner
    from cuetrace.studies.running import describe_plan, run_study

    cluster, folder = Cluster.asked(ray, ray_cpus, ray_gpus), StudyFolder(out)
    folder.check_writable()
    jobs = Planner(file, data).jobs()
    for line in describe_plan(jobs, folder, None if cluster else device):
        typer.echo(printable(line))
    if dry_run:
        return
    entries = run_study(
        file,
        jobs,
        folder,
        cluster=cluster,
        device=device,
        trust_remote_code=trust_remote_code,
        reporter=Reporter(quiet=quiet),
    )
    failed = [entry for entry in entries if entry.fault is not None]
    for entry in failed:
        typer.echo(printable(f"Failed: {entry.audit}: {entry.fault}"))
    typer.echo(printable(f"Report: {out / 'report.html'}"))
    if failed:
        raise typer.Exit(CELLS_FAILED)
