"""The model's wrong answers, by their causes."""

from collections import Counter
from collections.abc import Sequence

from cuetrace.core.wording import and_list, counted
from cuetrace.cues.finder import cue_name
from cuetrace.results.errors import ErrorSummary
from cuetrace.results.summary import GroupSummary

CAUSES_KEY = (
    "“wrong rows” counts those that become correct once the cause is removed from the text. "
    "“control” counts those that become correct when as much other text is removed instead."
)

_MOST_DATASETS = 3
_MOST_LABELS = 3
_MOST_CAUSES = 5
_MOST_LINES = 8


def cause_name(entry: ErrorSummary) -> str:
    return cue_name(entry.cue, entry.kind) if entry.cue and entry.kind else "unexplained"


def wrong_by_label(entries: Sequence[ErrorSummary]) -> Counter[str]:
    """Of one dataset. Every entry of a kind of mistake has the count of that whole kind."""
    wrong = Counter[str]()
    for (label, _), rows in {(x.label, x.predicted): x.rows for x in entries}.items():
        wrong[label] += rows
    return wrong


def corrected_by(entries: Sequence[ErrorSummary]) -> Counter[str]:
    """By the name of each cause, the wrong rows that come right without it."""
    cured = Counter[str]()
    for one in (x for x in entries if x.cue):
        cured[cause_name(one)] += one.cured
    return cured


def errors_of(group: GroupSummary, errors: Sequence[ErrorSummary]) -> list[ErrorSummary]:
    """Causes are found for a dataset's label as a whole, and not for each group within it."""
    return [x for x in errors if (x.dataset, x.label) == (group.dataset, group.label)]


def group_causes(group: GroupSummary, errors: Sequence[ErrorSummary]) -> str:
    cured = corrected_by(errors_of(group, errors))
    if group.cue or not cured:
        return group.cue or "none found"
    return f"in part, {and_list([name for name, _ in cured.most_common()], _MOST_CAUSES)}"


def tell_errors(errors: Sequence[ErrorSummary]) -> list[str]:
    """A line for each dataset, the best explained first."""
    datasets = list(dict.fromkeys(one.dataset for one in errors))[:_MOST_DATASETS]
    return [_tell_dataset([x for x in errors if x.dataset == name]) for name in datasets]


def _tell_dataset(entries: Sequence[ErrorSummary]) -> str:
    wrong, cured = wrong_by_label(entries), corrected_by(entries)
    where = "the eval data" if entries[0].dataset == "eval" else entries[0].dataset
    opening = f"On {where} the model gets {counted(wrong.total(), 'row')} wrong"
    if 1 < len(wrong) <= _MOST_LABELS:
        opening += f" ({and_list([f'{n:,} labelled “{x}”' for x, n in wrong.most_common()])})"
    if not cured:
        return f"{opening}, and we found no cause that they share."
    removed, each = next(iter(cured)), ""
    if len(cured) > 1:
        counts = [f"{name} ({count:,})" for name, count in cured.most_common()]
        removed, each = "a cue", f": {and_list(counts, _MOST_CAUSES)}"
    rest = wrong.total() - cured.total()
    told = f"{opening}. Removing {removed} from the text corrects {cured.total():,} of them{each}."
    return told + (f" We found no cause for the other {rest:,}." if rest else "")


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
    return ["data", "true label", "predicted", "cause", "wrong rows", "control"], rows


def _counts(entry: ErrorSummary) -> list[str]:
    if entry.cue is None:
        return [f"{entry.held:,} of {entry.rows:,}", ""]
    return [f"{entry.cured:,} of {entry.rows:,}", f"{entry.control:.0f}"]
