"""The one sequence of every audit: start, search, read each checkpoint, conclude."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

from cuetrace.auditing.abstaining import of_edits, without_abstentions
from cuetrace.auditing.concluding import Preparation, conclude
from cuetrace.auditing.describing import describe_data
from cuetrace.auditing.early_stopping.accuracy import Standard
from cuetrace.auditing.held_out import held_out
from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.blaming import calls_for_errors, explain_errors
from cuetrace.auditing.stages.reading import Reading, announce, read_checkpoint
from cuetrace.auditing.stages.searching import CueSearch, salience_rows, search_cues
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import EVAL, order_rows, refuse_file_names
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.models.model import BLIND_TO_SCALE, Model
from cuetrace.models.sentence_encoder import SentenceEncoder, choose_encoder
from cuetrace.results.abstentions import AbstentionSummary
from cuetrace.results.folder import Results
from cuetrace.results.notes import Note, note
from cuetrace.tasks.task import Loaded, task_for

_LANGUAGE_ROWS = 500


def sound_settings(settings: AuditSettings, model: Model) -> AuditSettings:
    blind = settings.method == "grad_x_input" and model.is_blind_to_scale()
    return settings.model_copy(update={"method": "grad_l2"}) if blind else settings


class AuditSequence:
    """It holds what the stages have returned so far, and hands that to the next."""

    def __init__(
        self, context: Context, loaded: Loaded, policy: Policy, last: Measurer | None
    ) -> None:
        """`last` is None while the model has yet to learn, and cannot vouch for label order."""
        target, model, asked, notes = context.target, context.target.last, policy.settings, []
        refuse_file_names(asked, loaded)
        loaded, seen = held_out(loaded)
        if "gradients" in target.abilities and (sound := sound_settings(asked, model)) != asked:
            policy = replace(policy, settings=sound)
            notes.append(note("blind_to_scale", why=BLIND_TO_SCALE))
        kind, settings = task_for(model, loaded, asked.task), policy.settings
        logits = last.logits if last is not None and "answers" in model.abilities else None
        if last and logits and not (settings.unlabelled or model.labels_are_guess):
            # Checking the order is the first pass of some eval rows, so take it on trust till then.
            with suppress(InputError):
                trusted = kind.pose(model, {EVAL: loaded[EVAL]}, settings, None)
                _announce_first(Setup.of(trusted, policy, target, live=False), last)
        pose = partial(kind.pose, model, settings=settings, logits=logits)
        reporter = context.reporter if logits else Reporter(quiet=True)
        with (
            reporter.bar("Checking the labels against its answers", order_rows(loaded)) as advance,
            last.advancing(advance) if last else nullcontext(),
        ):
            task, unanswered = pose(loaded), list[AbstentionSummary]()
        if last and model.may_vary:
            rows = sum(len(data.rows) for data in task.scored.values())
            with context.reporter.bar("Scoring the rows", rows) as advance, last.advancing(advance):
                task, unanswered = without_abstentions(
                    task, loaded, pose, last, show=settings.examples
                )
        self.context, self.setup = context, Setup.of(task, policy, target, live=last is None)
        data, data_notes = describe_data(task, seen, model.encoder, context.reporter)
        for one in unanswered:
            name = str(one.dataset)
            data[name] = data[name].model_copy(update={"rows": data[name].rows + one.count})
        reference, reference_notes = _choose_reference(self.setup, target.base)
        notes += data_notes + reference_notes
        self.prepared = Preparation(loaded, data, reference, notes, unanswered)
        self.searches = [CueSearch() for _ in task.questions if self.setup.has_head]
        self.readings: list[Reading] = []
        self._before: Measurer | None = None

    def search(self, last: Measurer) -> None:
        """Let the last checkpoint decide what is measured. Cues that are watched already stay."""
        if not self.setup.has_head:
            return
        context, questions, budget = self.context, self.setup.task.questions, last.budget
        embed, found = self._encoder(), list[CueSearch]()
        _announce_first(self.setup, last)
        announce(self.setup, self.searches, last)
        # Several questions share one progress bar, and each gets an even share of the calls.
        outer, inner = Reporter(quiet=True), context
        if len(questions) > 1:
            outer, inner = context.reporter, replace(context, reporter=outer)
        with (
            outer.bar(f"Searching {len(questions)} labels", len(questions)) as advance,
            budget.setting_aside(calls_for_errors(self.setup, last)),
        ):
            for question, watched in zip(questions, self.searches, strict=True):
                owed, waiting = sum(x.calls_owed for x in found), len(questions) - len(found)
                with budget.setting_aside(owed + (budget.left - owed) * (1 - 1 / waiting)):
                    cues = [tracked.cue for tracked in watched.cues]
                    found.append(search_cues(inner, self.setup, question, last, embed, cues))
                advance(1)
        self.searches = found
        if self.setup.explains_errors:
            with budget.setting_aside(sum(one.calls_owed for one in found)):
                self.searches = explain_errors(context, self.setup, found, last, embed)

    def _encoder(self) -> SentenceEncoder | None:
        if (name := self.prepared.reference) is None:
            return None
        target, saved = self.context.target, self.context.folder.measurements
        place = target.encoder.max_length, target.options.device or target.last.device
        return SentenceEncoder(
            name, saved, *place, trust_remote_code=target.options.trust_remote_code
        )

    def read(
        self,
        measurer: Measurer,
        *,
        last: bool = False,
        standard: Standard | None = None,
        searches: Sequence[CueSearch] | None = None,
    ) -> None:
        """`searches` has the cues to test, if not all."""
        if self._before is None and self.readings:
            self._before = self.context.measurer(self.readings[-1].checkpoint)
        asked = self.setup, searches or self.searches, measurer, self._before
        self.readings.append(read_checkpoint(*asked, last=last, standard=standard))
        if last and self.context.target.last.may_vary:
            self._count_abstentions(measurer)
        measurer.release(self.context.target.load)
        self._before = measurer

    def _count_abstentions(self, last: Measurer) -> None:
        loaded, show = self.prepared.loaded, self.setup.settings.examples
        rows = [x for data in self.setup.task.scored.values() for x in data.rows.inputs]
        rows += [x for name in self.setup.task.scored for x in loaded[name].examples.inputs]
        edits = of_edits(last, {*last.encoder.prepare(rows)}, show=show)
        self.prepared = replace(self.prepared, abstentions=[*self.prepared.abstentions, *edits])

    def keep_first(self, count: int) -> None:
        if count < len(self.readings):
            self.readings, self._before = self.readings[:count], None

    def conclude(self, *, finished: bool = True) -> Results:
        so_far = self.setup, self.prepared, self.searches, self.readings
        return conclude(self.context, *so_far, finished=finished)


def _announce_first(setup: Setup, last: Measurer) -> None:
    announce(setup, [], last)
    if rows := salience_rows(setup):
        rows.announce(last)


def _choose_reference(setup: Setup, base: str | None) -> tuple[str | None, list[Note]]:
    settings, inputs = setup.settings, setup.task.datasets[EVAL].rows.inputs
    is_searched = "cues" in settings.only
    if not (setup.has_head and (is_searched or settings.names_cues)):
        return None, []
    texts = [text for item in inputs[:: 1 + len(inputs) // _LANGUAGE_ROWS] for text in item]
    name, missing = choose_encoder(settings.reference, texts, base)
    if missing is not None:
        code = "reference_missing" if is_searched else "no_default_reference"
        return name, [note(code, model=missing, base=name)]
    return name, [note("no_reference")] if name is None and is_searched else []
