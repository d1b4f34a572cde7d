"""The commands that fine-tune a model."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cuetrace.cli import options as o
from cuetrace.cli.auditing import GATE_MET, Margin, show
from cuetrace.cli.options import as_json_text, flag, flags
from cuetrace.cli.sources import DataFlags, build_sources, named_challenges, shared_groups
from cuetrace.core.errors import InputError
from cuetrace.core.progress import printable
from cuetrace.core.settings import OUTPUT, AuditOptions, TrainSettings

_ROWS = "Training rows"
_RECIPE = ("epochs", "batch_size", "learning_rate")
_NEW_MODEL = ("api", "served_model", "prompt", "tokenizer", "decision_threshold", "max_calls")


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


@flags(AuditOptions, "base", *_NEW_MODEL, "device", "trust_remote_code", "quiet")
@flags(TrainSettings, *_RECIPE)
@flags(DataFlags, "text", "pair", "label", "where", "label_names", "encoding")
def fix(
    audit: o.AuditPath,
    out: Annotated[
        Path | None, flag("--out", "DIR", "The fix's folder. The same command resumes it.")
    ] = None,
    method: Annotated[
        Literal["data", "head"] | None,
        flag(
            "--method",
            "NAME",
            "head refits the last linear layer, and data trains again on repaired rows. "
            "Default: head, and then data if that is not enough.",
        ),
    ] = None,
    preview: o.Preview = False,
    train_data: o.RowsToRepair = None,
    cue: o.CuesToRepair = None,
    model: Annotated[
        str | None, flag("--model", "RUN", "The audited model, if it is Python code or a server.")
    ] = None,
    new_model: Annotated[
        str | None, flag("--new-model", "RUN", "A model that you have made. It is only checked.")
    ] = None,
    margin: Margin = None,
    as_json: o.Json = False,
    **options: Any,
) -> None:
    """Make a model that no longer follows an audit's cues, and check that it is no worse.

    Exits with 3 unless the fix worked.
    """
    from cuetrace.results.outputs import withdraw_reports

    if out is None and not preview:
        raise InputError("Pass --out DIR for the fix, or --preview to see the repairs first.")
    if out is not None and not preview:
        rows = [new_model] if new_model else train_data or ()
        withdraw_reports(out, "fix", [audit, options["base"], *rows])
    data = build_sources({"train": train_data}, options).get("train")
    if preview:
        from cuetrace.api.repair import repaired_rows
        from cuetrace.report.fix import preview_text

        shown = repaired_rows(audit, data, cue=cue or ()).preview()
        typer.echo(as_json_text(shown) if as_json else preview_text(shown))
        return
    from cuetrace.fixing.fix import fix

    done = fix(
        audit,
        out=out,
        method=method,
        train_data=data,
        cue=cue or (),
        margin=margin or (),
        model=model,
        new_model=new_model,
        **{name: value for name, value in options.items() if name not in DataFlags.model_fields},
    )
    report = printable(f"Report: {Path(out or '') / 'report.html'}")
    typer.echo(as_json_text(done._summary) if as_json else f"{done}\n\n{report}")
    if done.outcome != "fixed":
        raise typer.Exit(GATE_MET)
