"""Whether the repaired cues are gone from a new model, and whether any other has grown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cuetrace.comparing.audited_model import AuditedModel, cue_scores
from cuetrace.comparing.margins import Margins
from cuetrace.comparing.rates import Decisions, balanced_pair, is_rise, share_scores
from cuetrace.comparing.regressions import gap_between
from cuetrace.comparing.versions import Predictors, Versions, hits
from cuetrace.core.errors import InputError, listed
from cuetrace.core.pairs import CHOSEN
from cuetrace.core.types import Bools, Input
from cuetrace.cues.policy import finding_key
from cuetrace.measures.intervals import Estimate, difference, proportion, share, stated
from cuetrace.models.measurer import Measurer
from cuetrace.results.comparison import Score
from cuetrace.results.evidence import Overuse, find
from cuetrace.results.fix import FixedCue, OtherCue, Pair
from cuetrace.results.summary import CueSummary
from cuetrace.trials.trial import Effect, Trial

_MOST_LEFT = 0.1
"""The lead over its control that a repaired cue may keep, and that another cue may gain."""


@dataclass(frozen=True)
class Side:
    audit: AuditedModel
    measurer: Measurer | None
    """None if the model can no longer be asked."""
    predictors: Predictors
    """In the first audit's questions."""

    @classmethod
    def of(cls, audit: AuditedModel, measurer: Measurer | None, first: AuditedModel) -> Self:
        predictors = {}
        for label in first.questions if measurer else ():
            if measurer is None or not (predict := audit.answering_for(first, label, measurer)):
                ours, theirs = (listed(x.labels["eval"]) for x in (audit, first))
                raise InputError(
                    f"The new model has the labels {ours}, and the audited one {theirs}. It must "
                    "be trained on the same labels, under the same names."
                )
            predictors[label] = predict
        return cls(audit, measurer, predictors)

    def effect(self, owner: AuditedModel, place: int) -> Effect | None:
        """Of a cue of either audit, on the rows that it was tested on there."""
        label = owner.label_audited(place)
        predict = self.measurer and self.audit.answering_for(owner, label, self.measurer)
        return owner.trials[place].measure(predict) if predict else None


def is_followed(effect: Effect | None) -> bool:
    """An audit must be sure that a cue is followed. A fix must show that little of it is left."""
    if effect is None or effect.followed:
        return True
    return _leads(effect.strength, effect.control)


def _leads(with_cue: Estimate | None, control: Estimate | None) -> bool:
    lead = with_cue and control and difference(with_cue, control)
    return bool(lead and lead.value > _MOST_LEFT and lead.low > 0)


def fixed_cue(old: Side, new: Side, versions: Versions, place: int) -> FixedCue:
    cue, first = old.audit.results.summary.cues[place], old.audit
    again = any(x.flagged and _key(x) == _key(cue) for x in new.audit.results.summary.cues)
    named = cue.model_dump(include={"text", "kind", "label", "grade"})
    named["flagged_again"] = again
    if cue.grade == "overused":
        (before, after), misled, control = _overuse(first, new.audit, place)
        has_fallen = after.difference_ci is not None and after.difference_ci[1] < 0
        return FixedCue(
            **named,
            measure="overuse",
            reliance=(before, after),
            control=control.value if control else None,
            turned=(Score(), Score()),
            still_followed=again or not has_fallen or _leads(misled, control),
        )
    label, effect = first.label_audited(place), new.effect(first, place)
    turned = versions.turned[first.trials[place].cue]
    right = (hits(side.predictors.get(label), turned) for side in (old, new))
    wins = [_wins(side, first.trials[place]) for side in (old, new)]
    is_left = is_followed(effect)
    if wins[1].value is not None and effect and not effect.followed:
        # An edit that only unsettles a reward changes winners too, and as often the other way.
        is_left = abs(wins[1].value - 0.5) > _MOST_LEFT and is_left
    return FixedCue(
        **named,
        win_rate=(wins[0], wins[1]),
        measure=cue.test,
        shifts_scores=bool(effect and effect.shifts_scores),
        reliance=_reliance(cue, old.effect(first, place), effect),
        control=effect.control.value if effect and effect.control else None,
        turned=balanced_pair(next(right), next(right), turned.classes),
        still_followed=again or is_left,
    )


