"""One model and its repaired successor, on the first audit's rows and cues."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

import numpy as np

from cuetrace.auditing.tables import stored_inputs
from cuetrace.comparing.audited_model import AuditedModel, accuracy_scores, cue_scores
from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Bools, Floats, Ints, Labelled, Predict
from cuetrace.cues.cue import Cue, is_repaired_by_edits, without
from cuetrace.cues.policy import finding_key
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.measures.intervals import balanced_share, mean, stated
from cuetrace.results.comparison import Score
from cuetrace.results.fix import FixedCue, FixSummary, NewCue, Pair
from cuetrace.results.summary import CueSummary, Summary
from cuetrace.trials.harm import turned_rows

_MOST_ROWS = 1000
_LEAST_ROWS_A_LABEL = 10
_COLLAPSED_SHARE = 0.97

_Models = tuple[Predict | None, Predict]
"""The first is None if it has moved, or was audited in memory."""


def before_and_after(
    summary: FixSummary,
    old: AuditedModel,
    new: AuditedModel,
    chosen: Sequence[int],
    device: str | None,
    trust: bool,
) -> FixSummary:
    """The summary, with all that its outcome is judged by."""
    table, audits = old.final_rows(EVAL), (old.results.summary, new.results.summary)
    data = Labelled(stored_inputs(table), np.array([*map(old.classes.names.index, table["label"])]))
    with ExitStack() as stack:
        measurer = stack.enter_context(new.reopened(device, trust))
        first, second = None, new.answering_for(old, chosen[0], measurer)
        if second is None:
            raise InputError(
                f"The new model has the classes {listed(new.classes.names)}, and the audited one "
                f"{listed(old.classes.names)}. Give --train the rows that it was trained on."
            )
        with suppress(InputError):
            reopened = stack.enter_context(old.reopened(device, trust))
            first = old.answering_for(old, chosen[0], reopened)
        fields = tuple(audits[0].data[EVAL].text)
        search = SearchData(fields, data, None, measurer.encoder.make_room)
        rows = np.concatenate([search.fresh_rows, search.screening_rows])[:_MOST_ROWS]
        sample, stored = data.take(rows), table["correct"].to_numpy(dtype=bool)[rows]
        answers = second(sample.inputs).argmax(axis=1)
        cues = [old.trials[place].cue for place in chosen]
        ordinary, ordinary_rows = _without_cues((first, second), cues, sample, stored)
        fixed = [
            _fixed_cue(old, audits[1], place, (first, second), search, rows) for place in chosen
        ]
    votes = np.bincount(answers, _balancing_weights(sample.classes)) / len(answers)
    is_collapsed = votes.max() >= _COLLAPSED_SHARE
    known = {_key(cue) for n, cue in enumerate(audits[0].cues) if cue.flagged or n in chosen}
    failed_before = {group.name for group in audits[0].final_groups if group.below_chance}
    measured = {
        "verdicts": (audits[0].verdict, audits[1].verdict),
        "collapsed_to": old.classes.names[votes.argmax()] if is_collapsed else None,
        "cues": fixed,
        "ordinary": ordinary,
        "ordinary_rows": ordinary_rows,
        "usual": _pair(stored, answers == sample.classes, sample.classes),
        "usual_rows": len(sample),
        "challenges": {
            name: tuple(accuracy_scores([old, new], name))
            for name in audits[0].data
            if name not in (EVAL, TRAIN)
        },
        "new_cues": [
            NewCue(**cue.model_dump(include=set(NewCue.model_fields)))
            for cue in audits[1].cues
            if cue.flagged and _key(cue) not in known
        ],
        "new_failures": [
            group.name
            for group in audits[1].final_groups
            if group.failing and group.name not in failed_before
        ],
    }
    return summary.model_copy(update=measured)


def _key(cue: CueSummary) -> tuple[object, ...]:
    return finding_key(cue.text), cue.label


def _without_cues(
    models: _Models, cues: Sequence[Cue], sample: Labelled, stored: Bools
) -> tuple[Pair, int]:
    """Both models' accuracy with the cues taken out, and the number of rows that it is on.

    If the first model cannot be asked, its `stored` results serve for the rows that never had a
    cue, provided that every label has enough of those.
    """
    inputs = without([*filter(is_repaired_by_edits, cues)], sample.inputs)
    bare = Labelled(inputs, sample.classes)
    before = _hits(models[0], bare)
    if before is None:
        kept = np.flatnonzero([a == b for a, b in zip(inputs, sample.inputs, strict=True)])
        sizes = np.bincount(sample.classes)
        left = np.bincount(sample.classes[kept.astype(int)], minlength=len(sizes))
        if (left >= np.minimum(sizes / 4, _LEAST_ROWS_A_LABEL)).all():
            bare, before = bare.take(kept), stored[kept]
    return _pair(before, _hits(models[1], bare), bare.classes), len(bare)


def _fixed_cue(
    old: AuditedModel, new: Summary, place: int, models: _Models, search: SearchData, rows: Ints
) -> FixedCue:
    cue, trial = old.results.summary.cues[place], old.trials[place]
    effects = [trial.measure(predict) if predict else None for predict in models]
    before, after = cue_scores(effects)
    if before.value is None:
        before = Score(value=cue.strength, value_ci=cue.strength_ci)
    turned = turned_rows(trial.cue, search, rows)
    is_flagged_again = any(one.flagged and _key(one) == _key(cue) for one in new.cues)
    return FixedCue(
        text=cue.text,
        kind=cue.kind,
        label=cue.label,
        reliance=(before, after),
        turned=_pair(_hits(models[0], turned), _hits(models[1], turned), turned.classes),
        still_followed=is_flagged_again or effects[1] is None or effects[1].followed,
    )


def _hits(predict: Predict | None, data: Labelled) -> Bools | None:
    if predict is None or not data.inputs:
        return None
    hits: Bools = predict(data.inputs).argmax(axis=1) == data.classes
    return hits


def _pair(before: Bools | None, after: Bools | None, classes: Ints) -> Pair:
    """Balanced accuracies. Their difference is balanced too, or a rare label's loss would hide."""
    first, second = (
        {} if hits is None else stated("value", balanced_share(hits, classes))
        for hits in (before, after)
    )
    if before is not None and after is not None:
        change = mean((after.astype(float) - before) * _balancing_weights(classes))
        second |= stated("difference", change) | {"paired": True}
    return Score(**first), Score(**second)


def _balancing_weights(classes: Ints) -> Floats:
    """Each row's weight, so that the labels count alike. Their mean is 1."""
    sizes = np.bincount(classes)
    weights: Floats = len(classes) / np.count_nonzero(sizes) / sizes[classes]
    return weights
