"""Repair the data, train again, audit the result, and set it beside the first audit."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from cuetrace.api.audit import audit
from cuetrace.api.repair import Repaired, cues_to_repair, repair_data, weights_file
from cuetrace.auditing.describing import why_untrainable
from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.comparing.before_after import before_and_after
from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import claim_folder, write_atomic, writing_to
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Examples
from cuetrace.data.datasets import EVAL, TRAIN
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
from cuetrace.training.finetune import digest_base, finetune, full_name
from cuetrace.training.recalling import Recalled, recall, settings_to_retry

_NOT_CARRIED = ("max_length", "max_calls", "decision_threshold")
_PATH_OPTIONS = ("accept_file", "base", "reference", "tokenizer")


def fix(
    audited: Path,
    out: Path,
    data: Data | None,
    *,
    named: Sequence[str],
    base: str | None,
    training: dict[str, Any],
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
    chosen = cues_to_repair(results, audited, named)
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
            _train(recipe, repaired, results, out, reporter, **shared)
            inputs = _datasets(results, new_data, out) | _options(results)
            audit(out / "run", out=out / "audit", quiet=quiet, **inputs, **shared)
            new = AuditedModel(AuditFolder(out / "audit"), AuditFolder(out / "audit").read())
            with reporter.bar("Setting before beside after", None):
                summary = before_and_after(summary, old, new, chosen, device, trust_remote_code)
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
                flags = {"cue": [*named], "base": base and full_name(base), **shared}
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
    out: Path,
    reporter: Reporter,
    **shared: Any,
) -> None:
    """Train into `out`/run. A run there is carried on only if all its inputs are the same."""
    reporter.say(f"Guessed, since nothing records it: {listed(recipe.guessed) or 'nothing'}.")
    rows, run = _with_class_names(repaired, results), out / "run"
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


def _class_names(results: Results, dataset: str) -> dict[str, list[str]]:
    """Each label of a file, and the audit's classes that it stands for."""
    main, saved = results.manifest["data"][EVAL], results.manifest["data"][dataset]
    return {
        label: [
            main["classes"][k]
            for k in np.unique(np.array(main["of_model"])[np.array(saved["of_model"]) == number])
        ]
        for label, number in saved["of_file"].items()
    }


def _training_labels(results: Results) -> dict[str, list[str]]:
    known = [name for name in (EVAL, TRAIN) if name in results.manifest["data"]]
    return {k: v for name in known for k, v in _class_names(results, name).items()}


def _with_class_names(repaired: Repaired, results: Results) -> Examples:
    examples, names = repaired.original.examples, _training_labels(results)
    names |= {x: [x] for x in results.manifest["data"][EVAL]["classes"] if x not in names}
    if unknown := sorted(set(examples.labels) - names.keys()):
        raise InputError(
            f"{examples.origin} has the labels {listed(unknown)}, which the audit never saw. Audit "
            "again with this file as --train."
        )
    return replace(
        examples,
        inputs=repaired.inputs,
        labels=[names[label][0] for label in examples.labels],
        label_names=tuple(results.manifest["data"][EVAL]["classes"]),
    )


def _datasets(results: Results, training: Data, out: Path) -> dict[str, Any]:
    """The first audit's files. Rows that were in memory are written out from its own copy."""
    settings, found = results.summary.settings, {}
    for number, name in enumerate(n for n in results.summary.data if n != TRAIN):
        names = _class_names(results, name)
        if settings and settings.files[name].paths:
            found[name] = replace(recorded_data(settings.files[name]), label_map=names)
            continue
        rows, saved = results.rows[results.rows["dataset"] == name], results.manifest["data"][name]
        spelt = {saved["classes"][k]: label for label, k in saved["of_file"].items()}
        texts = dict(zip(("text", "pair"), results.summary.data[name].text, strict=False))
        kept = rows[[*texts]].rename(columns=texts).assign(label=rows["label"].map(spelt))
        write_atomic(
            file := out / f"rows-{number}.jsonl", kept.to_json(orient="records", lines=True)
        )
        found[name] = Data(file, **texts, label="label", label_map=names)
    return {
        "eval_data": found.pop(EVAL),
        "train_data": replace(training, label_map=_training_labels(results)),
        "challenge_data": found,
    }


def _options(results: Results) -> dict[str, Any]:
    options = {
        k: x for k, x in results.manifest["settings"].items() if k in AuditSettings.model_fields
    }
    options = {k: x for k, x in options.items() if k not in _NOT_CARRIED and x != "custom"}
    accepted = results.summary.option("accept") or [
        c.text for c in results.summary.cues if c.accepted
    ]
    files = results.summary.settings.files if results.summary.settings else {}
    has_columns = all(source.paths for name, source in files.items() if name != TRAIN)
    return options | {
        "accept": accepted,
        "group": results.summary.option("group") if has_columns else (),
    }