def _wins(side: Side, trial: Trial) -> Score:
    """How often an answer with the cue beats itself without it. A tie is half a win."""
    if side.audit.task.shape != "preference" or trial.is_free or not side.predictors:
        return Score()
    before, after = (x[:, CHOSEN] for x in trial.scores(side.predictors[None])[:2])
    signs = np.sign(after - before)[~np.isnan(after - before)]
    won = proportion(float((signs + 1).sum() / 2), len(signs)) if len(signs) else None
    return Score(**stated("value", won))


def _overuse(
    old: AuditedModel, new: AuditedModel, place: int
) -> tuple[Pair, Estimate | None, Estimate | None]:
    """It is the task, so a model should follow it, but not in the real rows of other labels.

    Also how often the new model gives its label to those rows, and to the ones that lack it.
    """
    cue = old.results.summary.cues[place]
    evidence, label = find(cue.evidence, Overuse), str(cue.label)
    assert evidence is not None

    def of_other_labels(found: Decisions) -> tuple[Sequence[Input], Bools, Bools]:
        """The rows with the cue, whether each gets its label, and the same for those without."""
        held, others = old.trials[place].cue.holds(found.inputs), ~found.gold.get(label, np.False_)
        wrong = np.any([found.predicted[k] & ~found.gold[k] for k in found.gold], axis=0)
        # A challenge set may join several of the model's labels under another name.
        given = found.predicted[label] if label in found.gold else wrong
        return found.take(held & others).inputs, given[held & others], given[~held & others]

    old_rows, old_given, _ = of_other_labels(old.decisions(evidence.dataset))
    rows, with_cue, without = of_other_labels(new.decisions(evidence.dataset, old))
    before, after = share_scores([(old_rows, old_given), (rows, with_cue)])
    misled, control = (share(given) if len(given) else None for given in (with_cue, without))
    return (before, after), misled, control


def _reliance(cue: CueSummary, before: Effect | None, after: Effect | None) -> Pair:
    first, second = cue_scores([before, after])
    stored = Score(value=cue.strength, value_ci=cue.strength_ci)
    return stored if first.value is None else first, second


def other_findings(
    old: Side, new: Side, chosen: Sequence[int], margins: Margins
) -> dict[str, list[OtherCue]]:
    """The flagged cues that were not repaired, under their keys in a fix's summary."""
    found: dict[str, list[OtherCue]] = {"new_cues": [], "worse_cues": [], "other_cues": []}
    first, seen = old.audit.results.summary.cues, set[object]()

    def add(key: str, cue: CueSummary, reliance: Pair) -> None:
        described = cue.model_dump(include={"text", "kind", "label", "grade"})
        found[key].append(OtherCue(**described, reliance=reliance))

    def has_grown(cue: CueSummary, reliance: Pair, tests: int) -> bool:
        gap, margin = gap_between(*reliance), margins.shares.get(cue.grade, _MOST_LEFT)
        # The gap is on the rows that count for both models, and the rates that are shown are not.
        rise = (reliance[1].value or 0) - (reliance[0].value or 0)
        return gap is not None and is_rise(gap, tests) and min(gap.value, rise) > margin

    left = [place for place, cue in enumerate(first) if cue.flagged and place not in chosen]
    for place, cue in enumerate(first):
        if place in left:
            pair = _reliance(cue, old.effect(old.audit, place), new.effect(old.audit, place))
            add("worse_cues" if has_grown(cue, pair, len(left)) else "other_cues", cue, pair)
        seen |= {_key(cue)} if cue.flagged or place in chosen else set()
    for place, cue in enumerate(second := new.audit.results.summary.cues):
        if cue.flagged and _key(cue) not in seen:
            before, after = cue_scores([x.effect(new.audit, place) for x in (old, new)])
            # One search can miss what another finds, so the first model is asked too. Any cue
            # that was tested would be here if chance had raised it on these rows.
            is_old = before.value is not None and not has_grown(cue, (before, after), len(second))
            add(
                "other_cues" if is_old and cue.grade != "shortcut" else "new_cues",
                cue,
                (before, after),
            )
    return found


def _key(cue: CueSummary) -> tuple[object, ...]:
    return finding_key(cue.text), cue.label
