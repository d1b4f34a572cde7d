"""Put the stages' results together as an audit's summary and tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from cuetrace.auditing import tables
from cuetrace.auditing.abstaining import abstention_notes
from cuetrace.auditing.describing import describe_settings, describe_setup
from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.accuracy import only_answer, row_notes
from cuetrace.auditing.stages.coverage import summarise_coverage
from cuetrace.auditing.stages.explaining import Explanation, explain
from cuetrace.auditing.stages.findings import (
    Findings,
    challenge_notes,
    ranked_cues,
    search_notes,
    summarise_question,
)
from cuetrace.auditing.stages.guesses import check_guesses
from cuetrace.auditing.stages.reading import Reading
from cuetrace.auditing.stages.recommendation import keep_last, recommend
from cuetrace.auditing.stages.searching import CueSearch
from cuetrace.auditing.stages.verdict import Judgement, judge
from cuetrace.cues.finder import stored
from cuetrace.data.datasets import EVAL
from cuetrace.errors.summarising import ranked
from cuetrace.explain.drift import incompleteness, settling
from cuetrace.measures.intervals import stated
from cuetrace.models.context import Context
from cuetrace.report.wording.caveats import not_checked, warnings
from cuetrace.report.wording.verdict import no_verdict
from cuetrace.results.abstentions import AbstentionSummary
from cuetrace.results.folder import Results
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import DataSummary, StabilizationSummary, Summary
from cuetrace.tasks.task import Loaded

_SCORES = ("accuracy", "accuracy_ci", "balanced_accuracy", "balanced_accuracy_ci")
_PEAKS = ("accuracy_at_rsp", "accuracy_at_rsp_ci", "peak_step", "peak_accuracy", "peak_accuracy_ci")


@dataclass(frozen=True)
class Preparation:
    """What was learned while the data and the reference were made ready."""

    loaded: Loaded
    data: dict[str, DataSummary]
    reference: str | None
    notes: list[Note]
    abstentions: list[AbstentionSummary]


def conclude(
    context: Context,
    setup: Setup,
    prepared: Preparation,
    searches: Sequence[CueSearch],
    readings: Sequence[Reading],
    *,
    finished: bool,
) -> Results:
    """Until it is `finished`, nothing here runs a model and no verdict is given."""
    target, settings, checkpoints = context.target, setup.settings, context.target.run.checkpoints
    findings = [summarise_question(setup, *one, readings) for one in enumerate(searches)]
    cues, notes = ranked_cues(findings), [*prepared.notes, *target.last.caveats()]
    notes += abstention_notes(prepared.abstentions)
    judgement = Judgement(None, [no_verdict(note("no_head" if finished else "in_progress"))])
    recommended = keep_last(checkpoints)
    if findings:
        notes += _notes(context, setup, findings, readings, finished=finished)
    if findings and finished:
        judgement = judge(setup, findings, readings[-1].summary, notes)
    if untested := judgement.untested_labels:
        notes.append(note("untested_labels", labels=untested, count=len(untested)))
    if len(findings) == 1 and len(checkpoints) > 1 and not settings.unlabelled:
        recommended = recommend(setup, findings[0], readings)
    inside = explain(context, setup, readings, cues) if finished else Explanation()
    notes += inside.notes
    summary = Summary(
        run=target.run.name,
        task=setup.task.name,
        in_progress=not finished,
        **vars(judgement),
        warnings=[*target.run.notes, *warnings(notes)],
        not_checked=not_checked(notes) if finished else [],
        data=prepared.data,
        abstentions=prepared.abstentions,
        checkpoints=[reading.summary for reading in readings],
        stabilization=_stabilization(context, setup, readings),
        cues=[cue.summary for cue in cues],
        reference=prepared.reference,
        coverage=summarise_coverage(setup, findings, judgement) if finished else [],
        groups=[x for one in findings for x in (*one.earlier_groups, *(s for _, s in one.groups))],
        errors=ranked([one for search in searches for one in search.errors]),
        layers=inside.layers,
        layer_findings=inside.sentences,
        patching=inside.patches,
        recommended=recommended,
        **stated(
            "noise",
            max((x.noise for x in searches if x.noise), key=lambda x: x.value, default=None),
        ),
        settings=describe_settings(setup, target, prepared.loaded, prepared.reference),
    )
    flagged = [cue for cue in cues if cue.summary.flagged and finished]
    kept = [stored(cue.tracked.cue) | {"column": cue.question.column} for cue in cues]
    return Results(
        describe_setup(setup, target) | {"cues": kept},
        _without_accuracy(summary) if settings.unlabelled else summary,
        inside.highlights,
        tables.rows_table(setup),
        tables.predictions_table(setup, readings),
        tables.trials_table([cue.tracked.whole_trial for cue in cues]),
        tables.cue_rows_table(setup.task, flagged),
        tables.edits_table(setup.task, flagged),
    )


def _notes(
    context: Context,
    setup: Setup,
    findings: Sequence[Findings],
    readings: Sequence[Reading],
    *,
    finished: bool,
) -> list[Note]:
    settings, first = setup.settings, findings[0]
    notes = row_notes(setup.task, settings)
    if first.question.column is None and (only := only_answer(first.question, first.answers[-1])):
        notes.append(only)
    if settings.unlabelled:
        notes.append(note("unlabelled"))
    if stopped := [len(one.eval_rows) for one in readings if one.eval_rows is not None]:
        notes.append(note("stopped_early", checkpoints=len(stopped), rows=min(stopped)))
    timelines = [x.summary.timeline for one in findings for x in one.cues if x.tracked.throughout]
    tested = min(map(len, timelines), default=len(readings))
    if setup.stops_early and 1 < tested < len(readings):
        notes.append(note("passed_over", tested=tested, checkpoints=len(readings)))
    if finished:
        last = context.measurer(readings[-1].checkpoint)
        notes += check_guesses(setup.task, settings, context.target, last)
    notes += incompleteness({reading.checkpoint.name: reading.drift for reading in readings})
    return notes + search_notes(setup, findings, len(readings)) + challenge_notes(findings)


def _stabilization(
    context: Context, setup: Setup, readings: Sequence[Reading]
) -> StabilizationSummary:
    if not setup.has_head:
        return StabilizationSummary()
    checkpoints = [reading.summary for reading in readings]
    peak = max((x for x in checkpoints if not x.eval_rows), key=lambda one: one.accuracy[EVAL])
    return StabilizationSummary(
        peak_step=peak.step,
        peak_accuracy=peak.accuracy[EVAL],
        peak_accuracy_ci=peak.accuracy_ci[EVAL],
        **settling(setup.settings, checkpoints, context.target.run.opening_learning_rate),
    )


def _without_accuracy(summary: Summary) -> Summary:
    """With no labels, the model's own answers stand in, and it would score 100% on those."""
    checkpoints = [
        one.model_copy(
            update={"labels": []}
            | {k: {n: x for n, x in getattr(one, k).items() if n != EVAL} for k in _SCORES}
        )
        for one in summary.checkpoints
    ]
    stabilization = summary.stabilization.model_copy(update=dict.fromkeys(_PEAKS))
    groups = [group for group in summary.groups if group.dataset != EVAL]
    return summary.model_copy(
        update={"checkpoints": checkpoints, "stabilization": stabilization, "groups": groups}
    )
