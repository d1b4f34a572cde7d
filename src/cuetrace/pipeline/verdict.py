"""The verdict, in sentences that an engineer can act on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cuetrace.core.cue import Verdict
from cuetrace.core.summary import CheckpointSummary, CueSummary, GroupSummary
from cuetrace.core.wording import BLANK, and_list, counted, cue_name
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.pipeline.datasets import EVAL

_MOST_CUES_TOLD = 5


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None
    reasons: list[str]
    next_steps: list[str]


def judge(
    cues: Sequence[CueSummary],
    groups: Sequence[GroupSummary],
    *,
    searched: bool,
    unchecked: str | None,
    challenged: bool,
    is_pair: bool,
) -> Judgement:
    """Behaviour alone decides. `unchecked` says why nothing could have been found, if so."""
    flagged = [cue for cue in cues if cue.flagged]
    failing = [group for group in groups if group.below_chance and not group.accepted]
    if not flagged and not failing:
        if unchecked is not None:
            return Judgement(None, [unchecked], [])
        return Judgement("none_found", _nothing_found(cues, groups, searched, challenged), [])
    reasons = [_tell_cue(cue, is_pair) for cue in flagged[:_MOST_CUES_TOLD]]
    if len(flagged) > _MOST_CUES_TOLD:
        reasons.append(f"The report has {counted(len(flagged) - _MOST_CUES_TOLD, 'more cue')}.")
    names = {cue.text: cue_name(cue.text, cue.kind) for cue in cues}
    for dataset in dict.fromkeys(group.dataset for group in failing):
        reasons.append(
            _tell_failure([group for group in failing if group.dataset == dataset], names)
        )
    verdict: Verdict = "shortcut" if any(c.grade == "shortcut" for c in flagged) else "suspect"
    return Judgement(verdict, reasons, _next_steps(flagged, failing))


def tell_drops(last: CheckpointSummary, groups: Sequence[GroupSummary]) -> list[str]:
    """Challenge sets that are clearly harder than the eval data, with no group to fail on."""
    failed = {group.dataset for group in groups if group.below_chance}
    scores = {name: Estimate(x, *last.accuracy_ci[name]) for name, x in last.accuracy.items()}
    return [
        f"Accuracy falls from {scores[EVAL].value:.0%} on the eval data to {own.value:.0%} on "
        f"{name}. No group there is reliably worse than chance, so that does not change the "
        "verdict. The rows may be harder, or the model may lean on something that was not found."
        for name, own in scores.items()
        if name not in failed and difference(scores[EVAL], own).low > 0
    ]


def _tell_cue(cue: CueSummary, is_pair: bool) -> str:
    name = cue_name(cue.text, cue.kind, cue.field if is_pair else None)
    opening = "The model leans on" if cue.grade == "shortcut" else "The model may lean on"
    onset = "" if cue.onset_step is None else f" from step {cue.onset_step:,} on"
    return f"{opening} {name}{onset}. {cue.reason}"


def _tell_failure(failing: Sequence[GroupSummary], names: Mapping[str, str]) -> str:
    """Told by the coarsest column that has failures: three heuristics, not thirty subcases."""
    columns = list(dict.fromkeys(group.column for group in failing if group.column is not None))
    column = min(columns, key=lambda c: sum(g.column == c for g in failing), default=None)
    shown = sorted((group for group in failing if group.column == column), key=lambda g: g.accuracy)
    cells = [
        f"{g.label} rows{'' if column is None else f' of {column} {g.value or BLANK}'} "
        f"({g.accuracy:.0%} right)"
        for g in shown
    ]
    causes = list(dict.fromkeys(names[group.cue] for group in failing if group.cue is not None))
    why = (
        f"Those errors are predicted by {and_list(causes)}."
        if causes
        else "No cue that was measured predicts those errors; a change of domain could cause them."
    )
    return f"On {failing[0].dataset} it is worse than chance on {and_list(cells)}. {why}"


def _nothing_found(
    cues: Sequence[CueSummary], groups: Sequence[GroupSummary], searched: bool, challenged: bool
) -> list[str]:
    reasons, tested = [], sum(cue.strength is not None for cue in cues)
    if searched or cues:
        reasons.append(
            f"Of the {counted(tested, 'cue')} tested in full, none counts against the model. "
            "That is no proof that it has no shortcut."
        )
    if unjudged := [cue_name(c.text, c.kind) for c in cues if c.grade == "unjudged"]:
        reasons.append(f"There was no evidence either way on {and_list(unjudged)}.")
    if challenged:
        reasons.append("No challenge group counts against it.")
    accepted = sum(cue.accepted for cue in cues) + sum(group.accepted for group in groups)
    if accepted:
        reasons.append(f"--accept leaves out {counted(accepted, 'finding')}.")
    return reasons


def _next_steps(flagged: Sequence[CueSummary], failing: Sequence[GroupSummary]) -> list[str]:
    steps = []
    shortcuts = [cue for cue in flagged if cue.grade == "shortcut"]
    if any(cue.kind in ("phrase", "case") for cue in shortcuts):
        steps.append(
            "Break the link in the training data with cuetrace repair AUDIT --train DATA --out "
            "FILE, train again, and check the result with cuetrace compare. If a cue is really "
            "part of the task, first audit again with it in an --accept file."
        )
    if failing or any(cue.kind not in ("phrase", "case") for cue in shortcuts):
        steps.append(
            "Add training rows like those that the model gets wrong, with their right labels, and "
            "train again."
        )
    if len(shortcuts) < len(flagged):
        steps.append(
            "Read the examples of each suspect cue. If it is no part of the task, audit again "
            "with --forbid; if it is, list it in an --accept file."
        )
    return steps
