"""Candidates: what the data and attribution put forward, and what the user names."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import norm

from cuetrace.core.progress import Reporter
from cuetrace.core.types import Floats, Predict, answered
from cuetrace.cues.cue import Cue, is_safe_to_edit, is_subphrase
from cuetrace.cues.finder import Nominee, finders_for
from cuetrace.cues.nominating import at_dose
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import is_needed, sentence_fit
from cuetrace.data.text import tokens
from cuetrace.finders.phrase import PhraseFinder
from cuetrace.search.salience import Salient
from cuetrace.trials.edit import edit_in

_FAMILY_ERROR = 0.01
_BY_SALIENCE = 12
_WATCHED = 4
_POSSIBLE_CLASSES = 3
_FORM_ROWS = 72
_AS_WELL = 0.1


@dataclass(frozen=True)
class Survey:
    nominees: list[Nominee]
    bars: dict[str, Floats | None]
    """For each kind that was searched for: by class, the z-score from which a cue is sure to have
    been nominated, if its finder can say."""


def survey(search: SearchData, reporter: Reporter | None = None) -> Survey:
    """What every finder puts forward, less what chance explains among so many tests."""
    finders = [finder for finder in finders_for(search) if finder.can_search]
    track = (reporter or Reporter(quiet=True)).track
    each = track("Looking for each kind of cue", finders, lambda finder: [*finder.nominate()])
    found = [one for own in each for one in own if one.cue.field in search.cue_fields]
    least_z = norm.isf(_FAMILY_ERROR / max(sum(nominee.tests for nominee in found), 1))
    found = [one for one in found if not search.other_labels or one.cue.target != 0]
    found = [one for one in found if not one.tests or one.z >= least_z]
    is_promised = search.shape == "classes"  # scores and pairs have trials of another sort
    return Survey(
        [replace(one, cue=at_dose(one.cue, search)) for one in found],
        {
            one.cue.kind: np.maximum(one.passed_over, least_z)
            if one.is_exhaustive and is_promised
            else None
            for one in finders
        },
    )


def nominees(search: SearchData, reporter: Reporter | None = None) -> list[Nominee]:
    return survey(search, reporter).nominees


def nominate(
    search: SearchData, salient: Sequence[Salient] = (), surveyed: Survey | None = None
) -> list[Cue]:
    """Candidates from label statistics, and then from attribution."""
    found = (surveyed or survey(search)).nominees
    if math.isfinite(search.calls_left()):  # the weakest may then go untried
        found = sorted(found, key=lambda nominee: (not nominee.cue.adds_nothing, -nominee.z))
    cues = [nominee.cue for nominee in found]
    wanted = len(cues) + _BY_SALIENCE
    for word, field, predicted, _ in salient:
        is_known = any(c.field == field and word in tokens(c.wording) for c in cues)
        if field in search.cue_fields and not is_known:
            cues.append(PhraseFinder(search).as_in_data(word, field, predicted))
        if len(cues) == wanted:
            break
    return cues


def likeliest(search: SearchData) -> list[Cue]:
    """The few editable cues that go most strongly with a label, with no model to ask."""
    chosen: list[Cue] = []
    found = [nominee.cue for nominee in sorted(nominees(search), key=lambda one: -one.z)]
    always = [cue for cue in found if cue.adds_nothing]
    for cue in (cue for cue in found if not any(cue.wording in x.spellings for x in always)):
        is_detachable = (
            is_safe_to_edit(cue)
            and not cue.is_family
            and not is_needed(sentence_fit(cue, search.corpora[cue.field]))
        )
        if is_detachable and not any(is_subphrase(other, cue) for other in chosen):
            chosen.append(cue)
        if len(chosen) == _WATCHED:
            break
    return always + chosen


def named_cues(text: str, search: SearchData, predict: Predict) -> list[Cue]:
    """A user's cue in each field, commonest first, in the form that the model follows most."""
    return [strongest_form(cue, text, search, predict) for cue in _in_each_field(text, search)]


def possible_cues(text: str, search: SearchData) -> list[list[Cue]]:
    """Like `named_cues` with no model to ask: where the data gives no class, the commonest few."""
    classes = np.argsort(-search.corpora[0].class_sizes, kind="stable")[:_POSSIBLE_CLASSES].tolist()
    return [
        [cue] if cue.target is not None else [replace(cue, target=k) for k in classes]
        for cue in _in_each_field(text, search)
    ]


def _in_each_field(text: str, search: SearchData) -> list[Cue]:
    counts = [len(corpus.occurrences(corpus.number(text))) for corpus in search.corpora]
    fields = sorted(search.cue_fields, key=lambda field: -counts[field])
    return [PhraseFinder(search).as_in_data(text, field, None) for field in fields]


def strongest_form(cue: Cue, typed: str, search: SearchData, predict: Predict) -> Cue:
    """The data's spelling and class, unless the user's spelling or another class flips more."""
    rows = search.screening_rows[:_FORM_ROWS]
    before, rates = predict(search.evaluation.take(rows).inputs), {}
    for spelt in dict.fromkeys([cue, replace(cue, text=typed)]):
        after = predict(edit_in(spelt, search, rows))
        for target, lean in enumerate(np.nansum(after - before, axis=0)):
            movable = answered(before, after) & (before.argmax(axis=1) != target)
            switched = search.moved(before, after, target)[movable]
            rates[replace(spelt, target=target)] = (switched.sum() / max(len(switched), 1), lean)
    best = max(rates, key=rates.__getitem__)
    return cue if cue in rates and rates[cue][0] >= rates[best][0] - _AS_WELL else best


def identity(cue: Cue) -> Hashable:
    return cue.kind, cue.field, *tokens(cue.text)


def same_cue(first: Cue, second: Cue) -> bool:
    return identity(first) == identity(second)
