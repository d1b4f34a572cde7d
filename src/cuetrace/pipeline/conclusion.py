"""From readings to results. Nothing here runs a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cuetrace.core.errors import listed
from cuetrace.core.summary import (
    CheckpointSummary,
    CueSummary,
    DataSummary,
    GroupSummary,
    LayerSummary,
    Summary,
)
from cuetrace.cues.grading import Failure
from cuetrace.layers.findings import layer_findings
from cuetrace.pipeline import caveats, tables
from cuetrace.pipeline.curves import summarise_stabilization
from cuetrace.pipeline.describing import describe_model, describe_setup
from cuetrace.pipeline.discovery import Discovery
from cuetrace.pipeline.findings import finding_key, summarise_cues
from cuetrace.pipeline.groups import Cell, cells_of, summarise_groups
from cuetrace.pipeline.plan import Plan, Reading
from cuetrace.pipeline.recommendation import recommend
from cuetrace.pipeline.subject import Subject
from cuetrace.pipeline.verdict import judge, tell_drops
from cuetrace.store.folder import Results

_LEAST_CORRECT_ROWS = 20
_NOTHING_RAN = "Nothing that bears on the verdict ran: no search for cues, and no challenge test."


def conclude(
    plan: Plan,
    subject: Subject,
    readings: Sequence[Reading],
    checkpoints: Sequence[CheckpointSummary],
    discovery: Discovery,
    described: tuple[dict[str, DataSummary], list[str]],
    accept: Sequence[str],
) -> Results:
    accepted, last = set(map(finding_key, accept)), readings[-1]
    cells = cells_of(plan)
    final = summarise_groups(plan, cells, last, [t.trial.cue for t in plan.cues])
    final = [(_with_acceptance(group, accepted), cue) for group, cue in final]
    by_size = sorted(final, key=lambda pair: (pair[0].value is not None, pair[0].rows))
    failures = {
        cue: Failure(g.name, last.cures.get((g.dataset, cue)))
        for g, cue in by_size
        if cue and finding_key(g.name) not in accepted
    }
    graded = summarise_cues(plan, readings, discovery.evidence, failures, accepted)
    cues, trials = [cue for cue, _ in graded], [trial for _, trial in graded]
    flagged = [(cue, trial) for cue, trial in graded if cue.flagged]
    groups = [group for group, _ in final]
    judgement = judge(
        cues,
        groups,
        searched="cues" in plan.settings.only,
        unchecked=_why_no_verdict(plan, last, cues, cells),
        challenged=any(cell.can_fail for cell in cells),
        is_pair=len(plan.evaluation.whole.fields) == 2,
    )
    data, warnings = described
    open_cells = [c for c, g in zip(cells, groups, strict=True) if c.can_fail and not g.accepted]
    summary = Summary(
        run=subject.run.name,
        verdict=judgement.verdict,
        reasons=judgement.reasons + tell_drops(checkpoints[-1], groups),
        next_steps=judgement.next_steps,
        warnings=[
            *subject.run.notes,
            *plan.notes,
            *warnings,
            *caveats.result_warnings(plan, last, cues),
            *_unmatched(accept, cues, groups),
        ],
        not_checked=caveats.not_checked(
            plan,
            cues,
            checkpoints=len(readings),
            has_base=subject.base is not None,
            crowded_out=discovery.crowded_out,
        )
        + caveats.small_cells(cells),
        data=data,
        checkpoints=list(checkpoints),
        stabilization=summarise_stabilization(plan, checkpoints, subject.run.opening_learning_rate),
        cues=cues,
        groups=[g for r in readings[:-1] for g, _ in summarise_groups(plan, cells, r, [])] + groups,
        recommended=recommend(plan, readings, open_cells, flagged),
    )
    return Results(
        describe_setup(plan, subject.encoder, subject.device.type)
        | describe_model(subject)
        | {"cues": tables.describe_trials(trials)},
        summary,
        [],
        tables.rows_table(plan),
        tables.predictions_table(plan, readings),
        tables.trials_table(trials),
    )


def _with_acceptance(group: GroupSummary, accepted: set[tuple[str, ...]]) -> GroupSummary:
    """Accepting a cue accepts the errors that it explains."""
    names = [group.name] if group.cue is None else [group.name, group.cue]
    is_accepted = group.below_chance and any(finding_key(name) in accepted for name in names)
    return group.model_copy(update={"accepted": is_accepted})


def _unmatched(
    accept: Sequence[str], cues: Sequence[CueSummary], groups: Sequence[GroupSummary]
) -> list[str]:
    found = {finding_key(cue.text) for cue in cues} | {finding_key(g.name) for g in groups}
    spare = [line for line in accept if finding_key(line) not in found]
    return [f"--accept lists {listed(spare)}, which this audit did not find."] if spare else []


def _why_no_verdict(
    plan: Plan, last: Reading, cues: Sequence[CueSummary], cells: Sequence[Cell]
) -> str | None:
    """A check that could not have failed must not pass a gate."""
    forbidden = set(map(finding_key, plan.settings.forbid))
    if any(cue.strength is None and finding_key(cue.text) in forbidden for cue in cues):
        return "Too few eval rows could be edited to test a forbidden cue. Pass more eval rows."
    if "cues" not in plan.settings.only and not forbidden:
        ran = any(cell.can_fail for cell in cells)
        return None if ran else _NOTHING_RAN
    data = plan.evaluation
    right = np.bincount(data.rows.classes[last.predicted(data) == data.rows.classes], minlength=1)
    if right.sum() - right.max() < _LEAST_CORRECT_ROWS:
        return (
            "A cue is tested on eval rows of other labels that the model gets right. That takes "
            f"{_LEAST_CORRECT_ROWS} such rows outside the commonest label, and there are "
            f"{right.sum() - right.max()}. Pass more eval rows."
        )
    return None


def with_layers(
    results: Results, plan: Plan, subject: Subject, layers: list[LayerSummary]
) -> Results:
    summary = results.summary
    final = [one for one in layers if one.step == summary.checkpoints[-1].step]
    unprobed = caveats.unprobed(
        plan, layers, checkpoints=len(summary.checkpoints), has_base=subject.base is not None
    )
    update = {
        "layers": layers,
        "layer_findings": layer_findings(final),
        "not_checked": summary.not_checked + unprobed,
    }
    return replace(results, summary=summary.model_copy(update=update))
