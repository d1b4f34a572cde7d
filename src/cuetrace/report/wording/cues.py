"""Why a cue has its grade."""

from collections.abc import Sequence
from typing import Any

from cuetrace.core.errors import shorten
from cuetrace.core.summary import CueSummary, Evidence, HarmSummary
from cuetrace.cues.kind import cue_name, kind_named
from cuetrace.report.wording.caveats import fill

_SENTENCES = {
    "edit": "{edit} turns {rate:.0%} of correct answers on other labels into {label}"
    "{has_control:if  (neutral words: {control:.0%})}.",
    "wrong_way": "Rows of other labels that have it are given {label} {rate:.0%} of the time "
    "(without it: {control:.0%}).",
    "swap": "With the other text swapped for another row's, balanced accuracy is {rate:.0%} "
    "(chance: {control:.0%}). That is a fault if the label depends on both texts.",
    "predicts_errors": "It predicts the errors on {group}: those rows have it and are given "
    "{label}.",
    "cured": "{cure}, {rate:.0%} of such rows lose that label.",
    "too_few_rows": "Too few eval rows were fit to test it on.",
    "not_followed": "To count as followed, it must reliably beat that by {points:.0f} points.",
    "forbidden": "It is forbidden.",
    "misleads": "Accuracy on those rows is {accuracy:.0%} (chance: {chance:.0%}).",
    "marks": "In the data it marks {own:.0%} of {label} rows and {others:.0%} of others.",
    "link_weakens": "That link fades in the eval data, to {own:.0%} and {others:.0%}.",
    "form": "It is {form}, which seldom carries a label.",
    "meaning": "By its meaning alone it points to {label} more than {rank:.0%} of the data's "
    "common words do.",
    "meaning_unknown": "Nothing says that it does not mean the label.",
    "removal": "Taking it out changes {rate:.0%} of the answers on its rows.",
    "left_without": "Stripped of it, rows say {kept:.0%} as much of their label as its other rows.",
    "fit": "{fit}",
    "moves": "It moves this model {model:.0%} of the way to {label}, and a reference that never "
    "saw it in training {reference:.0%}.",
    "shifts": "In a neutral sentence, the probability of {label} runs from {lowest:.2f} to "
    "{highest:.2f} with nothing changed but the term. In real rows it moves by {real:.2f}.",
}
_FORMS = {
    "address": "an e-mail address",
    "id": "an id",
    "identity": "an identity term",
    "name": "a name of a person, place or source",
    "note": "a note in brackets",
    "number": "a long number",
    "affix": "an ending glued to words",
    "formatting": "formatting",
    "markup": "markup",
}
_SLIGHT = 0.25


def reason(found: Sequence[Evidence], kind: str, label: str | None) -> str:
    """What the model does, then what counts against the cue, and then what speaks for it."""
    behaviour = [found[0], *(one for one in found[1:] if "weight" not in one.figures)]
    parts = [_sentence(one, kind, label) for one in behaviour]
    for heading, sign in (("Against it:", 1), ("For it:", -1)):
        side = [one for one in found[1:] if sign * one.figures.get("weight", 0) >= _SLIGHT]
        parts += [heading] * bool(side) + [_sentence(one, kind, label) for one in side]
    return " ".join(parts)


def lead(cue: CueSummary, *, is_pair: bool) -> str:
    name = cue_name(cue.text, cue.kind, cue.field if is_pair else None)
    opening = "The model leans on" if cue.grade == "shortcut" else "The model may lean on"
    onset = "" if cue.onset_step is None else f" from step {cue.onset_step:,} on"
    return f"{opening} {name}{onset}."


def cost(harm: HarmSummary | None) -> str:
    """With a space before it, or nothing."""
    if harm is None or harm.removed is None or harm.turned is None:
        return ""
    return (
        f" Balanced accuracy is {harm.usual:.0%} as the rows are, {harm.removed:.0%} without it, "
        f"and {harm.turned:.0%} when it points the wrong way."
    )


def some_members(cue: CueSummary, most: int = 4) -> list[str]:
    """A family's commonest members, or those at both ends if they are in the order of shifts."""
    if not kind_named(cue.kind).is_family:
        return []
    shifts = [one.shift for one in cue.members if one.shift is not None]
    if len(shifts) == len(cue.members) and shifts == sorted(shifts, reverse=True):
        ends = {one.text: one for one in (*cue.members[: most // 2], *cue.members[-(most // 2) :])}
        return [f"{one.text} ({one.shift or 0:+.2f})" for one in ends.values()]
    return [f"“{shorten(one.text, 30)}” ({one.label})" for one in cue.members[:most]]


def gist(cue: CueSummary) -> str:
    """What the edit did and what it costs, where that is the point. The cue's card has the rest."""
    codes = [one.code for one in cue.evidence]
    if codes[:1] != ["edit"] or {"predicts_errors", "shifts"} & set(codes):
        return cue.reason + cost(cue.harm)
    return reason(cue.evidence[:1], cue.kind, cue.label) + cost(cue.harm)


def _sentence(found: Evidence, kind: str, label: str | None) -> str:
    own = kind_named(kind)
    names = {"label": label, "edit": own.edit_name, "cure": own.cure_name}
    figures = found.figures | _derived(found.code, found.figures)
    return fill(_SENTENCES[found.code], **names | figures, has_control=own.has_control())


def _derived(code: str, figures: dict[str, Any]) -> dict[str, Any]:
    match code:
        case "not_followed":
            return {"points": 100 * figures["margin"]}
        case "form":
            return {"form": _FORMS.get(figures["form"], f"a {figures['form']}")}
        case "meaning":
            return {"rank": min(max(figures["by_reference"], figures["by_name"] or 0), 0.99)}
        case "left_without":
            return {"kept": max(figures["kept"], 0)}
        case "fit" if figures["weight"] < 0:
            return {"fit": "Taking it out leaves a broken sentence."}
        case "fit":
            return {
                "fit": f"It stands at the {figures['position']} of a text that is whole without it."
            }
    return {}
