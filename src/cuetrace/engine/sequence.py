"""The one sequence of every audit: start, search, read each checkpoint, conclude."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.plan import Plan
from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditSettings
from cuetrace.data.datasets import EVAL, LoadedDataset, match_datasets, refuse_file_names
from cuetrace.data.labels.matching import labels_without_model
from cuetrace.engine import tables
from cuetrace.engine.describing import describe_data, describe_settings, describe_setup
from cuetrace.engine.matching import match_to_model
from cuetrace.models.internals.attribution import BLIND_TO_SCALE
from cuetrace.models.measurer import Measurer
from cuetrace.models.model import Model
from cuetrace.report.wording.caveats import not_checked, warning
from cuetrace.report.wording.verdict import no_verdict, why_kept
from cuetrace.results.folder import Results
from cuetrace.results.summary import (
    CheckpointSummary,
    Recommendation,
    StabilizationSummary,
    Summary,
    evidence,
)


def sound_settings(settings: AuditSettings, model: Model) -> AuditSettings:
    blind = settings.method == "grad_x_input" and model.is_blind_to_scale()
    return settings.model_copy(update={"method": "grad_l2"}) if blind else settings


def read_checkpoint(
    analyses: Sequence[Analysis[Any]], own: Measurer, before: Measurer | None, *, last: bool = False
) -> Reading:
    described = {key: value for key, value in asdict(own.checkpoint).items() if key != "path"}
    reading = Reading(own.checkpoint, CheckpointSummary(**described), last)
    _measure(analyses, reading, own, before)
    return reading


def _measure(
    analyses: Sequence[Analysis[Any]], reading: Reading, own: Measurer, before: Measurer | None
) -> None:
    _expect(analyses, own)
    for analysis in analyses:
        reading.measured[type(analysis)] = analysis.measure(reading, own, before)


def _expect(analyses: Sequence[Analysis[Any]], measurer: Measurer) -> None:
    for analysis in analyses:
        analysis.expect(measurer)


class AuditSequence:
    def __init__(
        self,
        context: Context,
        given: Mapping[str, LoadedDataset],
        asked: AuditSettings,
        accept: Sequence[str],
        last: Measurer | None,
    ) -> None:
        """`last` is None while the model has yet to learn, and cannot vouch for label order."""
        self.context, self._given, self._live = context, given, last is None
        target, model = context.target, context.target.last
        refuse_file_names(asked, given)
        if asked.decision_threshold is not None and len(target.labels) != 2:
            raise InputError(
                f"--decision-threshold is for a model with two labels or a multi-label head, and "
                f"{model.name} has {len(model.labels)} labels. Leave it out."
            )
        settings = asked if target.limited_by else sound_settings(asked, model)
        self._notes = [warning("blind_to_scale", why=BLIND_TO_SCALE)] * (settings is not asked)
        labels = target.labels or labels_without_model(given[EVAL].examples, given[EVAL].label_map)
        logits = last.logits if last is not None and "answers" in model.abilities else None
        if last is not None and logits is not None:
            # Checking the order is the first pass of some eval rows, so take it on trust till then.
            with suppress(InputError):
                trusted = match_datasets({EVAL: given[EVAL]}, labels, None, settings)
                _expect(self._prepared(Plan(settings, trusted)), last)
        self.plan = Plan(settings, match_to_model(given, model, labels, logits, settings), accept)
        if target.column is not None:
            self.plan.other_labels = tuple(x for x in model.labels if x != labels[1])
        self.analyses = self._prepared(self.plan)
        self._data, self._data_warnings = describe_data(self.plan, model.encoder)
        self.readings: list[Reading] = []
        self._before: Measurer | None = None

    def _prepared(self, plan: Plan) -> list[Analysis[Any]]:
        able = [kind for kind in ANALYSES if kind.needs <= self.context.target.abilities]
        analyses = [
            kind(plan) for kind in able if not (kind.needs_labels and plan.settings.unlabelled)
        ]
        for analysis in analyses:
            analysis.prepare(self.context, live=self._live)
        return analyses

    def search(self, last: Measurer) -> None:
        """Let the last checkpoint decide what is measured, and update any reading of it."""
        if self._live:  # now that the model has learned, a wrong order of labels would show
            match_datasets(self._given, last.model.labels, last.logits, self.plan.settings)
        _expect(self.analyses, last)
        for analysis in self.analyses:
            analysis.search(self.context, last, partial(_expect, self.analyses, last))
        if self.readings:
            self.readings[-1].last = True
            _measure([a for a in self.analyses if a.follows_search], self.readings[-1], last, None)

    def cost(self, *, last: bool) -> int:
        return sum(analysis.cost(last=last) for analysis in self.analyses)

    def read(self, own: Measurer, *, last: bool = False) -> None:
        if self._before is None and self.readings:
            self._before = self.context.measurer(self.readings[-1].checkpoint)
        self.readings.append(read_checkpoint(self.analyses, own, self._before, last=last))
        own.release(self.context.target.load)
        self._before = own

    def keep_first(self, count: int) -> None:
        if count < len(self.readings):
            self.readings, self._before = self.readings[:count], None

    def conclude(self, *, finished: bool = True) -> Results:
        plan, target, last = self.plan, self.context.target, self.readings[-1].checkpoint
        only = Recommendation(
            step=last.step,
            name=last.name,
            reason=why_kept(evidence("last" if self.readings[1:] else "only")),
        )
        caveats = [warning(one.code, **one.figures) for one in target.last.caveats()]
        found = Findings(
            Summary(
                run=target.run.name,
                verdict=None,
                reasons=[no_verdict(evidence("no_head"))],
                warnings=[*target.run.notes, *self._notes, *self._data_warnings, *caveats],
                not_checked=[],
                data=self._data,
                checkpoints=[reading.summary for reading in self.readings],
                stabilization=StabilizationSummary(),
                recommended=only,
            )
        )
        for analysis in self.analyses:
            if finished or not analysis.costly:
                analysis.summarise(self.context, self.readings, found)
        if finished:
            self._list_unmet_needs(found)
            found.state(not_checked=not_checked(found.left_out))
        else:
            waiting = [no_verdict(evidence("in_progress"))]
            found.state(in_progress=True, verdict=None, reasons=waiting, next_steps=[])
        found.state(settings=describe_settings(plan, target, self._given, found.summary.reference))
        graded = zip(found.summary.cues, found.trials, strict=True)
        flagged = [trial for told, trial in graded if told.flagged and finished]
        return Results(
            describe_setup(plan, target) | {"cues": [t.cue.stored() for t in found.trials]},
            found.summary,
            found.highlights,
            tables.rows_table(plan),
            tables.predictions_table(plan, self.readings),
            tables.trials_table(found.trials),
            tables.cue_rows_table(
                {n: x.whole for n, x in plan.datasets.items()}, [t.cue for t in flagged]
            ),
            tables.edits_table(plan, self.readings[-1], flagged),
        )

    def _list_unmet_needs(self, found: Findings) -> None:
        target, unmet = self.context.target, dict[str, list[str]]()
        for kind in ANALYSES:
            lacking = kind.needs - target.abilities
            if lacking and kind.title and kind(self.plan).asked:
                unmet.setdefault(min(lacking), []).append(kind.title)
        for ability, titles in unmet.items():
            has_it, flag = ability in target.last.abilities, target.limited_by
            code = "switched_off" if has_it else "unable"
            found.leave_out(code, ability=ability, analyses=titles, flag=flag)
