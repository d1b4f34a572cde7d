"""The commands that make and show audits."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cuetrace.cli import options as o
from cuetrace.cli.config import load_config
from cuetrace.cli.options import as_json_text, flag, flags
from cuetrace.cli.sources import DataFlags, build_sources, named_challenges, shared_groups
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter, plain_console, printable
from cuetrace.core.settings import OUTPUT, AuditOptions
from cuetrace.core.urls import is_url, model_name

if TYPE_CHECKING:
    from cuetrace.results.summary import Summary

GATE_MET = 3

Margin = Annotated[
    o.Many,
    flag(
        "--margin",
        "MEASURE=POINTS",
        "How far a measure may worsen, as in accuracy=2, fpr:spam=0.5 or hans:recall=10. Can be "
        "repeated.",
        OUTPUT,
    ),
]


@flags(AuditOptions)
@flags(DataFlags)
def audit(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="A Trainer's output folder; one model's folder, hub id or ONNX folder; a "
            "function or estimator, as FILE.py:NAME or MODULE:NAME; or a server's URL.",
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
    config: Annotated[
        Path | None,
        flag(
            "--config",
            "FILE.toml",
            "Take flags from this file. Default: tool.cuetrace in pyproject.toml.",
            is_eager=True,
            callback=load_config,
        ),
    ] = None,
    **options: Any,
) -> None:
    """Find the shortcuts that a model relies on, what they cost, and what to do."""
    if config is not None:
        Reporter(quiet=options["quiet"]).say(f"settings: from {config}")
    from cuetrace.results.folder import AuditFolder
    from cuetrace.results.outputs import first_free

    model = model_name(run, options["served_model"])
    name = f"{'served' if is_url(run) else Path(run).resolve().name}-audit"
    out = out or first_free(name, lambda folder: AuditFolder(folder, model=model).is_free())
    named = [*eval_data, *(train_data or ()), *(x.rpartition("=")[2] for x in challenge or ())]
    AuditFolder(out.expanduser(), frozenset(Path(x).resolve() for x in named)).withdraw()
    fail_on = fail_on or (None if options["max_override"] is None else "shortcut")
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
    from cuetrace.report.junit import write_junit

    result = audit(
        run,
        group=shared_groups(options["group"], sources),
        eval_data=sources.pop("eval"),
        train_data=sources.pop("train", None),
        challenge_data=sources,
        out=out,
        **{name: value for name, value in options.items() if name not in DataFlags.model_fields},
    )
    if fail_on == "suspect":
        write_junit(result._results.summary, out, suspect_fails=True)
    show(result._results.summary, out, as_json=as_json)
    if fail_on and result.verdict is None:
        raise InputError(
            f"--fail-on needs a verdict, and there is none. {result.summary['reasons'][0]}"
        )
    if fail_on and result.verdict in ("shortcut", fail_on):
        raise typer.Exit(GATE_MET)
    if fail_on and result.verdict == "suspect" and result._results.summary.has_one_label:
        raise InputError(
            "--fail-on shortcut cannot pass on eval rows of one label. Pass rows of every label "
            "as --eval, and this file as --challenge."
        )


@flags(AuditOptions, "reference", "examples", "quiet")
@flags(DataFlags, "text", "pair", "label", "where", "label_names", "label_map", "encoding")
def scan(
    data: Annotated[list[str], typer.Argument(metavar="DATA", help="The training rows.")],
    eval_data: Annotated[o.Many, flag("--eval", "DATA", "Held-out rows.")] = None,
    out: Annotated[
        Path | None, flag("--out", "DIR", "Default: the data's name plus -scan.")
    ] = None,
    as_json: o.Json = False,
    **options: Any,
) -> None:
    """Find what goes with the labels, before any training."""
    from cuetrace.api.scan import default_folder, scan
    from cuetrace.results.outputs import withdraw_reports

    out = out or default_folder(data)
    withdraw_reports(out, "scan", [*data, *(eval_data or ())])
    sources = build_sources({"train": data, "eval": eval_data}, options)
    own = {name: options[name] for name in ("reference", "examples", "quiet")}
    found = scan(sources["train"], eval_data=sources.get("eval"), out=out, **own)
    report = printable(f"Report: {out / 'report.html'}")
    typer.echo(as_json_text(found._summary) if as_json else f"{found}\n\n{report}")


@flags(AuditOptions, "quiet")
def report(audit: o.AuditPath, as_json: o.Json = False, **options: Any) -> None:
    """Redraw the report of an audit or a study from its folder. Loads no model."""
    from cuetrace.api.report import redraw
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
    fail_on: Annotated[
        Literal["worse"] | None,
        flag(
            "--fail-on",
            "worse",
            "Exit with 3 if the last is reliably worse than the first.",
            OUTPUT,
        ),
    ] = None,
    margin: Margin = None,
    model: Annotated[
        o.Many,
        flag(
            "--model",
            "RUN",
            "The last audit's model, if it is Python code or a server. Repeat it for earlier "
            "audits too, in their order.",
        ),
    ] = None,
    **options: Any,
) -> None:
    """Set audits side by side, and put every audit's cues to every model."""
    from cuetrace.api.compare import compare
    from cuetrace.report.comparison import comparison_text
    from cuetrace.report.terminal import rendered

    if len(audits) < 2:
        raise InputError("compare needs two audit folders or more; the first is the baseline.")
    found = compare(*audits, margin=margin or (), models=model or (), **options)._comparison
    if as_json:
        typer.echo(as_json_text(found))
    else:
        typer.echo(rendered(comparison_text(found), plain_console()))
    if fail_on and found.worse:
        raise typer.Exit(GATE_MET)
    if fail_on and found.unchecked:
        raise InputError(f"--fail-on cannot pass with a check left undone. {found.unchecked[0]}")


def show(summary: "Summary", folder: Path, *, as_json: bool = False) -> None:
    from cuetrace.report.terminal import summary_text

    if as_json:
        typer.echo(as_json_text(summary))
        return
    typer.echo(f"\n{summary_text(summary, folder, plain_console())}\n")
    typer.echo(printable(f"Report: {folder / 'report.html'}"))
