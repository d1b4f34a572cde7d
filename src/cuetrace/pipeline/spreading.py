"""Measure a run's earlier checkpoints on a cluster, into the audit folder."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from cuetrace.core.errors import InputError
from cuetrace.core.files import require_shared
from cuetrace.core.progress import Reporter
from cuetrace.core.run import Checkpoint
from cuetrace.models.backbone import Keeper
from cuetrace.models.encoding import Encoder
from cuetrace.pipeline.cluster import Runner
from cuetrace.pipeline.measurer import Measurer
from cuetrace.pipeline.plan import Plan, read_checkpoint
from cuetrace.pipeline.subject import Loading, Subject, load_checkpoint
from cuetrace.store.folder import AuditFolder


def measure_elsewhere(
    plan: Plan,
    subject: Subject,
    keepers: Mapping[Checkpoint, Keeper],
    folder: AuditFolder,
    run: Runner,
    reporter: Reporter,
) -> None:
    earlier = subject.run.checkpoints[:-1]
    # A task's device is whatever Ray gave it, and it needs no training rows.
    loading = replace(subject.loading, base=subject.base, tokenizer=None, device=None)
    measure = partial(
        _measure,
        replace(plan, datasets=plan.scored),
        subject.encoder,
        loading,
        AuditFolder(folder.path.resolve()),
        subject.audit_id,
    )
    jobs = [partial(measure, one, subject.fingerprint(one), keepers.get(one)) for one in earlier]
    with reporter.bar("Measuring checkpoints on Ray", len(jobs)) as advance:
        for index, fault in run(jobs):
            if fault is not None:
                raise InputError(f"{earlier[index].name} failed on Ray. {fault}")
            advance(1)


def _measure(
    plan: Plan,
    encoder: Encoder,
    loading: Loading,
    folder: AuditFolder,
    audit_id: str,
    checkpoint: Checkpoint,
    fingerprint: str,
    keeper: Keeper | None,
) -> None:
    require_shared(folder.path)
    load = partial(load_checkpoint, checkpoint, encoder, loading)
    measurer = Measurer(folder.measurements(fingerprint), encoder, load, audit_id)
    measurer.keeper = keeper
    read_checkpoint(plan, checkpoint, measurer, [], last=False)
