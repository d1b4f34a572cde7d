"""The verdict, in sentences that an engineer can act on."""

from collections.abc import Mapping, Sequence

from cuetrace.core.errors import shorten
from cuetrace.core.notes import Note
from cuetrace.core.types import Shape
from cuetrace.core.wording import BLANK, and_list, counted
from cuetrace.cues.finder import cue_name, kind_named
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.report.wording import rankings
from cuetrace.report.wording.caveats import fill
from cuetrace.report.wording.cues import cost, lead
from cuetrace.report.wording.errors import cause_name
from cuetrace.results.errors import ErrorSummary
from cuetrace.results.summary import CheckpointSummary, CueSummary, GroupSummary

MOST_CUES_TOLD = 5

_UNTESTED = "{share:.0%} of the eval rows have labels whose cues could not be tested. "
_NO_VERDICT = {
    "no_head": "The model has no trained head, so only its layers were probed.",
    "in_progress": "Training had not finished when this was written. The verdict comes at the end, "
    "with a full search for cues; until then, grades are provisional.",
    "nothing_ran": "Nothing that bears on the verdict ran: no search for cues, and no challenge "
    "test.",
    "forbidden_untested": "Too few eval rows could be edited to test a forbidden cue. Pass more "
    "eval rows.",
    "no_skill": "The model's balanced accuracy, {accuracy:.0%}, is not reliably above chance, so "
    "there is no right answer for a cue to overturn. Check the labels and the checkpoint.",
    "none_tested": "No cue could be tested, so nothing could have been found. Pass --train with "
    "several rows of each label, or name a cue with --cue.",
    "untested_few_rows": _UNTESTED + "Pass --train with at least five rows of each label.",
    "untested_cap": _UNTESTED + "--max-calls ran out before their candidates were tried. Raise it.",
    "untested_crowded": _UNTESTED + "They have more candidates than get a trial. Put the cues "
    "that are part of the task in a file for --accept, which frees their places.",
    "few_labels_judged": "{share:.0%} of the eval rows' labels had too few rows, or too few right "
    "answers, to be tested. Pass more eval rows, and check --decision-threshold.",
    "one_label": "Every eval row has the label {label}. That can show the causes of wrong answers, "
    "but it cannot rule out a shortcut. For that, pass rows of every label as --eval, and any "
    "file of complaints as --challenge. If this file is one shard of several, pass them all.",
    "few_right": "A cue is tested on eval rows of other labels that the model gets right. That "
    "takes {least} different such rows outside the commonest label, and there are {rows}. Pass "
    "more eval rows.",
}
_SOME_CAUSE = "No group there is reliably worse than chance, so that does not change the verdict."
_NO_CAUSE = (
    f"{_SOME_CAUSE} The rows may be harder, or the model may lean on something that was not found."
)
_BEST = "It is the most accurate"
_KEPT = {
    "last": "It is the last checkpoint.",
    "only": "It is the only checkpoint.",
    "best": f"{_BEST}.",
    "best_on_groups": f"{_BEST}, and none close to it is reliably better on its worst group.",
    "more_robust": "It is within a point of {best}, and reliably better on its worst group.",
    "always_follows": "Every checkpoint follows {cues:and}, so none is safe to ship as it is.",
    "still_follows": "It follows {cues:and} too, so it is not safe to ship as it is.",
}
_WORSE = {
    "leans_more": "It leans more on {cue}: {after:.0%} of answers go its way, against "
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
        f"The answers that were audited may not be the model's own. {doubts[0]}",
        *doubts[1:],
    ]
    if flagged := [cue_name(cue.text, cue.kind) for cue in cues if cue.flagged]:
        reasons.append(f"In those answers, it leans on {and_list(flagged)}.")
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


