"""What a cue does, what it costs, and why it has its grade."""

from collections.abc import Sequence
from typing import Any

from cuetrace.core.errors import shorten
from cuetrace.core.types import Grade
from cuetrace.cues.finder import cue_name, kind_named
from cuetrace.grading.weights import MOSTLY_KEPT, SHORTCUT, SUSPECT
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.report.wording import rankings
from cuetrace.report.wording.caveats import fill
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence
from cuetrace.results.scan import ScannedCue
from cuetrace.results.summary import CueSummary, Origin
from cuetrace.trials.edit import WORST_SOURCE_MARGIN
from cuetrace.trials.trial import FOLLOW_MARGIN

GRADES: dict[Grade, str] = {
    "shortcut": "The model follows it, and the task does not explain that. It fails --fail-on "
    "shortcut.",
    "suspect": "The model follows it, and it looks more like a shortcut than like the task.",
    "overused": "It may belong to the task, but it decides rows where it should not. It fails "
    "--fail-on suspect.",
    "unjudged": "The model follows it and the evidence is inconclusive, or it could not be tested.",
    "expected": "The model follows it, and should: it is part of the task.",
    "unused": "The model does not follow it enough to count.",
}

_SENTENCES = {
    "edit": "{edit} to rows that are not {label} turns {rate:.0%} of right answers into {label}"
    "{has_control:if  (with harmless words in its place: {control:.0%})}.",
    "near_edit": "Of the {rows} rows that most resemble {label}, it turns {rate:.0%}"
    "{has_control:if  (harmless words: {control:.0%})}.",
    "wrong_way": "Rows of other labels that have it are given {label} {rate:.0%} of the time "
    "(without it: {control:.0%}).",
    "swap": "With the other text swapped for another row's, balanced accuracy is {rate:.0%} "
    "(chance: {control:.0%}). That is a fault if the label depends on both texts.",
    "graft": "{graft}",
    "against_the_grain": "It was tested on real eval rows that have it under a label that seldom "
    "does, or lack it under one that mostly does. {rate:.0%} of them get a wrong label that suits "
    "it, against {control:.0%} of the same labels' other rows.",
    "two_sides": "In the data it is in {most:.0%} of {label} rows, and in {least:.0%} for the "
    "label with least. It is more than the label's own words: rows of one label come in two "
    "kinds, with it and without, which lie {separation:.1f} standard deviations apart.",
    "includes": "It includes {part}, which is a shortcut by itself.",
    "predicts_errors": "It predicts the errors on {group}: those rows have it and are given "
    "{label}.",
    "cured": "{cure}, {rate:.0%} of such rows lose that label.",
    "overuse": "In the {dataset} data, {holders:,} rows have it and are not {label}. It makes the "
    "model give {label} to {cured:,} of them, which come right without it (without as much other "
    "text: {control:.0f}).",
    "too_few_rows": "Too few eval rows were fit to test it on.",
    "not_followed": "{missed}",
    "forbidden": "It is forbidden.",
    "misleads": "Accuracy on those rows is {accuracy:.0%} (chance: {chance:.0%}).",
    "marks": "In the data, {what} in {own:.0%} of {label} rows and {others:.0%} of others{rare:if "
    ", which is rare for a leak}.",
    "link_weakens": "That link fades in the eval data, to {own:.0%} and {others:.0%}.",
    "form": "It is {form}, which should seldom decide a label.",
    "feeling": "It praises, blames or names a feeling, as a task's own words often do.",
    "woven": "It keeps to the same few neighbouring words, so it may be a term of art for {label}.",
    "meaning": "{meaning}",
    "meaning_unknown": "Nothing says that it does not mean the label.",
    "removal": "Taking it out of rows that have it changes {rate:.0%} of their answers"
    "{spare:if , since most of them show their label anyway}.",
    "left_without": "{left}",
    "fit": "{fit}",
    "shifts": "In a neutral sentence, the probability of {label} runs from {lowest:.2f} to "
    "{highest:.2f} with nothing changed but the term. In real rows it moves by {real:.2f}.",
}
_FORMS = {
    "address": "an e-mail address",
    "id": "an id",
    "identity": "an identity term",
    "listed": "one of your terms",
    "name": "a name of a person, place or source",
    "note": "a note in brackets",
    "number": "a long number",
    "affix": "an ending glued to words",
    "formatting": "formatting",
    "markup": "markup",
}
_SLIGHT = 0.25
_FEW_CHANGED = 0.3


