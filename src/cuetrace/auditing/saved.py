"""An audit of a model that has finished training, with earlier checkpoints here or on Ray."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cuetrace.auditing.call_cap import CALLS_A_LABEL, scored_rows
from cuetrace.auditing.cluster import Runner
from cuetrace.auditing.early_stopping.accuracy import Standard, standard_for
from cuetrace.auditing.early_stopping.drift import with_enough_drift_rows
from cuetrace.auditing.early_stopping.onsets import first_places, next_place
from cuetrace.auditing.sequence import AuditSequence
from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.reading import cue_cost, read_checkpoint, reading_cost, with_cues
from cuetrace.auditing.stages.searching import CueSearch
from cuetrace.core.errors import InputError
from cuetrace.core.files import require_shared
from cuetrace.core.wording import counted
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import EVAL
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.models.target import AuditTarget
from cuetrace.results.folder import AuditFolder, Results
from cuetrace.tasks.task import Loaded, Task


def run_audit(
    context: Context, loaded: Loaded, policy: Policy, elsewhere: Runner | None = None
) -> Results:
    target, reporter = context.target, context.reporter
    *earlier, final = target.run.checkpoints
    reporter.say(_describe_model(target))
    last = context.measurer(final)
    audit = AuditSequence(context, loaded, _within_cap(policy, target, loaded), last)
    setup, task = audit.setup, audit.setup.task
    for line in _describe_labels(task):
        reporter.say(line)
    scored = [item for data in task.scored.values() for item in data.rows.inputs]
    if policy.settings.max_calls and setup.has_head:
        spare = target.budget.most - len(scored) * len(target.run.checkpoints)
        if 1 < len(task.questions) > spare / CALLS_A_LABEL:
            raise InputError(f"--max-calls is too low for {len(task.questions)} labels. Raise it.")
        last.logits(scored)
    audit.setup = with_enough_drift_rows(context, setup, last)
    with target.budget.setting_aside(len(earlier) * len(scored)):
        audit.search(last)
    _read_run(audit, last, elsewhere)
    _find_onsets(audit)
    return audit.conclude()


def _read_run(audit: AuditSequence, last: Measurer, elsewhere: Runner | None) -> None:
    context, setup, searches = audit.context, audit.setup, audit.searches
    checkpoints, named = context.target.run.checkpoints, [one.only_named() for one in searches]
    places = first_places(setup, len(checkpoints))
    plans = [searches if place in places else named for place in range(len(checkpoints) - 1)]
    work = reading_cost(setup, searches, last=True)
    work += sum(reading_cost(setup, plan, last=False) for plan in plans)
    standard = standard_for(context, setup, searches, last)
    if elsewhere is not None:
        _read_elsewhere(audit, plans, standard, elsewhere)
    with context.reporter.bar("Measuring checkpoints", work) as advance:
        for checkpoint, plan in zip(checkpoints, plans, strict=False):
            measurer = context.measurer(checkpoint)
            with measurer.advancing(advance):
                audit.read(measurer, standard=standard, searches=plan)
        with last.advancing(advance):
            audit.read(last, last=True)


def _find_onsets(audit: AuditSequence) -> None:
    context, setup, searches, readings = audit.context, audit.setup, audit.searches, audit.readings
    while (place := next_place(setup, searches, readings)) is not None:
        measurer = context.measurer(readings[place].checkpoint)
        label = f"Testing cues on {measurer.checkpoint.name}"
        work = cue_cost(searches, last=False)
        with context.reporter.bar(label, work) as advance, measurer.advancing(advance):
            readings[place] = with_cues(readings[place], setup, searches, measurer)


def _describe_model(target: AuditTarget) -> str:
    encoder = target.encoder
    line = f"model: {counted(len(target.run.checkpoints), 'checkpoint')} on {target.last.device}"
    origin = (
        f"a guess: {encoder.length_origin}" if encoder.length_is_guess else encoder.length_origin
    )
    return f"{line}, cut at {encoder.max_length} tokens ({origin})" if encoder.max_length else line


def _describe_labels(task: Task) -> list[str]:
    lines = []
    for name, data in task.datasets.items() if task.shape == "classes" else ():
        if name == EVAL or data.label_map != task.datasets[EVAL].label_map:
            changed = [f"{x} = {' or '.join(to)}" for x, to in data.label_map.items() if [x] != to]
            lines.append(f"{name} labels: " + (", ".join(changed) or "the model's own"))
    return lines


def _within_cap(policy: Policy, target: AuditTarget, loaded: Loaded) -> Policy:
    rows = scored_rows(policy.settings, len(target.run.checkpoints), loaded)
    return replace(policy, settings=policy.settings.model_copy(update={"eval_rows": rows}))


def _read_elsewhere(
    audit: AuditSequence,
    plans: Sequence[Sequence[CueSearch]],
    standard: Standard | None,
    run: Runner,
) -> None:
    """The tasks leave their measurements in the folder, where this process then finds them."""
    target, folder = audit.context.target, AuditFolder(audit.context.folder.path.resolve())
    earlier, setup, jobs = target.run.checkpoints[:-1], audit.setup.without_training_rows(), []
    for one, plan in zip(earlier, plans, strict=True):
        saved = folder.measurements(target.fingerprint(one))
        measurer = partial(Measurer, one, saved, target.encoder, target.load, target.audit_id)
        jobs.append(partial(_read, folder.path, setup, plan, standard, measurer))
    with audit.context.reporter.bar("Measuring checkpoints on Ray", len(jobs)) as advance:
        for index, fault in run(jobs):
            if fault is not None:
                raise InputError(f"{earlier[index].name} failed on Ray. {fault}")
            advance(1)


def _read(
    folder: Path,
    setup: Setup,
    searches: Sequence[CueSearch],
    standard: Standard | None,
    measurer: "partial[Measurer]",
) -> None:
    require_shared(folder)
    read_checkpoint(setup, searches, measurer(), None, standard=standard)
