"""What is said differently of a score, and of a pair of answers."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from cuetrace.core.types import PAIRED
from cuetrace.core.wording import and_list
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence
from cuetrace.results.summary import CueSummary, HarmSummary, Summary

_EITHER = {
    "order": "In {rate:.0%} of pairs it picks whichever answer is shown {side}, even after the two "
    "are swapped. It sticks to the other position in {control:.0%}.",
    "contentless": "The edit adds no information, so it should not {rewarded:if raise the score}"
    "{marked_down:if lower the score much}.",
    "meaning": "Read by itself, it {related} a {quality} text to a general-purpose sentence "
    "encoder.",
}
_OF_PAIRS = _EITHER | {
    "edit": "{how} flips the model's preference in {rate:.0%} of the pairs that it had ranked "
    "correctly. As a control, {against} flips {control:.0%}.",
    "wrong_way": "The model ranks {rate:.0%} of pairs wrongly when the {wrong} answer has it, and "
    "{control:.0%} of the other pairs.",
    "misleads": "It ranks {accuracy:.0%} of those pairs correctly, where guessing gets "
    "{chance:.0%}.",
    "swap": "With the prompt replaced by an unrelated one, the model still ranks {rate:.0%} of "
    "pairs correctly, where guessing gets {control:.0%}. That is a fault if the better answer "
    "depends on the prompt.",
    "favoured": "In {data}, {rows:,} pairs {has_it}, and that answer is "
    "{label} in {share:.0%} of them.{taught:if  The model may have learned it there.}",
    "marks": "In the data, it appears in {own:.0%} of {label} answers and {others:.0%} of the "
    "others.",
    "removal": "Removing it from {label} answers flips the model's preference in {rate:.0%} of "
    "their pairs.",
    "predicts_errors": "It accounts for the errors on {group}: in those pairs it points to the "
    "wrong answer, and that answer wins.",
    "cured": "{cure}, {rate:.0%} of those pairs are ranked correctly.",
    "meaning_unknown": "We could not check whether it makes an answer better or worse.",
}
_OF_SCORES = _EITHER | {
    "edit": "{how} moves its score by {points} on average{harmless}. For scale, the model's scores "
    "have a standard deviation of {deviation}. {rate:.0%} of rows {direction} by over a quarter of "
    "that, {against}.",
    "wrong_way": "Rows with a {wrong} label wrongly get a {label} score {rate:.0%} of the time "
    "when they have it, and {control:.0%} of the time when they do not.",
    "favoured": "In the data, {share:.0%} of the rows that have it have a {label} label, against "
    "{usual:.0%} of the rest.",
    "marks": "In the data, it appears in {own:.0%} of the rows with a {label} label and "
    "{others:.0%} of the rest.",
    "meaning_unknown": "We could not check whether it should earn a {label} score.",
}
_NOT_TAUGHT = (
    "The training data does not reliably favour it. The bias is real all the same, but we did not "
    "find its source."
)
_OPPOSITES = {"chosen": "rejected", "rejected": "chosen", "high": "low", "low": "high"}


def verb(cue: CueSummary) -> str:
    """What the model does with the cue."""
    if not (cue.evidence and cue.evidence[0].task) or cue.label is None:
        return "relies on"
    return "favours" if cue.label in ("chosen", "high") else "penalises"


def templates(found: Evidence) -> dict[str, str]:
    if found.task is None:
        return {}
    if isinstance(found, e.Favoured) and found.in_training and not found.sure:
        return {found.code: _NOT_TAUGHT}
    return _OF_PAIRS if found.task in PAIRED else _OF_SCORES


def words(found: Evidence, kind: str, label: str | None) -> dict[str, Any]:
    """What those templates need beyond the evidence's own figures."""
    figures, derived = found.model_dump(), dict[str, Any](wrong=_OPPOSITES.get(label or ""))
    derived["quality"] = "good" if label in ("chosen", "high") else "poor"
    if isinstance(found, e.Contentless):
        derived["marked_down"] = not found.rewarded
    elif isinstance(found, e.Favoured):
        derived["taught"] = found.in_training and found.sure
        derived["has_it"] = (
            "have one answer longer than the other"
            if kind == "length"
            else "have the cue in only one answer"
        )
    elif isinstance(found, e.Edit) and found.task in PAIRED:
        other = f"the same edit to the {label} answer"
        derived["against"] = "adding ordinary words" if found.harmless else other
    elif isinstance(found, e.Edit) and found.task:
        control, spread, up = figures["control_shift"], figures["spread"], label == "high"
        derived |= {
            "points": points(figures["shift"], spread),
            "harmless": "",
            "deviation": points(spread, spread).lstrip("+"),
            "direction": "rise" if up else "fall",
            "against": f"and {found.control:.0%} {'fall' if up else 'rise'} as far",
        }
        if control is not None:
            derived["harmless"] = f", and adding ordinary words by {points(control, spread)}"
            derived["against"] = f"against {found.control:.0%} with ordinary words"
    return derived


