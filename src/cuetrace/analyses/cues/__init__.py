"""Find cues on the last checkpoint, follow them through the others, and grade them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.cues import discovery
from cuetrace.analyses.cues.summarising import Facts, gather_facts, grade_of, summarise_cue, worry
from cuetrace.analyses.mass import Mass
from cuetrace.analyses.plan import Tracked, class_scores
from cuetrace.core.cue import FLAGGED_GRADES, Grade
from cuetrace.core.types import Predict
from cuetrace.core.wording import counted
from cuetrace.cues.effects import Effect, measure_effect
from cuetrace.cues.evidence import EvidenceCollector
from cuetrace.cues.kind import Cue, cue_name
from cuetrace.cues.stopping import run_trials
from cuetrace.cues.trials import Trial
from cuetrace.data.datasets import TRAIN
from cuetrace.models.measurer import Measurer
from cuetrace.models.sentence_encoder import SentenceEncoder, choose_encoder
from cuetrace.results.summary import CueSummary

_LANGUAGE_ROWS = 500


@ANALYSES.register
class Cues(Analysis[dict[Cue, Effect]]):
    """Named cues are tested whatever --only says."""

    order, title, part, follows_search = 40, "cues", "cues", True

    def prepare(self, context: Context, *, live: bool) -> None:
        plan, target = self.plan, context.target
        self._facts: dict[Cue, Facts] = {}
        self._planned: dict[Cue, Trial] = {}
        """Trials with all their rows. Another model, in `compare` or `fix`, may need them."""
        self._untested, self._crowded_out = list[str](), 0
        self._unafforded, self._has_frames = 0, True
        self._explains = self.asked and "gradients" in target.abilities
        self._encoder = self._missing = None
        if self.asked or plan.settings.names_cues:
            inputs = plan.evaluation.rows.inputs
            texts = [text for item in inputs[:: 1 + len(inputs) // _LANGUAGE_ROWS] for text in item]
            self._encoder, self._missing = choose_encoder(
                plan.settings.reference, texts, target.base
            )
        if live:
            search = discovery.search_data(plan, target.encoder)
            plan.cues = discovery.watch_list(plan, search)
            collector, self._explains = EvidenceCollector(search, []), False
            self._facts = {
                t.trial.cue: gather_facts(plan, t.trial, search, collector) for t in plan.cues
            }

    def expect(self, measurer: Measurer) -> None:
        if self._explains:
            self.plan.will_explain(measurer, discovery.salience_rows(self.plan))

    def search(self, context: Context, last: Measurer, expect: Callable[[], None]) -> None:
        plan, reporter, predict = self.plan, context.reporter, class_scores(last, self.plan.classes)
        search = replace(
            discovery.search_data(plan, last.encoder),
            embed=self._embed(context),
            predict=predict,
            calls_left=lambda: last.budget.left,
        )
        checkpoints, self._has_frames = len(context.target.run.checkpoints), search.may_explore
        explains = "gradients" in context.target.abilities
        watched = {tracked.trial.cue for tracked in plan.cues}
        found = discovery.discover(plan, search, last, reporter, checkpoints, explains=explains)
        plan.cues, self._crowded_out, self._untested = found.cues, found.crowded_out, found.untested
        self._unafforded = found.unafforded
        self._explains, self._planned = False, {t.trial.cue: t.trial for t in plan.cues}
        if not plan.cues:
            return
        expect()
        label = f"Testing {counted(len(plan.cues), 'cue')}"
        with reporter.bar(label, self.cost(last=True)) as advance, last.advancing(advance):
            trials = self._run_trials(predict, found.collector, watched)
        plan.cues = [replace(t, trial=ran) for t, ran in zip(plan.cues, trials, strict=True)]
        effects = {trial.cue: measure_effect(trial, predict) for trial in trials}
        followed = [t.trial for t in plan.cues if t.named or effects[t.trial.cue].followed]
        earlier = (checkpoints - 1) * sum(discovery.trial_cost(t, search) for t in followed)
        with (
            reporter.bar("Weighing the evidence", len(trials)) as advance,
            last.budget.setting_aside(earlier),
        ):
            for trial in trials:
                effect = effects[trial.cue]
                self._facts[trial.cue] = gather_facts(plan, trial, search, found.collector, effect)
                advance(1)
        plan.cues = [self._settled(t, effects[t.trial.cue]) for t in plan.cues]

    def _run_trials(
        self, predict: Predict, collector: EvidenceCollector, watched: set[Cue]
    ) -> list[Trial]:
        """A cue that matters gets all its rows, since fewer would put its onset later."""
        whole = watched | {tracked.trial.cue for tracked in self.plan.cues if tracked.named}

        def may_stop(trial: Trial, effects: Sequence[Effect]) -> bool:
            if trial.cue in whole or self.plan.is_challenged:
                return False
            grade, *others = {grade_of(self.plan, trial, collector, effect) for effect in effects}
            return not others and not self._matters(grade, effects[0])

        return run_trials(self._trials(last=True), predict, may_stop)

    def _matters(self, grade: Grade | None, effect: Effect) -> bool:
        is_in_doubt = effect.pulls and (grade != "expected" or self.plan.is_challenged)
        return grade in FLAGGED_GRADES or is_in_doubt

    def _settled(self, tracked: Tracked, effect: Effect) -> Tracked:
        cue = tracked.trial.cue
        grade = self._facts[cue].grade
        throughout = tracked.named or self._matters(grade, effect)
        is_vocabulary = cue.is_family and grade in ("expected", "unjudged")
        return replace(tracked, throughout=throughout, may_explain=not is_vocabulary)

    def _embed(self, context: Context) -> SentenceEncoder | None:
        if (name := self._encoder) is None:
            return None
        target, saved = context.target, context.folder.measurements
        place = target.encoder.max_length, target.options.device or target.last.device
        trust = target.options.trust_remote_code
        return context.once(
            name, lambda: SentenceEncoder(name, saved, *place, trust_remote_code=trust)
        )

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
            graded.append((told, self._planned.get(cue, tracked.trial)))
        graded.sort(key=lambda pair: worry(pair[0]))
        found.state(
            cues=[told for told, _ in graded],
            reference=self._encoder,
            untested_labels=self._untested,
        )
        found.trials = [trial for _, trial in graded]
        self._add_caveats(found.summary.cues, len(readings), found)

    def _add_caveats(self, cues: Sequence[CueSummary], checkpoints: int, found: Findings) -> None:
        absent = [c for c in cues if c.named and not any(count.rows for count in c.counts.values())]
        present = {cue.text for cue in cues if cue not in absent}
        if names := [cue_name(c.text, c.kind) for c in absent if c.text not in present]:
            found.warn("absent_cues", cues=list(dict.fromkeys(names)))
        if not self.asked or TRAIN not in self.plan.datasets:
            found.leave_out("no_training_rows" if self.asked else "no_search")
        if self._missing is not None:
            found.warn("reference_missing", model=self._missing, base=self._encoder)
        elif self._encoder is None and self.asked:
            found.warn("no_reference")
        used = [cue for cue in cues if cue.flagged]
        if late := [cue_name(c.text, c.kind) for c in used if len(c.timeline) < checkpoints]:
            found.leave_out("no_onset", cues=late)
        if self._crowded_out:
            found.leave_out("crowded_out", candidates=self._crowded_out)
        if self._unafforded or (self.asked and not self._has_frames):
            found.leave_out("capped", candidates=self._unafforded, frames=not self._has_frames)
        if self.asked:
            found.leave_out("never_searched")
        if self._untested:
            found.leave_out("untested_labels", labels=self._untested, count=len(self._untested))
