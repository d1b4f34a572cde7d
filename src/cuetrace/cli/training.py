"""The commands that fine-tune a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cuetrace.cli import options as o
from cuetrace.cli.auditing import GATE_MET, Margin, show
from cuetrace.cli.options import as_json_text, flag, flags
from cuetrace.cli.sources import DataFlags, build_sources, named_challenges, shared_groups
from cuetrace.core.progress import printable
from cuetrace.core.settings import OUTPUT, AuditOptions, TrainSettings

_ROWS = "Training rows"
_RECIPE = ("epochs", "batch_size", "learning_rate")


@flags(AuditOptions, "device")
def demo(
    out: Annotated[Path, flag("--out", "DIR", "The folder to write.")] = Path("cuetrace-demo"),
    **options: Any,
) -> None:
    """Fine-tune a small model on a corpus with a leak, and find the leak."""
    from cuetrace.studies.demo import demo

    show(demo(out, **options)._results.summary, out / "audit")


@flags(AuditOptions, "cue", "device", "trust_remote_code", "quiet")
@flags(TrainSettings)
@flags(DataFlags)
def train(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A pretrained model's folder or hub id.")
    ],
    train_data: Annotated[list[str], flag("--train", "DATA", "The rows to train on.")],
    out: Annotated[Path, flag("--out", "DIR", "The run's folder. The same command resumes it.")],
    eval_data: Annotated[o.Many, flag("--eval", "DATA", "The rows to audit on.")] = None,
    holdout: Annotated[
        float | None, flag("--holdout", "FRACTION", "Audit on this share of the training rows.")
    ] = None,
    challenge: o.Challenge = None,
    train_rows: Annotated[
        int | None, flag("--train-rows", "N", "Train on a sample of this size.", _ROWS, min=2)
    ] = None,
    mix: Annotated[
        o.Many, flag("--mix", "DATA", "More rows to train on, named mix.", _ROWS)
    ] = None,
    mix_rows: Annotated[
        int | None, flag("--mix-rows", "N", "Take this many rows of --mix.", _ROWS, min=1)
    ] = None,
    drop_label: Annotated[
        o.Many, flag("--drop-label", "LABEL", "Leave this label out of every dataset.", _ROWS)
    ] = None,
    no_audit: Annotated[bool, flag("--no-audit", None, "Only train.", OUTPUT)] = False,
    **options: Any,
) -> None:
    """Fine-tune a classifier, and audit the run into DIR/audit."""
    paths = {"eval": eval_data, "train": train_data, "mix": mix, **named_challenges(challenge)}
    sources = build_sources(paths, options)
    from cuetrace.training.preparing import Recipe
    from cuetrace.training.train import train

    groups = shared_groups(options["group"], sources)
    result = train(
        model,
        sources,
        out,
        TrainSettings.among(options),
        Recipe(holdout, train_rows, mix_rows, drop_label or (), groups),
        auditing=None if no_audit else {"cue": options["cue"]},
        **{name: options[name] for name in ("device", "trust_remote_code", "quiet")},
    )
    if result is not None:
        show(result._results.summary, out / "audit")


@flags(AuditOptions, "base", "device", "trust_remote_code", "quiet")
@flags(TrainSettings, *_RECIPE)
@flags(DataFlags, "text", "pair", "label", "where", "label_names", "encoding")
def fix(
    audit: o.AuditPath,
    out: Annotated[Path, flag("--out", "DIR", "The fix's folder. The same command resumes it.")],
    train_data: Annotated[
        o.Many, flag("--train", "DATA", "The training rows. Default: those of the audit.")
    ] = None,
    cue: o.CuesToRepair = None,
    margin: Margin = None,
    as_json: o.Json = False,
    **options: Any,
) -> None:
    """Repair the data, train as the audited run did, audit the result, and compare.

    Exits with 3 unless the fix worked.
    """
    from cuetrace.results.outputs import withdraw_reports

    withdraw_reports(out, "fix", [audit, options["base"], *(train_data or ())])
    data = build_sources({"train": train_data}, options).get("train")
    training = {name: options[name] for name in _RECIPE}
    TrainSettings.checked(**training)
    from cuetrace.report.fix import fix_text
    from cuetrace.training.fixing import fix

    shared = {name: options[name] for name in ("base", "device", "trust_remote_code", "quiet")}
    summary = fix(
        audit, out, data, named=cue or (), margin=margin or (), training=training, **shared
    )
    report = printable(f"Report: {out / 'report.html'}")
    typer.echo(as_json_text(summary) if as_json else f"{fix_text(summary)}\n\n{report}")
    if summary.outcome != "fixed":
        raise typer.Exit(GATE_MET)
