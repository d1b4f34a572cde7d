"""Whether a fix worked, in plain words."""

from pathlib import Path

from cuetrace.core.wording import and_list
from cuetrace.cues.kind import cue_name
from cuetrace.results.fix import FixSummary, Outcome

HEADLINES: dict[Outcome, str] = {
    "fixed": "The fix worked",
    "failed": "The fix failed",
    "too_costly": "The fix cost too much",
    "not_trained": "The data is repaired; train on it next",
}

_UNTRAINABLE = {
    "not_transformers": "cuetrace trains only transformers models",
    "multi_label": "cuetrace does not train multi-label heads",
    "unlabelled": "the audit has no labelled eval rows to judge a new model by",
    "preprocess": "its texts went through a clean-up function that only your code has",
    "adapter": "cuetrace does not train adapters",
    "no_weights": "neither its weights nor its base are on disk, which --base would mend",
}


def why_not_trained(why: str, file: Path, has_weights: bool, has_commands: bool) -> list[str]:
    weights = ", with the weights beside it," * has_weights
    then = (
        "Once the new model stands in the old one's place, run:"
        if has_commands
        else (
            "Then audit the new model with that file as its training data, and compare the two "
            "audits."
        )
    )
    return [
        f"No model was trained, since {_UNTRAINABLE[why]}.",
        f"Train on {file.resolve()}{weights} with your own code. {then}",
    ]


def outcome_reasons(summary: FixSummary) -> list[str]:
    assert summary.ordinary and summary.usual and summary.verdicts
    reasons = []
    for cue in summary.cues:
        name, (before, after) = cue_name(cue.text, cue.kind), cue.reliance
        told = (
            f"The new model {'still follows' if cue.still_followed else 'no longer follows'} {name}"
        )
        if before.value is not None and after.value is not None:
            told += f": {after.value:.0%} of answers go its way, against {before.value:.0%} before"
        reasons.append(f"{told}.")
    before, after = summary.ordinary
    if before.value is not None and after.value is not None:
        reasons.append(
            f"Accuracy on rows without the cue goes from {before.value:.1%} to {after.value:.1%}."
        )
    if new := [f"{cue_name(cue.text, cue.kind)} ({cue.grade})" for cue in summary.new_cues]:
        reasons.append(f"It now leans on {and_list(new)}.")
    if summary.verdicts[1] is None:
        reasons.append("Its audit has no verdict, so it may not have learned the task.")
    if summary.outcome == "fixed":
        return reasons
    if summary.guessed:
        return [
            *reasons,
            "Do not ship it. These were guessed, and may be the cause: "
            f"{and_list(summary.guessed, 9)}.",
        ]
    return [
        *reasons,
        "Do not ship it. Mend the source of the data, or add rows in which the cue points the "
        "wrong way.",
    ]