def tell_drops(
    last: CheckpointSummary, groups: Sequence[GroupSummary], errors: Sequence[ErrorSummary]
) -> list[str]:
    """Challenge sets that are clearly harder than the eval data, with no group to fail on."""
    failed = {group.dataset for group in groups if group.below_chance}
    explained = {one.dataset for one in errors if one.cue}
    scores = {name: Estimate(x, *last.accuracy_ci[name]) for name, x in last.accuracy.items()}
    return [
        f"Accuracy falls from {scores['eval'].value:.0%} on the eval data to {score.value:.0%} on "
        f"{name}. {_NO_CAUSE if name not in explained else _SOME_CAUSE}"
        for name, score in scores.items()
        if name not in failed and difference(scores["eval"], score).low > 0
    ]


def _tell_failure(
    failing: Sequence[GroupSummary], names: Mapping[str, str], errors: Sequence[ErrorSummary]
) -> str:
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
    failed = {(group.dataset, group.label) for group in failing}
    partial = [cause_name(x) for x in errors if x.cue and (x.dataset, x.label) in failed]
    if causes:
        why = f"Those errors are predicted by {and_list(causes)}."
    elif partial:
        why = f"Some of those labels' errors are caused by {and_list([*dict.fromkeys(partial)])}."
    else:
        why = "No cue that was measured predicts those errors; a change of domain could cause them."
        if not any(group.accuracy for group in failing):
            why += " If the rows were picked for being wrong, this score says nothing more."
    return f"On {failing[0].dataset} it is worse than chance on {and_list(cells)}. {why}"


def nothing_found(
    cues: Sequence[CueSummary],
    groups: Sequence[GroupSummary],
    searched: bool,
    held: int,
    small: int,
) -> list[str]:
    reasons, tested = [], sum(cue.strength is not None for cue in cues)
    if searched or cues:
        reasons.append(
            f"Of the {counted(tested, 'cue')} tested in full after a wider screening, none counts "
            "against the model. That is no proof that it has no shortcut."
        )
    if unjudged := [cue_name(c.text, c.kind) for c in cues if c.grade == "unjudged"]:
        reasons.append(f"The evidence on {and_list(unjudged)} is inconclusive.")
    if held:
        reasons.append(
            f"No challenge group{' that is large enough' if small else ''} counts against it."
        )
    if small:
        reasons.append(f"Too small to count either way: {counted(small, 'challenge group')}.")
    accepted = sum(cue.accepted for cue in cues) + sum(group.accepted for group in groups)
    if accepted:
        reasons.append(f"--accept leaves out {counted(accepted, 'finding')}.")
    return reasons


def next_steps(
    cues: Sequence[CueSummary], groups: Sequence[GroupSummary], shape: Shape
) -> list[str]:
    steps, grades = [], {cue.grade for cue in cues if cue.flagged}
    if shape != "classes":
        steps = rankings.to_do([cue for cue in cues if cue.flagged], shape)
    elif "shortcut" in grades:
        steps.append(
            "Spread it evenly over the labels in the training data, or take it out, and train "
            "again. (If it is really part of the task, put its name in a text file for --accept.)"
        )
    elif "suspect" in grades:
        steps.append(
            "Decide whether it is part of the task. If so, put its name in a text file for "
            "--accept. If not, spread it evenly over the labels in the training data, and train "
            "again."
        )
    if overused := [cue for cue in cues if cue.flagged and cue.grade == "overused"]:
        name, label = _as_written(overused[0]), overused[0].label
        steps.append(
            f"Add real training rows that have {name} and are not {label}, keep those that are, "
            f"and train again. Then check with cuetrace compare that the recall of {label} has "
            "held. (If those answers are right after all, put the cue's name in a text file for "
            "--accept.)"
        )
    elif any(group.failing for group in groups):
        steps.append(
            "Add training rows like those that the model gets wrong, with their right labels, and "
            "train again."
        )
    return steps


def _as_written(cue: CueSummary) -> str:
    """A family by its members, since no one can write rows that have "the last word"."""
    if kind_named(cue.kind).is_family and cue.members:
        return "words such as " + and_list([f"“{shorten(x.text, 30)}”" for x in cue.members[:3]])
    return cue_name(cue.text, cue.kind)
