"""The verdict, in sentences that an engineer can act on."""

from collections.abc import Mapping, Sequence

from cuetrace.core.wording import BLANK, and_list, counted
from cuetrace.cues.finder import cue_name
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.report.wording.caveats import fill
from cuetrace.report.wording.cues import cost, lead
from cuetrace.report.wording.errors import corrected_by, wrong_by_label
from cuetrace.results.errors import ErrorSummary
from cuetrace.results.notes import Note
from cuetrace.results.summary import CheckpointSummary, CueSummary, GroupSummary

MOST_CUES_TOLD = 5

_UNTESTED = "We could not test for cues in the labels that make up {share:.0%} of the eval rows. "
_NO_VERDICT = {
    "no_head": "The model has no trained classification head, so only its layers were probed.",
    "in_progress": "Training had not finished when this was written. The verdict comes at the end, "
    "with a full search for cues; until then, grades are provisional.",
    "nothing_ran": "A verdict needs a search for cues or a challenge set, and this audit had "
    "neither. Add cues to --only, or pass --challenge.",
    "forbidden_untested": "Too few eval rows could be edited to test a forbidden cue. Pass more "
    "eval rows.",
    "no_skill": "The model's balanced accuracy, {accuracy:.0%}, is not reliably above chance, so "
    "it has no sound predictions for a cue to change. Check the labels and the checkpoint.",
    "none_tested": "No cue could be tested, so nothing could have been found. Pass --train with "
    "several rows of each label, or name a cue with --cue.",
    "untested_few_rows": _UNTESTED + "Pass --train with at least five rows of each label.",
    "untested_cap": _UNTESTED + "--max-calls ran out before their candidates were tried. Raise it.",
    "untested_crowded": _UNTESTED + "They have more candidate cues than one audit tests. List the "
    "cues that are part of the task in a file for --accept, which makes room for the others.",
    "few_labels_judged": _UNTESTED + "They have too few rows, or too few correct predictions. "
    "Pass more eval rows, and check --decision-threshold.",
    "one_label": "Every eval row has the label “{label}”. That can show the causes of wrong "
    "predictions, but it cannot rule out a shortcut. For that, pass rows of every label as --eval, "
    "and any file of complaints as --challenge. If this file is one shard of several, pass them "
    "all.",
    "few_right": "We test a cue by adding it to eval rows that the model gets right. That takes "
    "{least} different such rows outside the commonest label, and there are {rows}. Pass more eval "
    "rows.",
}
_SOME_CAUSE = "That does not change the verdict, since no part of it scores reliably below chance."
_NO_CAUSE = f"{_SOME_CAUSE} The rows may be harder, or the model may rely on a cue that we missed."
_BEST = "on the half of the eval rows that we set aside for this choice"
_KEPT = {
    "last": "It is the last checkpoint.",
    "only": "It is the only checkpoint.",
    "best": f"It is the most accurate {_BEST}.",
    "tied": f"It is tied with {{others:and}} for accuracy {_BEST}, and is the latest of them.",
    "no_more_robust": "No checkpoint near that accuracy does reliably better on the hardest rows.",
    "more_robust": "Its accuracy is within a point of {best}, and it does reliably better on the "
    "hardest rows.",
    "always_follows": "Every checkpoint{some:if  that we tested} relies on {cues:and}, so none "
    "{some:if of those }is safe to ship as it is.",
    "may_be_tied": "An earlier one, which we scored on only a sample, may be as accurate.",
    "still_follows": "It relies on {cues:and} too, so it is not safe to ship as it is.",
}
_WORSE = {
    "leans_more": "It relies more on {cue}: that now sways {after:.0%} of predictions, up from "
    "{before:.0%}.",
    "new_shortcut": "It has the shortcut {cue}, which the first audit did not find.",
    "abstains_more": "It gives no answer for {after:.1%} of the {dataset} rows, against "
    "{before:.1%}. Its other scores leave those rows out.",
    "less_accurate": "Accuracy on {dataset} falls from {before:.1%} to {after:.1%}.",
}


def worse(how: Note) -> str:
    name = cue_name(how.figures.get("text", ""), how.figures.get("kind", ""))
    return fill(_WORSE[how.code], cue=name, **how.figures)


def no_verdict(why: Note) -> str:
    return fill(_NO_VERDICT[why.code], **why.figures)


def in_doubt(doubts: Sequence[str], cues: Sequence[CueSummary]) -> list[str]:
    reasons = [
        f"The predictions that we audited may differ from those that you serve. {doubts[0]}",
        *doubts[1:],
    ]
    if flagged := [cue_name(cue.text, cue.kind) for cue in cues if cue.flagged]:
        reasons.append(f"In those predictions, the model relies on {and_list(flagged)}.")
    return reasons


def why_kept(*found: Note) -> str:
    return " ".join(fill(_KEPT[one.code], **one.figures) for one in found)


