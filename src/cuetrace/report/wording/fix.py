"""Whether a fix worked, in plain words."""

from collections.abc import Iterator
from pathlib import Path

from cuetrace.core.wording import and_list
from cuetrace.cues.finder import cue_name
from cuetrace.report.rates import worse_rates
from cuetrace.results.fix import FixedCue, FixSummary, Outcome

_HEADLINES: dict[Outcome, str] = {
    "fixed": "The fix worked",
    "failed": "The fix failed",
    "too_costly": "The fix cost too much",
    "unchecked": "The fix could not be checked",
    "not_trained": "The data is repaired; train on it next",
}

_UNTRAINABLE = {
    "ranking": "cuetrace trains only classifiers",
    "not_transformers": "cuetrace trains only transformers models",
    "unlabelled": "the audit has no labelled eval rows to judge a new model by",
    "preprocess": "its texts went through a clean-up function that only your code has",
    "adapter": "cuetrace does not train adapters",
    "no_weights": "neither its weights nor its base are on disk, which --base would mend",
}


def headline(summary: FixSummary) -> str:
    if summary.collapsed_to is not None:
        return "The new model collapsed"
    return _HEADLINES[summary.outcome]


def why_not_trained(why: str, file: Path, has_weights: bool, has_commands: bool) -> list[str]:
    weights = ", with the weights beside it," if has_weights else ""
    then = "Then audit the new model with that file as its training data, and compare the audits."
    if has_commands:
        then = "Once the new model stands in the old one's place, run:"
    return [
        f"No model was trained, since {_UNTRAINABLE[why]}.",
        f"Train on {file.resolve()}{weights} with your own code. {then}",
    ]


def outcome_reasons(summary: FixSummary) -> list[str]:
    if summary.collapsed_to is not None:
        return [
            f"It answers {summary.collapsed_to} on almost every eval row, so it has not learned "
            "the task. Do not ship it.",
            "The usual causes are a learning rate that does not suit the model, and too few "
            f"steps.{_guesses(summary)} To try again:",
        ]
    reasons = [*map(_reliance, summary.cues), _cost(summary), *_other_faults(summary)]
    if summary.outcome == "unchecked":
        reasons.append("Do not ship it until it has been checked.")
    elif summary.outcome != "fixed":
        remedy = " Mend the source of the data, or add rows in which the cue points the wrong way."
        reasons.append(f"Do not ship it.{_guesses(summary) or remedy}")
    return reasons


def _reliance(cue: FixedCue) -> str:
    name, (before, after) = cue_name(cue.text, cue.kind), cue.reliance
    if after.value is None and not cue.still_followed:
        return f"Too few eval rows could be used to test whether the new model follows {name}."
    text = f"The new model {'still' if cue.still_followed else 'no longer'} follows {name}"
    if before.value is None or after.value is None:
        return f"{text}."
    return f"{text}: {after.value:.0%} of answers go its way, against {before.value:.0%} before."


def _cost(summary: FixSummary) -> str:
    assert summary.ordinary
    before, after = summary.ordinary
    if before.value is None:
        return (
            "What the fix cost is unknown. The first model has moved or was in memory, and its "
            "stored answers cannot serve, since almost every eval row of one label has the cue. "
            "Audit that model again from its folder, or with eval rows that lack the cue."
        )
    return (
        f"Accuracy on {summary.ordinary_rows:,} eval rows without the cue goes from "
        f"{before.value:.1%} to {after.value:.1%}."
    )


def _other_faults(summary: FixSummary) -> Iterator[str]:
    assert summary.verdicts
    if new := [f"{cue_name(cue.text, cue.kind)} ({cue.grade})" for cue in summary.new_cues]:
        yield f"It now leans on {and_list(new)}."
    elif summary.verdicts[1] == "shortcut" and not any(c.still_followed for c in summary.cues):
        yield "Its audit still finds a shortcut."
    if summary.verdicts[1] is None:
        yield "Its audit has no verdict, and says why."
    if summary.new_failures:
        yield f"It is now worse than chance on {and_list(summary.new_failures)}."
    yield from worse_rates(summary.rates, "eval rows without the cue")
    for name, (before, after) in summary.challenges.items():
        if name in summary.worse_challenges:
            yield f"Accuracy on {name} falls from {before.value:.1%} to {after.value:.1%}."
        elif after.difference is None:
            yield f"Only one of the two models was scored on {name}."


def _guesses(summary: FixSummary) -> str:
    if not summary.guessed:
        return ""
    return f" These were guessed, and may be the cause: {and_list(summary.guessed, 9)}."
