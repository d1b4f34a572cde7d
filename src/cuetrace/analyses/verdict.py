"""The verdict. Behaviour alone decides it."""

from collections.abc import Sequence

import numpy as np

from cuetrace.analyses.accuracy import correct
from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.groups import groups_of
from cuetrace.analyses.plan import finding_key
from cuetrace.data.datasets import EVAL
from cuetrace.report.wording import verdict as wording
from cuetrace.results.summary import Evidence, Summary, evidence

_LEAST_CORRECT_ROWS = 20
_MOST_UNTESTED = 0.5


@ANALYSES.register
class Gate(Analysis[None]):
    order, title = 50, "a verdict"

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        plan, cues, groups = self.plan, found.summary.cues, found.summary.final_groups
        sizes = [group.can_fail for group in groups_of(plan) if group.is_challenge]
        challenged = any(sizes)
        grades = {cue.grade for cue in cues if cue.flagged}
        failed = any(group.failing for group in groups)
        why = self._why_no_verdict(readings[-1], found.summary, challenged)
        # `suspect` passes --fail-on shortcut, which it must not do on too little evidence.
        if why and "shortcut" not in grades:
            verdict, reasons = None, [wording.no_verdict(why)]
        elif grades or failed:
            verdict = "shortcut" if "shortcut" in grades else "suspect"
            reasons = wording.faults(cues, groups, len(plan.evaluation.whole.fields) == 2)
        else:
            searched = "cues" in plan.settings.only
            verdict, reasons = (
                "none_found",
                wording.nothing_found(cues, groups, searched, sum(sizes), sizes.count(False)),
            )
        found.state(
            verdict=verdict,
            reasons=reasons
            + wording.tell_drops(readings[-1].summary, groups) * (not plan.settings.unlabelled),
            next_steps=wording.next_steps(cues, groups),
        )
        names = {finding_key(cue.text) for cue in cues} | {finding_key(g.name) for g in groups}
        if spare := [line for line in plan.accept if finding_key(line) not in names]:
            found.warn("spare_accepted", lines=spare)

    def _why_no_verdict(self, last: Reading, summary: Summary, challenged: bool) -> Evidence | None:
        """A check that could not have failed must not pass a gate."""
        plan, data, cues = self.plan, self.plan.evaluation, summary.cues
        if any(cue.strength is None and plan.forbids(cue.text) for cue in cues):
            return evidence("forbidden_untested")
        if "cues" not in plan.settings.only and not any(plan.forbids(cue.text) for cue in cues):
            return None if challenged or any(c.flagged for c in cues) else evidence("nothing_ran")
        labels = last.summary.labels
        if len(labels) == 1:
            return evidence("one_label", label=labels[0].label)
        distinct = data.rows.distinct
        right = np.bincount(data.rows.classes[distinct][correct(last, data)[distinct]], minlength=1)
        if (rows := int(right.sum() - right.max())) < _LEAST_CORRECT_ROWS:
            return evidence("few_right", rows=rows, least=_LEAST_CORRECT_ROWS)
        if last.summary.balanced_accuracy_ci[EVAL][0] <= 1 / len(labels):
            return evidence("no_skill", accuracy=last.summary.balanced_accuracy[EVAL])
        unseen = sum(one.rows for one in labels if one.label in summary.untested_labels)
        if unseen > _MOST_UNTESTED * len(data.rows):
            return evidence("labels_untested", share=unseen / len(data.rows))
        return None if any(cue.strength is not None for cue in cues) else evidence("none_tested")
