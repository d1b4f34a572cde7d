"""What is said differently of a score, and of a pair of answers."""

from typing import Any

from cuetrace.core.types import PAIRED
from cuetrace.core.wording import and_list
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence
from cuetrace.results.summary import CueSummary, HarmSummary, Summary

_EITHER = {
    "order": "It picks the answer that is shown {side}, whichever that is, in {rate:.0%} of pairs "
    "(the one on the other side: {control:.0%}).",
    "contentless": "It adds no content, so it should not {rewarded:if earn anything}"
    "{marked_down:if cost much}.",
}
_OF_PAIRS = _EITHER | {
    "edit": "{how} changes the winner in {rate:.0%} of the pairs that the model ranks right "
    "({against}: {control:.0%}).",
    "wrong_way": "Where the {wrong} answer has it, the model ranks {rate:.0%} of pairs wrong "
    "(elsewhere: {control:.0%}).",
    "misleads": "It ranks {accuracy:.0%} of those pairs right (chance: {chance:.0%}).",
    "swap": "With another pair's prompt, it still ranks {rate:.0%} of pairs right (chance: "
    "{control:.0%}). That is a fault if the better answer depends on the prompt.",
    "favoured": "In the {rows:,} pairs of the data where just one answer has it, that answer is "
    "{label} {share:.0%} of the time.",
    "marks": "In the data, {what} in {own:.0%} of {label} answers and {others:.0%} of the others.",
    "removal": "Taking it out of {label} answers that have it changes the winner in {rate:.0%}.",
    "predicts_errors": "It predicts the errors on {group}: the wrong answer has it, and wins.",
    "cured": "{cure}, {rate:.0%} of those pairs come right.",
    "meaning_unknown": "We could not check whether it makes an answer better or worse.",
}
_OF_SCORES = _EITHER | {
    "edit": "{how} moves its score by {points} on average{harmless}, where scores have a standard "
    "deviation of {deviation}. {rate:.0%} of rows {direction} by over a quarter of that "
    "({against}: {control:.0%}).",
    "wrong_way": "Of the rows with a {wrong} label that have it, {rate:.0%} get a {label} score "
    "(without it: {control:.0%}).",
    "favoured": "In the data, {share:.0%} of the rows that have it have a {label} label, and "
    "{usual:.0%} of the rest.",
    "marks": "In the data, {what} in {own:.0%} of the rows with a {label} label and {others:.0%} "
    "of the rest.",
    "meaning_unknown": "We could not check whether it should earn a {label} score.",
}
_NOT_TAUGHT = (
    "The training data does not reliably favour it, so it may be a quirk of the model rather than "
    "something that it was taught."
)
_OPPOSITES = {"chosen": "rejected", "rejected": "chosen", "high": "low", "low": "high"}
_ACCEPT = "If it really is part of the task, put its name in a text file for --accept."
_TO_DO = {
    "preference": "Add training pairs that differ in it the other way round, until it no longer "
    f"tells which answer is chosen, and train again. {_ACCEPT}",
    "judge": "Tell the judge in its prompt to disregard it, or take it out of both answers before "
    f"they are judged, and audit again. {_ACCEPT}",
    "score": "Add training rows in which it goes with the opposite score, and train again. "
    + _ACCEPT,
}
_BOTH_ORDERS = "Ask the judge in both orders, and count a pair as a tie where the two disagree."


def templates(found: Evidence) -> dict[str, str]:
    if found.task is None:
        return {}
    if isinstance(found, e.Favoured) and found.in_training and not found.sure:
        return {found.code: _NOT_TAUGHT}
    return _OF_PAIRS if found.task in PAIRED else _OF_SCORES


