"""An audit from start to finish: match, discover, measure, conclude."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.core.wording import counted
from cuetrace.layers.tasks import Task
from cuetrace.models.attribution import BLIND_TO_SCALE, is_blind_to_scale
from cuetrace.pipeline.conclusion import conclude, with_layers
from cuetrace.pipeline.datasets import EVAL, Given, match_datasets
from cuetrace.pipeline.discovery import Discovery, discover
from cuetrace.pipeline.layering import probe_layers
from cuetrace.pipeline.plan import Plan, Reading, read_checkpoint
from cuetrace.pipeline.probing import contrast_tasks
from cuetrace.pipeline.subject import Subject
from cuetrace.store.folder import AuditFolder, Results


def run_audit(
    subject: Subject,
    given: Mapping[str, Given],
    settings: AuditSettings,
    accept: Sequence[str],
    folder: AuditFolder,
    reporter: Reporter,
) -> Results:
    *earlier, last = subject.run.checkpoints
    reporter.say(
        f"model: {counted(len(earlier) + 1, 'checkpoint')} on {subject.device}, cut at "
        f"{subject.encoder.max_length} tokens ({subject.length_origin})"
    )
    measurer = subject.measurer(last, folder)
    plan = Plan(settings, match_datasets(given, subject.last.labels, measurer.logits, settings))
    plan = with_sound_method(plan, subject)
    for name, data in plan.datasets.items():
        if name == EVAL or data.label_map != plan.evaluation.label_map:
            reporter.say(f"{name} labels: {_describe_map(data.label_map)}")
    contrast = contrast_tasks(plan, subject.encoder)
    discovery = discover(plan, subject, measurer, reporter)
    plan = replace(plan, cues=discovery.cues)
    work = plan.cost(last=True) + len(earlier) * plan.cost(last=False)
    with reporter.bar("Measuring checkpoints", work) as advance:
        with measurer.advancing(advance):
            final = read_checkpoint(plan, last, measurer, last=True)
        readings = []
        for checkpoint in earlier:
            measurer = subject.measurer(checkpoint, folder)
            with measurer.advancing(advance):
                readings.append(read_checkpoint(plan, checkpoint, measurer, last=False))
    del measurer  # and the weights that it holds
    return finish(plan, subject, [*readings, final], discovery, contrast, accept, folder, reporter)


def with_sound_method(plan: Plan, subject: Subject) -> Plan:
    if plan.settings.method != "grad_x_input" or not is_blind_to_scale(subject.last):
        return plan
    note = f"{BLIND_TO_SCALE} Gradient L2 was used in its place."
    settings = plan.settings.model_copy(update={"method": "grad_l2"})
    return replace(plan, settings=settings, notes=(*plan.notes, note))


def finish(
    plan: Plan,
    subject: Subject,
    readings: Sequence[Reading],
    discovery: Discovery,
    contrast: Sequence[Task],
    accept: Sequence[str],
    folder: AuditFolder,
    reporter: Reporter,
) -> Results:
    """Probes come after the verdict, since they are there to explain it."""
    results, layers = conclude(plan, subject, readings, discovery, accept), []
    if "layers" in plan.settings.only:
        pairs = zip(results.summary.cues, results.cues, strict=True)
        cues = [
            cue for told, cue in pairs if told.flagged or (told.named and told.grade != "unused")
        ]
        layers = probe_layers(plan, subject, readings, contrast, cues, folder, reporter)
    return with_layers(results, plan, subject, layers)


def _describe_map(label_map: Mapping[str, Sequence[str]]) -> str:
    changed = [f"{name} = {' or '.join(own)}" for name, own in label_map.items() if [name] != own]
    return ", ".join(changed) or "the model's own"
