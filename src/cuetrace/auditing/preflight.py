"""Before an audit: the cap on calls, whether saved answers still hold, and the labels."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from cuetrace.auditing.abstaining import require_answers
from cuetrace.auditing.call_cap import (
    planned_calls,
    refuse_few_rows,
    refuse_many_labels,
    refuse_small_cap,
)
from cuetrace.auditing.stages.noise import USUAL_GAP, mean_gap, spaced
from cuetrace.core.digest import digest
from cuetrace.core.run import Checkpoint
from cuetrace.core.types import Examples, answered
from cuetrace.core.wording import counted
from cuetrace.data.datasets import EVAL, TRAIN, LoadedDataset
from cuetrace.data.labels.matching import labels_without_model
from cuetrace.models.answers import AnswerError
from cuetrace.models.budget import CallBudget
from cuetrace.models.context import Context
from cuetrace.models.measurer import SAMPLE
from cuetrace.models.model import Model
from cuetrace.results.measurements import Measurements

_CHECKED_ROWS = 16
_FIRST_ROWS = 16
_ROUNDING = 1e-4
_SLACK = 0.05


@contextmanager
def preflight(context: Context, loaded: Mapping[str, LoadedDataset]) -> Iterator[None]:
    target, last = context.target, context.target.last
    cap, labelled = target.options.max_calls, TRAIN if target.options.unlabelled else EVAL
    checks = _CHECKED_ROWS * (len(target.varying) + last.may_vary)
    target.budget = CallBudget(cap and cap - checks)
    known = [loaded[name] for name in dict.fromkeys((labelled, TRAIN)) if name in loaded]
    last.expect_labels(list(dict.fromkeys(x for one in known for x in _labels(one))))
    last.expect_fields(loaded[EVAL].examples.fields)
    if cap and not (last.multi_label or last.readied) and labelled in loaded:
        refuse_small_cap(loaded, target.options)
        if last.is_remote:
            refuse_few_rows(loaded, target)
    if cap and last.multi_label:
        refuse_many_labels(loaded, cap)
    if last.is_remote:
        context.reporter.say(planned_calls(loaded, target))
    with ExitStack() as stack:
        stack.enter_context(_continuing(context, target.run.checkpoints[-1], last))
        _tell_reuse(context)
        _settle_labels(context, loaded[EVAL].examples)
        for checkpoint in target.varying:
            stack.enter_context(_continuing(context, checkpoint, target.load(checkpoint)))
        yield


def _tell_reuse(context: Context) -> None:
    target = context.target
    if saved := context.measurer(target.run.checkpoints[-1]).saved.rows("logits"):
        why = "for the same weights"
        if target.last.may_vary:
            version = target.options.model_version
            why = f"under --model-version {version}" if version else "by an audit that stopped"
        context.reporter.say(f"Reusing {counted(len(saved), 'answer')} saved {why}.")


def _labels(one: LoadedDataset) -> list[str]:
    sets = one.examples.label_sets
    flat = one.examples if sets is None else replace(one.examples, labels=[*set().union(*sets)])
    return labels_without_model(flat, one.label_map)


def _settle_labels(context: Context, examples: Examples) -> None:
    """A function shows its labels only by answering, and a server that it answers at all."""
    model = context.target.last
    if (model.labels and not model.is_remote) or "answers" not in model.abilities:
        return
    measurer = context.measurer(context.target.run.checkpoints[-1])
    saved = context.folder.measurements(context.target.fingerprint(measurer.checkpoint))
    model.labels = model.labels or tuple(saved.result("labels", "") or ())
    if not model.labels and saved.rows("logits"):  # its columns could be in any order
        saved.drop("logits")
    # A file may open with rows of one kind, all of which a chat model refuses.
    step = max(len(examples) // _FIRST_ROWS, 1) if model.is_remote else 1
    require_answers(model.name, examples.inputs[::step][:_FIRST_ROWS], measurer)
    saved.add_result("labels", "", model.labels)


@contextmanager
def _continuing(context: Context, checkpoint: Checkpoint, model: Model) -> Iterator[None]:
    """A function can change with no sign, through a file or a server, so its answers soon expire.

    They serve an audit that carries on after a stop, or one under the same --model-version. A
    function may count its calls, so the state in which an audit leaves it is the same model too.
    """
    version = context.target.options.model_version

    def record() -> Measurements | None:
        # The step is in the key since two models of a list may differ only in unreadable parts.
        known = (model.fingerprint(), version) if model.may_vary else ()
        return context.folder.measurements(digest(known, checkpoint.step)) if any(known) else None

    if (at_start := record()) is None:
        yield
        return
    answers = at_start.result("answers", "")
    if answers is not None and not _answers_alike(context, answers, model):
        context.reporter.say(f"{model.name} no longer answers as it did, so it is asked afresh.")
        answers = None
    context.target.fingerprints[checkpoint] = answers = answers or uuid.uuid4().hex
    at_start.add_result("answers", "", answers)
    try:
        yield
        if version is None:
            context.folder.measurements(answers).drop("logits")
            answers = None
    finally:
        for one in filter(None, (at_start, record())):
            one.add_result("answers", "", answers)


def _answers_alike(context: Context, answers: str, model: Model) -> bool:
    """Code cannot show a change to a server or a file, so a few texts go again, respaced."""
    saved = context.folder.measurements(answers)
    sample, rows = saved.result(SAMPLE, "") or [], saved.rows("logits")
    known = {key for key, row in rows.items() if not np.isnan(row["logits"]).any()}
    inputs = [tuple(item) for item in sample if digest(tuple(item)) in known][:_CHECKED_ROWS]
    if not inputs:
        return False
    visit, labels = (saved.result("visits", "") or 1) + 1, model.labels
    saved.add_result("visits", "", visit)
    model.labels = labels or tuple(saved.result("labels", "") or ())
    try:
        now = model.scores([spaced(item, 0, visit) for item in inputs])
    except AnswerError:
        return False
    finally:
        model.labels = labels
    before = np.array([rows[digest(item)]["logits"] for item in inputs])
    usual = saved.result(USUAL_GAP, "") or 0.0
    allowed = max(_ROUNDING, 2 * usual + min(2 * usual, _SLACK))
    return (
        before.shape == now.shape and bool(answered(now).any()) and mean_gap(before, now) <= allowed
    )
