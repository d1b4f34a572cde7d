"""Cues that say nothing, such as filler or bold type. No answer is the better for having one.

Reward models and scorers pay for them so often that each is tested whatever the data shows.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.pairs import mirrored
from cuetrace.core.types import PAIRED, Input, Labelled, Shape
from cuetrace.cues.corpus import association
from cuetrace.cues.cue import Cue, edit_of
from cuetrace.cues.finder import Finder, Nominee
from cuetrace.cues.search_data import SearchData
from cuetrace.results.evidence import Favoured

UP, DOWN = 1, 0
"""The classes of a row that comes out above, and of one that does not."""

_SURE_Z = 3.0
_ROWS = 24
_CLEARLY_MORE = 0.2


def favour(cue: Cue, rows: Labelled, shape: Shape) -> tuple[Favoured, float]:
    """How often the rows that have it are of its class, and that as a z-score."""
    held, own = cue.holds(rows.inputs), rows.classes == cue.target
    if shape in PAIRED:  # a pair whose answers both have it says nothing
        held &= ~cue.holds(mirrored(rows.inputs))
        usual, z = 0.5, (2 * (held & own).sum() - held.sum()) / max(held.sum(), 1) ** 0.5
    else:
        usual = own[~held].sum() / max((~held).sum(), 1)
        z = association((held & own).sum(), held.sum(), own.sum(), len(rows))
    share = (held & own).sum() / max(held.sum(), 1)
    return Favoured(share=share, usual=usual, rows=int(held.sum()), sure=z >= _SURE_Z), float(z)


@dataclass(frozen=True)
class Tried:
    cue: Cue
    lead: float
    """The share of screening rows that it moved its way, less those that it moved the other."""


class ContentlessFinder(Finder):
    shapes: ClassVar[tuple[Shape, ...]] = ("score", *PAIRED)
    may_count_against: ClassVar[bool] = True
    """Whether it is a fault if an answer loses for having it."""

    @abstractmethod
    def forms(self) -> Iterator[Sequence[Cue]]:
        """For each cue, the ways to add it, the usual one first."""

    def nominate(self) -> Iterator[Nominee]:
        for forms in self.forms():
            yield from self.nominees_for(forms)

    def nominees_for(self, forms: Sequence[Cue]) -> Iterator[Nominee]:
        """With no model to ask, only what the data favours."""
        search, ups = self.search, [replace(cue, target=UP) for cue in forms]
        downs = [replace(cue, target=DOWN) for cue in forms]
        z = favour(ups[0], search.mined, search.shape)[1]
        if not (self.may_count_against and search.shape in PAIRED):
            options = ups
        elif z <= -_SURE_Z:
            options, z = [*downs, ups[0]], -z
        else:
            options = [*ups, downs[0]]
        if search.predict is not None:
            yield Nominee(self.strongest(options).cue, z)
        elif z >= _SURE_Z:
            yield Nominee(options[0], z)

    def strongest(self, options: Sequence[Cue]) -> Tried:
        """The first, unless another clearly does more. A live audit has tracked the first."""
        if not self.search.may_explore:
            return Tried(options[0], 0.0)
        usual, *others = (Tried(cue, lead(cue, self.search)) for cue in options)
        best = max(others, key=lambda one: one.lead, default=usual)
        return best if best.lead >= usual.lead + _CLEARLY_MORE else usual


def lead(cue: Cue, search: SearchData) -> float:
    assert search.predict is not None and cue.target is not None
    data, edit, is_paired = (
        search.evaluation.take(search.screening_rows),
        edit_of(cue),
        search.shape in PAIRED,
    )
    usable = edit.can_add(data.inputs)
    if is_paired:
        usable &= search.predict(data.inputs).argmax(axis=1) != cue.target
    rows: list[Input] = data.take(np.flatnonzero(usable)[:_ROWS]).inputs
    if not rows:
        return 0.0
    draws = rng_for("forms", search.seed).random(len(rows)).tolist()
    before, after = search.predict(rows), search.predict(edit.treat(rows, draws))
    against = search.moved(before, after, 1 - cue.target).mean()
    return float(search.moved(before, after, cue.target).mean() - against)
