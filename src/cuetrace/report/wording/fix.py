"""Whether a fix worked, in plain words."""

from collections.abc import Iterator, Sequence

from cuetrace.core.wording import and_list
from cuetrace.cues.finder import cue_name
from cuetrace.report.rates import allowed_falls, largest_fall, worse_rates
from cuetrace.report.wording.verdict import group_rows
from cuetrace.results.fix import (
    MOST_COST,
    Check,
    CheckCode,
    FixedCue,
    FixSummary,
    OtherCue,
    Outcome,
    Pair,
)
from cuetrace.results.summary import GroupSummary

_CHECK_TITLES: dict[CheckCode, tuple[str, str]] = {
    "cues": ("The model ignores the repaired cues", "The model still follows a repaired cue"),
    "findings": ("No other finding got clearly worse", "Another finding got worse"),
    "cost": ("Accuracy fell no more than is allowed", "Accuracy fell too far"),
    "rates": ("No label clearly fell more than is allowed", "A label got worse"),
    "challenges": ("No challenge set got clearly worse", "A challenge set got worse"),
}
OBSTACLES = {
    "ranking": "cuetrace trains only classifiers again, and refits the head of other transformers",
    "not_transformers": "cuetrace has no way into this kind of model",
    "needs_model": "the audited model is Python code or an object, which its folder does not hold",
    "unlabelled": "the audit has no labelled eval rows to judge a new model by",
    "preprocess": "its texts went through a clean-up function that only your code has",
    "adapter": "cuetrace does not train adapters again, and only refits their head",
    "no_weights": "neither its weights nor its base are on disk, which --base would mend",
}

_FLAGGED_AS = {
    "shortcut": "a shortcut",
    "suspect": "a possible shortcut",
    "overused": "trusted too much",
}
_HEADLINES: dict[Outcome, str] = {
    "fixed": "The fix worked",
    "failed": "The fix failed",
    "too_costly": "The fix cost too much",
    "unchecked": "The fix could not be checked",
    "not_trained": "The data is repaired; train on it next",
}
_FOLLOWS_AS = {
    "edit": "Adding it to rows of other labels changes {after} of correct predictions to “{label}”",
    "pairs": "Adding it to one answer changes the winner in {after} of the pairs",
    "score": "Adding it moves {after} of the scores",
    "graft": "Adding real text that has it changes {after} of correct predictions",
    "wrong_way": "Of other labels' rows that have it, {after} are predicted “{label}”",
    "overuse": "Of other labels' rows that have it, {after} are predicted “{label}”",
    "sides": "Of the rows where it points the wrong way, {after} get the answer that it points to",
}
_WHY_ALLOWED = (
    "Our limit is wide, since a model that stops following a cue must shift answers between "
    "labels. Check that you can accept this change before you ship."
)
_CONTROLS = {
    "wrong_way": "on other rows",
    "sides": "on other rows",
    "overuse": "of those that lack it",
}


def headline(summary: FixSummary) -> str:
    if summary.collapsed_to is not None:
        return "The new model collapsed"
    if summary.outcome == "fixed" and summary.old_failures:
        return "The fix worked, but a challenge set still fails"
    return _HEADLINES[summary.outcome]


def check_title(check: Check) -> str:
    """A title reads as a statement, so it must be one that is true."""
    met, missed = _CHECK_TITLES[check.code]
    return {True: met, False: missed, None: f"Whether {met[0].lower()}{met[1:]}"}[check.passed]


def why_not_trained(why: str, written: str, has_commands: bool) -> list[str]:
    if why == "needs_model":
        then = "To have it refitted, name it:" if has_commands else "Pass it as model= in Python."
    elif has_commands:
        then = (
            "Train on those rows with your own code. Once the new model stands in the old one's "
            "place, this checks it:"
        )
    else:
        then = (
            "Train on those rows with your own code. Then call fix again with new_model=, or "
            "--new-model, and it checks that model."
        )
    return [f"No model was trained, since {OBSTACLES[why]}.", written, then]


def checks(summary: FixSummary) -> list[Check]:
    if summary.collapsed_to is not None:
        return []
    details: dict[CheckCode, list[str]] = {
        "cues": [_reliance(cue, summary.task) for cue in sorted(summary.cues, key=_is_gone)],
        "findings": [*_findings(summary)],
        "cost": [_cost(summary)],
        "rates": [*worse_rates(summary.rates, _fair_rows(summary))]
        or _allowed(summary)
        or [largest_fall(summary.rates, _fair_rows(summary))],
        "challenges": [_challenge(summary, name) for name in summary.challenges],
    }
    passes = summary.passes().items()
    return [Check(code=code, passed=passed, details=details[code]) for code, passed in passes]


