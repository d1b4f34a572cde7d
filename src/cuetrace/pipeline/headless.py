"""Probe a pretrained model that has no head. It has layers, and no answers to audit."""

from collections.abc import Mapping

from cuetrace.core.digest import digest
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.core.summary import CheckpointSummary, Recommendation, StabilizationSummary, Summary
from cuetrace.data.labels import labels_without_model
from cuetrace.layers.findings import layer_findings
from cuetrace.layers.scoring import with_gaps
from cuetrace.models.files import model_folder, weights_fingerprint
from cuetrace.models.loading import pick_device
from cuetrace.models.states import StateReader
from cuetrace.pipeline import caveats, tables
from cuetrace.pipeline.datasets import EVAL, Given, match_datasets
from cuetrace.pipeline.describing import describe_data, describe_setup
from cuetrace.pipeline.plan import Plan
from cuetrace.pipeline.probing import Prober, contrast_tasks, label_tasks
from cuetrace.pipeline.subject import Loading
from cuetrace.store.folder import AuditFolder, Results


def probe_headless(
    name: str,
    loading: Loading,
    given: Mapping[str, Given],
    settings: AuditSettings,
    folder: AuditFolder,
    reporter: Reporter,
) -> Results:
    path, device = model_folder(name), pick_device(loading.device)
    reader = StateReader.of_pretrained(
        path,
        loading.max_length,
        device,
        loading.preprocess,
        trust_remote_code=loading.trust_remote_code,
    )
    labels = labels_without_model(given[EVAL].examples, given[EVAL].label_map)
    plan = Plan(settings, match_datasets(given, labels, None, settings))
    tasks = contrast_tasks(plan, reader.encoder) or label_tasks(
        plan, reader.encoder, [], everywhere=True
    )
    prober = Prober(tasks, settings, settings.pooling or reader.natural_pooling())
    fingerprint = digest(weights_fingerprint(path), reader.encoder.fingerprint)
    saved = folder.measurements(fingerprint)
    with reporter.bar(f"Probing layers ({prober.pooling} pooling)", prober.work) as advance:
        scores = prober.model(saved, lambda: reader, None, advance, controls=True)
    layers = with_gaps(scores + prober.bags_of_words(plan, None))
    data, warnings = describe_data(plan, reader.encoder)
    summary = Summary(
        run=name,
        verdict=None,
        reasons=["The model has no trained head, so only its layers were probed."],
        warnings=warnings,
        not_checked=caveats.unprobed(plan, layers, checkpoints=1, has_base=True),
        data=data,
        checkpoints=[CheckpointSummary(name=name, step=None)],
        stabilization=StabilizationSummary(),
        layers=layers,
        layer_findings=layer_findings(layers),
        recommended=Recommendation(step=None, name=name, reason="It is the only checkpoint."),
    )
    checkpoint = {"name": name, "path": None, "fingerprint": fingerprint}
    manifest = describe_setup(plan, reader.encoder, device.type) | {
        "checkpoints": [checkpoint],
        "cues": [],
    }
    predictions = tables.predictions_table(plan, [])
    return Results(
        manifest, summary, [], tables.rows_table(plan), predictions, tables.trials_table([])
    )
