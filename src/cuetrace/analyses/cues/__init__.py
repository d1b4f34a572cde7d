"""Find cues on the last checkpoint, follow them through the others, and grade them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.cues import discovery
from cuetrace.analyses.cues.reference import ReferenceTest
from cuetrace.analyses.cues.summarising import summarise_cue, worry
from cuetrace.analyses.mass import Mass
from cuetrace.analyses.plan import Plan, class_scores
from cuetrace.core.summary import CueSummary
from cuetrace.core.wording import counted
from cuetrace.cues.effects import Effect, measure_effect
from cuetrace.cues.evidence import Facts, gather_facts
from cuetrace.cues.kind import Cue, cue_name
from cuetrace.cues.trials import Trial
from cuetrace.data.datasets import TRAIN
from cuetrace.models.measurer import Measurer


@ANALYSES.register
class Cues(Analysis[dict[Cue, Effect]]):
    """Named cues are tested whatever --only says."""

    order, title, part, follows_search = 40, "cues", "cues", True

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._facts: dict[Cue, Facts] = {}
        self._crowded_out, self._explains = 0, False

    def prepare(self, context: Context, *, live: bool) -> None:
        self._explains = "gradients" in context.subject.last.abilities
        if live:
            search = discovery.search_data(self.plan, context.subject.encoder)
            self.plan.cues = discovery.watch_list(self.plan, search)
            self._facts = gather_facts([one.trial.cue for one in self.plan.cues], search, {})

    def expect(self, measurer: Measurer) -> None:
        if self.asked and self._explains and not self._facts:
            self.plan.will_explain(measurer, discovery.salience_rows(self.plan))

    def search(self, context: Context, last: Measurer, expect: Callable[[], None]) -> None:
        plan, reporter = self.plan, context.reporter
        search, predict = (
            discovery.search_data(plan, last.encoder),
            class_scores(last, plan.classes),
        )
        plan.cues, self._crowded_out = discovery.discover(plan, search, last, reporter)
        if not (trials := [tracked.trial for tracked in plan.cues]):
            return
        expect()
        inputs = [item for trial in trials for item in trial.inputs]
        label = f"Testing {counted(len(trials), 'cue')}"
        with reporter.bar(label, len(inputs)) as advance, last.advancing(advance):
            predict(inputs)
        followed = [trial for trial in trials if measure_effect(trial, predict).followed]
        moves = ReferenceTest(plan, search, context, last).compare_all(followed)
        self._facts = gather_facts([trial.cue for trial in trials], search, moves)
        timed = {trial.cue for trial in followed}
        plan.cues = [replace(t, throughout=t.named or t.trial.cue in timed) for t in plan.cues]

    def cost(self, *, last: bool) -> int:
        return sum(len(trial.inputs) for trial in self._trials(last=last))

    def measure(
        self, reading: Reading, own: Measurer, before: Measurer | None
    ) -> dict[Cue, Effect]:
        trials, predict = self._trials(last=reading.last), class_scores(own, self.plan.classes)
        predict([item for trial in trials for item in trial.inputs])  # in tighter batches
        return {trial.cue: measure_effect(trial, predict) for trial in trials}

    def _trials(self, *, last: bool) -> list[Trial]:
        return [
            t.trial if last else t.trial.without_removal() for t in self.plan.cues_at(last=last)
        ]

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        graded = []
        for tracked in self.plan.cues:
            cue = tracked.trial.cue
            course = [
                (r.checkpoint.step, r[Cues][cue], (r.get(Mass) or {}).get(cue))
                for r in readings
                if cue in r[Cues]
            ]
            facts, failure = self._facts[cue], found.failures.get(cue)
            told = summarise_cue(self.plan, tracked, course, len(readings), facts, failure)
            graded.append((told, tracked.trial))
        graded.sort(key=lambda pair: worry(pair[0]))
        found.state(cues=[told for told, _ in graded])
        found.trials = [trial for _, trial in graded]
        self._add_caveats(context, found.summary.cues, len(readings), found)

    def _add_caveats(
        self, context: Context, cues: Sequence[CueSummary], checkpoints: int, found: Findings
    ) -> None:
        absent = [c for c in cues if c.named and not any(count.rows for count in c.counts.values())]
        present = {cue.text for cue in cues if cue not in absent}
        if names := [cue_name(c.text, c.kind) for c in absent if c.text not in present]:
            found.warn("absent_cues", cues=list(dict.fromkeys(names)))
        if not self.asked or TRAIN not in self.plan.datasets:
            found.leave_out("no_training_rows" if self.asked else "no_search")
        used = [cue for cue in cues if cue.grade != "unused"]
        if context.subject.base is None and any(cue.test == "edit" for cue in used):
            found.leave_out("no_reference")
        if late := [cue_name(c.text, c.kind) for c in used if len(c.timeline) < checkpoints]:
            found.leave_out("no_onset", cues=late)
        if self._crowded_out:
            found.leave_out("crowded_out", candidates=self._crowded_out)
