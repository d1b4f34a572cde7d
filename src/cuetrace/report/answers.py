"""The opening of every view: what the model leans on, what that costs, why, and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cuetrace.core.errors import listed
from cuetrace.core.wording import and_list, counted
from cuetrace.report.commands import next_commands, to_repair
from cuetrace.report.phrasing import name_of, percent
from cuetrace.report.wording.caveats import NEVER_SEARCHED, NEVER_SEARCHED_IN_SCORES
from cuetrace.report.wording.coverage import searched
from cuetrace.report.wording.cues import comes_from, cost, lead, sentence, signs, some_members
from cuetrace.report.wording.errors import tell_errors
from cuetrace.report.wording.rankings import how_well, weaker_biases
from cuetrace.report.wording.verdict import MOST_CUES_TOLD
from cuetrace.results import evidence as e
from cuetrace.results.summary import CueSummary, Summary

_MOST_SIGNS = 3
_MOST_OPEN = 3
_DECIDE = (
    "Decide whether each open cue is part of the task. If it is not, pass it to --forbid; if it "
    "is, put its name in a text file for --accept."
)
_CHALLENGE_IT = (
    "Before you rely on this, score rows in which a style or a topic goes with the wrong label, "
    "with --challenge."
)
_NOT_WEIGHED = (e.Forbidden, e.PredictsErrors, e.Cured, e.Misleads)


@dataclass(frozen=True)
class Answer:
    title: str
    text: str
    lead: str = ""
    """A first sentence, to be shown in bold."""
    example_of: CueSummary | None = None
    commands: list[str] = field(default_factory=list)


def answers(summary: Summary, folder: Path | None) -> list[Answer]:
    flagged = [cue for cue in summary.cues if cue.flagged and summary.verdict]
    found = _with_cues(flagged, summary, folder) if flagged else _without_a_cue(summary)
    # Eval errors with no cause are the usual case, and a line on them would say nothing.
    if summary.has_one_label or any(one.cue or one.dataset != "eval" for one in summary.errors):
        place = next((n for n, x in enumerate(found) if x.title == "What to do"), len(found))
        found.insert(place, Answer("Its wrong answers", tell_errors(summary.errors)))
    found.append(Answer("The usual biases", weaker_biases(summary)))
    return [one for one in found if one.text or one.lead or one.commands]


def _with_cues(flagged: list[CueSummary], summary: Summary, folder: Path | None) -> list[Answer]:
    cue, is_pair = flagged[0], summary.names_fields
    found = [Answer("What it leans on", _what(cue), lead(cue, is_pair=is_pair), example_of=cue)]
    if cue.grade != "overused":  # its cost, and the case against it, are its wrong answers
        why = "Why it is a shortcut" if cue.grade == "shortcut" else "Why it may be one"
        found += [Answer("What that costs", _cost(cue, summary)), Answer(why, _why(cue))]
    found.append(_what_to_do(summary, folder))
    others = [
        f"{name_of(one, summary)} → {one.label or 'any label'} ({one.grade})" for one in flagged[1:]
    ]
    rest = summary.reasons[min(len(flagged), MOST_CUES_TOLD + 1) :]
    also = [f"It follows {and_list(others, MOST_CUES_TOLD)}."] if others else []
    if also + rest:
        found.append(Answer("Also found", " ".join(also + rest)))
    return found + _searched(summary)


def _searched(summary: Summary) -> list[Answer]:
    is_told = summary.coverage and summary.verdict
    return [Answer("What was searched", searched(summary))] if is_told else []


def _without_a_cue(summary: Summary) -> list[Answer]:
    found = [Answer("What was found" if summary.verdict else "Why", " ".join(summary.reasons))]
    found += _searched(summary)
    expected = [name_of(cue, summary) for cue in summary.cues if cue.grade == "expected"]
    if expected and summary.verdict:
        text = f"It relies on {and_list(expected)}, as it should: that is part of the task."
        found.append(Answer("What it leans on", text))
    last = summary.checkpoints[-1]
    if "eval" in last.accuracy and summary.verdict and summary.is_ranking:
        found.append(Answer("How well it does", how_well(summary)))
    elif "eval" in last.accuracy and summary.verdict:
        found.append(
            Answer(
                "How well it does",
                f"It gets {percent(last.accuracy['eval'])} of the eval rows right.",
            )
        )
    steps = summary.next_steps
    if summary.verdict == "none_found":
        open_cues = [cue for cue in summary.cues if cue.grade == "unjudged" and not cue.accepted]
        if open_cues:
            found.insert(1, Answer("Still open", " ".join(_still_open(open_cues, summary))))
        place = 1 + bool(open_cues) + bool(summary.coverage)
        found.insert(place, Answer("Not looked for", _not_looked_for(summary)))
        steps = [_CHALLENGE_IT]
        if open_cues:
            steps.insert(0, _DECIDE)
    return [*found, Answer("What to do", " ".join(steps))] if steps else found


def _still_open(cues: list[CueSummary], summary: Summary) -> Iterator[str]:
    for cue in sorted(cues, key=lambda cue: -(cue.strength or 0))[:_MOST_OPEN]:
        name = name_of(cue, summary)
        if cue.strength is None:
            yield f"Too few eval rows were fit to test {name}."
        elif summary.is_ranking:
            yield f"{name[0].upper()}{name[1:]}: {sentence(cue.evidence[0], cue.kind, cue.label)}"
        elif e.find(cue.evidence, e.Shifts) and not cue.strength > 0.5:
            yield f"Swapping {name} for one another moves the score, and seldom the answer."
        else:
            yield (
                f"With {name}, {percent(cue.strength)} of answers on other labels become "
                f"{cue.label}, and we could not tell whether that is part of the task."
            )
    if len(cues) > _MOST_OPEN:
        yield f"The report has {counted(len(cues) - _MOST_OPEN, 'more such cue')}."


def _not_looked_for(summary: Summary) -> str:
    if "cues" not in (summary.option("only") or ["cues"]):
        return "No cue was searched for, bar any that you named."
    never = NEVER_SEARCHED_IN_SCORES if summary.is_ranking else NEVER_SEARCHED
    if summary.untested_labels and not summary.coverage:
        labels = listed(summary.untested_labels, 5)
        return f"{never} A cue could have gone unseen for {labels}."
    return never


def _what(cue: CueSummary) -> str:
    shown = [one for one in cue.evidence if isinstance(one, e.Shifts)] or cue.evidence[:1]
    shown = [*shown, *(one for one in cue.evidence if isinstance(one, e.NearEdit))]
    members = some_members(cue)
    parts = [sentence(one, cue.kind, cue.label) for one in shown]
    if members and len(cue.members) > len(members):
        parts.insert(0, f"That covers {', '.join(members)} and more.")
    elif members:
        parts.insert(0, f"That is {', '.join(members)}.")
    return " ".join(parts)


def _cost(cue: CueSummary, summary: Summary) -> str:
    if cue.grade != "shortcut" and e.find(cue.evidence, e.Shifts):
        return "It can decide texts that say little else, and skews the score." + cost(cue)
    return cost(cue).strip() or _no_cost(summary)


def _no_cost(summary: Summary) -> str:
    why = "That takes labels" if summary.option("unlabelled") else "It was not measured"
    return f"{why}, so go by the share of answers that it changes."


def _why(cue: CueSummary) -> str:
    """An older audit has only its reason."""
    if e.find(cue.evidence, e.Order):
        return "The order of two answers says nothing of which is better."
    found = cue.evidence[1:]
    shown = [one for one in found if isinstance(one, _NOT_WEIGHED)] + signs(found, 1)[:_MOST_SIGNS]
    parts = [sentence(one, cue.kind, cue.label) for one in shown if not isinstance(one, e.Shifts)]
    if not parts and e.find(found, e.Shifts):
        parts = ["Swapping one such term for another should not change the answer."]
    if cue.grade != "shortcut" and (doubts := signs(found, -1)):
        parts += ["On the other side:", sentence(doubts[0], cue.kind, cue.label)]
    return " ".join([*(parts or [cue.reason]), comes_from(cue.origin)]).strip()


def _what_to_do(summary: Summary, folder: Path | None) -> Answer:
    if summary.is_ranking:
        return Answer("What to do", " ".join(summary.next_steps))
    commands, text = next_commands(summary, folder), " ".join(summary.next_steps)
    if commands and summary.settings and summary.settings.trainable:
        text += " The command below repairs a copy of the data, trains again and checks the result."
    elif commands:
        text += " cuetrace cannot train this model, so the command below only repairs the data."
    elif summary.settings and to_repair(summary):
        text += " For a command that does it, audit again with a --train file and an --out folder."
    return Answer("What to do", text, commands=commands)
