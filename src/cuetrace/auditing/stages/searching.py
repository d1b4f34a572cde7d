"""Find cues on the last checkpoint, test them there, and choose those to follow through the run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.facts import Facts, gather_facts, provisional_grade
from cuetrace.auditing.stages.noise import measure_noise
from cuetrace.auditing.stages.overlaps import told_once
from cuetrace.core.types import FLAGGED_GRADES, Embed, Grade, Predict
from cuetrace.core.wording import counted
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.explain.attribution import ExplainedRows
from cuetrace.grading.weights import SUSPECT
from cuetrace.measures.intervals import Estimate
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.models.preparing import Preparer
from cuetrace.results.errors import ErrorSummary
from cuetrace.search.discovery import Chosen, Discovery, Shortfall, discover, trial_cost, watch_list
from cuetrace.search.rough_answers import checked
from cuetrace.search.salience import Salient, salient_words
from cuetrace.search.screening import SCREENING_ROWS, flip_rates
from cuetrace.tasks.question import Question
from cuetrace.trials.stopping import enlarged, is_close_call, run_trials
from cuetrace.trials.trial import Effect, Trial

_SALIENCE_ROWS = 200
_SHARE_FOR_CLOSE_CALLS = 0.6


@dataclass(frozen=True)
class Tracked:
    cue: Cue
    trial: Trial
    """With the rows that it needed."""
    whole_trial: Trial
    """With all its rows. Another model, in `compare` or `fix`, may need them."""
    mass_rows: ExplainedRows | None
    named: bool
    facts: Facts
    throughout: bool = True
    """Whether it is measured through the run, or only at the last checkpoint."""

    @property
    def is_flagged(self) -> bool:
        """Before any challenge set is scored."""
        return self.facts.grade in FLAGGED_GRADES or self.facts.overuse is not None

    @property
    def is_vocabulary(self) -> bool:
        """All of the task's words together would be blamed for any error, whatever its cause."""
        return self.cue.is_family and self.facts.grade in ("expected", "unjudged")


@dataclass(frozen=True)
class CueSearch:
    """What the search for one question's cues found."""

    cues: Sequence[Tracked] = ()
    shortfall: Shortfall = field(default_factory=Shortfall)
    noise: Estimate | None = None
    explored: bool = True
    """Whether there were calls to spare for cues that the data does not point to."""
    calls_owed: int = 0
    """What following the cues through the earlier checkpoints will cost."""
    errors: Sequence[ErrorSummary] = ()
    unexamined_errors: int = 0
    """The wrong rows that --max-calls left no calls to explain."""

    def at(self, *, last: bool) -> list[Tracked]:
        """The cues that a checkpoint is measured on."""
        if last:
            return list(self.cues)
        return [replace(x, trial=x.trial.without_removal()) for x in self.cues if x.throughout]

    def only_named(self) -> "CueSearch":
        return replace(self, cues=[one for one in self.cues if one.named])


def watch(setup: Setup, question: Question, encoder: Preparer) -> CueSearch:
    """For a live audit, which has no trained model to ask yet."""
    search = setup.search_data(question, encoder)
    found = watch_list(search, setup.policy)
    facts = [gather_facts(setup, question, x.trial, search, found.collector) for x in found.cues]
    pairs = zip(found.cues, facts, strict=True)
    return CueSearch([_tracked(setup, question, one, one.trial, known) for one, known in pairs])


def search_cues(
    context: Context,
    setup: Setup,
    question: Question,
    last: Measurer,
    embed: Embed | None,
    watched: Sequence[Cue],
) -> CueSearch:
    """Named cues are tested whatever --only says."""
    reporter, predict, noise = context.reporter, question.predictor(last.logits), None
    checkpoints = len(context.target.run.checkpoints)
    if context.target.last.may_vary:
        noise = measure_noise(question, last, setup.settings.max_calls)
    search = replace(
        setup.search_data(question, last.encoder),
        embed=embed,
        predict=predict,
        noise=noise.value if noise else 0.0,
        calls_left=lambda: last.budget.left,
    )
    explored = search.may_explore

    def screen(candidates: Sequence[Cue]) -> dict[Cue, float]:
        label, work = counted(len(candidates), "candidate"), len(candidates) * SCREENING_ROWS[1]
        with reporter.bar(f"Screening {label}", work) as advance, last.advancing(advance):
            return flip_rates(candidates, search, _for_screening(setup, question, search, last))

    words = salient(context, setup, question, last)
    found = discover(search, setup.policy, watched, words, screen, checkpoints, reporter)
    if not found.cues:
        return CueSearch((), found.shortfall, noise, explored)
    _announce(setup, question, found.cues, last)
    label, whole = f"Testing {counted(len(found.cues), 'cue')}", [x.trial for x in found.cues]
    with reporter.bar(label, sum(len(x.inputs) for x in whole)) as advance, last.advancing(advance):
        trials = run_trials(whole, predict, _stopping_rule(setup, question, found, watched))
        close = [x for x in trials if x.cue not in watched and _is_close(x, setup, search, found)]
        trials = _with_more_rows(close, trials, search, checkpoints)
        predict([item for trial in trials for item in trial.inputs])
    rows = [(one, ran, ran.measure(predict)) for one, ran in zip(found.cues, trials, strict=True)]
    followed = [ran for one, ran, effect in rows if one.named or effect.followed]
    owed, tracked = (checkpoints - 1) * sum(trial_cost(x, search) for x in followed), []
    with (
        reporter.bar("Weighing the evidence", len(rows)) as advance,
        last.budget.setting_aside(owed),
    ):
        for one, ran, effect in rows:
            facts = gather_facts(setup, question, ran, search, found.collector, effect)
            throughout = one.named or _matters(question, facts.grade, effect)
            tracked.append(
                replace(_tracked(setup, question, one, ran, facts), throughout=throughout)
            )
            advance(1)
    fixed = {*watched, *(one.cue for one in tracked if one.named)}
    told = told_once({one.cue: one.facts for one in tracked}, fixed, search)
    tracked = [replace(one, facts=told[one.cue]) for one in tracked if one.cue in told]
    return CueSearch(tracked, found.shortfall, noise, explored, owed)


