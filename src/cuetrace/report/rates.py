"""Each label's recall and false-positive rate, as tables and sentences."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from cuetrace.report.phrasing import percent, span
from cuetrace.results.comparison import ComparedRate
from cuetrace.results.rates import RATE_NAMES
from cuetrace.results.summary import LabelRates

RATES_HEADER = ("dataset", "label", "rows", *RATE_NAMES.values())

_MOST_LABELS = 4
_MOST_RATES = 6
_LARGE_FALL = 0.05


def worst_labels(rates: Sequence[LabelRates]) -> list[LabelRates]:
    """Of a dataset with many labels, the lowest recalls and the highest false-positive rates."""
    shown = []
    for _, group in groupby(rates, lambda one: one.dataset):
        labels = list(group)
        if len(labels) > _MOST_LABELS:
            present = [x for x in labels if x.recall is not None]
            missed = sorted(present, key=lambda x: x.recall or 0)[: _MOST_LABELS // 2]
            rest = sorted((x for x in labels if x not in missed), key=lambda x: -(x.fpr or 0))
            labels = [*missed, *rest][:_MOST_LABELS]
        shown += labels
    return shown


def rates_row(one: LabelRates) -> list[str]:
    figures = (one.recall, one.recall_ci), (one.fpr, one.fpr_ci)
    cells = (f"{percent(value, 1)} {span(interval, 1)}".strip() for value, interval in figures)
    return [one.dataset, one.label, f"{one.rows:,}", *cells]


def worst_changes(rates: Sequence[ComparedRate]) -> list[ComparedRate]:
    """Of a dataset with many rates, those that fail and those that lost most for their margin."""

    def severity(one: ComparedRate) -> tuple[bool, float]:
        return one.worse, (one.loss or 0) - (one.margin or 0)

    shown = []
    for _, group in groupby(rates, lambda one: one.dataset):
        every = list(group)
        worst = sorted(every, key=severity, reverse=True)[:_MOST_RATES]
        shown += every if len(every) <= _MOST_RATES else worst
    return shown


def worse_rates(rates: Sequence[ComparedRate], eval_name: str = "eval") -> Iterator[str]:
    return (_fall(x, eval_name) for x in rates if x.worse and not _is_told_by_mirror(x))


def allowed_falls(rates: Sequence[ComparedRate], eval_name: str) -> Iterator[str]:
    """Those that pass, though they are large and reliable. The largest come first."""
    for one in sorted(rates, key=lambda one: -(one.loss or 0))[:_MOST_LABELS]:
        low, high = one.scores[-1].difference_ci or (0, 0)
        is_large = (one.loss or 0) > _LARGE_FALL and low * high > 0
        if is_large and not (one.worse or _is_told_by_mirror(one)):
            yield _allowed_fall(one, eval_name, "With so many rates checked, that")


def largest_fall(rates: Sequence[ComparedRate], eval_name: str) -> str:
    """For a check that has passed, beside a table in which a reader can see some rate fall."""
    fallen = [one for one in rates if (one.loss or 0) > 0 and not _is_told_by_mirror(one)]
    if not fallen:
        return "No label's recall or false-positive rate is worse."
    worst = max(fallen, key=lambda one: one.loss or 0)
    return f"{_allowed_fall(worst, eval_name, 'That')} No other label loses more."


def _allowed_fall(one: ComparedRate, eval_name: str, doubted: str) -> str:
    is_within = (one.loss or 0) <= (one.margin or 0)
    return _fall(one, eval_name) + ("" if is_within else f" {doubted} could be chance.")


def _is_told_by_mirror(one: ComparedRate) -> bool:
    """Of two labels, one's recall falls as the other's false-positive rate rises."""
    return bool(one.mirror) and one.rate == "recall"


def _fall(one: ComparedRate, eval_name: str) -> str:
    before, after = (percent(one.scores[end].value, 1) for end in (0, -1))
    verb = "rises" if one.rate == "fpr" else "falls"
    mirrored = ""
    if one.mirror:
        old, new = (percent(1 - (one.scores[end].value or 0), 1) for end in (0, -1))
        mirrored = f" Put another way, the recall of “{one.mirror}” falls from {old} to {new}."
    return (
        f"On {eval_name if one.dataset == 'eval' else one.dataset}, the {RATE_NAMES[one.rate]} "
        f"of “{one.label}” {verb} from {before} to {after}, where a change of up to "
        f"{100 * (one.margin or 0):.1f} points is allowed.{mirrored}"
    )
