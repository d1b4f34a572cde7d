"""Words and numbers that the terminal and the page say alike."""

from cuetrace.core.cue import Verdict
from cuetrace.core.summary import CueSummary, Interval, Summary
from cuetrace.cues.kind import cue_name

HEADLINES: dict[Verdict | None, str] = {
    "shortcut": "Shortcut found",
    "suspect": "Possible shortcut",
    "none_found": "No shortcut found",
    None: "No verdict",
}
MISSING = "\N{EN DASH}"


def percent(value: float | None, digits: int = 0) -> str:
    return MISSING if value is None else f"{value:.{digits}%}"


def decimal(value: float | None, digits: int = 2) -> str:
    return MISSING if value is None else f"{value:.{digits}f}"


def span(interval: Interval | None, *, as_percent: bool = True) -> str:
    if interval is None:
        return ""
    low, high = (f"{100 * end:.0f}" if as_percent else f"{end:.2f}" for end in interval)
    return f"({low} to {high})"


def name_of(cue: CueSummary, summary: Summary) -> str:
    return cue_name(cue.text, cue.kind, cue.field if len(summary.data["eval"].text) == 2 else None)


def worth_showing(summary: Summary) -> list[CueSummary]:
    return [cue for cue in summary.cues if cue.named or cue.grade != "unused"]


def stabilization_sentences(summary: Summary) -> list[str]:
    found = summary.stabilization
    if found.threshold is None:
        return []
    peak = f"the peak is {percent(found.peak_accuracy, 1)}, at step {found.peak_step:,}"
    if found.rsp_step is None and not found.enough_checkpoints:
        return [f"There are too few checkpoints to tell whether its reasons settle; {peak}."]
    if found.rsp_step is None:
        rsp = f"No checkpoint meets the rule for the RSP; {peak}."
    else:
        accuracy = percent(found.accuracy_at_rsp, 1)
        rsp = f"The RSP is step {found.rsp_step:,}, with accuracy {accuracy}; {peak}."
    if not found.enough_checkpoints:
        return [rsp, "There are too few checkpoints to tell whether drift settles."]
    if found.settled_step is None:
        return [rsp, "Drift never settles under half of its first value."]
    because = {
        "schedule": ", when the learning rate had halved, so the schedule could explain it",
        "model": ", before the learning rate had halved",
        None: "",
    }
    return [rsp, f"Drift settles from step {found.settled_step:,}{because[found.cause]}."]


def keep_sentence(summary: Summary) -> str | None:
    kept, last = summary.recommended, summary.checkpoints[-1].name
    if len(summary.checkpoints) == 1:
        return None
    caveat = "" if kept.name == last else f" The verdict is on {last}."
    return f"Checkpoint to keep: {kept.name}. {kept.reason}{caveat}"