def _for_screening(setup: Setup, question: Question, search: SearchData, last: Measurer) -> Predict:
    """Screening only counts answers, and none of its figures is reported."""
    exact = question.predictor(last.logits)
    if setup.settings.exact or "low precision" not in setup.abilities or search.shape != "classes":
        return exact
    known = search.evaluation.take(search.screening_rows).inputs
    return checked(exact, question.predictor(last.rough_logits), known)


def salience_rows(setup: Setup) -> ExplainedRows | None:
    """The rows whose attributions nominate words. Drift needs them explained anyway."""
    if not (setup.attributes_to_cues and "cues" in setup.settings.only):
        return None
    return setup.with_probe_rows(_SALIENCE_ROWS).probe


def salient(context: Context, setup: Setup, question: Question, last: Measurer) -> list[Salient]:
    if (rows := salience_rows(setup)) is None:
        return []
    with context.reporter.bar("Explaining predictions", rows.cost) as bar, last.advancing(bar):
        attributed = rows.attributions(last)
    predicted = question.predictor(last.logits)(rows.inputs).argmax(axis=1)
    return salient_words(last.encoder.prepare(rows.inputs), attributed, predicted)


def _announce(setup: Setup, question: Question, cues: Sequence[Chosen], last: Measurer) -> None:
    for rows in filter(None, (_mass_rows(setup, question, one) for one in cues)):
        rows.announce(last)
    if setup.layers:
        setup.layers.announce(last, [one.trial.cue for one in cues])


def _stopping_rule(
    setup: Setup, question: Question, found: Discovery, watched: Sequence[Cue]
) -> Callable[[Trial, Sequence[Effect]], bool]:
    """A cue that matters gets all its rows, since fewer would put its onset later."""
    whole = {*watched, *(one.trial.cue for one in found.cues if one.named)}

    def may_stop(trial: Trial, effects: Sequence[Effect]) -> bool:
        if trial.cue in whole or trial.cue.adds_nothing or question.is_challenged:
            return False
        grade, *others = {
            provisional_grade(setup.policy, question, trial, found.collector, effect)
            for effect in effects
        }
        return not others and not _matters(question, grade, effects[0])

    return may_stop


def _is_close(trial: Trial, setup: Setup, search: SearchData, found: Discovery) -> bool:
    """Whether a likely leak is reported should not hang on which rows the seed drew."""
    assert search.predict is not None
    effect = trial.measure(search.predict)
    if not (effect.strength and is_close_call(trial, effect, search)):
        return False
    is_likely = found.collector.shortcut_score(trial.cue, effect.strength.high) >= SUSPECT
    return is_likely or setup.policy.forbids(trial.cue.text)


def _with_more_rows(
    close: Sequence[Trial], trials: Sequence[Trial], search: SearchData, checkpoints: int
) -> list[Trial]:
    """Under a cap, close calls get most of what would be left if every cue were followed."""
    owed = (checkpoints - 1) * sum(trial_cost(trial, search) for trial in trials)
    spare, larger = (search.calls_left() - owed) * _SHARE_FOR_CLOSE_CALLS, {}
    for trial in close:
        for more in enlarged(trial, search):
            cost = checkpoints * (trial_cost(more, search) - trial_cost(trial, search))
            if cost <= spare:
                larger[trial.cue], spare = more, spare - cost
                break
    return [larger.get(trial.cue, trial) for trial in trials]


def _matters(question: Question, grade: Grade | None, effect: Effect) -> bool:
    is_in_doubt = effect.flips_predictions and (grade != "expected" or question.is_challenged)
    return grade in FLAGGED_GRADES or is_in_doubt


def _tracked(setup: Setup, question: Question, one: Chosen, ran: Trial, facts: Facts) -> Tracked:
    whole = max(one.trial, ran, key=lambda trial: len(trial.rows))
    return Tracked(ran.cue, ran, whole, _mass_rows(setup, question, one), one.named, facts)


def _mass_rows(setup: Setup, question: Question, one: Chosen) -> ExplainedRows | None:
    if not (setup.attributes_to_cues and len(one.mass_rows)):
        return None
    return ExplainedRows.of(one.mass_rows, question.classes, setup.settings)