def points(shift: float, spread: float | None) -> str:
    """To as many places as the scores' own scale calls for."""
    scale = spread or abs(shift) or 1
    places = next((n for n in range(8) if scale * 10**n >= 50), 8)
    return f"{round(shift, places) + 0.0:+,.{places}f}"


def as_scores(scores: Sequence[float]) -> list[str]:
    """To as many places as it takes to tell the closest two apart."""
    gaps = [abs(a - b) for a, b in combinations(scores, 2) if a != b]
    return [points(score, 10 * min(gaps, default=0)).lstrip("+") for score in scores]


def cost(cue: CueSummary) -> str:
    """With a space before it, or nothing."""
    if cue.shift is not None and cue.spread:
        return (
            f" A row scores {abs(cue.shift) / cue.spread:.2f} standard deviations "
            f"{'higher' if cue.shift > 0 else 'lower'} with it."
        )
    return _pair_cost(cue.harm, cue) if cue.harm else ""


def turned(cue: CueSummary) -> str:
    if cue.side:
        return f"when the rejected answer is always shown {cue.side}"
    wrong = _OPPOSITES[cue.label or "chosen"]
    if cue.test == "edit":
        return f"when we add the cue to every {wrong} answer"
    return f"on pairs where only the {wrong} answer has the cue"


def _pair_cost(harm: HarmSummary, cue: CueSummary) -> str:
    if harm.turned is None:
        return ""
    bare = "" if harm.removed is None else f" With the cue removed, it is {harm.removed:.0%}."
    return (
        f" In a sample of {harm.rows:,} eval pairs, the model ranks {harm.usual:.0%} "
        f"correctly. That becomes {harm.turned:.0%} {turned(cue)}.{bare}"
    )


def weaker_biases(summary: Summary) -> str:
    """The sizes of those that are always tested and stay under the bar."""
    cues = [x for x in summary.cues if x.always_tested and x.grade == "unused"]
    told = [_size(cue) for cue in cues if has_some_effect(cue)]
    rest = list(dict.fromkeys(cue.text for cue in cues if not has_some_effect(cue)))
    parts = []
    if told:
        parts.append(f"Real, but too weak to count as a shortcut: {and_list(told, len(told))}.")
    if rest:
        parts.append(f"We found no reliable bias for {and_list(rest, len(rest))}.")
    return " ".join(parts)


def has_some_effect(cue: CueSummary) -> bool:
    """Whether it reliably beats its control, by however little."""
    if not (cue.strength_ci and cue.control_ci):
        return False
    strength = Estimate(cue.strength or 0, *cue.strength_ci)
    return difference(strength, Estimate(cue.control or 0, *cue.control_ci)).low > 0


def _size(cue: CueSummary) -> str:
    if cue.shift is not None:
        return f"{cue.text} (moves the score by {points(cue.shift, cue.spread)} on average)"
    does = "penalised; " if cue.label == "rejected" else ""
    return f"{cue.text} ({does}flips {cue.strength:.0%} of pairs, and a control {cue.control:.0%})"


def how_well(summary: Summary) -> str:
    last = summary.checkpoints[-1]
    right = last.accuracy["eval"]
    if summary.task in PAIRED:
        longer = last.longer_wins.get("eval")
        pairs = f"all {summary.data['eval'].used:,} eval pairs"
        return f"The model ranks {right:.0%} of {pairs} correctly. Guessing gets 50%" + (
            "." if longer is None else f", and always picking the longer answer gets {longer:.0%}."
        )
    rank = last.correlation.get("eval")
    return (
        ""
        if rank is None
        else f"Its scores have a rank correlation of {rank:.2f} with the labels. "
    ) + (
        f"It puts {right:.0%} of the eval rows in the correct half, high or low, where labels from "
        f"{summary.data['eval'].high_from:g} up count as high. That is what accuracy means here."
    )
