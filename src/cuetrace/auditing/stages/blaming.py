"""Explain the last checkpoint's errors, and hold each overused cue against it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cuetrace.auditing.call_cap import SHARE_FOR_ERRORS
from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.facts import Facts
from cuetrace.auditing.stages.groups import measure_cures
from cuetrace.auditing.stages.searching import CueSearch, Tracked
from cuetrace.core.progress import Advance
from cuetrace.core.types import Embed
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.errors.blaming import Cause, find_causes
from cuetrace.errors.mistakes import Mistake, find_mistakes
from cuetrace.errors.nominating import cue_key
from cuetrace.errors.overuse import overuse
from cuetrace.errors.sentiment import is_sentiment
from cuetrace.errors.summarising import summarise
from cuetrace.grading.collecting import count_rows
from cuetrace.grading.members import list_members
from cuetrace.models.budget import OutOfCallsError
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.results.errors import ErrorSummary
from cuetrace.tasks.question import Answers, Question
from cuetrace.trials.designs import make_trial

_FALSE_BLAME = 0.05
"""For each dataset."""
_CALLS_A_ROW = 12
_SHARE_FOR_COMPLAINTS = 0.8


def calls_for_errors(setup: Setup, last: Measurer) -> float:
    """What a cap keeps from the search, for the wrong rows that the user has brought."""
    task, left, wanted = setup.task, last.budget.left, 0
    if math.isinf(left) or not setup.explains_errors:
        return 0.0
    is_complaints = len(np.unique(task.datasets[EVAL].rows.classes)) == 1
    for name, data in task.scored.items():
        if name != EVAL or is_complaints:
            answers = [{name: q.answers(last.logits(data.rows.inputs))} for q in task.questions]
            wanted += _CALLS_A_ROW * int((~task.correct(answers, name)).sum())
    return min(wanted, left * (_SHARE_FOR_COMPLAINTS if is_complaints else SHARE_FOR_ERRORS))


def explain_errors(
    context: Context,
    setup: Setup,
    searches: Sequence[CueSearch],
    last: Measurer,
    embed: Embed | None,
) -> list[CueSearch]:
    logits = {name: last.logits(data.rows.inputs) for name, data in setup.task.scored.items()}
    each, settings = [], setup.settings
    for question, search in zip(setup.task.questions, searches, strict=True):
        answers = {name: question.answers(scores) for name, scores in logits.items()}
        # Under a cap, what decides whether a cue is a shortcut is paid for first.
        cues = [one.cue for one in search.cues]
        measure_cures(question, answers, cues, question.predictor(last.logits))
        # A challenge set is what the user wants explained, so it has first claim on the calls.
        names = reversed([n for n in answers if not (n == EVAL and settings.unlabelled)])
        mistakes = {
            n: find_mistakes(question, answers, n, last.logits, settings.seed) for n in names
        }
        each.append((question, answers, mistakes, search))
    work = sum(len(own) for _, _, mistakes, _ in each for own in mistakes.values())
    with context.reporter.bar("Explaining errors", work) as advance:
        return [_explain(setup, *one, last, embed, advance) for one in each]


def _explain(
    setup: Setup,
    question: Question,
    answers: Answers,
    by_dataset: Mapping[str, Sequence[Mistake]],
    found: CueSearch,
    last: Measurer,
    embed: Embed | None,
    advance: Advance,
) -> CueSearch:
    settings = setup.settings
    search = replace(
        setup.search_data(question, last.encoder),
        embed=embed,
        predict=question.predictor(last.logits),
        calls_left=lambda: last.budget.left,
    )
    known = [one.cue for one in found.cues if not _is_the_task(one, search)]
    # A named cue that no edit moved has only a guess for its label.
    named = [one.cue for one in found.cues if one.named and not one.cue.is_family]
    known += [replace(cue, target=k) for cue in named for k in range(len(search.labels))]
    causes, errors, unafforded = list[Cause](), list[ErrorSummary](), 0
    for name, mistakes in by_dataset.items():
        of_dataset = []
        for mistake in mistakes:
            level = _FALSE_BLAME / len(mistakes) / len(setup.task.questions)
            try:
                for cause in find_causes(mistake, known, search, level):
                    of_dataset.append(cause)  # one by one, so they stand if the calls run out
            except OutOfCallsError:
                cured = sum(len(x.cured_rows) for x in of_dataset if x.mistake is mistake)
                unafforded += len(mistake.wrong) - cured
            advance(1)
        errors += summarise(question, answers, name, of_dataset, show=settings.examples)
        causes += of_dataset
    cues = {one.cue: one for one in found.cues}
    for tracked in _overused(causes, cues, search, show=settings.examples):
        cues[tracked.cue] = tracked
    return replace(found, cues=[*cues.values()], errors=errors, unexamined_errors=unafforded)


def _is_the_task(tracked: Tracked, search: SearchData) -> bool:
    is_unused_family = tracked.cue.is_family and tracked.facts.grade == "unused"
    return tracked.is_vocabulary or (is_unused_family and is_sentiment(tracked.cue, search))


def _overused(
    causes: Sequence[Cause], cues: dict[Cue, Tracked], search: SearchData, *, show: bool
) -> Iterator[Tracked]:
    """Each cue once, with the most errors that it causes anywhere."""
    # A family that the report has under this name, with other members, keeps its own grade.
    seen = {_name(cue) for cue in cues} - {_name(x.cue) for x in causes if x.cue in cues}
    for cause in sorted(causes, key=lambda cause: -cause.explained):
        cue = cause.cue
        if _name(cue) not in seen and (evidence := overuse(cause, search)):
            seen.add(_name(cue))
            tracked = cues.get(cue) or _new(cue, search, show=show)
            yield replace(tracked, facts=replace(tracked.facts, overuse=evidence))


def _name(cue: Cue) -> tuple[object, ...]:
    return *cue_key(cue), cue.target


def _new(cue: Cue, search: SearchData, *, show: bool) -> Tracked:
    """It gets a trial like any other cue, so that `compare` and `fix` can follow it."""
    assert search.predict is not None
    whole = make_trial(cue, search, brief=True)
    trial, effect = whole.first(0).without_removal(), None
    with suppress(OutOfCallsError):
        trial, effect = whole, whole.measure(search.predict)
    counts = count_rows(cue, {TRAIN: search.training, EVAL: search.evaluation})
    members = list_members(cue, search, trial.treated, effect) if show else []
    facts = Facts([], counts, members, "overused")
    return Tracked(cue, trial, whole, None, named=False, facts=facts, throughout=False)
