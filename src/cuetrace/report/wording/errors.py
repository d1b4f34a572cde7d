"""The model's wrong answers, by their causes."""

from collections.abc import Sequence

from cuetrace.core.errors import shorten
from cuetrace.core.wording import and_list, counted
from cuetrace.cues.finder import cue_name
from cuetrace.results.errors import ErrorSummary

CAUSES_KEY = (
    "A cause's rows come right once it is taken out. The control is how many come right when as "
    "much other text is taken out instead."
)

_MOST_DATASETS = 3
_MOST_CAUSES = 3
_MOST_LINES = 8
_EXAMPLE_LENGTH = 90


def cause_name(entry: ErrorSummary) -> str:
    return cue_name(entry.cue, entry.kind) if entry.cue and entry.kind else "none found"


def tell_errors(errors: Sequence[ErrorSummary]) -> str:
    """The best explained dataset first."""
    datasets = list(dict.fromkeys(one.dataset for one in errors))[:_MOST_DATASETS]
    return " ".join(_tell_dataset([x for x in errors if x.dataset == name]) for name in datasets)


def _tell_dataset(entries: Sequence[ErrorSummary]) -> str:
    wrong = sum({(one.label, one.predicted): one.rows for one in entries}.values())
    where = "the eval data" if entries[0].dataset == "eval" else entries[0].dataset
    if not (causes := [one for one in entries if one.cue]):
        return f"No cause was found for the {counted(wrong, 'wrong answer')} on {where}."
    top, cured = causes[0], sum(one.cured for one in causes)
    parts = [
        f"On {where}, {counted(top.rows, f'{top.label} row')} got {top.predicted}, and "
        f"{top.cured:,} of them come right without {cause_name(top)} (without as much other "
        f"text: {top.control:.0f})."
    ]
    if top.examples:
        text = min((" / ".join(row.texts) for row in top.examples), key=len)
        if len(text) <= _EXAMPLE_LENGTH:
            parts.append(f"One is “{shorten(text, _EXAMPLE_LENGTH)}”.")
    if names := list(dict.fromkeys(map(cause_name, causes[1:]))):
        more = counted(cured - top.cured, "more wrong answer")
        parts.append(f"The cause of {more} is {and_list(names, _MOST_CAUSES)}.")
    if cured < wrong:
        parts.append(f"No cause was found for {wrong - cured:,} of the {wrong:,} there.")
    return " ".join(parts)


def causes_table(errors: Sequence[ErrorSummary]) -> tuple[list[str], list[list[str]]]:
    """The kinds of mistake that have a cause, each with its rest. It has no rows if none has."""
    causes = [one for one in errors if one.cue][:_MOST_LINES]
    kinds = dict.fromkeys((one.dataset, one.label, one.predicted) for one in causes)
    rows = [
        [*kind, cause_name(one), *_counts(one)]
        for kind in kinds
        for one in (*causes, *(rest for rest in errors if not rest.cue))
        if (one.dataset, one.label, one.predicted) == kind
    ]
    return ["data", "label", "answer", "cause", "wrong rows", "control"], rows


def _counts(entry: ErrorSummary) -> list[str]:
    if entry.cue is None:
        return [f"{entry.held:,} of {entry.rows:,}", ""]
    return [f"{entry.cured:,} of {entry.rows:,}", f"{entry.control:.0f}"]