def outcome_reasons(summary: FixSummary) -> list[str]:
    """What decided the outcome, and what to do next."""
    if summary.collapsed_to is not None:
        again = " To try again:" if "epochs" in summary.training else ""
        return [
            f"It answers {summary.collapsed_to} on almost every eval row, so it has not learned "
            "the task. Do not ship it.",
            "The usual causes are a learning rate that does not suit the model, and too few "
            f"steps.{_guesses(summary)}{again}",
        ]
    is_fixed = summary.outcome == "fixed"
    gone = [cue for cue in summary.cues if _is_gone(cue)]
    told_last = [] if is_fixed else [_reliance(cue, summary.task) for cue in gone]
    reasons = [
        line
        for check in summary.checks
        if (check.code in ("cues", "cost") if is_fixed else not check.passed)
        for line in check.details
        if line not in told_last
    ]
    if is_fixed and summary.usual and (summary.usual[1].difference or 0) < -MOST_COST:
        reasons += [] if has_one_accuracy(summary) else [_lost_help(summary.usual)]
    falls = _allowed(summary) if is_fixed else []
    if falls:
        reasons.append(f"{falls[0]} {_WHY_ALLOWED}")
    if told_last:
        reasons.append(f"The repair did work for {and_list([*map(_name, gone)])}.")
    if doubted := [_name(cue) for cue in summary.cues if cue.grade != "shortcut"]:
        reasons.append(
            f"Your task may really depend on {and_list(doubted)}. If it does, keep the first "
            "model, and list that in a file for --accept."
        )
    if is_fixed and summary.other_cues:
        left = and_list([_name(cue) for cue in summary.other_cues])
        reasons.append(f"Not repaired, and still flagged, though not clearly worse: {left}.")
    if is_fixed and summary.old_failures:
        reasons.insert(0, _still_failing(summary.old_failures))
    elif is_fixed:
        use = "" if falls else "You can use the new model. "
        reasons.append(f"{use}Find out how the cue got into your data, too.")
    elif summary.outcome == "unchecked":
        reasons.append("Do not ship it until it has been checked.")
    else:
        reasons.append(f"Do not ship it.{_guesses(summary) or _remedy(summary)}")
    return reasons


def to_repair_too(cues: Sequence[OtherCue]) -> str:
    names = and_list([*map(_name, cues)])
    return f"This command, which writes to a new folder, tries to repair {names} too:"


def _still_failing(groups: Sequence[GroupSummary]) -> str:
    """Told by the largest group, since the others are often parts of it."""
    group = max(groups, key=lambda one: one.rows)
    return (
        f"On {group.dataset}, the new model is right on {group_rows(group)}. Like the first "
        "model, it is worse than chance on those. If you expect such rows in use, do not ship it "
        "yet: train on new rows like them, and keep these for testing."
    )


def _name(cue: FixedCue | OtherCue) -> str:
    return cue_name(cue.text, cue.kind)


def _is_gone(cue: FixedCue) -> bool:
    return not cue.still_followed and cue.reliance[1].value is not None


def has_one_accuracy(summary: FixSummary) -> bool:
    """Whether taking the cues' help away left the eval rows as they were."""
    both = [[one.value for one in pair or ()] for pair in (summary.ordinary, summary.usual)]
    return summary.ordinary_rows == summary.usual_rows and both[0] == both[1]


def _fair_rows(summary: FixSummary) -> str:
    return "eval rows" + ("" if has_one_accuracy(summary) else " where the cues give no help")


def _reliance(cue: FixedCue, task: str | None) -> str:
    name, (before, after) = _name(cue), cue.reliance
    if after.value is None and not cue.still_followed:
        return f"Too few eval rows could be used to test whether the new model relies on {name}."
    does = "still relies on" if cue.still_followed else "no longer relies on"
    if cue.measure == "overuse":
        does = "still overuses" if cue.still_followed else "no longer overuses"
    text = f"The new model {does} {name}."
    measure = cue.measure
    if measure == "edit":
        measure = {"preference": "pairs", "score": "score"}.get(str(task), measure)
    if after.value is not None and measure in _FOLLOWS_AS:
        text += " " + _FOLLOWS_AS[measure].format(after=f"{after.value:.0%}", label=cue.label)
        text += "" if before.value is None else f", against {before.value:.0%} before"
        if cue.control is not None:
            other = _CONTROLS.get(measure, "for a control edit")
            text += f"{', against' if before.value is None else ' and'} {cue.control:.0%} {other}"
        text += "."
    if (wins := cue.win_rate[1].value) is not None:
        text += f" An answer with it beats the same one without it {wins:.0%} of the time."
    if cue.shifts_scores:
        text += " Swapping one of its terms for another still shifts the probabilities."
    return text + (" Its own audit flags that cue again." if cue.flagged_again else "")