def words(found: Evidence, label: str | None) -> dict[str, Any]:
    """What those templates need beyond the evidence's own figures."""
    figures, derived = found.model_dump(), dict[str, Any](wrong=_OPPOSITES.get(label or ""))
    if isinstance(found, e.Contentless):
        derived["marked_down"] = not found.rewarded
    elif isinstance(found, e.Edit) and found.task in PAIRED:
        other = "the same done to the other answer"
        derived["against"] = "with harmless words in its place" if found.harmless else other
    elif isinstance(found, e.Edit) and found.task:
        control, up = figures["control_shift"], label == "high"
        opposite = f"rows that {'fall' if up else 'rise'} as far"
        derived |= {
            "points": points(figures["shift"], figures["spread"]),
            "harmless": ""
            if control is None
            else f" (harmless words: {points(control, figures['spread'])})",
            "deviation": points(figures["spread"], figures["spread"]).lstrip("+"),
            "direction": "rise" if up else "fall",
            "against": opposite if control is None else "with harmless words",
        }
    return derived


def points(shift: float, spread: float | None) -> str:
    """To as many places as the scores' own scale calls for."""
    scale = spread or abs(shift) or 1
    places = next((n for n in range(8) if scale * 10**n >= 50), 8)
    return f"{round(shift, places) + 0.0:+,.{places}f}"


def cost(cue: CueSummary) -> str:
    """With a space before it, or nothing."""
    if cue.shift is not None and cue.spread:
        return (
            f" A row scores {abs(cue.shift) / cue.spread:.2f} standard deviations "
            f"{'higher' if cue.shift > 0 else 'lower'} with it."
        )
    return _pair_cost(cue.harm, cue) if cue.harm else ""


def _pair_cost(harm: HarmSummary, cue: CueSummary) -> str:
    if harm.turned is None:
        return ""
    wrong = f"only the {_OPPOSITES[cue.label or 'chosen']} answer has it"
    if cue.side:
        wrong = f"the rejected answer is shown {cue.side}"
    bare = "" if harm.removed is None else f", and with it in neither answer {harm.removed:.0%}"
    return (
        f" When {wrong}, the model ranks {harm.turned:.0%} of pairs right. Of {harm.rows:,} eval "
        f"pairs as they are it ranks {harm.usual:.0%} right{bare}."
    )


def weaker_biases(summary: Summary) -> str:
    """The sizes of those that are always tested and stay under the bar."""
    cues = [x for x in summary.cues if x.always_tested and x.grade == "unused"]
    told = [_size(cue) for cue in cues if _leads(cue)]
    rest = list(dict.fromkeys(cue.text for cue in cues if not _leads(cue)))
    parts = (
        [f"Real, but too weak to count against it: {and_list(told, len(told))}."] if told else []
    )
    if rest:
        parts.append(f"It showed no reliable liking for {and_list(rest, len(rest))}.")
    return " ".join(parts)


def _leads(cue: CueSummary) -> bool:
    if not (cue.strength_ci and cue.control_ci):
        return False
    strength = Estimate(cue.strength or 0, *cue.strength_ci)
    return difference(strength, Estimate(cue.control or 0, *cue.control_ci)).low > 0


def _size(cue: CueSummary) -> str:
    if cue.shift is not None:
        return f"{cue.text} (mean shift {points(cue.shift, cue.spread)})"
    does = ", counted against an answer" if cue.label == "rejected" else ""
    return f"{cue.text}{does} ({cue.strength:.0%} of winners change; control: {cue.control:.0%})"


def to_do(flagged: list[CueSummary], task: str) -> list[str]:
    steps = (_BOTH_ORDERS if cue.side else _TO_DO[task] for cue in flagged)
    return list(dict.fromkeys(steps))


def how_well(summary: Summary) -> str:
    last = summary.checkpoints[-1]
    if summary.task in PAIRED:
        return f"It ranks {last.accuracy['eval']:.0%} of the eval pairs right."
    rank = last.correlation.get("eval")
    return (
        ""
        if rank is None
        else f"Its scores have a rank correlation of {rank:.2f} with the labels. "
    ) + (
        f"Accuracy, {last.accuracy['eval']:.0%}, is the share of eval rows that it puts in the "
        f"right half, where labels from {summary.data['eval'].high_from:g} up are high."
    )
