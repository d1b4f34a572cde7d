"""Trials of a style or a topic: graft real text from each side onto rows, or compare real rows."""

from typing import Self

import numpy as np

from cuetrace.core.classes import rank_in_class
from cuetrace.core.digest import rng_for
from cuetrace.core.types import Bools, Floats, Input, Ints, Labelled, Predict, top_class
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.data.text import join_tokens, sentence_spans, with_field
from cuetrace.measures.intervals import share
from cuetrace.results.evidence import AgainstTheGrain, Evidence, Graft
from cuetrace.trials.edit import EditTrial
from cuetrace.trials.trial import LEAST_ROWS, TRIAL_ROWS, Effect, Trial

_DONORS = 30
_DONOR_ROWS = 3000
_LEAST_RARE_ROWS = 5


class GraftTrial(EditTrial):
    """Rows of the labels that seldom have the cue get text that has it, or text that has not."""

    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        assert isinstance(cue, SideCue)
        data, rows = search.evaluation, search.fresh_rows
        rows = rows[~cue.is_usual[data.classes[rows]] & ~cue.holds(data.take(rows).inputs)]
        treated, control = grafted(cue, search, rows[: TRIAL_ROWS // (2 if brief else 1)])
        rows = rows[: len(treated)]
        return cls(
            cue,
            rows,
            data.classes[rows],
            data.take(rows).inputs,
            treated,
            control,
            max_override=search.max_override,
            moved=search.moved,
        )

    @property
    def keeps_labels(self) -> bool:
        """Another row's whole text brings its own label with it."""
        return _side_cue(self).by_sentence

    def _hits(self, before: Floats, after: Floats) -> Bools:
        has_more, hits = _side_cue(self).has_more, np.zeros(len(before), dtype=bool)
        for label in np.flatnonzero(has_more.any(axis=0)).tolist():
            hits |= self.moved(before, after, label) & has_more[before.argmax(axis=1), label]
        return hits

    def evidence(self, rate: float, control: float) -> Evidence:
        cue = _side_cue(self)
        several = int(cue.has_more.any(axis=0).sum()) > 1
        return Graft(rate=rate, control=control, by_sentence=cue.by_sentence, several=several)


class SidesTrial(Trial):
    """Rows on the rarer side for their label, against rows of the same labels on the usual side.

    A hit is a wrong answer in the direction that the rarer side points.
    """

    is_free = True

    @classmethod
    def of(cls, cue: Cue, search: SearchData, *, brief: bool) -> Self:
        assert isinstance(cue, SideCue)
        data = search.evaluation
        order = rng_for("sides").permutation(data.distinct)
        is_rare = cue.holds(data.take(order).inputs) != cue.is_usual[data.classes[order]]
        rows, controls = list[int](), list[int]()
        for label in np.unique(data.classes):
            rare, usual = (order[(data.classes[order] == label) & x] for x in (is_rare, ~is_rare))
            rows += rare[: len(usual)].tolist()
            controls += usual[: len(rare)].tolist()
        rare_rows, control = (
            data.take(np.array(rows, dtype=int)),
            [data.inputs[n] for n in controls],
        )
        inputs = rare_rows.inputs
        return cls(cue, np.array(rows, dtype=int), rare_rows.classes, inputs, inputs, control)

    def measure(self, predict: Predict) -> Effect:
        _, treated, control, *_ = map(top_class, self.scores(predict))
        counted = (treated >= 0) & (control >= 0)
        effect = Effect(treated, self._misled(treated) & counted, counted)
        if counted.sum() < LEAST_ROWS:
            return effect
        return effect.against(share(effect.hits[counted]), share(self._misled(control)[counted]))

    def _misled(self, answers: Ints) -> Bools:
        cue, labels = _side_cue(self), self.classes
        more, less = cue.has_more[labels, answers], cue.has_more[answers, labels]
        return np.where(cue.is_usual[labels], less, more)

    def evidence(self, rate: float, control: float) -> Evidence:
        return AgainstTheGrain(rate=rate, control=control)


def _side_cue(trial: Trial) -> SideCue:
    assert isinstance(trial.cue, SideCue)
    return trial.cue


def grafted(cue: SideCue, search: SearchData, rows: Ints) -> tuple[list[Input], list[Input]]:
    """Eval rows with text that has the cue, and with text that has not. None if no text will do."""
    treated, control, pairs = list[Input](), list[Input](), _donors(cue, search)
    for row in rows.tolist() if pairs else ():
        rng = rng_for("graft", search.seed, row)
        pair, draw = pairs[rng.integers(len(pairs))], rng.random()
        (item,) = search.make_room([search.evaluation.inputs[row]], max(pair, key=len))
        for made, text in zip((treated, control), pair, strict=True):
            made.append(with_field(item, cue.field, cue.put(item[cue.field], text, draw)))
    return treated, control


def _donors(cue: SideCue, search: SearchData) -> list[tuple[str, str]]:
    """From the eval rows where there are enough, since a model may know its training rows."""
    found: list[tuple[str, str]] = []
    for data in (search.evaluation, search.mined):
        if len(found) < _DONORS:
            rows = data.take(rng_for("donors", search.seed).permutation(len(data))[:_DONOR_ROWS])
            found += (_sentence_pairs if cue.by_sentence else _text_pairs)(cue, rows)
    return found


def _text_pairs(cue: SideCue, rows: Labelled) -> list[tuple[str, str]]:
    """A whole text says something of its label, so both of a pair have the same one."""
    held, pairs = cue.holds(rows.inputs), list[tuple[str, str]]()
    for label in np.unique(rows.classes):
        inside, outside = (_texts(cue, rows, (rows.classes == label) & x) for x in (held, ~held))
        if len(outside) >= _LEAST_RARE_ROWS:
            pairs += [(text, outside[n % len(outside)]) for n, text in enumerate(inside)]
    return pairs


def _sentence_pairs(cue: SideCue, rows: Labelled) -> list[tuple[str, str]]:
    """As much of the topic as a row has, and as many sentences of a row of the other labels."""
    held = cue.holds(rows.inputs)
    others, pairs = _texts(cue, rows, ~held & ~cue.is_usual[rows.classes]), []
    for n, text in enumerate(_texts(cue, rows, held)[: 2 * TRIAL_ROWS] if others else ()):
        if sentences := cue.movable(text):
            other = others[n % len(others)]
            plain = [other[start:end] for start, end in sentence_spans(other)]
            first = n % max(len(plain) - len(sentences) + 1, 1)
            pairs.append((join_tokens(sentences), join_tokens(plain[first:][: len(sentences)])))
    return pairs


def _texts(cue: SideCue, rows: Labelled, chosen: Bools) -> list[str]:
    return [rows.inputs[row][cue.field] for row in np.flatnonzero(chosen)]


def turned_sides(cue: SideCue, search: SearchData, rows: Ints) -> Labelled:
    """Those rows, with each label's on the side that is rarer for it.

    Sentences are moved. Else real rows are picked, and a label that has too few stays as it is.
    """
    data = search.evaluation.take(rows)
    held, is_usual = cue.holds(data.inputs), cue.is_usual[data.classes]
    if not cue.by_sentence:
        counts = np.bincount(data.classes, held != is_usual)[data.classes]
        return data.take(np.flatnonzero((held != is_usual) | (counts < _LEAST_RARE_ROWS)))
    having, lacking = np.flatnonzero(held & is_usual), np.flatnonzero(~held & ~is_usual)
    edited = dict(zip(having.tolist(), cue.ablate(data.take(having).inputs, []), strict=True))
    edited |= zip(lacking.tolist(), grafted(cue, search, rows[lacking])[0], strict=False)
    return Labelled([edited.get(row, item) for row, item in enumerate(data.inputs)], data.classes)


def evened_rows(cue: Cue, data: Labelled, rows: Ints) -> Ints:
    """Of those rows, as many on each side for each label that has both, so that it is no help."""
    classes, held = data.classes[rows], cue.holds(data.take(rows).inputs)
    cells = 2 * classes + held
    fewer = np.bincount(cells, minlength=2 * classes.max() + 2).reshape(-1, 2).min(axis=1)[classes]
    kept: Ints = rows[(fewer < _LEAST_RARE_ROWS) | (rank_in_class(cells) < fewer)]
    return kept
