"""What a reader needs in order to act on an audit that flagged no cue."""

from collections.abc import Iterator

from cuetrace.core.errors import listed
from cuetrace.core.masking import MASK
from cuetrace.core.wording import and_list, counted
from cuetrace.cues.finder import kind_named
from cuetrace.finders.terms import built_in_list
from cuetrace.report.commands import quoted
from cuetrace.report.phrasing import name_of
from cuetrace.report.wording import rankings
from cuetrace.report.wording.caveats import NEVER_SEARCHED, NEVER_SEARCHED_IN_SCORES
from cuetrace.report.wording.cues import sentence, some_members
from cuetrace.report.wording.verdict import harder_sets
from cuetrace.results import evidence as e
from cuetrace.results.summary import CueSummary, Summary

_MOST_OPEN = 3


def accuracy(summary: Summary) -> str:
    """Beside what a model that learned nothing would score."""
    last = summary.checkpoints[-1]
    if "eval" not in last.accuracy:
        return ""
    if summary.is_ranking:
        return rankings.how_well(summary)
    rows, right = summary.data["eval"].used, last.accuracy["eval"]
    if summary.task == "multi_label":
        found = (
            f"The model gets every label right on {right:.0%} of the {rows:,} eval rows. Label by "
            f"label, its balanced accuracy averages {last.balanced_accuracy['eval']:.0%}, where "
            "guessing gets 50%."
        )
    else:
        found = f"The model gets {right:.0%} of the {rows:,} eval rows right."
        if sizes := [one.rows for one in last.labels]:
            baseline = max(sizes) / sum(sizes)
            found += f" Always predicting the commonest label would get {baseline:.0%}."
    if len(last.labels) > 1:
        worst = min(last.labels, key=lambda one: one.accuracy)
        if f"{worst.accuracy:.0%}" != f"{max(x.accuracy for x in last.labels):.0%}":
            found += (
                f" The model is weakest on “{worst.label}”, with "
                f"{round(worst.accuracy * worst.rows):,} of {worst.rows:,} rows right."
            )
    return found


def open_cues(summary: Summary) -> list[CueSummary]:
    found = [cue for cue in summary.cues if cue.grade == "unjudged" and not cue.accepted]
    return sorted(found, key=lambda cue: -(cue.strength or 0))


def still_open(summary: Summary) -> Iterator[str]:
    cues = open_cues(summary)
    for cue in cues[:_MOST_OPEN]:
        name = name_of(cue, summary)
        if cue.strength is None:
            yield f"We could not test {name}, since too few eval rows were suitable."
        elif summary.is_ranking:
            effect = sentence(cue.evidence[0], cue.kind, cue.label)
            yield f"We could not tell whether it is fair to rely on {name}. {effect}"
        elif e.find(cue.evidence, e.Shifts) and not cue.strength > 0.5:
            yield (
                f"Swapping {name} for one another moves the predicted probability, though it "
                f"seldom changes the predicted label. {some_members(cue)}".rstrip()
            )
        else:
            yield (
                f"With {name}, {cue.strength:.0%} of other labels' rows are predicted "
                f"“{cue.label}”. We could not tell whether that is part of the task."
            )
    if len(cues) > _MOST_OPEN:
        yield f"The report has {counted(len(cues) - _MOST_OPEN, 'more such cue')}."
    if "cues" not in (summary.option("only") or ["cues"]):
        yield "We did not search for cues, and tested only those that you named."
        return
    if summary.untested_labels and not summary.coverage:
        yield f"A cue could have gone unseen for {listed(summary.untested_labels, 5)}."
    yield NEVER_SEARCHED_IN_SCORES if summary.is_ranking else NEVER_SEARCHED


def _to_settle(cue: CueSummary, summary: Summary) -> str:
    name = name_of(cue, summary)
    if cue.strength is None:
        return f"To test {name}, audit again with more eval rows, some with it and some without."
    how = "add training rows in which it goes with the other labels, and retrain"
    if e.find(cue.evidence, e.Shifts) and (key := built_in_list(cue.text)):
        how = f"audit again with --terms={key}, which is a stricter test"
    elif kind_named(cue.kind).is_quoted and not MASK.search(cue.text):
        how = f"audit again with --forbid={quoted(cue.text)}, so that any reliance on it counts"
    return (
        f"Before you ship, decide whether the model should rely on {name}. If not, {how}. If so, "
        "list the cue in a text file and pass that with --accept."
    )


def next_steps(summary: Summary) -> list[str]:
    last = summary.checkpoints[-1]
    steps = [_to_settle(cue, summary) for cue in open_cues(summary)[:_MOST_OPEN]]
    if harder := harder_sets(last):
        steps.append(
            f"Before you ship, read the wrong predictions on {and_list(harder)}, where accuracy is "
            "clearly lower. If such rows matter to you, add more like them to the training data."
        )
    if not steps:
        steps.append(
            "We found no reason to hold the model back, but this rules out only strong, common "
            "shortcuts. Ship it if that is enough assurance and it is accurate enough for your use"
            f"{', once you have read the warnings' if summary.warnings else ''}."
        )
    if not set(last.accuracy) - {"eval"}:
        rows = "pair poor content with a polished tone, and good content with a plain one"
        if not summary.is_ranking:
            rows = "are written unusually for their label, such as with slang or a negation"
        steps.append(
            "For more assurance, write a challenge set: a file with the same columns as your eval "
            f"data, whose rows {rows}. Start with 30 rows for each case that matters to you, and "
            "audit again with --challenge and that file."
        )
    return steps
