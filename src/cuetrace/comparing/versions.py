"""The eval rows as a fix is judged on them: where the cues give no help, and where they mislead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.comparing.rates import balancing_weights
from cuetrace.core.digest import rng_for
from cuetrace.core.pairs import CHOSEN, mirrored
from cuetrace.core.types import Bools, Input, Ints, Labelled, MakeRoom, Predict, top_class
from cuetrace.cues.cue import Cue, is_repaired_by_edits, without
from cuetrace.cues.search_data import SearchData, split_rows
from cuetrace.cues.sides import SideCue
from cuetrace.data.datasets import EVAL
from cuetrace.editing.pairs import leaning, moved_to_rival, without_in_either
from cuetrace.editing.plan import Plan, Way
from cuetrace.trials.harm import turned_rows
from cuetrace.trials.sides import evened_rows

Predictors = Mapping[str | None, Predict]
"""A model's scores in each question: each label of a multi-label head, or else just None."""

_MOST_ROWS = 1000
_MOST_CHOOSING_ROWS = 400


@dataclass(frozen=True)
class Versions:
    plan: Plan
    searches: dict[str | None, SearchData]
    """By question. All have the same eval inputs."""
    rows: Ints
    in_sentences: frozenset[Cue] = frozenset()
    """The cues that cannot be taken out of a row and leave it whole."""

    @classmethod
    def of(
        cls, old: AuditedModel, plan: Plan, make_room: MakeRoom, training: Mapping[Cue, Way] | None
    ) -> tuple[Self, Self, Self]:
        """The rows that may choose among models, those that are left to judge by, and both.

        `training` has the way in which each cue was repaired, if it was.
        """
        summary = old.results.summary
        fields, seed = tuple(summary.data[EVAL].text), summary.option("seed") or 0
        searches = {
            label: SearchData(fields, old.eval_rows(label)[0], None, make_room, seed)
            for label in old.questions
        }
        choosing, fresh = split_rows(next(iter(searches.values())).evaluation, seed)
        most = _MOST_ROWS
        if cap := summary.option("max_calls"):  # half of it is left for the cues' trials
            most = min(most, cap // 2 // (1 + len(plan.cues)) // (1 + plan.has_pairs))
        parts = choosing[:_MOST_CHOOSING_ROWS], fresh[:most], np.append(fresh, choosing)[:most]
        plain = cls(plan, searches, fresh)
        ways = training or {
            cue: plan.way(cue, searches[plain.question_of(cue)].evaluation, "balance")
            for cue in plan.cues
        }
        needed = frozenset(cue for cue, way in ways.items() if way == "fit")
        first, second, both = (cls(plan, searches, rows, needed) for rows in parts)
        return first, second, both

    def question_of(self, cue: Cue) -> str | None:
        column = next(column for column, cues in self.plan.columns.items() if cue in cues)
        return None if column is None else str(self.plan.results.manifest["model_labels"][column])

    def is_no_help(self, cue: Cue) -> bool:
        """Whether a fix may give up what the cue was worth on the eval rows.

        If it may be the task, and no edit can tell the two apart, the rows stay as they are. So
        they do if its sentences need it, since real rows will go on having it.
        """
        if cue in self.in_sentences:
            return False
        grade = self.plan.grades[cue]
        can_tell = is_repaired_by_edits(cue) or isinstance(cue, SideCue)
        return grade == "shortcut" or (can_tell and grade != "overused")

    @cached_property
    def cue_free(self) -> tuple[Ints, list[Input]]:
        """Rows with the cues taken out, or as many with a cue as without it; and their inputs."""
        cues, rows = [*filter(self.is_no_help, self.plan.cues)], self.rows
        evaluation = next(iter(self.searches.values())).evaluation
        for cue in cues if len(self.searches) == 1 else ():
            if not is_repaired_by_edits(cue):
                rows = evened_rows(cue, evaluation, rows)
        inputs = evaluation.take(rows).inputs
        for cue in filter(is_repaired_by_edits, cues):
            inputs = (
                without_in_either(cue, inputs) if self.plan.has_pairs else without([cue], inputs)
            )
        return rows, inputs

    @cached_property
    def turned(self) -> dict[Cue, Labelled]:
        """An overused cue has none, since a row may need it for its label."""
        return {
            cue: self._turned_pairs(cue, search.evaluation.take(self.rows))
            if self.plan.has_pairs
            else self._turned_rows(cue, search)
            for cue in self.plan.cues
            if self.plan.grades[cue] != "overused"
            for search in [self.searches[self.question_of(cue)]]
        }

    def _turned_rows(self, cue: Cue, search: SearchData) -> Labelled:
        """Less any label that has only its usual side, or a model would gain by the cue there."""
        found = turned_rows(cue, search, self.rows)
        if not isinstance(cue, SideCue) or cue.by_sentence:
            return found
        is_usual = cue.holds(found.inputs) == cue.is_usual[found.classes]
        return found.take(np.flatnonzero(~np.isin(found.classes, found.classes[is_usual])))

    @staticmethod
    def _turned_pairs(cue: Cue, pairs: Labelled) -> Labelled:
        """With the cue in the answer that it would wrongly favour, or wrongly mark down."""
        is_favoured = cue.target == CHOSEN
        if cue.intervention is None:
            return pairs.take(np.flatnonzero(leaning(cue, pairs.inputs) == 1 - 2 * is_favoured))
        facing, draws = list if is_favoured else mirrored, rng_for("turned").random(len(pairs))
        return Labelled(facing(moved_to_rival(cue, facing(pairs.inputs), [*draws])), pairs.classes)

    def gold(self, rows: Ints) -> list[Ints]:
        return [search.evaluation.classes[rows] for search in self.searches.values()]

    def accuracies(self, model: Predictors) -> tuple[float | None, float | None]:
        """Balanced accuracy where the cues give no help, and its mean where each misleads."""
        rows, inputs = self.cue_free
        free = [
            accuracy(model[label], Labelled(inputs, gold))
            for label, gold in zip(self.searches, self.gold(rows), strict=True)
        ]
        turned = [accuracy(model[self.question_of(x)], data) for x, data in self.turned.items()]
        return mean_known(free), mean_known(turned)

    def likely_cost(self, old: Predictors, new: Predictors) -> float:
        """The fall in accuracy where the cues give no help, steadied for a few hundred rows.

        A row's label is mixed half and half with the old model's probabilities, so one close row
        that changes sides does not count as a whole error.
        """
        (rows, inputs), falls = self.cue_free, []
        for label, gold in zip(self.searches, self.gold(rows), strict=True):
            scores, each = old[label](inputs), np.arange(len(gold))
            truth = softmax(scores, axis=1) / 2
            truth[each, gold] += 1 / 2
            fall = truth[each, scores.argmax(axis=1)] - truth[each, top_class(new[label](inputs))]
            falls.append(np.mean(fall * balancing_weights(gold)))
        return float(np.mean(falls))


def hits(predict: Predict | None, data: Labelled) -> Bools | None:
    if predict is None or not data.inputs:
        return None
    right: Bools = top_class(predict(data.inputs)) == data.classes
    return right


def accuracy(predict: Predict, data: Labelled) -> float | None:
    if (right := hits(predict, data)) is None:
        return None
    return float(np.mean([right[data.classes == k].mean() for k in np.unique(data.classes)]))


def mean_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
