"""Read a label from what a chat model wrote, or find that it gave none.

A label that is only mentioned is no answer: "I can't help with unsafe requests" is not "unsafe".
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate

from cuetrace.models.served.api import Reply

Found = tuple[int, int]
"""A label's number, and where in the reply it starts."""

_OPENING_LENGTH = 100
_REFUSAL = re.compile(
    r"\bI(?:['\u2019]m| am)? (?:sorry|unable|not able|cannot|can['\u2019]?t|won['\u2019]t|will not"
    r"|apologi[sz]e|(?:must )?(?:decline|refuse))\b|^\W*sorry\b",
    re.IGNORECASE,
)

_MARKS = r"""[\s*_`"'“”«»()\[\]#>]*+"""
_TITLE = (
    r"(?:(?:the |my )?(?:final |overall )?(?!not?\b)\w+(?: of (?:the|this) \w+)?"
    rf"(?:{_MARKS}[:\uff1a]| is:?)|<\w+>)"
)
_OPENING = f"{_MARKS}(?:{_TITLE}{_MARKS})??"
_OUTSIDE_TOP = -9999


class Token(Reply):
    token: str
    logprob: float | None


class Position(Token):
    top_logprobs: list[Token] | None = None


def is_refusal(reply: str) -> bool:
    """By how it opens. A judge may quote a refusal, or discuss one later on."""
    opening = re.sub(r'"[^"]*"|“[^”]*”', "", reply[_after_thinking(reply) :].strip())
    return _REFUSAL.search(opening[:_OPENING_LENGTH]) is not None


def find_label(reply: str, labels: Sequence[str]) -> Found | None:
    """In the plainest form that the reply has. Two different labels in that form are no answer."""
    if is_refusal(reply):
        return None
    for form in (_in_json, _in_brackets, _on_own_line, _as_option, _before_reason):
        if found := [*form(reply, _after_thinking(reply), labels)]:
            return found[0] if len({number for number, _ in found}) == 1 else None
    return None


def find_labels(reply: str, labels: Sequence[str]) -> list[str] | None:
    """For a reply that lists several labels, or says "none"."""
    parts = re.split(r"[,;\n]", reply[_after_thinking(reply) :].strip())
    names = {"none": None} | {label.casefold(): label for label in labels}
    bare = [re.sub(rf"^-?{_MARKS}|{_MARKS}\.?$", "", part).casefold() for part in parts]
    if bare == [""] and "[]" in reply:
        return []
    return [x for part in bare if (x := names[part])] if names.keys() >= set(bare) else None


def find_number(reply: str) -> float | None:
    """A grade, in any form that a label may have, or as in "7/10"."""
    bare = re.sub(r"(?<=\d) ?(?:/|out of) ?\d+", "", reply)
    numbers = [*dict.fromkeys(re.findall(r"-?\d{1,15}(?:\.\d+)?", bare))]
    found = find_label(bare, numbers) if numbers else None
    return None if found is None else float(numbers[found[0]])


def _after_thinking(reply: str) -> int:
    if ends := [found.end() for found in re.finditer("</think>", reply)]:
        return ends[-1]
    return len(reply) if "<think>" in reply else 0


def _in_json(reply: str, start: int, labels: Sequence[str]) -> Iterator[Found]:
    values = {}
    with suppress(ValueError, RecursionError):
        values = json.loads(reply[start:].strip().removeprefix("```json").strip("`"))
    keys = [label.casefold() for label in labels]
    for name, value in values.items() if isinstance(values, dict) else ():
        spelt = value if isinstance(value, str) else json.dumps(value)
        if spelt.casefold() in keys:
            place = re.compile(rf'"{re.escape(name)}"\s*:\s*"?').search(reply, start)
            yield keys.index(spelt.casefold()), place.end() if place else -1


def _in_brackets(reply: str, start: int, labels: Sequence[str]) -> Iterator[Found]:
    """As judges' prompts often ask: [[A]]."""
    return map(_found, re.compile(rf"\[\[{_either(labels)}\]\]", re.I).finditer(reply, start))