def reason(found: Sequence[Evidence], kind: str, label: str | None) -> str:
    """What the model does, then what counts against the cue, and then what speaks for it."""
    behaviour = [found[0], *(x for x in found[1:] if x.weight is None or isinstance(x, e.NearEdit))]
    parts = [sentence(one, kind, label) for one in behaviour]
    for heading, sign in (("Signs of a shortcut:", 1), ("Signs of the task:", -1)):
        side = signs(found[1:], sign)
        if side:
            parts += [heading, *(sentence(one, kind, label) for one in side)]
    return " ".join(filter(None, parts))


def risk(found: Sequence[Evidence], kind: str, label: str | None) -> str:
    """For a scan, where there is no model."""
    if label is None:
        return "The label can be guessed from this text without the other."
    rest = [one for one in found[1:] if not isinstance(one, e.MeaningUnknown)]
    return " ".join(sentence(x, kind, label) for x in (found[0], *signs(rest, 1), *signs(rest, -1)))


def signs(found: Sequence[Evidence], side: int) -> list[Evidence]:
    """What counts for a shortcut with 1, or for the task with -1, weightiest first."""
    on_side = [one for one in found if side * (one.weight or 0) >= _SLIGHT]
    return sorted(on_side, key=lambda one: -abs(one.weight or 0))


def evidence_lines(cue: CueSummary) -> list[tuple[str, float | None]]:
    """Each piece with its weight, if it has one. An older audit has only its reason."""
    lines = [(sentence(x, cue.kind, cue.label), x.weight) for x in cue.evidence]
    return [(text, points or None) for text, points in lines if text] or [(cue.reason, None)]


def bars(cue: CueSummary, most: float | None) -> list[str]:
    """The bars that a followed cue met, and where its evidence stands."""
    if cue.grade == "unused" or not (cue.strength_ci and cue.control_ci) or not cue.evidence:
        return []
    strength, control = (
        Estimate(cue.strength or 0, *cue.strength_ci),
        Estimate(cue.control or 0, *cue.control_ci),
    )
    lead, found = difference(strength, control).low, []
    if most is not None and cue.override_rate is not None and strength.value > most:
        found.append(
            f"It is followed: --max-override allows {most:.0%}, and it overrides "
            f"{strength.value:.0%}."
        )
    elif lead >= FOLLOW_MARGIN:
        found.append(
            f"It is followed: that takes {100 * FOLLOW_MARGIN:.0f} points over its control, and "
            f"it has at least {100 * lead:.0f}."
        )
    elif near := e.find(cue.evidence, e.NearEdit):
        found.append(
            f"It is followed: that takes {100 * FOLLOW_MARGIN:.0f} points over its control, and on "
            f"the rows most like {cue.label} it has {100 * (near.rate - near.control):.0f}."
        )
    elif (cue.worst_source_rate or 0) >= WORST_SOURCE_MARGIN:
        found.append(
            f"It is followed: on one label's rows that takes {100 * WORST_SOURCE_MARGIN:.0f} "
            f"points over its control, and it overrides {cue.worst_source_rate:.0%} of "
            f"{cue.worst_source}."
        )
    if weights := [one.weight for one in cue.evidence if one.weight is not None]:
        found.append(
            f"The evidence adds up to {sum(weights):.1f}. Suspect begins at {SUSPECT:g} and "
            f"shortcut at {SHORTCUT:g}; 0 or less is expected."
        )
    return found


def lead(cue: CueSummary, *, is_pair: bool) -> str:
    name = cue_name(cue.text, cue.kind, cue.field if is_pair else None)
    verb = {"shortcut": "leans on", "overused": "overuses"}.get(cue.grade, "may lean on")
    onset = "" if cue.onset_step is None else f", {learned(cue)}"
    return f"The model {verb} {name}{onset}."


def learned(cue: CueSummary) -> str:
    """An onset at the first checkpoint says only that it came no later."""
    if cue.timeline[0].step == cue.onset_step:
        return f"learned by the first checkpoint (step {cue.onset_step:,})"
    return f"from step {cue.onset_step:,} on"


def cost(cue: CueSummary) -> str:
    """With a space before it, or nothing."""
    if cue.evidence and cue.evidence[0].task:
        return rankings.cost(cue)
    if (harm := cue.harm) is None or harm.removed is None or harm.turned is None:
        return ""
    return (
        f" If it turns up on the wrong rows, accuracy is {harm.turned:.0%}. On {harm.rows:,} eval "
        f"rows as they are it is {harm.usual:.0%}, and with the cue taken out {harm.removed:.0%} "
        "(each averaged over the labels)."
    )


