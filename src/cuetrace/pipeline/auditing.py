"""An audit from start to finish: match, discover, measure, conclude."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Attributed
from cuetrace.core.wording import counted
from cuetrace.layers.tasks import Task
from cuetrace.models.attribution import BLIND_TO_SCALE, is_blind_to_scale
from cuetrace.models.backbone import Keeper
from cuetrace.pipeline.cluster import Runner
from cuetrace.pipeline.conclusion import conclude, with_layers
from cuetrace.pipeline.curves import summarise_checkpoint
from cuetrace.pipeline.datasets import EVAL, Given, match_datasets
from cuetrace.pipeline.describing import describe_data
from cuetrace.pipeline.discovery import discover, make_scene
from cuetrace.pipeline.foresight import foresee_datasets, foresee_unchecked
from cuetrace.pipeline.highlights import highlights
from cuetrace.pipeline.layering import choose_pooling, probe_layers, probed_among
from cuetrace.pipeline.plan import Plan, Reading, read_checkpoint
from cuetrace.pipeline.probing import contrast_tasks
from cuetrace.pipeline.shelf import clear_shelves
from cuetrace.pipeline.spreading import measure_elsewhere
from cuetrace.pipeline.subject import Subject
from cuetrace.store.folder import AuditFolder, Results


def run_audit(
    subject: Subject,
    given: Mapping[str, Given],
    settings: AuditSettings,
    accept: Sequence[str],
    folder: AuditFolder,
    reporter: Reporter,
    elsewhere: Runner | None = None,
) -> Results:
    *earlier, last = subject.run.checkpoints
    reporter.say(
        f"model: {counted(len(earlier) + 1, 'checkpoint')} on {subject.device}, cut at "
        f"{subject.encoder.max_length} tokens ({subject.length_origin})"
    )
    measurer = subject.measurer(last, folder)
    keepers = {}
    if "layers" in settings.only:
        measurer.keeper = Keeper(choose_pooling(settings, subject))
        keepers = dict.fromkeys(probed_among(subject.run.checkpoints, settings), measurer.keeper)
    plan, labels = with_sound_method(Plan(settings, {}), subject), subject.last.labels
    foresee_unchecked(plan, given, labels, measurer)
    plan = replace(plan, datasets=match_datasets(given, labels, measurer.logits, settings))
    foresee_datasets(plan, measurer)
    for name, data in plan.datasets.items():
        if name == EVAL or data.label_map != plan.evaluation.label_map:
            reporter.say(f"{name} labels: {_describe_map(data.label_map)}")
    contrast = contrast_tasks(plan, subject.encoder)
    discovery = discover(plan, make_scene(plan, subject), subject, measurer, reporter)
    plan = replace(plan, cues=discovery.cues)
    if elsewhere is not None:
        measure_elsewhere(plan, subject, keepers, folder, elsewhere, reporter)
    work = plan.cost(last=True) + len(earlier) * plan.cost(last=False)
    readings, probe = [], list[Attributed]()
    with reporter.bar("Measuring checkpoints", work) as advance:
        for checkpoint in subject.run.checkpoints:
            own = measurer if checkpoint == last else subject.measurer(checkpoint, folder)
            own.keeper = keepers.get(checkpoint)
            with own.advancing(advance):
                reading, probe = read_checkpoint(
                    plan, checkpoint, own, probe, last=checkpoint == last
                )
            readings.append(reading)
    checkpoints = [summarise_checkpoint(plan, reading) for reading in readings]
    described = describe_data(plan, subject.encoder)
    results = conclude(plan, subject, readings, checkpoints, discovery, described, accept)
    results = finish(results, plan, subject, readings, contrast, folder, reporter)
    for checkpoint in subject.run.checkpoints:
        clear_shelves(subject.measurer(checkpoint, folder).saved)
    return results


def with_sound_method(plan: Plan, subject: Subject) -> Plan:
    if plan.settings.method != "grad_x_input" or not is_blind_to_scale(subject.last):
        return plan
    note = f"{BLIND_TO_SCALE} Gradient L2 was used in its place."
    settings = plan.settings.model_copy(update={"method": "grad_l2"})
    return replace(plan, settings=settings, notes=(*plan.notes, note))


def finish(
    results: Results,
    plan: Plan,
    subject: Subject,
    readings: Sequence[Reading],
    contrast: Sequence[Task],
    folder: AuditFolder,
    reporter: Reporter,
) -> Results:
    """Add the highlights and the probes. They come after the verdict, since they explain it."""
    pairs = zip(results.summary.cues, results.cues, strict=True)
    cues = [cue for told, cue in pairs if told.flagged or (told.named and told.grade != "unused")]
    shown = highlights(
        plan, readings, cues, subject.encoder, partial(subject.measurer, folder=folder)
    )
    layers = []
    if "layers" in plan.settings.only:
        at_hand = [reading for reading in readings if subject.has_weights(reading.checkpoint)]
        layers = probe_layers(plan, subject, at_hand, contrast, cues, folder, reporter)
    return with_layers(replace(results, highlights=shown), plan, subject, layers)


def _describe_map(label_map: Mapping[str, Sequence[str]]) -> str:
    changed = [f"{name} = {' or '.join(own)}" for name, own in label_map.items() if [name] != own]
    return ", ".join(changed) or "the model's own"
