"""An audit of a model that has finished training, with earlier checkpoints here or on Ray."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cuetrace.analyses.analysis import Analysis, Context
from cuetrace.core.errors import InputError
from cuetrace.core.files import require_shared
from cuetrace.core.settings import AuditSettings
from cuetrace.core.wording import counted
from cuetrace.data.datasets import EVAL, TRAIN, LoadedDataset
from cuetrace.engine.cluster import Runner
from cuetrace.engine.matching import as_answered
from cuetrace.engine.sequence import AuditSequence, read_checkpoint
from cuetrace.models.measurer import Measurer
from cuetrace.models.target import AuditTarget
from cuetrace.results.folder import AuditFolder, Results

_SHARE_FOR_SCORES = 0.25


def run_audit(
    context: Context,
    given: Mapping[str, LoadedDataset],
    settings: AuditSettings,
    accept: Sequence[str],
    elsewhere: Runner | None = None,
) -> Results:
    target, reporter, encoder = context.target, context.reporter, context.target.encoder
    *earlier, final = target.run.checkpoints
    origin = "a guess: " * encoder.length_is_guess + encoder.length_origin
    cut = f", cut at {encoder.max_length} tokens ({origin})" * bool(encoder.max_length)
    reporter.say(f"model: {counted(len(earlier) + 1, 'checkpoint')} on {target.last.device}{cut}")
    last = context.measurer(final)
    if settings.max_calls and target.column is None:
        settings = settings.model_copy(update={"eval_rows": scored_rows(settings, target, given)})
    if settings.unlabelled and target.column is None:
        given = {**given, EVAL: as_answered(given[EVAL], target.labels, last.logits, settings)}
    audit = AuditSequence(context, given, settings, accept, last)
    for name, data in audit.plan.datasets.items():
        if name == EVAL or data.label_map != audit.plan.evaluation.label_map:
            changed = [
                f"{x} = {' or '.join(own)}" for x, own in data.label_map.items() if [x] != own
            ]
            reporter.say(f"{name} labels: " + (", ".join(changed) or "the model's own"))
    scored = [item for data in audit.plan.scored.values() for item in data.rows.inputs]
    if settings.max_calls and "answers" in target.abilities:
        last.logits(scored)
    with target.budget.setting_aside(len(earlier) * len(scored) * (target.column is None)):
        audit.search(last)
    if elsewhere is not None:
        _read_elsewhere(audit, elsewhere)
    work = audit.cost(last=True) + len(earlier) * audit.cost(last=False)
    with reporter.bar("Measuring checkpoints", work) as advance:
        for checkpoint in target.run.checkpoints:
            own = last if checkpoint == final else context.measurer(checkpoint)
            with own.advancing(advance):
                audit.read(own, last=checkpoint == final)
    return audit.conclude()


def scored_rows(
    settings: AuditSettings, target: AuditTarget, given: Mapping[str, LoadedDataset]
) -> int:
    """The most rows to score of each dataset. Under a cap, most calls are kept for edits."""
    if settings.max_calls is None:
        return settings.eval_rows
    passes = len(target.run.checkpoints) * len(given.keys() - {TRAIN})
    return min(settings.eval_rows, max(int(_SHARE_FOR_SCORES * settings.max_calls / passes), 2))


def _read_elsewhere(audit: AuditSequence, run: Runner) -> None:
    """The tasks leave their measurements in the folder, where this process then finds them."""
    target, folder = audit.context.target, AuditFolder(audit.context.folder.path.resolve())
    earlier, analyses = target.run.checkpoints[:-1], list(map(copy, audit.analyses))
    without_training_rows = replace(audit.plan, datasets=audit.plan.scored)
    for analysis in analyses:
        analysis.plan = without_training_rows
    jobs = []
    for one in earlier:
        saved = folder.measurements(target.fingerprint(one))
        own = partial(Measurer, one, saved, target.encoder, target.load, target.audit_id)
        jobs.append(partial(_read, folder.path, analyses, partial(own, decision=target.decision)))
    with audit.context.reporter.bar("Measuring checkpoints on Ray", len(jobs)) as advance:
        for index, fault in run(jobs):
            if fault is not None:
                raise InputError(f"{earlier[index].name} failed on Ray. {fault}")
            advance(1)


def _read(folder: Path, analyses: Sequence[Analysis[Any]], own: "partial[Measurer]") -> None:
    require_shared(folder)
    read_checkpoint(analyses, own(), None)
