"""What to do about a finding, and about how many rows that takes."""

from collections.abc import Iterator, Mapping, Sequence

from cuetrace.core.errors import shorten
from cuetrace.core.types import Grade, Shape
from cuetrace.core.wording import and_list
from cuetrace.cues.finder import cue_name, kind_named
from cuetrace.report.wording.errors import corrected_by, errors_of
from cuetrace.results.errors import ErrorSummary
from cuetrace.results.evidence import Shifts, find
from cuetrace.results.summary import CueSummary, GroupSummary

_MOST_CUES = 3
_LEAST_ROWS = 30

_SIDES = {"chosen": "rejected", "rejected": "chosen", "high": "low", "low": "high"}
_FOR_JUDGES = (
    "Tell the judge in its prompt to disregard {cues}, or remove that from both answers before "
    "they are judged. Then audit again."
)
_BOTH_ORDERS = "Ask the judge in both orders, and count a pair as a tie where the two disagree."


def next_steps(
    cues: Sequence[CueSummary],
    groups: Sequence[GroupSummary],
    errors: Sequence[ErrorSummary],
    shape: Shape,
    shares: Mapping[str, float],
) -> list[str]:
    """`shares` has each label's share of the training rows."""
    flagged = [cue for cue in cues if cue.flagged]
    steps = [*(_for_classes(flagged, shares) if shape == "classes" else _for_ranks(flagged, shape))]
    overused = [cue for cue in flagged if cue.grade == "overused"]
    for_cues = [_for_overused(overused, shares)] if overused else []
    failing = [group for group in groups if group.failing]
    for_rest = [*_for_other_errors(failing, errors, {cue.text for cue in overused}, shape)]
    return for_cues + for_rest + steps if failing and overused else steps + for_cues + for_rest


def _for_other_errors(
    failing: Sequence[GroupSummary],
    errors: Sequence[ErrorSummary],
    overused: set[str],
    shape: Shape,
) -> Iterator[str]:
    """For the groups of which the overused cues, with a step of their own, explain half at most."""
    left, causes = list[tuple[GroupSummary, float]](), list[ErrorSummary]()
    for group in failing:
        own = errors_of(group, errors)
        wrong = group.rows * (1 - group.accuracy)
        if 2 * (cured := sum(x.cured for x in own if x.cue in overused)) <= wrong:
            left.append((group, wrong - cured))
            causes += [x for x in own if x.cue not in overused and x not in causes]
    if not left:
        return
    sets = and_list([*dict.fromkeys(f"“{group.dataset}”" for group, _ in left)])
    labels = and_list([*dict.fromkeys(f"“{group.label}”" for group, _ in left)])
    kind = f"{labels} training rows" if shape == "classes" else "training rows"
    size = _about(max(*(rows for _, rows in left), _LEAST_ROWS))
    aim = ""
    if names := [name for name, _ in corrected_by(causes).most_common()]:
        aim = f" That is also the remedy for the errors that we traced to {and_list(names)}."
    add, then = ("On top of those, add", "") if overused else ("Add", " Then retrain.")
    yield (
        f"{add} real {kind} like those that the model gets wrong in {sets}, starting with "
        f"{size}.{then}{aim}"
    )


def _for_classes(flagged: Sequence[CueSummary], shares: Mapping[str, float]) -> Iterator[str]:
    def graded(grade: Grade) -> list[CueSummary]:
        return [cue for cue in flagged if cue.grade == grade]

    if cues := graded("shortcut"):
        yield f"Remove {_names(cues)} {_evening_out(cues, shares)}"
    if cues := graded("suspect"):
        how = f"remove that {_evening_out(cues, shares)}"
        # A bias between terms often comes from pretraining, and is then not in the data to remove.
        if all(find(cue.evidence, Shifts) for cue in cues):
            how = (
                "add training rows in which the same terms appear under every label. Then retrain."
            )
        yield f"Decide whether the label should depend on {_names(cues)}. If not, {how}"


