"""The commands that fine-tune a model."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cuetrace.cli import options as o
from cuetrace.cli.auditing import show
from cuetrace.cli.options import OUTPUT, flag
from cuetrace.cli.sources import build_sources, named_challenges, shared_groups

_ROWS = "Training rows"
_TRAINING = "Training"


def demo(
    out: Annotated[Path, flag("--out", "DIR", "The folder to write.")] = Path("cuetrace-demo"),
    device: o.Device = None,
) -> None:
    """Fine-tune a small model on a corpus with a leak, and find the leak."""
    from cuetrace.studies.demo import demo

    show(demo(out, device=device)._results.summary, out / "audit")


def train(
    context: typer.Context,
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A pretrained model's folder or hub id.")
    ],
    train_data: Annotated[str, flag("--train", "DATA", "The rows to train on.")],
    out: Annotated[Path, flag("--out", "DIR", "The run's folder. The same command resumes it.")],
    eval_data: Annotated[str | None, flag("--eval", "DATA", "The rows to audit on.")] = None,
    holdout: Annotated[
        float | None, flag("--holdout", "FRACTION", "Audit on this share of the training rows.")
    ] = None,
    challenge: o.Challenge = None,
    cue: o.Cue = None,
    epochs: Annotated[int, flag("--epochs", "N", "Each saves a checkpoint.", _TRAINING)] = 3,
    batch_size: Annotated[int, flag("--batch-size", "N", "Rows per step.", _TRAINING)] = 32,
    learning_rate: Annotated[float, flag("--learning-rate", "X", "AdamW's.", _TRAINING)] = 5e-5,
    weight_decay: Annotated[float, flag("--weight-decay", "X", "AdamW's.", _TRAINING)] = 0.01,
    schedule: Annotated[
        Literal["linear", "constant", "cosine"],
        flag("--schedule", "NAME", "linear, constant or cosine.", _TRAINING),
    ] = "linear",
    max_length: Annotated[
        int | None, flag("--max-length", "N", "Cut texts at N tokens. Default: 128.", _TRAINING)
    ] = None,
    add_token: Annotated[
        o.Many, flag("--add-token", "TEXT", "Add this to the vocabulary as one token.", _TRAINING)
    ] = None,
    precision: Annotated[
        Literal["fp32", "bf16"], flag("--precision", "NAME", "fp32 or bf16.", _TRAINING)
    ] = "fp32",
    seed: Annotated[int, flag("--seed", "N", "Seeds training and its rows.", _TRAINING)] = 0,
    train_rows: Annotated[
        int | None, flag("--train-rows", "N", "Train on a sample of this size.", _ROWS, min=2)
    ] = None,
    mix: Annotated[
        str | None, flag("--mix", "DATA", "More rows to train on, named mix.", _ROWS)
    ] = None,
    mix_rows: Annotated[
        int | None, flag("--mix-rows", "N", "Take this many rows of --mix.", _ROWS, min=1)
    ] = None,
    drop_label: Annotated[
        o.Many, flag("--drop-label", "LABEL", "Leave this label out of every dataset.", _ROWS)
    ] = None,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    where: o.Where = None,
    label_map: o.LabelMap = None,
    label_names: o.LabelNames = None,
    encoding: o.Encoding = None,
    device: o.Device = None,
    trust_remote_code: o.TrustRemoteCode = False,
    no_audit: Annotated[bool, flag("--no-audit", None, "Only train.", OUTPUT)] = False,
    quiet: o.Quiet = False,
) -> None:
    """Fine-tune a classifier, and audit the run into DIR/audit."""
    paths = {"eval": eval_data, "train": train_data, "mix": mix, **named_challenges(challenge)}
    sources = build_sources(paths, context.params)
    from cuetrace.core.settings import TrainSettings
    from cuetrace.training.preparing import Recipe
    from cuetrace.training.train import train

    settings = TrainSettings.checked(
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        weight_decay=weight_decay,
        schedule=schedule,
        max_length=max_length,
        add_token=add_token,
        precision=precision,
        seed=seed,
    )
    result = train(
        model,
        sources,
        out,
        settings,
        Recipe(holdout, train_rows, mix_rows, drop_label or (), shared_groups(group, sources)),
        auditing=None if no_audit else {"cue": cue or ()},
        device=device,
        trust_remote_code=trust_remote_code,
        quiet=quiet,
    )
    if result is not None:
        show(result._results.summary, out / "audit")
