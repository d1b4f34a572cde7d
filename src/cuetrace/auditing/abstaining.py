"""Count the texts that a model gives no answer for, and leave such rows out of its scores."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from cuetrace.core.digest import digest
from cuetrace.core.pairs import SIDE
from cuetrace.core.types import Examples, Input, answered
from cuetrace.data.datasets import Dataset
from cuetrace.data.reading import NO_LABEL
from cuetrace.models.answers import Abstention, refuse_silence
from cuetrace.models.measurer import Measurer
from cuetrace.report.wording.abstentions import tell_abstentions
from cuetrace.results.abstentions import AbstentionSummary, Unanswered
from cuetrace.results.notes import Note, note
from cuetrace.tasks.task import Loaded, Task

_MOST_SHARE = 0.2
_MOST_OF_A_LABEL = 0.5
_LEAST_LABEL_ROWS = 10
_EXAMPLES = 10


def require_answers(name: str, inputs: Sequence[Input], measurer: Measurer) -> None:
    if not answered(measurer.logits(inputs)).any():
        why = measurer.abstentions(inputs)
        measurer.saved.drop("logits")  # or mending the server would change nothing
        refuse_silence(name, {item: one for item, one in zip(inputs, why, strict=True) if one})


def without_abstentions(
    task: Task, loaded: Loaded, pose: Callable[[Loaded], Task], last: Measurer, *, show: bool
) -> tuple[Task, list[AbstentionSummary]]:
    """The task on those of its rows that the last model answers."""
    found, kept = {}, dict(loaded)
    for name, data in task.scored.items():
        require_answers(f"the model on {name}", data.rows.inputs, last)
        why = last.abstentions(data.rows.inputs)
        if any(why):
            has_labels = task.shape == "classes" and data.whole.label_column != NO_LABEL
            labels = task.gold_labels(name) if has_labels else []
            found[name] = _of_dataset(name, data, labels, why, show=show)
            rows = {*data.examples.rows} - {*found[name].rows}
            kept[name] = replace(loaded[name], examples=_only(loaded[name].examples, rows))
    if not found:
        return task, []
    wholes = {
        name: _only(data.whole, {*data.whole.rows} - {*found[name].rows})
        for name, data in task.datasets.items()
        if name in found
    }
    task = pose(kept)
    questions = [
        replace(
            one,
            datasets={n: replace(x, whole=wholes.get(n, x.whole)) for n, x in one.datasets.items()},
        )
        for one in task.questions
    ]
    return replace(task, questions=tuple(questions)), [*found.values()]


def _only(examples: Examples, rows: set[int]) -> Examples:
    return examples.take(np.flatnonzero([row in rows for row in examples.rows]))


def _of_dataset(
    name: str, data: Dataset, labels: list[str], why: list[Abstention | None], *, show: bool
) -> AbstentionSummary:
    lacking, sizes = Counter(compress(labels, why)), Counter(labels)
    each = zip(data.examples.rows, data.rows.inputs, why, strict=True)
    rows = {row: _example(row, item, one) for row, item, one in each if one}
    return AbstentionSummary(
        dataset=name,
        count=len(rows),
        asked=len({*data.examples.rows}),
        reasons=dict(Counter(one.reason for one in rows.values()).most_common()),
        labels={x: (count, sizes[x]) for x, count in lacking.most_common()},
        rows=sorted(rows),
        examples=[*rows.values()][:_EXAMPLES] if show else [],
    )


def of_edits(last: Measurer, rows: set[Input], *, show: bool) -> list[AbstentionSummary]:
    """`rows` are the eval data's and the challenge sets', as the model gets them."""
    asked = [
        (x, why) for x, why in zip(last.asked, last.abstentions(), strict=True) if x not in rows
    ]
    if not (found := [_example(None, item, why) for item, why in asked if why]):
        return []
    found.sort(key=lambda one: digest(one.texts))
    reasons = dict(Counter(one.reason for one in found).most_common())
    summary = AbstentionSummary(dataset=None, count=len(found), asked=len(asked), reasons=reasons)
    return [summary.model_copy(update={"examples": found[:_EXAMPLES] if show else []})]


def _example(row: int | None, item: Input, why: Abstention) -> Unanswered:
    return Unanswered(
        row=row, texts=list(item[:SIDE]), reason=str(why.reason), detail=str(why.detail)
    )


def abstention_notes(found: Sequence[AbstentionSummary]) -> Iterator[Note]:
    for one in found:
        yield note("abstained", told=tell_abstentions(one))
        worst = [x / size for x, size in one.labels.values() if size >= _LEAST_LABEL_ROWS]
        if one.count > _MOST_SHARE * one.asked or max(worst, default=0) > _MOST_OF_A_LABEL:
            texts = f"{one.dataset} rows" if one.dataset else "of the texts that tested cues"
            yield note("many_abstentions", texts=texts)
