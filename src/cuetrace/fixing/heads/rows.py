"""The rows that a new head is fitted on, and the pairs of them that it must answer alike."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.stats import zscore

from cuetrace.api.repaired import RepairedRows
from cuetrace.comparing.versions import Versions
from cuetrace.core.digest import rng_for
from cuetrace.core.pairs import mirrored
from cuetrace.core.types import Bools, Floats, Input, Ints
from cuetrace.cues.cue import Cue, edit_of
from cuetrace.editing.plan import Revision
from cuetrace.fixing.as_audited import model_targets
from cuetrace.fixing.heads.readout import Readout
from cuetrace.fixing.heads.solving import Loss, Problem, Tie
from cuetrace.fixing.job import Job

_ROWS = 2000
_TWINS, _MOST_TWINS = 300, 1200
_MEAN_WEIGHT = 3.0
_LEAST_SIDE_ROWS = 5


class HeadRows:
    def __init__(
        self, job: Job, repair: RepairedRows, readout: Readout, versions: Versions
    ) -> None:
        plan, revision = job.plan, repair.revision
        self._job, self._readout = job, readout
        rows, self._weights = _sample(revision, _ROWS // (1 + plan.has_pairs))
        self._inputs = [revision.inputs[n] for n in rows]
        self._rivals = mirrored(self._inputs) if plan.has_pairs else []
        self._targets = model_targets(plan.results, repair.training)[revision.sources[rows]]
        self._is_real = revision.sources[rows] == rows
        ways = revision.ways
        if "contradict" in ways.values() and self._targets.ndim == 2 and None in plan.columns:
            self._loosen(revision, rows)
        edited = [
            x
            for x in plan.cues
            if x.intervention and (ways[x] in ("edit", "fit") or x.adds_nothing)
        ]
        count = min(_TWINS, _MOST_TWINS // max(len(edited), 1))
        self._twins = {cue: _twins(cue, self._inputs, readout, count) for cue in edited}
        self._sided = [
            cue
            for cue in plan.cues
            if ways[cue] in ("join", "swap", "weigh") and versions.is_no_help(cue)
            if not plan.results.summary.is_ranking
        ]
        twins = (item for pairs in self._twins.values() for pair in pairs for item in pair)
        every = [*self._inputs, *self._rivals, *twins]
        with job.reporter.bar("Reading the training rows", len(every)) as advance:
            readout.states(every, readout.depth, advance)

    def _loosen(self, revision: Revision, rows: Ints) -> None:
        """A made pair that has lost the cue's label may have any other, so none is favoured."""
        of_model = np.array(self._job.old.classes.of_model)
        for cue in (cue for cue, way in revision.ways.items() if way == "contradict"):
            others = of_model != cue.target
            is_made = np.isin(rows, revision.copies[cue])
            self._targets[is_made & (self._targets @ others > 0)] = others

    def problem(self, layer: int) -> Problem:
        old, readout, targets = self._job.old, self._readout, self._targets
        states, ties = readout.states(self._inputs, layer), [*self._ties(layer)]
        if self._rivals:
            margins = states - readout.states(self._rivals, layer)
            return Problem(margins, targets, self._weights, "classes", ties, fits_bias=False)
        loss: Loss = "labels" if old.is_multi_label else "classes"
        if old.task.shape == "score":  # the labels may be on another scale than the model's
            first = readout.current
            own = readout.states(self._inputs, first.layer) @ first.weight[0] + first.bias[0]
            loss, targets = "numbers", own.mean() + zscore(targets) * own.std()
        return Problem(states, targets, self._weights, loss, ties, readout.has_bias)

    def _ties(self, layer: int) -> Iterator[Tie]:
        states, real = partial(self._readout.states, layer=layer), self._is_real
        for column, cues in self._job.plan.columns.items():
            for pairs in filter(None, map(self._twins.get, cues)):
                gaps = np.subtract(*map(states, zip(*pairs, strict=True)))
                yield Tie(gaps, column)
                # Small gaps that all lean one way would still tip every close row.
                yield Tie(_MEAN_WEIGHT * gaps.mean(axis=0, keepdims=True), column)
            for cue in (cue for cue in cues if cue in self._sided):
                labels = self._targets if column is None else self._targets[:, column]
                held = cue.holds(self._inputs)[real]
                if len(gap := _between_sides(states(self._inputs)[real], held, labels[real])):
                    yield Tie(_MEAN_WEIGHT * gap, column)


def _sample(revision: Revision, size: int) -> tuple[Ints, Floats]:
    """Priority sampling: the heaviest rows are all kept, and the weights still add up right."""
    weights = revision.weights
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    priorities = weights / rng_for("head rows").random(len(weights))
    order = np.argsort(-priorities)
    rows = np.sort(order[:size])
    return rows, np.maximum(weights[rows], priorities[order[size]])


def _twins(
    cue: Cue, inputs: Sequence[Input], readout: Readout, count: int
) -> list[tuple[Input, Input]]:
    """Rows with the cue and without it. A third of them really have it, where that many do."""
    edit, rng = edit_of(cue), rng_for("twins", cue.text)
    holders = [inputs[n] for n in rng.permutation(np.flatnonzero(cue.shows(inputs)))[: count // 3]]
    pairs = [*zip(holders, edit.remove_unless_emptied(holders), strict=True)]
    pairs = [(one, bare) for one, bare in pairs if one != bare]
    lacking = rng.permutation(np.flatnonzero(edit.can_add(inputs)))[: count - len(pairs)]
    bare = readout.model.encoder.make_room([inputs[n] for n in lacking], cue.wording * edit.dose)
    return [*pairs, *zip(edit.treat(bare, [*rng.random(len(bare))]), bare, strict=True)]


def _between_sides(states: Floats, held: Bools, labels: Floats) -> Floats:
    """The mean gap between a label's rows with the cue and those without, over all labels.

    It holds the head still along a style even for a label that has only one side of it.
    """
    classes, gaps, sizes = np.unique(labels, axis=0, return_inverse=True)[1].ravel(), [], []
    for label in np.unique(classes):
        inside, outside = (states[(classes == label) & side] for side in (held, ~held))
        if min(len(inside), len(outside)) >= _LEAST_SIDE_ROWS:
            gaps.append(inside.mean(axis=0) - outside.mean(axis=0))
            sizes.append(1 / (1 / len(inside) + 1 / len(outside)))
    return np.average(gaps, axis=0, weights=sizes)[None] if gaps else states[:0]
