"""The commands that make and show audits."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cuetrace.cli import options as o
from cuetrace.cli.options import flag, flags
from cuetrace.cli.sources import DataFlags, build_sources, named_challenges, shared_groups
from cuetrace.core.errors import InputError
from cuetrace.core.settings import OUTPUT, AuditOptions

if TYPE_CHECKING:
    from cuetrace.core.summary import Summary

GATE_MET = 3


@flags(AuditOptions)
@flags(DataFlags)
def audit(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN", help="A Trainer's output folder, or one model's folder or hub id."
        ),
    ],
    eval_data: Annotated[
        list[str], flag("--eval", "DATA", "Labelled rows that it was not trained on.")
    ],
    train_data: Annotated[o.Many, flag("--train", "DATA", "The training rows.")] = None,
    challenge: o.Challenge = None,
    out: Annotated[
        Path | None, flag("--out", "DIR", "Default: the run's name plus -audit.")
    ] = None,
    as_json: o.Json = False,
    fail_on: Annotated[
        Literal["shortcut", "suspect"] | None,
        flag("--fail-on", "GRADE", "Exit with 3 on shortcut, or on suspect and worse.", OUTPUT),
    ] = None,
    **options: Any,
) -> None:
    """Find what a model leans on, when it learned to, and what to do."""
    paths = {"eval": eval_data, "train": train_data, **named_challenges(challenge)}
    sources, only = build_sources(paths, options), options["only"]
    if (
        fail_on
        and only
        and "cues" not in only
        and not (options["forbid"] or options["forbid_pattern"] or challenge)
    ):
        raise InputError(
            f"--fail-on needs a verdict, and --only {only} gives none. Add cues to --only, or "
            "pass --forbid or --challenge."
        )
    from cuetrace.api.audit import audit

    out = out or Path(re.sub(r"[^\w.-]", "-", Path(run).resolve().name) + "-audit")
    result = audit(
        run,
        group=shared_groups(options["group"], sources),
        eval_data=sources.pop("eval"),
        train_data=sources.pop("train", None),
        challenge_data=sources,
        out=out,
        **{name: value for name, value in options.items() if name not in DataFlags.model_fields},
    )
    show(result._results.summary, out, as_json=as_json)
    if fail_on and result.verdict is None:
        raise InputError(
            f"--fail-on needs a verdict, and there is none. {result.summary['reasons'][0]}"
        )
    if fail_on and result.verdict in ("shortcut", fail_on):
        raise typer.Exit(GATE_MET)


@flags(AuditOptions, "quiet")
def report(audit: o.AuditPath, as_json: o.Json = False, **options: Any) -> None:
    """Redraw the report of an audit or a study from its folder. Loads no model."""
    from cuetrace.api.report import redraw
    from cuetrace.core.progress import Reporter, printable
    from cuetrace.studies.folder import INDEX, StudyFolder

    reporter = Reporter(**options)
    if not (audit / INDEX).is_file():
        show(redraw(audit, reporter), audit, as_json=as_json)
        return
    if as_json:
        raise InputError(f"--json is for audits. A study's results are in {audit / 'tables'}.")
    from cuetrace.studies.reporting import write_study_report

    write_study_report(StudyFolder(audit), reporter)
    typer.echo(printable(f"Report: {audit / 'report.html'}"))


@flags(AuditOptions, "device", "trust_remote_code", "quiet")
def compare(
    audits: Annotated[
        list[Path],
        typer.Argument(metavar="AUDIT AUDIT...", help="Audit folders; the first is the baseline."),
    ],
    as_json: o.Json = False,
    **options: Any,
) -> None:
    """Set audits side by side, and put every audit's cues to every model."""
    from cuetrace.api.compare import compare
    from cuetrace.core.progress import Reporter, plain_console
    from cuetrace.report.comparison import comparison_text
    from cuetrace.report.terminal import rendered

    found = compare(audits, reporter=Reporter(quiet=options.pop("quiet")), **options)
    if as_json:
        typer.echo(json.dumps(found.as_json(), indent=1))
    else:
        typer.echo(rendered(comparison_text(found), plain_console()))


def show(summary: "Summary", folder: Path, *, as_json: bool = False) -> None:
    from cuetrace.core.progress import plain_console, printable
    from cuetrace.report.terminal import rendered, summary_view
    from cuetrace.report.wording.verdict import next_steps

    if as_json:
        typer.echo(json.dumps(summary.as_json(), indent=1))
        return
    steps = summary.next_steps and next_steps(summary.cues, summary.final_groups, str(folder))
    shown = summary.model_copy(update={"next_steps": steps})
    typer.echo(rendered(summary_view(shown), plain_console()))
    typer.echo(printable(f"Report: {folder / 'report.html'}"))
