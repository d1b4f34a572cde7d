"""What a cue does, what it costs, and why it has its grade."""

import re
from collections.abc import Sequence
from typing import Any

from cuetrace.core.errors import shorten
from cuetrace.core.masking import MASK
from cuetrace.core.wording import and_list
from cuetrace.cues.finder import cue_name, kind_named
from cuetrace.grading.signs import FEW_CHANGED, MOSTLY_KEPT
from cuetrace.interventions.intervention import Intervention
from cuetrace.report.wording import rankings
from cuetrace.report.wording.caveats import fill
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence
from cuetrace.results.scan import ScannedCue
from cuetrace.results.summary import CueSummary, Origin, Summary

_SENTENCES = {
    "edit": "{edit} to correctly classified {rest} changes {rate:.0%} of their "
    "predictions to “{label}”{several:if , or to another label that often has it}.{control_edit}",
    "near_edit": "In the {rows} rows that most resemble “{label}” rows, it changes {rate:.0%} of "
    "the predictions.{control_edit}",
    "wrong_way": "The model wrongly predicts “{label}” for {rate:.0%} of the {rest} when they have "
    "it, and for {control:.0%} when they do not.",
    "swap": "With the other text of each pair replaced by an unrelated one, the model still has a "
    "balanced accuracy of {rate:.0%}, where guessing gets {control:.0%}. That is a fault if the "
    "label depends on both texts.",
    "graft": "{graft}",
    "against_the_grain": "We took the eval rows in which it points away from the true label. The "
    "model is misled on {rate:.0%} of them, and makes the same mistake on {control:.0%} of those "
    "labels' other rows.",
    "two_sides": "It is in {most:.0%} of “{label}” rows, but in only {least:.0%} of another "
    "label's. Even within one label, some rows are full of these words and others have none, so "
    "they may mark a source or a writer rather than the label.",
    "includes": "It includes {part}, which is a shortcut by itself.",
    "predicts_errors": "It accounts for the errors on {group}: those rows have it, and are wrongly "
    "predicted “{label}”.",
    "cured": "{cure}, {rate:.0%} of those rows are no longer predicted “{label}”.",
    "overuse": "In the {dataset} data, {holders:,} rows have it and are not “{label}”. It makes "
    "the model wrongly predict “{label}” for {cured:,} of them: removing it corrects those, while "
    "removing as many other words corrects {chance:g} on average.",
    "too_few_rows": "There were too few suitable eval rows to test it.",
    "not_followed": "{missed}",
    "forbidden": "You forbade it, so any reliance on it counts as a shortcut.",
    "misleads": "Accuracy on those rows is {accuracy:.0%}, where guessing gets {chance:.0%}.",
    "marks": "In {data}, it appears in {own:.0%} of “{label}” rows and {others:.0%} of the other "
    "rows.{rare:if  That is a weak link for a shortcut.}",
    "link_weakens": "{in_eval}",
    "form": "It is {form}, and that should rarely decide a label.",
    "feeling": "It expresses praise, blame or emotion, which is usually a fair guide to a label.",
    "woven": "It nearly always stands next to the same few words, so it may be a technical term "
    "that belongs to “{label}”.",
    "meaning": "Read by itself, it {related} “{label}” to a general-purpose sentence encoder.",
    "meaning_unknown": "We could not check whether its meaning is related to the label.",
    "removal": "Removing it from rows that have it changes {rate:.0%} of their predictions"
    "{spare:if , so most of those rows do not need it}.",
    "left_without": "With it removed, a separate model {left}.",
    "fit": "{fit}",
    "shifts": "Swapping one for another in a neutral sentence moves the probability of “{label}” "
    "from {lowest:.2f} to {highest:.2f}. In real rows such a swap moves it by {real:.2f} on "
    "average.",
}
_FORMS = {
    "address": "an e-mail address",
    "id": "an id",
    "identity": "an identity term",
    "listed": "one of your terms",
    "name": "the name of a person, place or source",
    "note": "a note in brackets",
    "number": "a long number",
    "affix": "a fragment of longer words",
    "date": "a date or a time",
    "formatting": "formatting",
    "markup": "markup",
}
_SIDES = {1: "Signs of a shortcut", -1: "Signs that it is not one"}
_HIDDEN = re.compile(rf"{MASK.pattern}|^###+$|^…$")
_SLIGHT = 0.25
_MOST_RISKS = 2
_NEARLY_ALL = 0.9
_INFLATED = 0.03


def names_for(cue: CueSummary, summary: Summary) -> dict[str, str]:
    """Plainer names than a cue's evidence alone can give, since the whole audit is known."""
    data = "the training data" if "train" in summary.data else "the eval data"
    names = {"name": cue_name(cue.text, cue.kind), "data": data}
    others = [one.label for one in summary.checkpoints[-1].labels if one.label != cue.label]
    if len(others) == 1 and summary.task != "multi_label" and not summary.has_one_label:
        names["rest"] = f"“{others[0]}” rows"
    return names