def _for_overused(overused: Sequence[CueSummary], shares: Mapping[str, float]) -> str:
    def rows(cue: CueSummary) -> str:
        others = [one for one in shares if one != cue.label]
        if len(others) == 1 and abs(sum(shares.values()) - 1) < 1e-6:
            return f"{_size(cue)} “{others[0]}” rows that have {_as_written(cue)}"
        return f"{_size(cue)} rows that have {_as_written(cue)} and are not “{cue.label}”"

    cues = overused[:_MOST_CUES]
    labels = and_list([*dict.fromkeys(f"“{cue.label}”" for cue in cues)])
    return (
        f"Add real rows to the training data, starting with {and_list([*map(rows, cues)])}. Word "
        "them like the rows that it gets wrong, but copy none of those. Retrain, audit again and "
        "run cuetrace compare on the two audits: these errors should fall, and the recall of "
        f"{labels} should hold."
    )


def _evening_out(cues: Sequence[CueSummary], shares: Mapping[str, float]) -> str:
    sizes = dict[str, str]()
    for cue in cues:
        share, count = shares.get(cue.label or ""), cue.counts.get("train")
        if share and count and (rows := count.rows_with_label / share - count.rows) >= 1:
            sizes[cue_name(cue.text, cue.kind)] = _about(rows)
    it = "it" if len(cues) == 1 else "each"
    how = f"from training rows if the meaning stays, or make {it} equally common under every label"
    if not sizes:
        return f"{how}. Then retrain."
    each = and_list([f"{size} rows for {name}" for name, size in sizes.items()][:_MOST_CUES])
    more = f"rows of other labels ({each})"
    if len(cues) == 1:
        more = f"{sizes.popitem()[1]} rows of other labels"
    return f"{how} by adding it to {more}. Then retrain."


def _for_ranks(flagged: Sequence[CueSummary], shape: Shape) -> Iterator[str]:
    for cue in flagged:
        if cue.side:
            yield _BOTH_ORDERS
        elif cue.label is None:
            yield f"If {cue.text} should not be enough, add data that needs both texts."
    for label in dict.fromkeys(cue.label for cue in flagged if cue.label and not cue.side):
        cues = [cue for cue in flagged if cue.label == label and not cue.side]
        if shape == "judge":
            yield _FOR_JUDGES.format(cues=_names(cues))
        else:
            rows = and_list([_against(cue, _SIDES[label], shape) for cue in cues[:_MOST_CUES]])
            yield f"Add training data, starting with {rows}. Then retrain, and audit the new model."


def _against(cue: CueSummary, side: str, shape: Shape) -> str:
    if shape == "score":
        return f"{_size(cue)} rows that have {_as_written(cue)} and deserve a {side} score"
    if cue.kind == "length":
        return f"{_size(cue)} pairs in which {_as_written(cue)} are {side}"
    return f"{_size(cue)} pairs in which only the {side} answer has {_as_written(cue)}"


def _size(cue: CueSummary) -> str:
    """As many rows against the cue as it takes to match the training rows that agree with it."""
    count = cue.counts.get("train")
    return _about(max(2 * count.rows_with_label - count.rows if count else 0, _LEAST_ROWS))


def _about(rows: float) -> str:
    return f"about {float(f'{rows:.2g}'):,.0f}"


def _names(cues: Sequence[CueSummary]) -> str:
    return and_list([*dict.fromkeys(cue_name(cue.text, cue.kind) for cue in cues)])


def _as_written(cue: CueSummary) -> str:
    """An overused family by its members, since no one can write rows that have "the last word"."""
    is_vague = cue.grade == "overused" and kind_named(cue.kind).is_family and "“" not in cue.text
    if is_vague and cue.members:
        return "words such as " + and_list([f"“{shorten(x.text, 30)}”" for x in cue.members[:3]])
    return cue_name(cue.text, cue.kind)


def how_to_accept(cue: CueSummary) -> str:
    return (
        f"If your task really should depend on {cue_name(cue.text, cue.kind)}, audit again with "
        f"--accept and a text file that has this line: {cue.text}"
    )


def what_fix_does(repaired: Sequence[CueSummary], makes_model: bool) -> str:
    then = ", makes a new model and checks it" if makes_model else ", for you to retrain on"
    told = f"For {_names(repaired)}, you can run this instead. It repairs a copy of the data{then}."
    return told + _stopgap(repaired)


def _stopgap(cues: Sequence[CueSummary]) -> str:
    is_overused = any(cue.grade == "overused" for cue in cues)
    return " It is a stopgap until you have real rows." if is_overused else ""


def what_is_left(left: Sequence[CueSummary]) -> str:
    return (
        f"The command above repairs only what we graded a shortcut. This one does the same, and "
        f"repairs {_names(left)} too.{_stopgap(left)} Leave out any cue that your task should "
        "depend on."
    )
