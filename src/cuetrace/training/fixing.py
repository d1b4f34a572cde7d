"""Repair the data, train again, audit the result, and set it beside the first audit."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from cuetrace.api.audit import audit
from cuetrace.api.repair import Repaired, cues_to_repair, repair_data, weights_file
from cuetrace.auditing.describing import why_untrainable
from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.comparing.before_after import before_and_after
from cuetrace.comparing.margins import Margins
from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import claim_folder, write_atomic, writing_to
from cuetrace.core.progress import Reporter
from cuetrace.data.datasets import TRAIN
from cuetrace.data.files.converting import CONVERSIONS
from cuetrace.data.files.layout import TABLE_SUFFIXES
from cuetrace.data.formats.packing import format_suffix
from cuetrace.data.source import Data, describe_source, recorded_data
from cuetrace.models.transformers.files import read_json
from cuetrace.models.transformers.runs import saved_checkpoints
from cuetrace.report.commands import audit_again, command, fix_again
from cuetrace.report.fix import write_fix_report
from cuetrace.report.wording.fix import outcome_reasons, why_not_trained
from cuetrace.results.fix import FixSummary
from cuetrace.results.folder import AuditFolder, Results, version_header
from cuetrace.results.outputs import MARKERS, refuse_inside, withdraw_reports
from cuetrace.training.as_audited import audit_arguments, training_rows
from cuetrace.training.finetune import digest_base, finetune, full_name
from cuetrace.training.recalling import Recalled, recall, settings_to_retry

_PATH_OPTIONS = ("accept_file", "base", "reference", "tokenizer")


def fix(
    audited: Path,
    out: Path,
    data: Data | None,
    *,
    named: Sequence[str],
    base: str | None,
    training: dict[str, Any],
    margin: Sequence[str] = (),
    device: str | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
) -> FixSummary:
    """The same call carries on after a stop. Only saved answers are written outside `out`."""
    passed = [audited, base, *(data.paths if data else ())]
    withdraw_reports(out, "fix", passed)
    old = AuditedModel(AuditFolder(audited), AuditFolder(audited).read_finished())
    results, reporter = old.results, Reporter(quiet=quiet)
    refuse_inside(out, [*passed, *_recorded_paths(results)])
    chosen, margins = cues_to_repair(results, audited, named), Margins.parse(margin, old.labels)
    source = data or _training_data(results, audited)
    repaired = repair_data(results, chosen, source, None, "balance", 0)
    shared: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code}
    obstacle = why_untrainable(results.manifest, base)
    with claim_folder(out, MARKERS["fix"], "fix"):
        if not (out / MARKERS["fix"]).is_file():
            write_atomic(out / MARKERS["fix"], json.dumps(version_header()))
        file = out / f"repaired{_suffix(repaired)}"
        with writing_to(out):
            weights_file(file).unlink(missing_ok=True)
        lines, new_data = repaired.write(file), _like(source, file, repaired)
        for line in lines:
            reporter.say(line)
        summary = FixSummary(
            outcome="not_trained", run=results.summary.run, reasons=[], repair=lines
        )
        if obstacle:
            commands = audit_again(results.summary, describe_source(new_data), out / "audit")
            if commands:
                commands.append(command("compare", audited.resolve(), (out / "audit").resolve()))
            reasons = why_not_trained(obstacle, file, repaired.weights is not None, bool(commands))
            update: dict[str, Any] = {"reasons": reasons, "commands": commands}
        else:
            recipe = recall(results.manifest, len(repaired.inputs), base, training)
            _train(recipe, repaired, results, source.label_map, out, reporter, **shared)
            inputs = audit_arguments(results, new_data, out)
            audit(out / "run", out=out / "audit", quiet=quiet, **inputs, **shared)
            new = AuditedModel(AuditFolder(out / "audit"), AuditFolder(out / "audit").read())
            with reporter.bar("Setting before beside after", None):
                summary = before_and_after(
                    summary, old, new, chosen, margins, device, trust_remote_code
                )
            summary = summary.model_copy(
                update={"outcome": summary.judge(), "guessed": recipe.guessed}
            )
            update = {
                "model": str(saved_checkpoints(out / "run")[-1].resolve()),
                "training": {"base": recipe.base, **recipe.settings.model_dump(mode="json")},
                "reasons": outcome_reasons(summary),
            }
            if summary.collapsed_to is not None:
                first_run = recall(results.manifest, len(repaired.inputs), base, {})
                flags = {
                    "cue": [*named],
                    "margin": [*margin],
                    "base": base and full_name(base),
                    **shared,
                }
                flags |= settings_to_retry(recipe.settings, first_run)
                files = describe_source(data) if data else None
                update["commands"] = [fix_again(audited, out, files, flags)]
        summary = summary.model_copy(update=update)
        write_fix_report(summary, out, examples=results.summary.option("examples") is not False)
    return summary


def _recorded_paths(results: Results) -> list[str | None]:
    """What the first audit read, which the fix reads again."""
    summary = results.summary
    sources = summary.settings.files.values() if summary.settings else ()
    return [
        results.manifest["checkpoints"][-1]["path"],
        *(path for source in sources for path in source.paths),
        *map(summary.option, _PATH_OPTIONS),
    ]


def _train(
    recipe: Recalled,
    repaired: Repaired,
    results: Results,
    label_map: Mapping[Any, Any] | None,
    out: Path,
    reporter: Reporter,
    **shared: Any,
) -> None:
    """Train into `out`/run. A run there is carried on only if all its inputs are the same."""
    reporter.say(f"Guessed, since nothing records it: {listed(recipe.guessed) or 'nothing'}.")
    rows, run = training_rows(repaired, results, label_map), out / "run"
    weights = None if repaired.weights is None else repaired.weights.tolist()
    start = full_name(recipe.base), digest_base(recipe.base)
    made_from = digest(
        rows.fingerprint, rows.label_names, weights, start, recipe.settings.model_dump_json()
    )
    if read_json(out / MARKERS["fix"]).get("made_from") != made_from and saved_checkpoints(run):
        aside = next(path for n in count(1) if not (path := out / f"earlier-run-{n}").exists())
        with writing_to(out):
            run.rename(aside)
            if (out / "audit").is_dir():
                (out / "audit").rename(aside / "audit")
        reporter.say(f"The data, base or settings have changed. The last run is now {aside}.")
    write_atomic(out / MARKERS["fix"], json.dumps(version_header() | {"made_from": made_from}))
    finetune(
        recipe.base,
        rows,
        run,
        recipe.settings,
        reporter=reporter,
        weights=weights,
        labels=rows.label_names,
        **shared,
    )


def _training_data(results: Results, audited: Path) -> Data:
    settings = results.summary.settings
    if settings is None or TRAIN not in settings.files or not settings.files[TRAIN].paths:
        raise InputError(
            f"The audit in {audited} records no training file. Pass --train with the rows that "
            "the model was trained on."
        )
    return recorded_data(settings.files[TRAIN])


def _suffix(repaired: Repaired) -> str:
    table = repaired.original.table
    suffix = format_suffix(Path(table.origin))
    keeps_format = table.rewrite is not None and suffix in (*TABLE_SUFFIXES, ".txt")
    return suffix if keeps_format or suffix in CONVERSIONS else ".jsonl"


def _like(data: Data, file: Path, repaired: Repaired) -> Data:
    """The copy, to be read as the original was."""
    examples, is_copy = repaired.original.examples, repaired.original.table.rewrite is not None
    same = is_copy and file.suffix == format_suffix(Path(repaired.original.table.origin))
    if same:
        return replace(data, source=file)
    text, *pair = examples.fields
    columns: dict[str, Any] = {
        "text": text,
        "pair": [*pair, None][0],
        "label": examples.label_column,
    }
    return replace(data, source=file, encoding=None, **columns)