def _findings(summary: FixSummary) -> Iterator[str]:
    assert summary.verdicts
    for cue in summary.new_cues:
        old, new = (one.value for one in cue.reliance)
        change = (
            f" It sways {new:.0%} of predictions, up from {old:.0%}."
            if old and new and new > old
            else ""
        )
        yield f"Only the new model's audit flags {_name(cue)}, as {_FLAGGED_AS[cue.grade]}.{change}"
    for cue in summary.worse_cues:
        before, after = (f"{one.value or 0:.0%}" for one in cue.reliance)
        yield (
            f"The new model relies more on {_name(cue)}, which was not repaired. That now "
            f"sways {after} of predictions, up from {before}."
        )
    if summary.new_failures:
        yield f"Only the new model is worse than chance on {and_list(summary.new_failures)}."
    if summary.verdicts[1] is None:
        yield "Its audit has no verdict, and says why."
    elif summary.passes()["findings"]:
        yield "No other flagged cue sways the new model clearly more than it did the first."
    elif not (summary.new_cues or summary.worse_cues or summary.new_failures):
        yield "Its audit still finds a shortcut, or a challenge group that it fails."


def _change(pair: Pair, margin: float) -> str:
    before, after = pair
    low, high = (100 * end for end in after.difference_ci or (0, 0))
    text = f"goes from {before.value:.1%} to {after.value:.1%}"
    if (after.difference or 0) >= 0:
        return f"{text}."
    fall = f"{text}, where a fall of up to {100 * margin:g} points is allowed."
    if (after.difference or 0) < -margin and high >= 0:
        return (
            f"{fall} That could be chance, since the true change is between {low:+.1f} and "
            f"{high:+.1f} points. More rows would tell."
        )
    return fall


def _cost(summary: FixSummary) -> str:
    assert summary.ordinary
    if summary.ordinary[1].difference is None:
        return (
            "What the fix cost is unknown. The first model could not be asked, and its stored "
            "answers cannot serve, since almost every eval row of one label has the cue. Name that "
            "model with --model, or audit it again with eval rows that lack the cue."
        )
    change = _change(summary.ordinary, summary.margins.get("eval", MOST_COST))
    return f"Accuracy on {summary.ordinary_rows:,} {_fair_rows(summary)} {change}"


def _allowed(summary: FixSummary) -> list[str]:
    return [*allowed_falls(summary.rates, _fair_rows(summary))]


def _lost_help(usual: Pair) -> str:
    return (
        f"On your eval rows as they are, it falls from {usual[0].value:.1%} to "
        f"{usual[1].value:.1%}. This is expected: the first model got help from the cue there too."
    )


def _challenge(summary: FixSummary, name: str) -> str:
    if summary.challenges[name][1].difference is None:
        return f"Only one of the two models was scored on {name}."
    return f"Accuracy on {name} {_change(summary.challenges[name], summary.margins[name])}"


def _guesses(summary: FixSummary) -> str:
    if not summary.guessed:
        return ""
    return f" These were guessed, and may be the cause: {and_list(summary.guessed, 9)}."


def _remedy(summary: FixSummary) -> str:
    if summary.passes()["cues"] and (others := [*summary.worse_cues, *summary.new_cues]):
        names = and_list([*map(_name, others)])
        if summary.new_cues:
            how = f"Add real training rows that have {names} under the other labels, and retrain"
        else:
            how = f"Run the fix again, and name {names} with --cue so that it is repaired too"
        return (
            f" With one cue gone, a model often leans on the next. {how}. If your task should "
            "depend on it, audit again with --accept."
        )
    is_classifier = summary.task in (None, "classes", "multi_label")
    if is_classifier and [one.method for one in summary.attempts] == ["head"]:
        return " Training again, with --method data, can change more than a new head can."
    if summary.outcome == "too_costly":
        return " If you can bear that loss, say so with --margin."
    left = [cue for cue in summary.cues if cue.still_followed]
    wanted = [f"have {_name(x)} but are not “{x.label}”" for x in left if is_classifier and x.label]
    rows = ", or that ".join(wanted[:2]) or "have the cue under the other labels"
    return f" Collect real rows that {rows}. Add them to the training data, and train again."
