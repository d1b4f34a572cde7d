"""The opening of every view: what the model relies on, what that costs, why, and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from cuetrace.core.wording import and_list, counted
from cuetrace.report.commands import next_commands, to_repair
from cuetrace.report.phrasing import name_of
from cuetrace.report.wording import passing
from cuetrace.report.wording.coverage import searched
from cuetrace.report.wording.cues import (
    comes_from,
    cost,
    inflation,
    lead,
    names_for,
    sentence,
    signs,
    some_members,
)
from cuetrace.report.wording.errors import tell_errors
from cuetrace.report.wording.rankings import weaker_biases
from cuetrace.report.wording.steps import how_to_accept, what_fix_does, what_is_left
from cuetrace.report.wording.verdict import MOST_CUES_TOLD
from cuetrace.results import evidence as e
from cuetrace.results.summary import CueSummary, Summary

DEFINITION = (
    "A cue is a feature of the text that may sway a model. A shortcut is a cue that the model "
    "relies on and should not."
)

_MOST_SIGNS = 3
_NOT_WEIGHED = (e.Forbidden, e.PredictsErrors, e.Cured, e.Misleads)


@dataclass(frozen=True)
class Answer:
    title: str
    text: str = ""
    lead: str = ""
    """A first sentence, to be shown in bold."""
    points: list[str] = field(default_factory=list)
    """A list, after the text."""
    example_of: CueSummary | None = None
    commands: list[str] = field(default_factory=list)
    note: str = ""
    """A last remark, after the commands."""


def answers(summary: Summary, folder: Path | None) -> list[Answer]:
    flagged = [cue for cue in summary.cues if cue.flagged and summary.verdict]
    errors = []
    # Eval errors with no cause are the usual case, and a line on them would say nothing.
    if summary.has_one_label or any(one.cue or one.dataset != "eval" for one in summary.errors):
        errors = [_listing("Wrong predictions", tell_errors(summary.errors))]
    covered = [Answer("Also tested", weaker_biases(summary))]
    if summary.coverage and summary.verdict:
        covered.append(Answer("What was covered", searched(summary)))
    if flagged:
        first, *more = _what_to_do(summary, folder)
        steps = [replace(first, note=how_to_accept(flagged[0])), *more]
        found = [*_findings(flagged, summary, errors), *steps, *covered]
    elif summary.verdict == "none_found":
        found = [
            *_without_a_cue(summary),
            *covered,
            _listing("Not ruled out", [*passing.still_open(summary)]),
            *errors,
            _listing("What to do", passing.next_steps(summary)),
        ]
    else:
        steps = [_listing("What to do", summary.next_steps)]
        found = [*_without_a_cue(summary), *errors, *steps, *covered]
    return [one for one in found if one.text or one.lead or one.points or one.commands]


def _listing(title: str, points: list[str], commands: list[str] | None = None) -> Answer:
    if len(points := [one for one in points if one]) == 1:
        return Answer(title, points[0], commands=commands or [])
    return Answer(title, points=points, commands=commands or [])


def _findings(flagged: list[CueSummary], summary: Summary, errors: list[Answer]) -> list[Answer]:
    """A failed challenge set comes first, with its errors, since it is real rows that go wrong."""
    cue, is_pair, names = flagged[0], summary.names_fields, names_for(flagged[0], summary)
    rest = summary.reasons[min(len(flagged), MOST_CUES_TOLD + 1) :]
    failed = len({group.dataset for group in summary.final_groups if group.failing})
    found = [
        Answer("In short", _problems(cue, summary)),
        Answer("Challenge set", lead=" ".join(rest[:failed])),
        *(errors if failed else ()),
        Answer("What was found", _what(cue, names), lead(cue, is_pair=is_pair), example_of=cue),
    ]
    if cue.grade != "overused":  # its cost, and the case against it, are its wrong answers
        why = "Why it is a shortcut" if cue.grade == "shortcut" else "Why it may be one"
        found += [
            Answer("Effect on accuracy", _cost(cue, summary)),
            _listing(why, _why(cue, names)),
        ]
    others = [_briefly(one, summary) for one in flagged[1:MOST_CUES_TOLD]]
    if len(flagged) > MOST_CUES_TOLD:
        others.append(f"The report has {counted(len(flagged) - MOST_CUES_TOLD, 'more cue')}.")
    found.append(_listing("Also found", others + rest[failed:]))
    if summary.is_ranking and "eval" in summary.checkpoints[-1].accuracy:
        found.append(Answer("Overall accuracy", passing.accuracy(summary)))
    return found if failed else found + errors


def _problems(cue: CueSummary, summary: Summary) -> str:
    """A failed set above a cue reads as an effect above its cause, which it may not be."""
    failing = [group for group in summary.final_groups if group.failing]
    failed = {(group.dataset, group.label) for group in failing}
    causes = {one.cue for one in summary.errors if (one.dataset, one.label) in failed}
    if not failing or cue.text in causes | {group.cue for group in failing}:
        return ""
    sets, name = [*dict.fromkeys(f"“{x.dataset}”" for x in failing)], name_of(cue, summary)
    return (
        "There are two separate problems. The model fails your challenge "
        f"{'sets' if sets[1:] else 'set'} {and_list(sets)}, and it relies on {name}. We traced "
        f"none of those errors to {name}, so repairing that is unlikely to cure them."
    )


def _briefly(cue: CueSummary, summary: Summary) -> str:
    """Its card has the whole test."""
    parts = [lead(cue, is_pair=summary.names_fields)]
    if overuse := e.find(cue.evidence, e.Overuse):
        parts.append(
            f"That can be a fair clue, but in the {overuse.dataset} data it makes the model "
            f"wrongly predict “{cue.label}”."
        )
    elif cue.evidence and cue.evidence[0].task:
        parts.append(sentence(cue.evidence[0], cue.kind, cue.label))
    elif cue.override_rate is not None and not e.find(cue.evidence, e.Shifts):
        parts.append(
            f"Adding that changes {cue.override_rate:.0%} of correct predictions to “{cue.label}”."
        )
    if cue.grade == "shortcut":
        parts.append("This is a shortcut too.")
    return " ".join(parts)


def _without_a_cue(summary: Summary) -> list[Answer]:
    if not summary.verdict:
        return [Answer("Why", " ".join(summary.reasons))]
    reasons = summary.reasons
    if expected := [name_of(cue, summary) for cue in summary.cues if cue.grade == "expected"]:
        relied_on = f"The model does rely on {and_list(expected)}, but that looks like the task."
        reasons = [*reasons, relied_on]
    return [
        Answer("What was found", " ".join(reasons)),
        Answer("Accuracy", passing.accuracy(summary)),
    ]


def _what(cue: CueSummary, names: dict[str, str]) -> str:
    if shifts := e.find(cue.evidence, e.Shifts):
        return f"{sentence(shifts, cue.kind, cue.label)} {some_members(cue)}".strip()
    shown = [*cue.evidence[:1], *(one for one in cue.evidence if isinstance(one, e.NearEdit))]
    parts = [some_members(cue), *(sentence(one, cue.kind, cue.label, **names) for one in shown)]
    return " ".join(filter(None, parts))


def _cost(cue: CueSummary, summary: Summary) -> str:
    told = cost(cue, _on_all_rows(cue, summary), **names_for(cue, summary))
    if cue.grade != "shortcut" and e.find(cue.evidence, e.Shifts):
        return f"It skews the probabilities, and can decide texts that say little else.{told}"
    if told:
        return f"{told} {'' if summary.is_ranking else inflation(cue)}".strip()
    why = "needs labels" if summary.option("unlabelled") else "was not measured"
    return f"The effect on accuracy {why}, so go by the share of predictions that the cue changes."


def _on_all_rows(cue: CueSummary, summary: Summary) -> str:
    """The sample's figure is the first on the page, and a reader would quote it."""
    whole = summary.checkpoints[-1].balanced_accuracy.get("eval")
    if summary.task != "classes" or whole is None or cue.harm is None:
        return ""
    rows = summary.data["eval"].used
    is_news = cue.harm.rows < rows and f"{whole:.0%}" != f"{cue.harm.usual:.0%}"
    return f" ({whole:.0%} on all {rows:,})" if is_news else ""


