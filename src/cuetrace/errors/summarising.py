"""A dataset's wrong rows and their causes, as entries of the summary."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from cuetrace.core.types import Input
from cuetrace.cues.cue import Cue
from cuetrace.errors.blaming import Cause
from cuetrace.measures.intervals import difference, proportion
from cuetrace.results.errors import ErrorSummary, WrongRow
from cuetrace.tasks.question import Answers, Question

_MOST_EXAMPLES = 200


def summarise(
    question: Question, answers: Answers, dataset: str, causes: Sequence[Cause], *, show: bool
) -> list[ErrorSummary]:
    data, predicted = question.datasets[dataset], question.predicted(answers, dataset)
    kinds, inputs = defaultdict[tuple[int, int], list[int]](list), data.rows.inputs
    for at in np.flatnonzero(~question.correct(answers, dataset)).tolist():
        kinds[int(data.rows.classes[at]), int(predicted[at])].append(at)
    entries = []
    for (label, answer), rows in sorted(kinds.items()):
        names = data.classes.names
        kind = ErrorSummary(
            dataset=dataset, label=names[label], predicted=names[answer], rows=len(rows), cue=None
        )
        for cause in (cause for cause in causes if cause.mistake.predicted == answer):
            wrong = cause.mistake.wrong
            # Copies of a row were tested once, and are each counted.
            places = {wrong.inputs[x]: x for x in cause.cured if wrong.classes[x] == label}
            held = {at: places[inputs[at]] for at in rows if inputs[at] in places}
            entry = _with_cause(kind, cause, [*held.values()], data.whole.fields)
            if entry.explained > 0:
                cured = {at: cause.candidate.at(x) for at, x in held.items() if cause.cured[x]}
                shown = [_example(data.examples.rows[at], inputs[at], cured[at]) for at in cured]
                update = {"examples": shown} if show else {"members": []}
                entries.append(entry.model_copy(update=update))
                rows = [at for at in rows if at not in cured]
        if rows:
            shown = [_example(data.examples.rows[at], inputs[at], None) for at in rows if show]
            entries.append(kind.model_copy(update={"held": len(rows), "examples": shown}))
    return entries


def ranked(entries: Sequence[ErrorSummary]) -> list[ErrorSummary]:
    """Most explained first. A dataset's entries take turns at its allowance of examples."""
    entries = sorted(entries, key=lambda one: (-one.explained, -one.held))
    allowed = Counter[int]()
    for dataset in {one.dataset for one in entries}:
        wanted = [[n] * len(x.examples) for n, x in enumerate(entries) if x.dataset == dataset]
        turns = (n for n in chain.from_iterable(zip_longest(*wanted)) if n is not None)
        allowed.update(islice(turns, _MOST_EXAMPLES))
    return [
        one.model_copy(update={"examples": one.examples[: allowed[n]]})
        for n, one in enumerate(entries)
    ]


def _with_cause(
    kind: ErrorSummary, cause: Cause, held: Sequence[int], fields: Sequence[str]
) -> ErrorSummary:
    cue, cured = cause.cue, sum(cause.cured[at] for at in held)
    control = float(sum(np.mean(cause.controls[at]) for at in held))
    net = difference(proportion(cured, kind.rows), proportion(control, kind.rows))
    explained = round(cured - control)
    low, high = max(kind.rows * net.low, 0.0), kind.rows * net.high
    figures = {
        "cue": cue.text,
        "kind": cue.kind,
        "field": fields[cue.field],
        "members": list(cue.spellings) if cue.kind == "set" else [],
        "explained": explained,
        "explained_ci": (
            float(min(np.floor(low), explained)),
            float(min(np.ceil(high), kind.rows)),
        ),
        "held": len(held),
        "cured": cured,
        "control": control,
    }
    return kind.model_copy(update=figures)


def _example(row: int, item: Input, cue: Cue | None) -> WrongRow:
    spans = [cue.spans(x) if cue and n == cue.field else [] for n, x in enumerate(item)]
    return WrongRow(row=row, texts=list(item), spans=spans, cured=cue is not None)
