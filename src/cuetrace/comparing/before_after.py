"""One model and its repaired successor, on the first audit's rows and cues."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cuetrace.analyses.plan import finding_key
from cuetrace.comparing.audited_model import AuditedModel, cue_scores
from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Bools, Input, Ints, Labelled, Predict
from cuetrace.cues.effects import measure_effect
from cuetrace.cues.harm import turned_inputs
from cuetrace.cues.kind import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import EVAL
from cuetrace.engine.tables import stored_inputs
from cuetrace.measures.intervals import balanced_share, paired_difference, stated
from cuetrace.results.comparison import Score
from cuetrace.results.fix import FixedCue, NewCue, Outcome, Pair

MOST_COST = 0.02

_ROWS = 1000


@dataclass(frozen=True)
class BeforeAfter:
    outcome: Outcome
    cues: list[FixedCue]
    ordinary: Pair
    usual: Pair
    new_cues: list[NewCue]


def before_and_after(
    old: AuditedModel, new: AuditedModel, chosen: Sequence[int], device: str | None, trust: bool
) -> BeforeAfter:
    table = old.final_rows(EVAL)
    data = Labelled(stored_inputs(table), np.array([*map(old.classes.names.index, table["label"])]))
    cues = [old.trials[place].cue for place in chosen]
    with ExitStack() as stack:
        context = stack.enter_context(new.reopened(device, trust))
        models: list[Predict | None] = [None, new.answering_for(old, chosen[0], context)]
        if models[1] is None:
            raise InputError(
                f"The new model has the classes {listed(new.classes.names)}, and the audited one "
                f"{listed(old.classes.names)}. Give --train the rows that it was trained on."
            )
        with suppress(InputError):  # it was in memory, and only what its audit found is left
            models[0] = old.answering_for(
                old, chosen[0], stack.enter_context(old.reopened(device, trust))
            )
        fields = tuple(old.results.summary.data[EVAL].text)
        search = SearchData(fields, data, None, context.target.encoder.make_room)
        rows = np.concatenate([search.fresh_rows, search.screening_rows])[:_ROWS]
        some, edited = data.take(rows), [cue for cue in cues if cue.is_edited_away]
        bare = [reduce(lambda x, cue: cue.strip_unless_emptied(x), edited, x) for x in some.inputs]
        ordinary, usual = (_pair(models, inputs, some.classes) for inputs in (bare, some.inputs))
        fixed = [_fixed_cue(old, place, models, search, rows) for place in chosen]
    known = {finding_key(cue.text) for cue in old.results.summary.cues if cue.flagged}
    repaired = {finding_key(cue.text) for cue in cues}
    new_cues = [
        NewCue(**cue.model_dump(include=set(NewCue.model_fields)))
        for cue in new.results.summary.cues
        if cue.flagged and finding_key(cue.text) not in known | repaired
    ]
    outcome: Outcome = "too_costly" if _cost_too_much(ordinary) else "fixed"
    if any(cue.still_followed for cue in fixed) or new.results.summary.verdict in (
        "shortcut",
        None,
    ):
        outcome = "failed"
    return BeforeAfter(outcome, fixed, ordinary, usual, new_cues)


def _fixed_cue(
    old: AuditedModel, place: int, models: Sequence[Predict | None], search: SearchData, rows: Ints
) -> FixedCue:
    told, trial = old.results.summary.cues[place], old.trials[place]
    effects = [measure_effect(trial, predict) if predict else None for predict in models]
    before, after = cue_scores(trial, effects)
    turned = _turned(trial.cue, search, rows)
    return FixedCue(
        text=told.text,
        kind=told.kind,
        label=told.label,
        reliance=(
            Score(value=told.strength, value_ci=told.strength_ci)
            if before.value is None
            else before,
            after,
        ),
        turned=_pair(models, turned.inputs, turned.classes),
        still_followed=effects[1] is None or effects[1].followed,
    )


def _turned(cue: Cue, search: SearchData, rows: Ints) -> Labelled:
    data = search.evaluation.take(rows)
    if cue.test == "edit":
        return Labelled(turned_inputs(cue, search, rows), data.classes)
    return data.take(np.flatnonzero(cue.holds(data.inputs) != (data.classes == cue.target)))


def _pair(models: Sequence[Predict | None], inputs: Sequence[Input], classes: Ints) -> Pair:
    hits: list[Bools | None] = [
        predict(inputs).argmax(axis=1) == classes if predict and inputs else None
        for predict in models
    ]
    first, second = (
        {} if one is None else stated("value", balanced_share(one, classes)) for one in hits
    )
    if hits[0] is not None and hits[1] is not None:
        second |= stated("difference", paired_difference(hits[1], hits[0])) | {"paired": True}
    return Score(**first), Score(**second)


def _cost_too_much(ordinary: Pair) -> bool:
    before, after = ordinary
    if before.value is None or after.value is None or after.difference_ci is None:
        return False
    return before.value - after.value > MOST_COST and after.difference_ci[1] < 0