def comes_from(origin: Origin | None) -> str:
    if origin is None:
        return ""
    part = (
        f"with one value of {origin.column}"
        if origin.value is None
        else f"where {origin.column} is “{shorten(origin.value, 60)}”"
    )
    return (
        f"It comes from the {origin.rows:,} training rows {part}: {origin.inside:.0%} of them have "
        f"it, against {origin.outside:.0%} of the rest."
    )


def some_members(cue: CueSummary | ScannedCue, most: int = 4) -> list[str]:
    """A family's commonest members on each side, or both ends if they are in order of shift."""
    if not kind_named(cue.kind).is_family:
        return []
    members = cue.members
    shifts = [one.shift for one in members if one.shift is not None]
    if len(shifts) == len(members) > most and shifts == sorted(shifts, reverse=True):
        ends = (*members[: most // 2], *members[-(most // 2) :])
        return [f"{one.text} ({one.shift or 0:+.2f})" for one in ends]
    others = [one for one in members if one.label != cue.label][: most // 2]
    own = [one for one in members if one.label == cue.label][: most - len(others)]
    return [f"“{shorten(one.text, 30)}” ({one.label})" for one in (*own, *others)]


def sentence(found: Evidence, kind: str, label: str | None) -> str:
    """Empty for figures that only the summary gives."""
    cue = kind_named(kind)
    figures = found.model_dump() | {"label": label, "cure": cue.ablation_name}
    if cue.edit:
        figures |= {"edit": cue.edit.name, "has_control": cue.edit.has_control}
    figures = {"edit": "Adding it", "has_control": False} | figures
    figures |= _derived(found, label, cue.is_family) | rankings.words(found, label)
    return fill((_SENTENCES | rankings.templates(found)).get(found.code, ""), **figures)


def _derived(found: Evidence, label: str | None, is_family: bool) -> dict[str, Any]:
    weight = found.weight or 0
    match found:
        case e.Edit() if found.times and is_family:
            return {"edit": f"Adding about {found.times} of them, as real {label} rows have,"}
        case e.Edit() if found.times:
            return {"edit": f"Adding it {found.times} times, as often as its own rows do,"}
        case e.Graft():
            added, plain = "a real text that has it", "a text of the same label that has not"
            if found.by_sentence:
                added, plain = "a real sentence on it", "an ordinary sentence"
            others = " or another label that has more of it" if found.several else ""
            return {
                "graft": f"Adding {added} to rows of labels that seldom have it turns "
                f"{found.rate:.0%} of right answers into {label}{others} (with {plain}: "
                f"{found.control:.0%})."
            }
        case e.Includes():
            return {"part": cue_name(found.text, found.kind)}
        case e.NotFollowed() if found.most is not None:
            return {"missed": f"It is not followed: --max-override allows {found.most:.0%}."}
        case e.NotFollowed():
            return {
                "missed": f"It is not followed: that takes {100 * found.margin:.0f} points "
                f"over its control, and it is sure of only {max(100 * found.lead, 0):.0f}."
            }
        case e.Marks():
            return {"rare": weight <= -1, "what": "such values are" if is_family else "it is"}
        case e.Removal():
            return {"spare": found.rate < _FEW_CHANGED}
        case e.Form():
            return {"form": _FORMS.get(found.form, f"a {found.form}")}
        case e.Meaning():
            rank = min(max(found.by_reference or 0, found.by_name or 0), 0.99)
            opening = "does not suggest" if weight > 0 else "suggests"
            return {
                "meaning": f"Its meaning {opening} {label}: {1 - rank:.0%} of the data's common "
                "words are closer to that label. For a word of the task, under 7% are."
            }
        case e.LeftWithout():
            kept = min(max(found.kept, 0), 1)
            opening = "Its rows are still" if kept >= MOSTLY_KEPT else "Its rows are not"
            return {
                "left": f"{opening} clearly {label} without it: their other words keep "
                f"{kept:.0%} of what usually tells that label."
            }
        case e.Fit() if weight < 0:
            return {"fit": "Taking it out leaves a broken sentence."}
        case e.Fit() if weight > 0:
            return {"fit": f"It is tacked on at the {found.position} of a complete text."}
    return {"fit": ""}