def behaviour(found: Sequence[Evidence], kind: str, label: str | None, **names: str) -> str:
    """What the model was seen to do."""
    rest = (x for x in found[1:] if x.weight is None or isinstance(x, e.NearEdit))
    return " ".join(filter(None, (sentence(x, kind, label, **names) for x in (found[0], *rest))))


def arguments(
    found: Sequence[Evidence], kind: str, label: str | None, **names: str
) -> dict[str, list[str]]:
    """What counts against the cue and what speaks for it, each under its heading."""
    sides = {
        heading: [sentence(one, kind, label, **names) for one in signs(found[1:], side)]
        for side, heading in _SIDES.items()
    }
    return {heading: [*filter(None, lines)] for heading, lines in sides.items() if any(lines)}


def reason(found: Sequence[Evidence], kind: str, label: str | None) -> str:
    sides = arguments(found, kind, label).items()
    return " ".join([behaviour(found, kind, label), *(f"{h}: {' '.join(x)}" for h, x in sides)])


def reason_for_risk(
    found: Sequence[Evidence], kind: str, label: str | None, sides: Sequence[int] = (1, -1)
) -> str:
    """For a scan, where there is no model. `sides` are as in `signs`."""
    if label is None:
        return "The label can be guessed from this text alone, without the other text of the pair."
    rest = [one for one in found[1:] if not isinstance(one, e.MeaningUnknown)]
    shown = (found[0], *(one for side in sides for one in signs(rest, side)[:_MOST_RISKS]))
    return " ".join(sentence(one, kind, label) for one in shown)


def signs(found: Sequence[Evidence], side: int) -> list[Evidence]:
    """What counts for a shortcut with 1, or for the task with -1, weightiest first."""
    on_side = [one for one in found if side * (one.weight or 0) >= _SLIGHT]
    on_side = [one for one in on_side if not isinstance(one, e.Baseline)]
    return sorted(on_side, key=lambda one: -abs(one.weight or 0))


def lead(cue: CueSummary, *, is_pair: bool) -> str:
    name, verb = cue_name(cue.text, cue.kind, cue.field if is_pair else None), rankings.verb(cue)
    claim = {"shortcut": f"{verb} {name}", "overused": f"relies too much on {name}"}.get(
        cue.grade, f"{verb} {name}, which may be a shortcut"
    )
    onset = "" if cue.onset_step is None else f" It learned this {learned(cue)}."
    return f"The model {claim}.{onset}"


def learned(cue: CueSummary) -> str:
    """It may have been learned at any time since the checkpoint before."""
    is_first = cue.timeline[0].step == cue.onset_step
    return f"by step {cue.onset_step:,}{', the first checkpoint' if is_first else ''}"


def turned(cue: CueSummary, rest: str | None = None, edit: str = "move it") -> str:
    """The rows of `harm.turned`. A cue that cannot be edited is not moved."""
    if cue.evidence and cue.evidence[0].task:
        return rankings.turned(cue)
    if cue.test in ("edit", "graft"):
        rows = rest or "other labels' rows"
        return f"when we {edit} to the {rows}"
    return "on rows where the cue points to the wrong label"


def cost(cue: CueSummary, aside: str = "", **names: str) -> str:
    """With a space before it, or nothing. `aside` follows the accuracy on unedited rows."""
    if cue.evidence and cue.evidence[0].task:
        return rankings.cost(cue)
    if (harm := cue.harm) is None or harm.removed is None or harm.turned is None:
        return ""
    bare = f"once we remove {names.get('name', 'the cue')}"
    if not (cue.test == "edit" or ((x := e.find(cue.evidence, e.Graft)) and x.by_sentence)):
        bare = "on those that lack the cue"
    rest = names.get("rest")
    usual = f"{harm.rows:,} eval rows, this model's balanced accuracy is {harm.usual:.0%}{aside}"
    if cue.test == "edit" and (count := cue.counts.get("eval")) and not count.rows:
        return (
            f" No eval row has the cue. In a sample of {usual}. It is {harm.turned:.0%} "
            f"{turned(cue, rest, 'add the cue')}."
        )
    worst = turned(cue, rest)
    return (
        f" In a sample of {usual}. It is {harm.removed:.0%} {bare}, and {harm.turned:.0%} {worst}."
    )


def inflation(cue: CueSummary) -> str:
    """A leak that the eval data shares causes no errors there, and a repair will seem to cost."""
    count, harm = cue.counts.get("eval"), cue.harm
    if not (count and count.rows and harm and harm.removed is not None) or cue.grade != "shortcut":
        return ""
    if count.rows_with_label < _NEARLY_ALL * count.rows or harm.usual - harm.removed < _INFLATED:
        return ""
    return (
        "The cue gives the label away in your eval data too, which inflates your score. "
        "Expect a repaired model to get a lower but more honest score."
    )


def comes_from(origin: Origin | None) -> str:
    if origin is None:
        return ""
    part = (
        f"that share one value of the column {origin.column}"
        if origin.value is None
        else f"where {origin.column} is “{shorten(origin.value, 60)}”"
    )
    return (
        f"It comes from the {origin.rows:,} training rows {part}: {origin.inside:.0%} of them have "
        f"it, against {origin.outside:.0%} of the rest."
    )


