"""The verdict. Behaviour alone decides it."""

from collections.abc import Sequence

import numpy as np

from cuetrace.analyses.accuracy import correct
from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.groups import groups_of
from cuetrace.analyses.plan import finding_key
from cuetrace.core.summary import CueSummary, Evidence, evidence
from cuetrace.report.wording import verdict as wording

_LEAST_CORRECT_ROWS = 20


@ANALYSES.register
class Gate(Analysis[None]):
    order, title = 50, "a verdict"

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        plan, cues, groups = self.plan, found.summary.cues, found.summary.final_groups
        challenged = any(group.can_fail for group in groups_of(plan))
        grades = {cue.grade for cue in cues if cue.flagged}
        if grades or any(group.failing for group in groups):
            verdict = "shortcut" if "shortcut" in grades else "suspect"
            reasons = wording.faults(cues, groups, len(plan.evaluation.whole.fields) == 2)
        elif why := self._why_no_verdict(readings[-1], cues, challenged):
            verdict, reasons = None, [wording.no_verdict(why)]
        else:
            searched = "cues" in plan.settings.only
            verdict, reasons = (
                "none_found",
                wording.nothing_found(cues, groups, searched, challenged),
            )
        found.state(
            verdict=verdict,
            reasons=reasons + wording.tell_drops(readings[-1].summary, groups),
            next_steps=wording.next_steps(cues, groups),
        )
        names = {finding_key(cue.text) for cue in cues} | {finding_key(g.name) for g in groups}
        if spare := [line for line in plan.accept if finding_key(line) not in names]:
            found.warn("spare_accepted", lines=spare)

    def _why_no_verdict(
        self, last: Reading, cues: Sequence[CueSummary], challenged: bool
    ) -> Evidence | None:
        """A check that could not have failed must not pass a gate."""
        plan, data = self.plan, self.plan.evaluation
        if any(cue.strength is None and plan.forbids(cue.text) for cue in cues):
            return evidence("forbidden_untested")
        if "cues" not in plan.settings.only and not plan.settings.forbid:
            return None if challenged else evidence("nothing_ran")
        right = np.bincount(data.rows.classes[correct(last, data)], minlength=1)
        if (rows := int(right.sum() - right.max())) < _LEAST_CORRECT_ROWS:
            return evidence("few_right", rows=rows, least=_LEAST_CORRECT_ROWS)
        return None
