"""From the data to the few cues that are worth a full trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import norm

from cuetrace.core.types import Ints, Predict
from cuetrace.cues.kind import KINDS, Cue, Nominee
from cuetrace.cues.kinds.phrase import Phrase
from cuetrace.cues.salience import Salient
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import is_needed, sentence_fit
from cuetrace.cues.trials import edit_in
from cuetrace.data.text import tokens

SCREENING_ROWS = (12, 36)
"""The rows that a candidate has seen by the end of each round."""

_FAMILY_ERROR = 0.01
_BY_SALIENCE = 12
_LEAST_RATES = (0.1, 0.28)
_MOST_SPARE = 10
_MOST_NEEDED = 4
_BEST_BY_STATISTICS = 4
_LEAST_SURVIVORS = 3
_WATCHED = 4
_POSSIBLE_CLASSES = 3
_AS_WELL = 0.1


@dataclass(frozen=True)
class Screened:
    survivors: list[Cue]
    crowded_out: int
    """Candidates that looked strong enough, but were weaker than every survivor."""


def nominees(search: SearchData) -> list[Nominee]:
    """What every kind puts forward, less what chance explains among so many tests."""
    found = [nominee for kind in KINDS for nominee in kind.nominate(search)]
    least_z = norm.isf(_FAMILY_ERROR / max(sum(nominee.tests for nominee in found), 1))
    return [nominee for nominee in found if not nominee.tests or nominee.z >= least_z]


def nominate(search: SearchData, salient: Sequence[Salient] = ()) -> list[Cue]:
    """Candidates from label statistics, and then from attribution."""
    cues = [nominee.cue for nominee in nominees(search)]
    wanted = len(cues) + _BY_SALIENCE
    for word, field, predicted, _ in salient:
        if not any(c.field == field and word in tokens(c.wording) for c in cues):
            cues.append(Phrase.as_in_data(word, field, search, predicted))
        if len(cues) == wanted:
            break
    return cues


def likeliest(search: SearchData) -> list[Cue]:
    """The few editable cues that go most strongly with a label, with no model to ask."""
    chosen: list[Cue] = []
    for cue in (nominee.cue for nominee in sorted(nominees(search), key=lambda one: -one.z)):
        spare = cue.repairable and not is_needed(sentence_fit(cue, search.corpora[cue.field]))
        if spare and not any(_is_part(other, cue) for other in chosen):
            chosen.append(cue)
        if len(chosen) == _WATCHED:
            break
    return chosen


def named_cues(text: str, search: SearchData, predict: Predict) -> list[Cue]:
    """A user's cue in each field, commonest first, in the form that the model follows most."""
    return [_strongest_form(cue, text, search, predict) for cue in _in_each_field(text, search)]


def possible_cues(text: str, search: SearchData) -> list[list[Cue]]:
    """Like `named_cues` with no model to ask: where the data gives no class, the commonest few."""
    classes = np.argsort(-search.corpora[0].class_sizes, kind="stable")[:_POSSIBLE_CLASSES].tolist()
    return [
        [cue] if cue.target is not None else [replace(cue, target=k) for k in classes]
        for cue in _in_each_field(text, search)
    ]


def _in_each_field(text: str, search: SearchData) -> list[Cue]:
    counts = [len(corpus.occurrences(corpus.number(text))) for corpus in search.corpora]
    fields = sorted(range(len(counts)), key=lambda field: -counts[field])
    return [Phrase.as_in_data(text, field, search, None) for field in fields]


def _strongest_form(cue: Cue, typed: str, search: SearchData, predict: Predict) -> Cue:
    """The data's spelling and class, unless the user's spelling or another class pulls more."""
    rows = search.screening_rows[: 2 * SCREENING_ROWS[-1]]
    before, pulls = predict(search.evaluation.take(rows).inputs), {}
    for spelt in dict.fromkeys([cue, replace(cue, text=typed)]):
        after = predict(edit_in(spelt, search, rows))
        for target, lean in enumerate((after - before).sum(axis=0)):
            switched = (after.argmax(axis=1) == target)[before.argmax(axis=1) != target]
            pulls[replace(spelt, target=target)] = (switched.sum() / max(len(switched), 1), lean)
    best = max(pulls, key=pulls.__getitem__)
    return cue if cue in pulls and pulls[cue][0] >= pulls[best][0] - _AS_WELL else best


def same_cue(first: Cue, second: Cue) -> bool:
    alike = (first.kind, first.field) == (second.kind, second.field)
    return alike and tokens(first.text) == tokens(second.text)


def screen(candidates: Sequence[Cue], search: SearchData, predict: Predict) -> Screened:
    """Try each editable candidate on a few rows, and the promising ones on a few more."""
    data, rows = search.evaluation, search.screening_rows
    rows = rows[predict(data.take(rows).inputs).argmax(axis=1) == data.classes[rows]]
    alive = [cue for cue in candidates if cue.test == "edit"]
    usable = {cue: _without(cue, search, rows) for cue in alive}
    rates = dict.fromkeys(alive, 0.0)
    for size, least in zip(SCREENING_ROWS, _LEAST_RATES, strict=True):
        edited = [edit_in(cue, search, usable[cue][:size]) for cue in alive]
        predicted = predict([item for part in edited for item in part]).argmax(axis=1)
        parts = np.split(predicted, np.cumsum([len(part) for part in edited]))
        for cue, part in zip(alive, parts, strict=False):
            # With no row to try it on, a candidate is not cleared.
            rates[cue] = float((part == cue.target).mean()) if len(part) else least
        alive = [cue for cue in alive if rates[cue] >= least]
    alive = [cue for cue in alive if not any(_does_as_well(part, cue, rates) for part in alive)]
    ranked = sorted(rates, key=lambda cue: -rates[cue])
    # A phrase that its sentence needs can be suspect at worst, so it must not crowd out a leak.
    needed = [
        c for c in ranked if c in alive and is_needed(sentence_fit(c, search.corpora[c.field]))
    ]
    spare = [cue for cue in ranked if cue in alive and cue not in needed]
    kept = spare[:_MOST_SPARE] + needed[:_MOST_NEEDED]
    # A common cue matters even where rarer words pull harder.
    kept += [cue for cue in alive[:_BEST_BY_STATISTICS] if cue not in kept]
    kept += [cue for cue in ranked if cue not in kept][: max(_LEAST_SURVIVORS - len(kept), 0)]
    unscreened = [cue for cue in candidates if cue.test != "edit"]
    return Screened(kept + unscreened, max(len(alive) - len(kept), 0))


def _does_as_well(part: Cue, whole: Cue, rates: Mapping[Cue, float]) -> bool:
    """Whether a phrase owes its pull to a shorter one inside it, as "kindly who" to "kindly"."""
    return _is_part(part, whole) and rates[part] >= rates[whole] - _AS_WELL


def _is_part(part: Cue, whole: Cue) -> bool:
    alike = (part.field, part.target) == (whole.field, whole.target)
    return alike and part != whole and bool(part.spans(whole.wording))


def _without(cue: Cue, search: SearchData, rows: Ints) -> Ints:
    data = search.evaluation.take(rows)
    usable: Ints = rows[(data.classes != cue.target) & ~cue.holds(data.inputs)]
    return usable