def some_members(cue: CueSummary | ScannedCue, most: int = 4) -> str:
    """A family's commonest members on each side, or both ends if they are in order of shift."""
    is_markup = e.find(cue.evidence, e.Contentless)  # its members are marks such as "**"
    if is_markup or not (kind_named(cue.kind).is_family and (members := cue.members)):
        return ""
    shifts = [one.shift for one in members if one.shift is not None]
    if len(shifts) == len(members) > most and shifts == sorted(shifts, reverse=True):
        top, bottom = (
            and_list([f"“{one.text}”" for one in end])
            for end in (members[: most // 2], members[-(most // 2) :])
        )
        return f"The probability of “{cue.label}” is highest for {top}, and lowest for {bottom}."
    # A masked member shows nothing, and nor does a second spelling of one word.
    legible = {x.text.casefold(): x for x in members[::-1] if not _HIDDEN.search(x.text)}
    members = [one for one in members if legible.get(one.text.casefold()) is one]
    others = [one for one in members if one.label != cue.label][: most // 2]
    own = [one for one in members if one.label == cue.label][: most - len(others)]
    if not own:
        return ""
    mine, theirs = ([f"“{shorten(one.text, 30)}”" for one in side] for side in (own, others))
    if not theirs:
        return f"Typical examples: {and_list(mine, most)}."
    rest = f"“{others[0].label}”" if len({one.label for one in others}) == 1 else "other labels"
    return f"Typical examples for “{cue.label}”: {and_list(mine)}. For {rest}: {and_list(theirs)}."


def form_name(form: str) -> str:
    return _FORMS.get(form, f"a {form}")


def sentence(found: Evidence, kind: str, label: str | None, **names: str) -> str:
    """Empty for figures that only the summary gives. `names` are from `names_for`."""
    cue = kind_named(kind)
    edit, control_edit = cue.edit or Intervention, ""
    if edit.has_control and isinstance(found, e.Edit | e.NearEdit):
        control_edit = f" {edit.control_name} instead changes {found.control:.0%}."
    figures = dict(found) | {"label": label, "cure": cue.ablation_name}
    figures |= {"edit": edit.name, "control_edit": control_edit}
    figures |= _derived(found, label, cue.is_family) | rankings.words(found, kind, label)
    figures |= {"name": "it", "rest": f"rows that are not “{label}”", "data": "the data"} | names
    return fill((_SENTENCES | rankings.templates(found)).get(found.code, ""), **figures)


def _derived(found: Evidence, label: str | None, is_family: bool) -> dict[str, Any]:
    weight = found.weight or 0
    match found:
        case e.Edit() if found.times and is_family:
            return {"edit": f"Adding about {found.times} of them, as real “{label}” rows have,"}
        case e.Edit() if found.times:
            return {"edit": f"Adding it {found.times} times, as real “{label}” rows do,"}
        case e.Graft():
            added, plain = "a real text that has it", "a text of the same label without it"
            if found.by_sentence:
                added, plain = "a real sentence on this topic", "an ordinary sentence"
            others = ", or to another label that often has it" if found.several else ""
            return {
                "graft": f"Adding {added} to correctly classified rows of labels that seldom have "
                f"it changes {found.rate:.0%} of their predictions to “{label}”{others}. Adding "
                f"{plain} instead changes {found.control:.0%}."
            }
        case e.Overuse():
            return {"chance": round(found.control, 1)}
        case e.Includes():
            return {"part": cue_name(found.text, found.kind)}
        case e.NotFollowed():
            return {"missed": _too_weak(found)}
        case e.LinkWeakens() if not (found.own or found.others):
            return {"in_eval": "It appears in the training data, but never in the eval data."}
        case e.LinkWeakens():
            return {
                "in_eval": "It predicts the label far less well outside training: in the eval data "
                f"it is in {found.own:.0%} of “{label}” rows and {found.others:.0%} of the other "
                "rows."
            }
        case e.Marks():
            return {"rare": weight <= -_SLIGHT}
        case e.Removal():
            return {"spare": found.rate < FEW_CHANGED}
        case e.Form():
            return {"form": form_name(found.form)}
        case e.Meaning():
            return {"related": "does not clearly suggest" if weight > 0 else "suggests"}
        case e.LeftWithout() if found.kept >= MOSTLY_KEPT:
            return {"left": f"still recognises those rows as “{label}”, so they do not need it"}
        case e.LeftWithout():
            return {"left": f"finds it harder to recognise those rows as “{label}”"}
        case e.Fit() if weight < 0:
            return {"fit": "It is part of the sentence: removing it leaves broken text."}
        case e.Fit() if weight > 0:
            return {
                "fit": f"In your data it is tacked on at the {found.position} of complete texts."
            }
    return {"fit": ""}


def _too_weak(found: e.NotFollowed) -> str:
    if found.lead <= 0:
        return "That is within sampling error, so it does not count against the model."
    if found.most is not None:
        return f"That is within the {found.most:.0%} that --max-override allows."
    return (
        "That is not enough to count: allowing for sampling error, the gap between those two "
        f"figures could be as small as {int(100 * found.lead)} percentage points, and we ask for "
        f"{100 * found.margin:.0f}."
    )