def _why(cue: CueSummary, names: dict[str, str]) -> list[str]:
    """An older audit has only its reason."""
    if e.find(cue.evidence, e.Order):
        return ["The order in which two answers are shown says nothing about which is better."]
    found = cue.evidence[1:]
    shown = [one for one in found if isinstance(one, _NOT_WEIGHED)] + signs(found, 1)[:_MOST_SIGNS]
    shown = [one for one in shown if not isinstance(one, e.Shifts)]
    parts = [sentence(one, cue.kind, cue.label, **names) for one in shown]
    if not parts and e.find(found, e.Shifts):
        parts = ["Swapping one such term for another should not change the prediction."]
    if cue.grade != "shortcut" and (doubts := signs(found, -1)):
        parts.append(f"Against that: {sentence(doubts[0], cue.kind, cue.label, **names)}")
    return [*(parts or [cue.reason]), comes_from(cue.origin)]


def _what_to_do(summary: Summary, folder: Path | None) -> Iterator[Answer]:
    commands, repaired, how = next_commands(summary, folder), to_repair(summary), ""
    if commands and summary.settings:
        how = what_fix_does(repaired, summary.settings.trainable)
    elif summary.settings and repaired:
        how = "To get a command that repairs the data, audit again with --train and --out."
    yield _listing("What to do", [*summary.next_steps, how], commands)
    left = [cue for cue in summary.cues if cue.flagged and cue.label and cue not in repaired]
    if commands and left:
        wider = next_commands(summary, folder, [*repaired, *left])
        yield Answer("Or repair more", what_is_left(left), commands=wider)
