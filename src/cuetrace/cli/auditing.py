"""The commands that make and show audits."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cuetrace.cli import options as o
from cuetrace.cli.options import CUES, EFFORT, MODEL, OUTPUT, flag
from cuetrace.cli.sources import build_sources, named_challenges, shared_groups
from cuetrace.core.errors import InputError

if TYPE_CHECKING:
    from cuetrace.core.summary import Summary

GATE_MET = 3

_DRIFT = "Drift"
_LAYERS = "Layers"


def audit(
    context: typer.Context,
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN", help="A Trainer's output folder, or one model's folder or hub id."
        ),
    ],
    eval_data: Annotated[str, flag("--eval", "DATA", "Labelled rows that it was not trained on.")],
    train_data: Annotated[str | None, flag("--train", "DATA", "The training rows.")] = None,
    base: Annotated[
        str | None, flag("--base", "MODEL", "The pretrained model that the run started from.")
    ] = None,
    challenge: o.Challenge = None,
    out: Annotated[
        Path | None, flag("--out", "DIR", "Default: the run's name plus -audit.")
    ] = None,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    where: o.Where = None,
    label_map: o.LabelMap = None,
    label_names: o.LabelNames = None,
    encoding: o.Encoding = None,
    cue: o.Cue = None,
    forbid: Annotated[
        o.Many, flag("--forbid", "TEXT", "Following this phrase is a fault.", CUES)
    ] = None,
    accept: Annotated[
        Path | None,
        flag("--accept", "FILE", "Reviewed findings, one a line, to leave alone.", CUES),
    ] = None,
    checkpoint: Annotated[
        o.Many, flag("--checkpoint", "DIR", "Audit just these, earliest first.", MODEL)
    ] = None,
    tokenizer: Annotated[
        str | None, flag("--tokenizer", "DIR", "The tokenizer, if the run does not hold it.", MODEL)
    ] = None,
    max_length: Annotated[
        int | None, flag("--max-length", "N", "The tokens that training cut texts at.", MODEL)
    ] = None,
    device: o.Device = None,
    trust_remote_code: o.TrustRemoteCode = False,
    only: Annotated[
        str | None, flag("--only", "PARTS", "Any of drift,cues,layers.", EFFORT)
    ] = None,
    eval_rows: Annotated[
        int | None,
        flag(
            "--eval-rows", "N", "The most rows to score of each dataset. Default: 10,000.", EFFORT
        ),
    ] = None,
    drift_rows: Annotated[
        int | None, flag("--drift-rows", "N", "The size of the probe set. Default: 500.", EFFORT)
    ] = None,
    seed: Annotated[
        int, flag("--seed", "N", "Seeds the rows that cues are tested on.", EFFORT)
    ] = 0,
    ray: o.Ray = None,
    ray_cpus: o.RayCpus = None,
    ray_gpus: o.RayGpus = None,
    method: Annotated[
        Literal["grad_x_input", "grad_l2", "integrated_gradients"],
        flag("--method", "NAME", "grad_x_input, grad_l2 or integrated_gradients.", _DRIFT),
    ] = "grad_x_input",
    ig_steps: Annotated[
        int | None,
        flag("--ig-steps", "N", "Fixed steps of integrated gradients. Default: adaptive.", _DRIFT),
    ] = None,
    similarity: Annotated[
        Literal["spearman", "cosine"], flag("--similarity", "NAME", "spearman or cosine.", _DRIFT)
    ] = "spearman",
    no_special_tokens: Annotated[
        bool, flag("--no-special-tokens", None, "Leave them out of drift and mass.", _DRIFT)
    ] = False,
    window: Annotated[
        int | None, flag("--window", "N", "The RSP's window. Default: 2.", _DRIFT)
    ] = None,
    threshold: Annotated[
        float | None,
        flag("--threshold", "X", "The RSP's threshold. Default: the median drift.", _DRIFT),
    ] = None,
    template: Annotated[
        str | None,
        flag("--template", "nli|TEXT", "Contrast pairs from {text}, {pair} and {answer}.", _LAYERS),
    ] = None,
    pooling: Annotated[
        Literal["first", "mean", "last"] | None,
        flag("--pooling", "NAME", "first, mean or last. Default: what the head reads.", _LAYERS),
    ] = None,
    protocol: Annotated[
        Literal["leak-free", "published"],
        flag("--protocol", "NAME", "leak-free or published.", _LAYERS),
    ] = "leak-free",
    layer_rows: Annotated[
        int | None,
        flag("--layer-rows", "N", "Rows of each dataset to probe. Default: 400.", _LAYERS),
    ] = None,
    layer_checkpoints: Annotated[
        int | None, flag("--layer-checkpoints", "N", "Checkpoints to probe. Default: 3.", _LAYERS)
    ] = None,
    as_json: o.Json = False,
    fail_on: Annotated[
        Literal["shortcut", "suspect"] | None,
        flag("--fail-on", "GRADE", "Exit with 3 on shortcut, or on suspect and worse.", OUTPUT),
    ] = None,
    no_examples: Annotated[
        bool,
        flag("--no-examples", None, "Keep your rows out of the report and the summary.", OUTPUT),
    ] = False,
    quiet: o.Quiet = False,
) -> None:
    """Find what a model leans on, when it learned to, and what to do."""
    paths = {"eval": eval_data, "train": train_data, **named_challenges(challenge)}
    sources = build_sources(paths, context.params)
    if fail_on and only and "cues" not in only and not (forbid or challenge):
        raise InputError(
            f"--fail-on needs a verdict, and --only {only} gives none. Add cues to --only, or "
            "pass --forbid or --challenge."
        )
    from cuetrace.api.audit import audit

    out = out or Path(re.sub(r"[^\w.-]", "-", Path(run).resolve().name) + "-audit")
    result = audit(
        run,
        group=shared_groups(group, sources),
        eval_data=sources.pop("eval"),
        train_data=sources.pop("train", None),
        challenge_data=sources,
        base=base,
        out=out,
        tokenizer=tokenizer,
        checkpoint=checkpoint or (),
        max_length=max_length,
        cue=cue or (),
        forbid=forbid or (),
        accept=accept,
        only=only,
        eval_rows=eval_rows,
        drift_rows=drift_rows,
        method=method,
        ig_steps=ig_steps,
        similarity=similarity,
        special_tokens=not no_special_tokens,
        window=window,
        threshold=threshold,
        template=template,
        pooling=pooling,
        protocol=protocol,
        layer_rows=layer_rows,
        layer_checkpoints=layer_checkpoints,
        seed=seed,
        device=device,
        ray=ray,
        ray_cpus=ray_cpus,
        ray_gpus=ray_gpus,
        trust_remote_code=trust_remote_code,
        examples=not no_examples,
        quiet=quiet,
    )
    show(result._results.summary, out, as_json=as_json)
    if fail_on and result.verdict is None:
        raise InputError(
            f"--fail-on needs a verdict, and there is none. {result.summary['reasons'][0]}"
        )
    if fail_on and result.verdict in ("shortcut", fail_on):
        raise typer.Exit(GATE_MET)


def report(audit: o.AuditPath, as_json: o.Json = False, quiet: o.Quiet = False) -> None:
    """Redraw the report of an audit or a study from its folder. Loads no model."""
    from cuetrace.api.report import redraw
    from cuetrace.core.progress import Reporter, printable
    from cuetrace.studies.folder import INDEX, StudyFolder

    if not (audit / INDEX).is_file():
        show(redraw(audit, Reporter(quiet=quiet)), audit, as_json=as_json)
        return
    if as_json:
        raise InputError(f"--json is for audits. A study's results are in {audit / 'tables'}.")
    from cuetrace.studies.reporting import write_study_report

    write_study_report(StudyFolder(audit), Reporter(quiet=quiet))
    typer.echo(printable(f"Report: {audit / 'report.html'}"))


def compare(
    audits: Annotated[
        list[Path],
        typer.Argument(metavar="AUDIT AUDIT...", help="Audit folders; the first is the baseline."),
    ],
    device: o.Device = None,
    trust_remote_code: o.TrustRemoteCode = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Set audits side by side, and put every audit's cues to every model."""
    from cuetrace.api.compare import compare
    from cuetrace.core.progress import Reporter, plain_console
    from cuetrace.report.comparison import comparison_text
    from cuetrace.report.terminal import rendered

    found = compare(
        audits, device=device, trust_remote_code=trust_remote_code, reporter=Reporter(quiet=quiet)
    )
    if as_json:
        typer.echo(json.dumps(found.as_json(), indent=1))
    else:
        typer.echo(rendered(comparison_text(found), plain_console()))


def show(summary: "Summary", folder: Path, *, as_json: bool = False) -> None:
    from cuetrace.core.progress import plain_console, printable
    from cuetrace.report.terminal import rendered, summary_view

    if as_json:
        typer.echo(json.dumps(summary.as_json(), indent=1))
        return
    steps = [step.replace("repair AUDIT", f"repair {folder}") for step in summary.next_steps]
    shown = summary.model_copy(update={"next_steps": steps})
    typer.echo(rendered(summary_view(shown), plain_console()))
    typer.echo(printable(f"Report: {folder / 'report.html'}"))