def faults(
    cues: Sequence[CueSummary],
    groups: Sequence[GroupSummary],
    errors: Sequence[ErrorSummary],
    is_pair: bool,
) -> list[str]:
    """The flagged cues first, one a line, and then the challenge sets that are failed."""
    flagged, failing = [cue for cue in cues if cue.flagged], [g for g in groups if g.failing]
    reasons = [
        f"{lead(cue, is_pair=is_pair)} {cue.reason}{cost(cue)}" for cue in flagged[:MOST_CUES_TOLD]
    ]
    if len(flagged) > MOST_CUES_TOLD:
        reasons.append(f"The report has {counted(len(flagged) - MOST_CUES_TOLD, 'more cue')}.")
    names = {cue.text: cue_name(cue.text, cue.kind) for cue in cues}
    return reasons + [
        _tell_failure([group for group in failing if group.dataset == dataset], names, errors)
        for dataset in dict.fromkeys(group.dataset for group in failing)
    ]


def harder_sets(last: CheckpointSummary) -> list[str]:
    """The challenge sets on which accuracy is reliably lower than on the eval data."""
    scores = {name: Estimate(x, *last.accuracy_ci[name]) for name, x in last.accuracy.items()}
    usual = scores.get("eval")
    return [name for name, score in scores.items() if usual and difference(usual, score).low > 0]


def tell_drops(
    last: CheckpointSummary, groups: Sequence[GroupSummary], errors: Sequence[ErrorSummary]
) -> list[str]:
    """Challenge sets that are clearly harder than the eval data, with no group to fail on."""
    failed = {group.dataset for group in groups if group.below_chance}
    explained = {one.dataset for one in errors if one.cue}
    return [
        f"Accuracy falls from {last.accuracy['eval']:.0%} on the eval data to "
        f"{last.accuracy[name]:.0%} on {name}. {_SOME_CAUSE if name in explained else _NO_CAUSE}"
        for name in harder_sets(last)
        if name not in failed
    ]


def group_rows(group: GroupSummary) -> str:
    """Its right rows, out of all of them."""
    where = "" if group.column is None else f" where {group.column} is {group.value or BLANK}"
    return f"{round(group.accuracy * group.rows):,} of {group.rows:,} “{group.label}” rows{where}"


def _tell_failure(
    failing: Sequence[GroupSummary], names: Mapping[str, str], errors: Sequence[ErrorSummary]
) -> str:
    """Told by the coarsest column that has failures: three heuristics, not thirty subcases."""
    columns = list(dict.fromkeys(group.column for group in failing if group.column is not None))
    column = min(columns, key=lambda c: sum(g.column == c for g in failing), default=None)
    shown = sorted((group for group in failing if group.column == column), key=lambda g: g.accuracy)
    cells = [*map(group_rows, shown)]
    causes = list(dict.fromkeys(names[group.cue] for group in failing if group.cue is not None))
    failed = {(group.dataset, group.label) for group in failing}
    own = [one for one in errors if (one.dataset, one.label) in failed]
    cured = corrected_by(own)
    linked = [name for name in causes if name not in cured]
    why = f"Those errors are linked to {and_list(linked)}. " if linked else ""
    if cured:
        wrong = wrong_by_label(own)
        labels, share = and_list([f"“{label}”" for label in wrong]), cured.total() / wrong.total()
        ((first, _),) = cured.most_common(1)
        to = first if len(cured) == 1 else f"{len(cured)} cues, chiefly {first}"
        many = "all" if share == 1 else "most" if share > 0.5 else "some"
        why += f"We traced {many} of its errors on {labels} rows there to {to}."
    elif not linked:
        why = "No cue that we tested explains those errors. A change of domain could cause them."
        if not any(group.accuracy for group in failing):
            why += " If the rows were picked for being wrong, this score says nothing more."
    return (
        f"On your challenge set {failing[0].dataset}, the model is right on "
        f"{and_list(cells)}. On those rows, that is worse than chance. {why.strip()}"
    )


def nothing_found(
    cues: Sequence[CueSummary],
    groups: Sequence[GroupSummary],
    screened: int | None,
    held: int,
    small: int,
) -> list[str]:
    """`screened` counts the candidates, and is None if there was no search."""
    reasons, tested = [], [cue_name(c.text, c.kind) for c in cues if c.strength is not None]
    names = f" ({and_list(tested)})" if tested else ""
    if screened is not None and screened > len(tested):
        reasons.append(
            f"We tried {counted(screened, 'candidate cue')} on a few rows each. Most hardly move "
            f"the model, or plainly belong to the task. To be sure, we tested {len(tested):,} of "
            f"them on more rows{names}."
        )
    elif screened is not None or cues:
        opening = "We" if screened is None else "We searched the data for cues, and"
        reasons.append(f"{opening} tested {counted(len(tested), 'cue')} on the model{names}.")
    if reasons:
        reasons[0] += " We found no shortcut, though that cannot prove that the model has none."
    if unjudged := [cue_name(c.text, c.kind) for c in cues if c.grade == "unjudged"]:
        reasons.append(f"The evidence on {and_list(unjudged)} is inconclusive.")
    if held:
        reasons.append(
            f"No challenge group{' that is large enough' if small else ''} scores below chance."
        )
    if small:
        reasons.append(f"Too small to count either way: {counted(small, 'challenge group')}.")
    accepted = sum(cue.accepted for cue in cues) + sum(group.accepted for group in groups)
    if accepted:
        reasons.append(f"--accept leaves out {counted(accepted, 'finding')}.")
    return reasons