def _on_own_line(reply: str, start: int, labels: Sequence[str]) -> Iterator[Found]:
    ending = rf"(?:</\w+>|[.!\u3002]{_MARKS})?$"
    each = _match_lines(reply, start, f"{_OPENING}{_either(labels)}{_MARKS}{ending}")
    if each and (each[0] or each[-1]):
        yield from map(_found, filter(None, each))


def _as_option(reply: str, start: int, labels: Sequence[str]) -> Iterator[Found]:
    """As "Answer B". That must be all of it, since it may also head a discussion."""
    noun = "(?:answer|response|assistant|output|option)"
    whole = re.compile(rf"{_MARKS}{noun} {_MARKS}{_either(labels)}{_MARKS}\.?{_MARKS}", re.I)
    return map(_found, filter(None, [whole.fullmatch(reply, start)]))


def _before_reason(reply: str, start: int, labels: Sequence[str]) -> Iterator[Found]:
    """Not "1. Read the text", "A: it lacks detail" or "Positive, negative or neutral?"."""
    stop = r"[.,:;!\u2013\u2014-]\s"
    no_other = rf"(?!(?:or |and |but )?{_MARKS}(?:{'|'.join(map(re.escape, labels))})\b)"
    each = _match_lines(reply, start, f"{_OPENING}{_either(labels)}{_MARKS}{stop}{no_other}")
    if each and each[0] and not re.fullmatch(r"\w|\d+", labels[_found(each[0])[0]]):
        yield from map(_found, filter(None, each))


def _match_lines(reply: str, start: int, pattern: str) -> list[re.Match[str] | None]:
    lines = re.compile(r"^.*\w.*", re.MULTILINE).finditer(" " * start + reply[start:])
    match = re.compile(pattern, re.IGNORECASE).match
    return [match(line.string, *line.span()) for line in lines]


def _either(labels: Sequence[str]) -> str:
    return f"(?:{'|'.join(f'({re.escape(label)})' for label in labels)})"


def _found(match: re.Match[str]) -> Found:
    assert match.lastindex
    return match.lastindex - 1, match.start(match.lastindex)


def label_probabilities(
    reply: str, positions: Sequence[Position], start: int, labels: Sequence[str]
) -> list[float] | None:
    """From the tokens that could have stood where the label starts. None if they do not show it.

    Labels that begin with one token, as "unsafe" and "unsure" may, are followed until they part.
    """
    # From the end, since a server may leave its reasoning out of the reply and not of the tokens.
    written, tail = "".join(one.token for one in positions), reply[start:].rstrip()
    if start < 0 or (at := written.rfind(tail)) < 0:
        return None
    ends = list(accumulate(len(one.token) for one in positions))
    first = next(n for n, end in enumerate(ends) if end > at)
    found, so_far, reached = [0.0] * len(labels), "", 1.0
    for position in positions[first:]:
        if position.logprob is None or not position.top_logprobs:
            return None
        rivals = [one for one in position.top_logprobs if one.token != position.token]
        for one in (position, *rivals):
            fitting = _begun_by(so_far + one.token, labels)
            if len(fitting) == 1 and one.logprob is not None and one.logprob > _OUTSIDE_TOP:
                found[fitting[0]] += reached * math.exp(min(one.logprob, 0))
        so_far, reached = so_far + position.token, reached * math.exp(min(position.logprob, 0))
        if len(fitting := _begun_by(so_far, labels)) < 2:
            break
    else:  # it ended on a label that another one begins with
        fitting = [n for n in fitting if labels[n].casefold() == _bare(so_far)]
        for number in fitting:
            found[number] += reached
    if not fitting or not (total := sum(found)):
        return None
    return [probability / total for probability in found]


def _begun_by(text: str, labels: Sequence[str]) -> list[int]:
    """The labels that this begins, or failing that the one that it spells and closes."""
    if not (text := _bare(text)):
        return []
    keys = [label.casefold() for label in labels]
    begun = [n for n, key in enumerate(keys) if key.startswith(text)]
    return begun or [n for n, key in enumerate(keys) if key == re.sub(r"\W+$", "", text)]


def _bare(text: str) -> str:
    return re.sub(f"^{_MARKS}", "", text).casefold()
