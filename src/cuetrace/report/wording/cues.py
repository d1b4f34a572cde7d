"""Why a cue has its grade."""

from collections.abc import Sequence

from cuetrace.core.summary import CueSummary, Evidence
from cuetrace.cues.kind import cue_name, kind_named

_SENTENCES = {
    "edit": "{edit} turns {rate:.0%} of correct answers on other labels into {label}{neutral}.",
    "wrong_way": "Rows of other labels that have it are given {label} {rate:.0%} of the time "
    "(without it: {control:.0%}).",
    "swap": "With the other text swapped for another row's, balanced accuracy is {rate:.0%} "
    "(chance: {control:.0%}).",
    "predicts_errors": "It predicts the errors on {group}: those rows have it and are given "
    "{label}.",
    "cured": "{cure}, {rate:.0%} of such rows lose that label.",
    "too_few_rows": "Too few eval rows were fit to test it on.",
    "not_followed": "That is not reliably enough to count as following it.",
    "forbidden": "It is forbidden.",
    "one_text_is_enough": "That is a fault if the label depends on both texts.",
    "below_chance": "Accuracy on those rows is {accuracy:.0%}, which is worse than chance.",
    "not_below_chance": "Accuracy on those rows is {accuracy:.0%}, which is not reliably worse "
    "than chance.",
    "moves": "It moves this model {model:.0%} of the way to {label}, while a reference model that "
    "never saw it in training {blind}.",
    "excess": "So its meaning does not explain all of its pull.",
    "link_weakens": "In training it marks {train}; in the eval data, {eval}.",
    "needed": "The task needs it: taking it out leaves a broken sentence, and rows stripped of it "
    "are harder than others of their label.",
    "doubts": "But {doubts}.",
    "reference_agrees": "So it points the same way for both.",
    "too_close": "That is too close to call.",
    "poor_reference": "The cue-blind reference is too poor at this task to say whether it should.",
    "no_reference": "With no cue-blind reference, nothing says whether it should.",
}
_DOUBTS = {
    "sentence": "taking it out leaves a broken sentence",
    "label": "rows stripped of it are harder than others of their label",
    "reference": "a cue-blind reference follows it too",
    "meaning": "it does explain a good part",
    "rare": "hardly any rows hold it",
}


def reason(found: Sequence[Evidence], kind: str, label: str | None) -> str:
    return " ".join(_sentence(one, kind, label) for one in found)


def lead(cue: CueSummary, *, is_pair: bool) -> str:
    name = cue_name(cue.text, cue.kind, cue.field if is_pair else None)
    opening = "The model leans on" if cue.grade == "shortcut" else "The model may lean on"
    onset = "" if cue.onset_step is None else f" from step {cue.onset_step:,} on"
    return f"{opening} {name}{onset}."


def gist(cue: CueSummary) -> str:
    """What the edit did, where that is the point. The cue's card has the rest."""
    codes = [one.code for one in cue.evidence]
    is_plain = codes[:1] == ["edit"] and "predicts_errors" not in codes
    return reason(cue.evidence[:1], cue.kind, cue.label) if is_plain else cue.reason


def _sentence(found: Evidence, kind: str, label: str | None) -> str:
    own, figures = kind_named(kind), dict(found.figures)
    if found.code == "edit":
        neutral = f" (neutral words: {figures['control']:.0%})"
        figures["neutral"] = neutral if own.has_control() else ""
    elif found.code == "moves":
        far = figures["reference"]
        figures["blind"] = f"moves {far:.0%}" if far > 0 else "does not move that way"
    elif found.code == "doubts":
        figures["doubts"] = " and ".join(_DOUBTS[code] for code in figures["doubts"])
    elif found.code == "link_weakens":
        figures = {
            name: f"{t['inside'] / t['class_rows']:.0%} of {label} rows and "
            f"{t['outside'] / t['other_rows']:.0%} of others"
            for name, t in figures.items()
        }
    names = {"label": label or "", "edit": own.edit_name, "cure": own.cure_name}
    return _SENTENCES[found.code].format(**names | figures)
