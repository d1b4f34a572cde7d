"""Repair the data, train again, audit the result, and set it beside the first audit."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cuetrace.api.audit import audit
from cuetrace.api.repair import Repaired, cues_to_repair, repair_data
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
from cuetrace.engine.describing import why_untrainable
from cuetrace.models.transformers.files import read_json
from cuetrace.models.transformers.runs import saved_checkpoints
from cuetrace.report.commands import audit_again, command
from cuetrace.report.fix import write_fix_report
from cuetrace.report.wording.fix import outcome_reasons, why_not_trained
from cuetrace.results.fix import FixSummary
from cuetrace.results.folder import AuditFolder, Results, version_header
from cuetrace.training.finetune import finetune
from cuetrace.training.recalling import recall

MARKER = "fix.json"

_NOT_CARRIED = ("max_length", "max_calls", "decision_threshold")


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
    old = AuditedModel(AuditFolder(audited), AuditFolder(audited).read_finished())
    results, reporter = old.results, Reporter(quiet=quiet)
    chosen, data = cues_to_repair(results, audited, named), data or _training_data(results, audited)
    repaired = repair_data(results, chosen, data, None, "balance", 0)
    shared: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code}
    why = why_untrainable(results.manifest, base)
    how = None if why else recall(results.manifest, len(repaired.inputs), base, training)
    weights = None if repaired.weights is None else repaired.weights.tolist()
    recipe = how and (how.base, how.settings.model_dump_json())
    _refuse_inside(out, [audited, *describe_source(data).paths])
    with claim_folder(out, MARKER, "fix"):
        _record_fix(out, digest(repaired.inputs, weights, recipe))
        for stale in ("summary.json", "summary.md", "report.html"):
            with writing_to(out):
                (out / stale).unlink(missing_ok=True)
        file = out / f"repaired{_suffix(repaired)}"
        lines, new_data = repaired.write(file), _like(data, file, repaired)
        for line in lines:
            reporter.say(line)
        summary = FixSummary(
            outcome="not_trained", run=results.summary.run, reasons=[], repair=lines
        )
        if how is None:
            assert why is not None
            again = audit_again(results.summary, describe_source(new_data), out / "audit")
            check = [command("compare", audited.resolve(), (out / "audit").resolve())] * bool(again)
            reasons = why_not_trained(why, file, repaired.weights is not None, bool(again))
            summary = summary.model_copy(update={"reasons": reasons, "commands": again + check})
        else:
            reporter.say(f"Guessed, since nothing records it: {listed(how.guessed) or 'nothing'}.")
            rows = _with_class_names(repaired, results)
            finetune(
                how.base,
                rows,
                out / "run",
                how.settings,
                reporter=reporter,
                weights=weights,
                labels=rows.label_names,
                **shared,
            )
            inputs = _datasets(results, new_data, out)
            audit(
                out / "run", out=out / "audit", quiet=quiet, **inputs, **_options(results), **shared
            )
            new = AuditedModel(AuditFolder(out / "audit"), AuditFolder(out / "audit").read())
            with reporter.bar("Setting before beside after", None):
                found = before_and_after(old, new, chosen, device, trust_remote_code)
            measured = vars(found) | {
                "model": str(saved_checkpoints(out / "run")[-1].resolve()),
                "training": {"base": how.base, **how.settings.model_dump(mode="json")},
                "guessed": how.guessed,
                "verdicts": (results.summary.verdict, new.results.summary.verdict),
            }
            summary = summary.model_copy(update=measured)
            summary = summary.model_copy(update={"reasons": outcome_reasons(summary)})
        write_fix_report(summary, out)
    return summary


def _refuse_inside(out: Path, inputs: Sequence[Path | str]) -> None:
    for path in inputs:
        if Path(path).resolve().is_relative_to(out.resolve()):
            raise InputError(
                f"{path} is inside {out}, which the fix rewrites. Choose another --out."
            )


def _record_fix(out: Path, made_from: str) -> None:
    """Before anything in the folder is replaced."""
    before = read_json(out / MARKER).get("made_from", made_from)
    if before != made_from and (out / "run").is_dir() and saved_checkpoints(out / "run"):
        raise InputError(
            f"{out} holds a fix of other cues, data or settings. Choose another --out, or repeat "
            "the first command to resume that fix."
        )
    write_atomic(out / MARKER, json.dumps(version_header() | {"made_from": made_from}))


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
    own = format_suffix(Path(table.origin))
    keeps_format = table.rewrite is not None and own in (*TABLE_SUFFIXES, ".txt")
    return own if keeps_format or own in CONVERSIONS else ".jsonl"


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
    main, own = results.manifest["data"][EVAL], results.manifest["data"][dataset]
    return {
        label: [
            main["classes"][k]
            for k in np.unique(np.array(main["of_model"])[np.array(own["of_model"]) == own_class])
        ]
        for label, own_class in own["of_file"].items()
    }


def _training_labels(results: Results) -> dict[str, list[str]]:
    known = [name for name in (EVAL, TRAIN) if name in results.manifest["data"]]
    return {label: own for name in known for label, own in _class_names(results, name).items()}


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
        rows, own = results.rows[results.rows["dataset"] == name], results.manifest["data"][name]
        spelt = {own["classes"][k]: label for label, k in own["of_file"].items()}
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
    own = {k: x for k, x in results.manifest["settings"].items() if k in AuditSettings.model_fields}
    own = {k: x for k, x in own.items() if k not in _NOT_CARRIED and x != "custom"}
    accepted = results.summary.option("accept") or [
        c.text for c in results.summary.cues if c.accepted
    ]
    files = results.summary.settings.files if results.summary.settings else {}
    has_columns = all(source.paths for name, source in files.items() if name != TRAIN)
    return own | {
        "accept": accepted,
        "group": results.summary.option("group") if has_columns else (),
    }
