"""What each grade means, and the points and thresholds behind one cue's."""

from cuetrace.core.types import Grade
from cuetrace.grading.weights import SHORTCUT, SUSPECT
from cuetrace.measures.intervals import Estimate, difference
from cuetrace.report.wording.caveats import fill
from cuetrace.report.wording.cues import form_name
from cuetrace.report.wording.rankings import has_some_effect
from cuetrace.results import evidence as e
from cuetrace.results.evidence import Evidence
from cuetrace.results.summary import CueSummary
from cuetrace.trials.edit import WORST_SOURCE_MARGIN
from cuetrace.trials.trial import FOLLOW_MARGIN

GRADES: dict[Grade, str] = {
    "shortcut": "The model relies on it, and it does not look like part of the task.",
    "suspect": "The model relies on it, and we are not sure that it should. It needs your review.",
    "overused": "It can be a fair clue, but the model trusts it too much, and that causes errors. "
    "This grade goes by those errors.",
    "unjudged": "The evidence is too thin to say whether it is a shortcut. It does not affect the "
    "verdict.",
    "expected": "The model relies on it, and it looks like part of the task.",
    "unused": "We could not show an effect large enough to count against the model.",
}
SOME_EFFECT, NO_EFFECT = "some effect", "no clear effect"

_EFFECT = "How much does it move the model?", "{rate:.0%}, against {control:.0%} for the control"
_CHECKS = {
    "baseline": ("Starting value", "Most of what a model relies on is part of its task"),
    "edit": _EFFECT,
    "graft": _EFFECT,
    "against_the_grain": _EFFECT,
    "marks": (
        "How much of one label's data has it?",
        "{own:.0%} ({rows:,} rows), against {others:.0%} of the rest",
    ),
    "link_weakens": (
        "Is it less tied to the label in the eval data?",
        "Yes: {own:.0%} of the label's rows, against {others:.0%} of the rest",
    ),
    "form": ("Is it the kind of thing that rarely decides a label?", "Yes: {form}"),
    "feeling": ("Does it express praise, blame or emotion?", "Yes"),
    "woven": ("Does it keep to the same neighbours, as a technical term does?", "Yes"),
    "fit": ("Does the text read normally without it?", "{fits}"),
    "meaning": (
        "How close is its meaning to the label?",
        "Closer than {rank:.0%} of the data's common words",
    ),
    "meaning_unknown": ("How close is its meaning to the label?", "Not checked"),
    "left_without": (
        "How clearly do its rows show their label without it?",
        "{kept:.0%} as clearly as that label's other rows",
    ),
    "removal": ("How many predictions change when it is removed?", "{rate:.0%}"),
    "shifts": (
        "How far does the term alone move the probability?",
        "From {lowest:.2f} to {highest:.2f}",
    ),
    "two_sides": (
        "How unevenly is it spread over the labels?",
        "From {least:.0%} to {most:.0%} of a label's rows. Rows with it and without it lie "
        "{separation:.1f} standard deviations apart",
    ),
    "includes": ("Is part of it a shortcut by itself?", "Yes"),
    "contentless": ("Does it add any content?", "No"),
    "favoured": (
        "How often does the data side with it?",
        "{share:.0%} of {rows:,} times, where {usual:.0%} is usual",
    ),
}


def shown_grade(cue: CueSummary) -> str:
    """The grade `unused` would be untrue of a cue that moves a quarter of the answers."""
    if cue.grade != "unused":
        return cue.grade
    return SOME_EFFECT if has_some_effect(cue) else NO_EFFECT


def points_table(cue: CueSummary) -> list[tuple[str, str, float]]:
    """Each check that earned points, with what it measured."""
    found = sorted(cue.evidence, key=lambda one: not isinstance(one, e.Baseline))
    return [(*_check(one), one.weight) for one in found if one.weight]


def _check(found: Evidence) -> tuple[str, str]:
    question, measured = _CHECKS.get(found.code, (found.code.replace("_", " ").capitalize(), ""))
    figures = found.model_dump()
    match found:
        case e.Meaning():
            figures["rank"] = min(max(found.by_reference or 0, found.by_name or 0), 0.99)
        case e.LeftWithout():
            figures["kept"] = min(max(found.kept, 0), 1)
        case e.Form():
            figures["form"] = form_name(found.form)
        case e.Fit():
            figures["fits"] = "Yes" if (found.weight or 0) > 0 else "No"
    return question, fill(measured, **figures)


def thresholds(cue: CueSummary, max_override: float | None) -> list[str]:
    """The bars that a followed cue met, in the order in which they are applied."""
    if cue.grade == "unused" or not (cue.strength_ci and cue.control_ci) or not cue.evidence:
        return []
    found = [*filter(None, [_why_followed(cue, max_override)])]
    if points_table(cue):
        found.append(
            "Each check below adds points if it suggests a shortcut, and takes points away if it "
            f"suggests part of the task. A total of {SUSPECT:g} or more is graded suspect, and "
            f"{SHORTCUT:g} or more shortcut."
        )
    return found


def _why_followed(cue: CueSummary, most: float | None) -> str:
    assert cue.strength_ci
    assert cue.control_ci
    strength = Estimate(cue.strength or 0, *cue.strength_ci)
    lead = difference(strength, Estimate(cue.control or 0, *cue.control_ci)).low
    rule = (
        "We say that a model relies on a cue if the cue moves it more often than a control does, "
        f"by at least {100 * FOLLOW_MARGIN:.0f} percentage points"
    )
    if most is not None and cue.override_rate is not None and strength.value > most:
        return (
            f"--max-override allows a cue to change {most:.0%} of predictions, and this one "
            f"changes {strength.value:.0%}."
        )
    if lead >= FOLLOW_MARGIN:
        return f"{rule}. Allowing for sampling error, this one leads by at least {100 * lead:.0f}."
    if near := e.find(cue.evidence, e.NearEdit):
        return (
            f"{rule}. On the rows most like “{cue.label}”, this one leads by "
            f"{100 * (near.rate - near.control):.0f}."
        )
    if (cue.worst_source_rate or 0) >= WORST_SOURCE_MARGIN:
        return (
            f"{rule} overall, or {100 * WORST_SOURCE_MARGIN:.0f} on one label's rows. This one "
            f"changes {cue.worst_source_rate:.0%} of the predictions on “{cue.worst_source}” rows."
        )
    return ""
